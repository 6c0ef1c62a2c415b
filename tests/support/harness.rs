//! Runs each test in a process of its own, since tests change signal handlers, limits and users.

use std::io::{Read, Write};

use libtest_mimic::{Arguments, Completion, Trial};

use super::lane::{self, Lane, Sysctls};
use super::process::{self, End};

/// Why a test cannot run here.
#[derive(Debug)]
pub struct Skip(pub String);

pub type Outcome = Result<(), Skip>;

pub fn require(condition: bool, otherwise: &str) -> Outcome {
    condition.then_some(()).ok_or_else(|| Skip(otherwise.into()))
}

#[derive(Default)]
pub struct Suite(Vec<Trial>);

/// Adds each function to a suite under its module's name and its own.
#[macro_export]
macro_rules! add_tests {
    ($suite:expr, $($test:ident),* $(,)?) => {$(
        $suite.add(format!("{}::{}", module_path!().rsplit("::").next().unwrap(), stringify!($test)), $test);
    )*};
}

impl Suite {
    pub fn add(&mut self, name: String, test: impl FnOnce() -> Outcome + Send + 'static) {
        self.0.push(Trial::ignorable_test(name, move || {
            let _restored_afterwards = Sysctls::save();
            let (mut reasons, mut writer) = std::io::pipe()?;
            let end = process::in_child(move || {
                if let Err(Skip(reason)) = test() {
                    writer.write_all(reason.as_bytes()).unwrap();
                }
            });
            if end != End::Exit(0) {
                return Err(format!("the test ended with {end:?}").into());
            }
            let mut reason = String::new();
            reasons.read_to_string(&mut reason)?;
            Ok(if reason.is_empty() {
                Completion::Completed
            } else {
                Completion::ignored_with(reason)
            })
        }));
    }

    pub fn run(self) -> ! {
        // Work that crosses CPUs is slow to emulate, so in a guest only tests that ask for it do any.
        let cpus = process::allowed_cpus();
        if Lane::current().is_guest() {
            process::move_to(cpus[0]);
        }
        if Lane::current() == Lane::Riscv64 {
            lane::set(lane::SECOND_CPU, 0);
        }
        // With one thread, tests start from the main one, which makes `fork` safe.
        libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, self.0)
            .exit()
    }
}
