//! The program, as its users run it.

mod actor;
mod describe;
mod stat;
#[path = "../../../tests/support/mod.rs"]
mod support;
#[path = "../../../tests/metric/tree.rs"]
mod tree;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn main() {
    actor::act_if_asked();
    let mut suite = support::Suite::default();
    describe::add(&mut suite);
    stat::add(&mut suite);
    suite.run();
}

/// The words that start `program`, through the emulator where there is one.
fn launch(program: &Path) -> Vec<OsString> {
    std::env::var_os("PMCOUNT_RUNNER").into_iter().chain([program.into()]).collect()
}

fn pmcount(arguments: &[&str]) -> Command {
    let staged = std::env::var_os("PMCOUNT_PROGRAMS").map(|dir| Path::new(&dir).join("pmcount"));
    let words = launch(&staged.unwrap_or(env!("CARGO_BIN_EXE_pmcount").into()));
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).args(arguments).env_remove("PMCOUNT_EVENT_TABLES");
    command
}

#[derive(Debug)]
struct Finished {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Finished { code: output.status.code(), stdout, stderr }
}

#[track_caller]
fn succeed(command: &mut Command) -> Finished {
    let finished = finish(command);
    assert_eq!(finished.code, Some(0), "{}{}", finished.stdout, finished.stderr);
    finished
}

#[track_caller]
fn assert_fails(command: &mut Command, code: i32, cause: &str) {
    let finished = finish(command);
    let is_as_expected = finished.code == Some(code) && finished.stderr.contains(cause);
    assert!(is_as_expected && finished.stdout.is_empty(), "{finished:?}");
}

#[track_caller]
fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}
