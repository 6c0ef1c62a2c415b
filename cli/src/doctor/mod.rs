//! `pmcount doctor`

mod machine;
mod probe;
mod verify;

use std::process::ExitCode;

use pmcount::Builder;
use pmcount::event::Machine;
use serde_json::{Value, json};

use self::probe::{Feature, Probe};
use self::verify::{Check, Verdict};
use crate::output::{self, Footnotes, scope_name};

struct Findings {
    facts: Vec<(&'static str, String)>,
    probes: Vec<Probe>,
    features: Vec<Feature>,
    checks: Option<Vec<Check>>,
}

/// Fails only if a check does: a machine that can count nothing is still rightly described.
pub fn run(machine: &Machine, verify: bool, json: bool) -> (String, ExitCode) {
    let builder = Builder::new().machine(machine.clone());
    let findings = Findings {
        facts: machine::facts(machine),
        probes: probe::events(&builder),
        features: probe::features(machine, &builder),
        checks: verify.then(|| verify::all(machine, &builder)),
    };
    let text = if json { output::json(findings.json()) } else { findings.text() };
    (text, if findings.count(Verdict::Failed) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Findings {
    fn count(&self, verdict: Verdict) -> usize {
        self.checks.iter().flatten().filter(|check| check.verdict == verdict).count()
    }

    fn text(&self) -> String {
        let mut notes = Footnotes::default();
        let facts = self.facts.iter().map(|(name, value)| [(*name).into(), value.clone()]);
        let mut text = format!("Machine\n{}", output::table("  ", facts));

        let probes = self.probes.iter().map(|probe| {
            let [way, scope, cost] = match &probe.reading {
                Some(reading) => [
                    reading.way.to_string(),
                    scope_name(reading.scope).into(),
                    format!("{:7.1} ns", reading.nanos),
                ],
                None => ["off".into(), String::new(), String::new()],
            };
            [probe.event.into(), way, scope, cost, notes.mark(probe.note.as_deref())]
        });
        text += "\nEvents of the calling thread, and the cost of one read\n";
        text += &output::table("  ", probes);

        let features = self.features.iter().map(|Feature { name, state }| match state {
            Ok(detail) => [(*name).into(), "on".into(), detail.clone()],
            Err(remedy) => [(*name).into(), "off".into(), notes.mark(Some(remedy))],
        });
        text += &format!("\nFeatures\n{}", output::table("  ", features));

        if let Some(checks) = &self.checks {
            let rows = checks.iter().map(|check| {
                let detail = match check.verdict {
                    Verdict::Skipped => notes.mark(Some(&check.detail)),
                    _ => check.detail.clone(),
                };
                [check.verdict.name().into(), check.subject.clone(), check.against.into(), detail]
            });
            let [passed, failed, skipped] =
                [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|it| self.count(it));
            text += &format!("\nChecks\n{}", output::table("  ", rows));
            text += &format!("  {passed} passed, {failed} failed, {skipped} skipped\n");
        }
        text + &notes.text()
    }

    fn json(&self) -> Value {
        let key = |name: &str| name.to_lowercase().replace(' ', "_");
        let facts: Value = self.facts.iter().map(|(name, fact)| (key(name), &**fact)).collect();
        let probes = self.probes.iter().map(|Probe { event, reading, note }| {
            json!({
                "event": event,
                "way": reading.as_ref().map(|reading| reading.way.to_string()),
                "scope": reading.as_ref().map(|reading| scope_name(reading.scope)),
                "read_ns": reading.as_ref().map(|reading| reading.nanos),
                "note": note,
            })
        });
        let features = self.features.iter().map(|Feature { name, state }| {
            let (Ok(note) | Err(note)) = state;
            json!({ "feature": name, "on": state.is_ok(), "note": note })
        });
        let mut object = json!({
            "machine": facts,
            "events": Value::from_iter(probes),
            "features": Value::from_iter(features),
        });
        if let Some(checks) = &self.checks {
            let as_json = |Check { subject, against, verdict, detail }: &Check| json!({ "subject": subject, "against": against, "verdict": verdict.name(), "detail": detail });
            object["checks"] = checks.iter().map(as_json).collect();
        }
        object
    }
}
