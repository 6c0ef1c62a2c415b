//! `pmcount list`

use anyhow::{Context, Result, ensure};
use pmcount::event::{Listed, Machine};
use serde_json::json;

use crate::output;

pub fn run(machine: &Machine, pattern: Option<&str>, json: bool) -> Result<String> {
    let mut events = machine.list()?;
    let pattern = pattern.unwrap_or_default().trim().to_lowercase();
    if pattern.contains(['*', '?', '[']) {
        let glob = glob::Pattern::new(&pattern).with_context(|| format!("in `{pattern}`"))?;
        // `cas_*` finds `uncore_imc/cas_count_read/`.
        let matches = |name: &str| name.split('/').chain([name]).any(|part| glob.matches(part));
        events.retain(|event| names(event).any(|name| matches(&name.to_lowercase())));
    } else if !pattern.is_empty() {
        events.retain(|event| {
            let mut texts = names(event).chain(&event.pmu).chain(&event.description);
            event.kind.to_string() == pattern
                || texts.any(|text| text.to_lowercase().contains(&pattern))
        });
    }
    if json {
        return Ok(output::json(events.iter().map(as_json).collect::<Vec<_>>()));
    }
    ensure!(!events.is_empty(), "no event here matches `{pattern}`");
    Ok(output::table("", events.iter().map(as_row)))
}

fn names(event: &Listed) -> impl Iterator<Item = &String> {
    [&event.name].into_iter().chain(&event.aliases)
}

fn as_json(event: &Listed) -> serde_json::Value {
    json!({
        "name": event.name,
        "aliases": event.aliases,
        "kind": event.kind.to_string(),
        "pmu": event.pmu,
        "description": event.description,
    })
}

fn as_row(event: &Listed) -> [String; 4] {
    [
        names(event).map(String::as_str).collect::<Vec<_>>().join(", "),
        event.kind.to_string(),
        event.pmu.clone().unwrap_or_default(),
        event.description.clone().unwrap_or_default(),
    ]
}
