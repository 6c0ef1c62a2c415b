//! Checks of each way of reading, against the kernel's own count and against known work.

mod work;

use anyhow::{Result, ensure};
use pmcount::event::{Machine, Pmu};
use pmcount::{Builder, Reader, Value};

use self::work::{Confinement, Work};
use crate::output;

const ROUNDS: usize = 7;

/// Clocks tick at rates that are known only so well, and are compared with this allowance.
const CLOCK_TOLERANCE: f64 = 0.005;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Failed => "FAILED",
            Self::Skipped => "skipped",
        }
    }
}

pub struct Check {
    /// The event, and how it was read.
    pub subject: String,
    pub against: &'static str,
    pub verdict: Verdict,
    pub detail: String,
}

impl Check {
    fn skipped(subject: &str, against: &'static str, detail: String) -> Self {
        Self { subject: subject.into(), against, verdict: Verdict::Skipped, detail }
    }

    /// Judges the last event of `reader`. One that does not open gives no wrong count, and is skipped.
    fn of<R: Reader>(
        subject: &str,
        against: &'static str,
        reader: pmcount::Result<R>,
        judge: impl FnOnce(&R) -> Result<String>,
    ) -> Self {
        let reader = match reader {
            Ok(reader) => reader,
            Err(error) => return Self::skipped(subject, against, output::cause(&error)),
        };
        let (verdict, detail) = match judge(&reader) {
            Ok(detail) => (Verdict::Passed, detail),
            Err(error) => (Verdict::Failed, error.to_string()),
        };
        // Asked afterwards, so that a direct way that was lost gets no credit.
        let way = reader.access().events()[reader.events().len() - 1].way;
        Self { subject: format!("{subject} by {way}"), against, verdict, detail }
    }
}

pub fn all(machine: &Machine, builder: &Builder) -> Vec<Check> {
    let by_syscall = builder.clone().force_syscall();
    let mut checks = Vec::new();
    for event in ["time", "task-clock", "page-faults", "context-switches"] {
        checks.push(against_kernel(builder, event));
    }
    for (event, work) in [("page-faults", &Work::PAGES), ("context-switches", &Work::SLEEPS)] {
        checks.push(against_work(event, builder.counter(event), work));
    }
    checks.push(against_work("page-faults", by_syscall.counter("page-faults"), &Work::PAGES));

    let core_types = machine.core_pmus().unwrap_or_default();
    if core_types.len() <= 1 {
        checks.extend(hardware(machine, builder));
        return checks;
    }
    for pmu in &core_types {
        checks.extend(on_core_type(pmu, || hardware(machine, builder)));
    }
    checks
}

fn on_core_type(pmu: &Pmu, checks: impl FnOnce() -> Vec<Check>) -> Vec<Check> {
    let Some(_confined) = pmu.cpus().and_then(Confinement::to) else {
        return vec![Check::skipped(pmu.name(), "", "this program may not run on its CPUs".into())];
    };
    let label =
        |check: Check| Check { subject: format!("{}: {}", pmu.name(), check.subject), ..check };
    checks().into_iter().map(label).collect()
}

fn hardware(machine: &Machine, builder: &Builder) -> Vec<Check> {
    let work = &Work::INSTRUCTIONS;
    let mut checks = vec![
        against_kernel(builder, "cycles"),
        against_kernel(builder, "instructions"),
        against_work("instructions", builder.counter("instructions"), work),
        against_work("instructions", builder.clone().force_syscall().counter("instructions"), work),
        against_work("grouped instructions", builder.group(["cycles", "instructions"]), work),
        against_work("multiplexed instructions", builder.multiplexed(["instructions"]), work),
    ];
    // Those two have registers of their own. Branches take a general one, and the C908's name for
    // conditional ones is a code that every firmware with a list admits.
    for event in ["branches", "cond_branch"].into_iter().filter(|it| machine.resolve(it).is_ok()) {
        checks.push(against_kernel(builder, event));
        checks.push(against_work(event, builder.counter(event), &Work::BRANCHES));
    }
    checks
}

/// Each direct read stands between two of the kernel's, which bound the difference on both sides.
fn against_kernel(builder: &Builder, event: &str) -> Check {
    let against = match event {
        "time" => "the OS clock",
        "context-switches" => "getrusage",
        _ => "read(2)",
    };
    let direct = builder.counter(event);
    if let Ok(access) = direct.as_ref().map(Reader::access)
        && !access.is_direct()
    {
        let why = access.events()[0].hint.clone().unwrap_or("it is not read directly".into());
        return Check::skipped(event, against, why);
    }
    Check::of(event, against, direct, |direct| {
        let kernel = builder.clone().force_syscall().counter(event)?;
        let tolerance = if direct.event().unit() == Some("ns") { CLOCK_TOLERANCE } else { 0.0 };
        let read = || Ok::<_, pmcount::Error>([kernel.read()?, direct.read()?, kernel.read()?]);
        let mut detail = String::new();
        for round in 0..ROUNDS {
            let start = read()?;
            // A switch renews what a direct read relies on, so some rounds have none.
            work::mixture(round % 2 == 0)?;
            let end = read()?;
            let (count, least, most) =
                (end[1].since(&start[1]), end[0].since(&start[2]), end[2].since(&start[0]));
            detail = format!("{count}, where the kernel has {least} to {most}");
            let bounds = least as f64 * (1.0 - tolerance)..=most as f64 * (1.0 + tolerance);
            ensure!(bounds.contains(&(count as f64)), detail);
            ensure!(count != 0 || round % 2 != 0, "it stands still");
        }
        Ok(detail)
    })
}

/// Twice the work less once the work cancels the reads' own share. Interrupts only ever add, so
/// the least of several tries is taken.
fn against_work<R: Reader>(subject: &str, reader: pmcount::Result<R>, work: &Work) -> Check {
    Check::of(subject, work.name, reader, |reader| {
        let mut least = [u64::MAX; 2];
        for _ in 0..ROUNDS {
            for (least, times) in least.iter_mut().zip([1, 2]) {
                let (done, counts) = reader.measure(|| (work.run)(times * work.size))?;
                done?;
                *least = counts.count(reader.events().len() - 1).unwrap_or(u64::MAX).min(*least);
            }
        }
        let (count, expected) = (least[1].since(&least[0]), work.size * work.each);
        let detail = format!("{count}, expected {expected}");
        ensure!(count.abs_diff(expected) <= work.allowance, detail);
        Ok(detail)
    })
}
