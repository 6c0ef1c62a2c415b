//! The criterion measurement. `cargo xtask test` runs this in every lane.

#[path = "record/program.rs"]
mod program;
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use criterion::{Bencher, Criterion};
use pmcount::ErrorKind;
use pmcount::criterion::{Counted, counting};
use tempfile::TempDir;

use program::{assert_has, example, text_of};
use support::lane::require_pmu;
use support::work::two_instruction_loop;
use support::{Lane, Outcome, Skip, process};

fn main() {
    let mut suite = support::Suite::default();
    add_tests!(
        suite,
        gives_a_known_instruction_count,
        equal_samples_give_a_result_run_after_run,
        the_example_runs_to_its_result,
        events_and_scopes_keep_their_own_baselines,
        a_zero_sample_gets_a_line_for_each_benchmark,
        a_missing_event_ends_the_run_with_the_remedy,
        a_misspelt_event_does_not_fall_back,
    );
    suite.run()
}

/// A directory for the results of this process and its children.
fn home() -> TempDir {
    let home = TempDir::new().unwrap();
    // SAFETY: a test's process starts with one thread.
    unsafe {
        std::env::set_var("CRITERION_HOME", home.path());
        std::env::remove_var("PMCOUNT_EVENT");
    }
    home
}

fn event_directories(home: &TempDir) -> Vec<PathBuf> {
    let entries = home.path().join("pmcount").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn bench(event: &str, routine: impl FnMut(&mut Bencher<Counted>)) {
    let criterion: Criterion<Counted> = counting(event).unwrap();
    let brief = Duration::from_millis(2);
    let mut criterion =
        criterion.warm_up_time(brief).measurement_time(brief).sample_size(10).nresamples(1001);
    criterion.bench_function("work", routine);
}

/// The mean that criterion saved in `kind`, which is `new` or `change`.
fn saved_mean(directory: &Path, kind: &str) -> Option<f64> {
    let text = std::fs::read(directory.join("work").join(kind).join("estimates.json")).ok()?;
    serde_json::from_slice::<serde_json::Value>(&text).unwrap()["mean"]["point_estimate"].as_f64()
}

fn gives_a_known_instruction_count() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let home = home();
    bench("instructions", |bencher| bencher.iter(|| two_instruction_loop(5000)));
    let mean = saved_mean(&event_directories(&home)[0], "new").unwrap();
    assert!((9900.0..=10_100.0).contains(&mean), "{mean}");
    Ok(())
}

fn equal_samples_give_a_result_run_after_run() -> Outcome {
    let home = home();
    for (count, change) in [(3, None), (3, Some(0.0)), (3, Some(0.0)), (6, Some(1.0))] {
        bench("page-faults", |bencher| {
            bencher.iter_custom(|iterations| {
                // criterion sizes its samples by the time that they take.
                two_instruction_loop(iterations * 1000);
                (count * iterations).into()
            })
        });
        let directory = &event_directories(&home)[0];
        assert_eq!(saved_mean(directory, "new"), Some(count as f64));
        assert_eq!(saved_mean(directory, "change"), change);
    }
    Ok(())
}

fn brief_example() -> Result<Command, Skip> {
    let mut command = example("criterion_bench")?;
    command.args(["--bench", "--sample-size=10", "--nresamples=1001"]);
    command.args(["--warm-up-time=0.002", "--measurement-time=0.005"]);
    Ok(command)
}

fn the_example_runs_to_its_result() -> Outcome {
    let _home = home();
    let text = text_of(&mut brief_example()?, true);
    assert_has(&text, &["checksum/4096           time:   ["]);
    match require_pmu() {
        Ok(()) => {
            assert_has(&text, &["measuring instructions", " instructions]", "instructions/byte]"])
        }
        Err(_) => assert_has(&text, &["falling back on task-clock", "s]", "iB/s]"]),
    }
    Ok(())
}

fn events_and_scopes_keep_their_own_baselines() -> Outcome {
    let home = home();
    let run =
        |event| text_of(brief_example().unwrap().arg("/64").env("PMCOUNT_EVENT", event), true);
    brief_example()?;
    let mut events = vec!["time", "task-clock"];
    if Lane::current() == Lane::Aarch64 {
        events.extend([
            "instructions/name=same/",
            "instructions/name=same/uk",
            "cycles/name=same/",
        ]);
    }
    for event in &events {
        assert!(!run(*event).contains("change:"), "{event}");
    }
    assert_has(&run(" Task-Clock, "), &["change:"]);
    assert_eq!(event_directories(&home).len(), events.len());
    Ok(())
}

fn a_zero_sample_gets_a_line_for_each_benchmark() -> Outcome {
    let _home = home();
    let text = text_of(brief_example()?.env("PMCOUNT_EVENT", "major-faults"), true);
    let line = "pmcount: major-faults: 0 in total, and 0 in 10 of 10 samples";
    assert!(text.matches(line).count() == 2 && !text.contains("time:   ["), "{text}");
    Ok(())
}

fn a_missing_event_ends_the_run_with_the_remedy() -> Outcome {
    let _home = home();
    process::deny_perf();
    let text = text_of(brief_example()?.env("PMCOUNT_EVENT", "cycles"), false);
    assert_has(&text, &["perf_event_open", "PMCOUNT_EVENT=instructions,task-clock"]);
    Ok(())
}

fn a_misspelt_event_does_not_fall_back() -> Outcome {
    let _home = home();
    let error = counting("instrutions, task-clock").err().unwrap();
    assert_eq!(error.kind(), ErrorKind::BadEvent);
    assert_has(&error.to_string(), &["`instructions`"]);
    Ok(())
}
