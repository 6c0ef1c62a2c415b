//! `Clock` against the operating system's.

use std::time::{Duration, Instant};

use pmcount::{Clock, RateSource, Reader};

use crate::add_tests;
use crate::support::process::{self, End};
use crate::support::{Lane, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        keeps_time,
        takes_the_rate_from_the_machine,
        goes_to_other_threads_and_through_fork
    );
}

fn keeps_time() -> Outcome {
    let clock = Clock::new().unwrap();
    let both = || (Instant::now(), clock.start().unwrap(), Instant::now());
    let start = both();
    std::thread::sleep(Duration::from_millis(200));
    let end = both();
    let nanos = (end.1 - start.1) as f64 / 1e9;
    let (inner, outer) = ((end.0 - start.2).as_secs_f64(), (end.2 - start.0).as_secs_f64());
    // NTP may steer `Instant` by 0.05%, and qemu-user is slow to read either clock.
    let slack = if Lane::current() == Lane::User { 0.01 } else { 0.001 };
    assert!(
        nanos > inner * (1.0 - slack) && nanos < outer * (1.0 + slack),
        "{nanos} against {inner}"
    );
    Ok(())
}

fn takes_the_rate_from_the_machine() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::K230, Lane::K230Old, Lane::Aarch64, Lane::Hybrid])?;
    let (hz, source) = Clock::new().unwrap().rate().unwrap();
    let stated = if cfg!(target_arch = "riscv64") {
        (10e6, RateSource::DeviceTree)
    } else {
        (62.5e6, RateSource::Cpu)
    };
    assert_eq!((hz.round(), source), stated);
    Ok(())
}

fn goes_to_other_threads_and_through_fork() -> Outcome {
    let clock = Clock::new().unwrap();
    let mut last = clock.start().unwrap();
    for cpu in process::allowed_cpus() {
        let there = || {
            process::move_to(cpu);
            clock.start().unwrap()
        };
        let now = std::thread::scope(|scope| scope.spawn(there).join().unwrap());
        assert!(now > last);
        last = now;
    }
    assert_eq!(process::in_child(|| assert!(clock.read().unwrap() > last)), End::Exit(0));
    Ok(())
}
