//! `stat`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::lane::{self, PARANOID};
use crate::support::{Lane, Outcome, Suite, process, require};
use crate::tree::{self, FOUR_EVENTS, Tree};
use crate::{actor, add_tests, assert_fails, finish, parse, pmcount, succeed};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        output_and_status_pass_through,
        a_fatal_signal_passes_through,
        an_interrupted_command_is_still_reported,
        its_own_failures_have_their_own_codes,
        children_are_counted_in_each_run,
        rusage_stands_in_where_perf_is_denied,
        an_unprivileged_user_is_told_what_is_left_out,
        names_stay_text,
        a_loop_is_counted_on_every_core_type,
        more_events_than_counters_are_marked,
        whole_cpus_are_counted,
        top_down_runs_on_a_tree,
        top_down_takes_any_software_events,
        memory_runs_on_a_tree,
    );
}

fn stat(options: &[&str], deed: &str, number: u64) -> Command {
    let mut command = pmcount(&["stat"]);
    command.args(options).arg("--").args(actor::command(deed, number));
    command
}

#[track_caller]
fn report(options: &[&str], deed: &str, number: u64) -> Value {
    parse(&succeed(&mut stat(&[options, &["--json"]].concat(), deed, number)).stderr)
}

#[track_caller]
fn event<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut events = report["events"].as_array().unwrap().iter();
    events.find(|event| event["event"] == name).unwrap_or_else(|| panic!("no {name}: {report:#}"))
}

#[track_caller]
fn assert_within(value: &Value, range: std::ops::Range<f64>) {
    assert!(value.as_f64().is_some_and(|value| range.contains(&value)), "{value} ∉ {range:?}");
}

pub fn unprivileged(command: &mut Command) -> &mut Command {
    if process::is_root() { command.uid(40_000).gid(40_000) } else { command }
}

fn output_and_status_pass_through() -> Outcome {
    let finished = finish(&mut stat(&[], "exit", 7));
    assert_eq!((finished.code, &*finished.stdout), (Some(7), "out\n"));
    assert!(finished.stderr.starts_with("err\n") && finished.stderr.contains("task-clock"));

    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    assert_eq!(succeed(&mut stat(&["-o", path, "--json"], "exit", 0)).stderr, "err\n");
    let report = parse(&std::fs::read_to_string(path).unwrap());
    assert_within(&event(&report, "task-clock")["value"], 1.0..1e10);
    let cycles = event(&report, "cycles");
    assert!(cycles["value"].as_u64().map_or(cycles["note"].is_string(), |count| count > 0));
    Ok(())
}

fn a_fatal_signal_passes_through() -> Outcome {
    let output = stat(&["-e", "faults"], "raise", libc::SIGUSR1 as u64).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGUSR1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("faults"));
    Ok(())
}

fn an_interrupted_command_is_still_reported() -> Outcome {
    // A shell starts its background jobs with this ignored.
    // SAFETY: takes no pointer.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    for (signal, to_the_group) in [(libc::SIGINT, true), (libc::SIGTERM, false)] {
        let mut command = stat(&["-r0", "--json"], "sleep", 20_000);
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = command.spawn().unwrap();
        BufReader::new(running.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let id = running.id() as i32;
        // SAFETY: takes no pointer.
        process::check(unsafe { libc::kill(if to_the_group { -id } else { id }, signal) });
        let output = running.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert_eq!(parse(str::from_utf8(&output.stderr).unwrap())["runs"], 1);
    }
    Ok(())
}

fn its_own_failures_have_their_own_codes() -> Outcome {
    assert_fails(&mut stat(&["-e", "cylces"], "exit", 0), 125, "did you mean `cycles`");
    assert_fails(&mut stat(&["-e", " , "], "exit", 0), 125, "names no event");
    assert_fails(&mut stat(&["-o", "/no/such/dir"], "exit", 0), 125, "cannot create");
    assert_fails(&mut stat(&["-x,", "--json"], "exit", 0), 125, "choose one");
    // qemu-user makes a `vfork` a `fork`, which hides why `exec` failed.
    if Lane::current() != Lane::User {
        assert_fails(&mut pmcount(&["stat", "/no/such/program"]), 127, "/no/such/program");
        assert_fails(&mut pmcount(&["stat", "--", "/proc/version"]), 126, "/proc/version");
    }
    Ok(())
}

fn faults_of_a_child(options: &[&str]) -> Value {
    let [few, many] = [1, 5001].map(|pages| report(options, "fault-in-a-child", pages));
    let faults = |report| event(report, "page-faults")["value"].as_f64().unwrap();
    assert_within(&(faults(&many) - faults(&few)).into(), 4800.0..5200.0);
    many
}

fn children_are_counted_in_each_run() -> Outcome {
    let report = faults_of_a_child(&["-e", " page-faults,, ", "-e", "time", "-r", "3"]);
    assert_eq!(report["runs"], 3);
    assert_within(&event(&report, "page-faults")["spread"], 0.0..0.02);
    assert_eq!(event(&report, "time")["unit"], "ns");
    Ok(())
}

fn rusage_stands_in_where_perf_is_denied() -> Outcome {
    process::deny_perf();
    let report = faults_of_a_child(&["-e", "{page-faults,cycles},faults:u,migrations"]);
    assert!(event(&report, "page-faults")["note"].as_str().unwrap().contains("rusage"));
    for name in ["cycles", "faults:u", "migrations"] {
        let event = event(&report, name);
        assert!(event["value"].is_null() && event["note"].is_string(), "{event}");
    }
    Ok(())
}

