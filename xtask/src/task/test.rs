//! `cargo xtask test`

use std::io::{self, Write};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cargo::{self, Executable, Workspace};
use crate::lane::{Lane, Machine};
use crate::runner::{Options, Runner};
use crate::tally::Tally;
use crate::watch::watch;
use crate::{debian, linux};

const LANES_AT_ONCE: usize = 2;

#[derive(clap::Args)]
pub struct Test {
    /// Where to run; everywhere if none is named
    lanes: Vec<Lane>,
    /// Run only this integration test
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    #[command(flatten)]
    options: Options,
}

/// An emulated machine and the test binaries built for it.
struct Suite {
    runner: Runner,
    tests: Vec<Executable>,
}

struct Report {
    machine: String,
    tally: Tally,
    took: Duration,
}

impl Test {
    pub fn run(&self, workspace: &Workspace) -> Result<()> {
        let mut reports = Vec::new();
        let mut suites = Vec::new();
        for lane in Lane::chosen(&self.lanes) {
            for machine in lane.machines() {
                match machine {
                    // Before the emulators start, as some of its tests take the time.
                    Machine::Host => reports.push(self.run_on_host(workspace)?),
                    _ => suites.push(self.build_suite(workspace, lane, machine)?),
                }
            }
        }
        match suites.as_slice() {
            [only] => reports.push(self.run_suite(only, &mut io::stdout())?),
            several => reports.extend(self.run_side_by_side(several)?),
        }
        summarise(&reports)
    }

    fn run_on_host(&self, workspace: &Workspace) -> Result<Report> {
        let start = Instant::now();
        // The tests of events compare with perf, and are skipped without these.
        debian::require(&[("perf", "linux-perf"), ("python3", "python3")])?;
        // Debian's perf is of this release, and so must its event tables be.
        linux::Source::new(linux::OLD)?;
        let everything = ["--workspace", "--all-features"];
        let mut build = cargo::host("build");
        let built = workspace.executables(build.args(everything).args(["--bins", "--examples"]))?;
        let programs: Vec<_> = built.iter().filter(|program| program.is_of_product).collect();
        let runner = Runner::new(workspace, Lane::Host, Machine::Host, &programs)?;

        let mut test = cargo::host("test");
        test.args(everything).arg("--no-fail-fast").args(self.only_one_test());
        test.arg("--").args(&self.options.args);
        runner.set_environment(&mut test);
        // No limit: this compiles too, and ending cargo would leave a hung test running.
        let tally = Tally::of(&mut io::stdout(), |output| watch(test, Duration::MAX, output))?;
        Ok(Report { machine: runner.to_string(), tally, took: start.elapsed() })
    }

    fn only_one_test(&self) -> Option<String> {
        self.test.as_ref().map(|name| format!("--test={name}"))
    }

    fn build_suite(&self, workspace: &Workspace, lane: Lane, machine: Machine) -> Result<Suite> {
        let mut build = cargo::build_optimised(machine.arch())?;
        build.args(workspace.select_products()).args(["--all-features", "--bins", "--examples"]);
        build.arg(self.only_one_test().unwrap_or("--tests".into()));
        let (tests, programs): (Vec<_>, Vec<_>) =
            workspace.executables(&mut build)?.into_iter().partition(|built| built.is_test);
        let runner = Runner::new(workspace, lane, machine, &Vec::from_iter(&programs))?;
        Ok(Suite { runner, tests })
    }

    fn run_suite(&self, Suite { runner, tests }: &Suite, output: &mut dyn Write) -> Result<Report> {
        let start = Instant::now();
        let mut tally = Tally::default();
        for test in tests {
            writeln!(output, "== {runner}: {}", test.name)?;
            tally.add(&Tally::of(output, |output| {
                runner.run(test, &["--test-threads=1"], &self.options, output)
            })?);
        }
        Ok(Report { machine: runner.to_string(), tally, took: start.elapsed() })
    }

    /// Prints each suite's output in one piece, when it ends.
    fn run_side_by_side(&self, suites: &[Suite]) -> Result<Vec<Report>> {
        let queue = Mutex::new(suites.iter().enumerate());
        let next = || queue.lock().unwrap().next();
        let work = || {
            let mut reports = Vec::new();
            while let Some((position, suite)) = next() {
                let mut output = Vec::new();
                let report = self.run_suite(suite, &mut output);
                let shown = io::stdout().write_all(&output);
                reports.push((position, shown.map_err(Into::into).and(report)));
            }
            reports
        };
        let mut reports: Vec<_> = thread::scope(|scope| {
            let workers = [(); LANES_AT_ONCE].map(|()| scope.spawn(work));
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
        reports.sort_by_key(|(position, _)| *position);
        reports.into_iter().map(|(_, report)| report).collect()
    }
}

fn summarise(reports: &[Report]) -> Result<()> {
    let mut total = Tally::default();
    for Report { machine, tally, took } in reports {
        let verdict = if tally.failed == 0 { "ok" } else { "FAILED" };
        println!("{machine:<16}{verdict:<8}{tally} in {:.1} s", took.as_secs_f64());
        total.add(tally);
    }
    println!("{total}");
    ensure!(total.failed == 0, "tests failed");
    Ok(())
}
