//! The examples, as a user runs them.

use crate::add_tests;
use crate::program::{assert_has, example, text_of};
use crate::support::lane::require_pmu;
use crate::support::{Lane, Outcome, Suite, process};

pub fn add(suite: &mut Suite) {
    add_tests!(suite, hot_loop, hot_loop_under_seccomp, regions, row_column);
}

fn hot_loop() -> Outcome {
    let text = text_of(&mut example("hot_loop")?, true);
    assert_has(&text, &["p99.9", "task-clock", "page-faults", " samples", " ns  time: "]);
    let hardware = if require_pmu().is_ok() { "IPC" } else { "cannot count `cycles`: " };
    assert_has(&text, &[hardware]);
    Ok(())
}

fn hot_loop_under_seccomp() -> Outcome {
    let mut hot_loop = example("hot_loop")?;
    process::deny(libc::SYS_perf_event_open, libc::EPERM)?;
    let text = text_of(&mut hot_loop, true);
    assert_has(&text, &["p99.9", "task-clock: no perf", "cannot count `cycles`: ", "seccomp"]);
    Ok(())
}

fn regions() -> Outcome {
    Lane::among(&[Lane::Host, Lane::Aarch64, Lane::User])?;
    let stacks = text_of(example("regions")?.arg("time"), true);
    assert_has(&stacks, &["job;generate ", "job;split ", "job;count "]);
    Ok(())
}

fn row_column() -> Outcome {
    Lane::among(&[Lane::Host, Lane::Riscv64])?;
    let text = text_of(&mut example("row_column")?, true);
    assert_has(&text, &["each row", "each column", "dTLB-load-misses"]);
    Ok(())
}