fn an_unprivileged_user_is_told_what_is_left_out() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::K230, Lane::K230Old, Lane::Aarch64, Lane::Hybrid])?;
    lane::set(PARANOID, 2);
    assert_eq!(event(&report(&[], "sleep", 1), "page-faults")["scope"], "user+kernel");
    let text = succeed(unprivileged(&mut stat(&[], "sleep", 1))).stderr;
    let line = |name| text.lines().find(|line| line.contains(name)).unwrap().trim();
    assert!(line("page-faults").ends_with("user only"), "{text}");
    assert!(line("cpu-migrations").starts_with("<not permitted>"), "{text}");
    assert!(line("context-switches").starts_with(|c| matches!(c, '1'..='9')), "{text}");
    assert_fails(unprivileged(&mut stat(&["-a"], "exit", 0)), 125, "perf_event_paranoid=0");
    Ok(())
}

fn names_stay_text() -> Outcome {
    let events = r#"faults/name='=a,"b";c'/,task-clock"#;
    assert_eq!(report(&["-e", events], "loop", 1)["events"][0]["event"], r#"=a,"b";c"#);
    for separator in [",", ";"] {
        let text = succeed(&mut stat(&["-e", events, "-x", separator], "loop", 1)).stderr;
        let mut csv = csv::ReaderBuilder::new();
        csv.has_headers(false).delimiter(separator.as_bytes()[0]);
        let records: Vec<_> =
            csv.from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
        assert_eq!(&records[0][2], r#"'=a,"b";c"#);
        assert!(records[1][0].parse::<u64>().is_ok() && &records[1][1] == "ns", "{text}");
    }
    Ok(())
}

fn a_loop_is_counted_on_every_core_type() -> Outcome {
    lane::require_pmu()?;
    for cpu in process::allowed_cpus().into_iter().take(2) {
        assert!(process::move_to(cpu));
        let count =
            |turns| report(&["-e", "instructions"], "loop", turns)["events"][0]["value"].take();
        // QEMU adds in what its other CPU runs meanwhile.
        let least = |turns| (0..3).map(|_| count(turns).as_u64().unwrap()).min().unwrap();
        let [short, long] = [1, 10_000_001].map(least);
        assert_within(&(long - short).into(), 19.6e6..20.4e6);
    }
    Ok(())
}

fn more_events_than_counters_are_marked() -> Outcome {
    Lane::among(&[Lane::Aarch64, Lane::Hybrid])?;
    let events = ["instructions"; 9].join(",");
    for event in report(&["-e", &events], "loop", 50_000_000)["events"].as_array().unwrap() {
        assert_within(&event["value"], 0.97e8..1.05e8);
        assert_within(&event["coverage"], 0.4..0.9);
        assert!(event["note"].as_str().unwrap().starts_with("multiplexed"));
    }
    Ok(())
}

fn whole_cpus_are_counted() -> Outcome {
    tree::require_whole_cpus()?;
    let report = report(&["-a", "-e", "cpu-clock"], "sleep", 50);
    // SAFETY: takes no pointer.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as f64;
    let nanos = cpus * report["seconds"]["elapsed"].as_f64().unwrap() * 1e9;
    assert_within(&event(&report, "cpu-clock")["value"], 0.99 * nanos..2.0 * nanos);
    Ok(())
}

fn top_down_runs_on_a_tree() -> Outcome {
    let tree = Tree::tremont()?;
    let options = ["--topdown", "-r2", "--sysfs", tree.path().to_str().unwrap()];
    let shares = &report(&options, "fault-in-a-child", 1000)["topdown"][0];
    let names = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];
    for (name, share) in names.into_iter().zip([0.249, 0.168, 0.317, 0.266]) {
        assert_within(&shares[name], share - 1e-4..share + 1e-4);
    }
    Ok(())
}

fn top_down_takes_any_software_events() -> Outcome {
    let tree = Tree::copy_of("alder-lake")?;
    require(process::is_root(), "switches are counted only with the kernel")?;
    tree.point("cpu_core", "slots", tree::PAGE_FAULTS);
    for (event, config) in FOUR_EVENTS.into_iter().zip([1, 0, 3, 2]) {
        tree.point("cpu_core", event, &format!("config={config}"));
        tree.point("cpu_atom", event, tree::NOTHING);
    }
    let options = ["--topdown", "--sysfs", tree.path().to_str().unwrap()];
    let core_types = &report(&options, "loop", 30_000_000)["topdown"];
    assert_within(&core_types[0]["retiring"], 0.48..0.52);
    assert_within(&core_types[0]["bad_speculation"], 0.48..0.52);
    assert!(core_types[1]["pmu"] == "cpu_atom" && core_types[1]["retiring"].is_null());
    Ok(())
}

fn memory_runs_on_a_tree() -> Outcome {
    let (tree, reads) = (Tree::ice_lake()?, "uncore_imc/cas_count_read/");
    let options = ["--memory", "-e", reads, "--sysfs", tree.path().to_str().unwrap()];
    let report = report(&options, "sleep", 100);
    let rate = 4.0 * 64e9 / f64::from(1 << 20);
    let mib = rate * report["seconds"]["elapsed"].as_f64().unwrap();
    for name in [reads, "memory-read"] {
        assert_eq!(event(&report, name)["unit"], "MiB");
        assert_within(&event(&report, name)["value"], 0.99 * mib..1.5 * mib);
    }
    assert_within(&event(&report, "memory-read-bandwidth")["value"], 0.8 * rate..1.2 * rate);
    assert_eq!(event(&report, "memory-write")["value"], 0);
    Ok(())
}
