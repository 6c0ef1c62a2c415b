//! The report as text, as separated fields and as JSON.

use pmcount::event::Scope;
use pmcount::metric::{Breakdown, Shares};
use serde_json::{Value, json};

use super::Options;
use super::report::{Line, Mean, Report};
use crate::output::{self, Footnotes, scope_name};

const SHARE_NAMES: [&str; 4] = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];
const VALUE_WIDTH: usize = 20;

/// Two core types' times are read a moment apart, so their sum can fall short with nothing lost.
const FULL_COVERAGE: f64 = 0.999;

fn fractions(shares: &Shares) -> [f64; 4] {
    [shares.retiring, shares.bad_speculation, shares.frontend_bound, shares.backend_bound]
}

/// What a reader of the value must know, but for its scope.
fn note(line: &Line, runs: usize) -> Option<String> {
    let count = match &line.row.count {
        Ok(count) => count,
        Err(absence) => return Some(absence.label_and_cause().1.into()),
    };
    let notes = [
        count.is_from_usage.then(|| "from rusage, as the event itself is denied here".to_owned()),
        match (line.is_scaled, line.coverage.value < FULL_COVERAGE) {
            (true, _) => {
                Some("multiplexed: scaled up from the time in which it had a counter".into())
            }
            (false, true) => Some("counted for part of the time, and not scaled".into()),
            (false, false) => None,
        },
        (line.value.samples < runs)
            .then(|| format!("counted in {} of the runs", line.value.samples)),
    ];
    notes.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
}

fn top_down_note(core_type: &Breakdown) -> Option<String> {
    match core_type.shares {
        Ok(shares) => shares.is_approximate.then(|| "approximate".into()),
        Err(missing) => Some(missing.to_string()),
    }
}

/// Whole counts stay whole, and a small quantity never looks like 0.
fn number(line: &Line) -> String {
    let value = line.value.value;
    let is_count = matches!(line.row.unit.as_deref(), None | Some("ns"));
    let decimals = match value {
        _ if is_count && (value.fract() == 0.0 || value >= 100.0) => 0,
        _ if value > 0.0 && value < 0.1 => (1.0 - value.log10().floor()) as usize,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn with_commas(number: &str) -> String {
    let mut text = number.to_owned();
    let digits = number.find('.').unwrap_or(number.len());
    (1..digits)
        .rev()
        .filter(|place| (digits - place).is_multiple_of(3))
        .for_each(|place| text.insert(place, ','));
    text
}

fn percent(share: f64) -> String {
    format!("{:.2}", share * 100.0)
}

fn plus_minus(mean: &Mean) -> String {
    mean.spread().map(|spread| format!("+- {}%", percent(spread))).unwrap_or_default()
}

fn restriction(scope: Scope) -> String {
    if scope.user && scope.kernel { String::new() } else { format!("{} only", scope_name(scope)) }
}

pub fn text(report: &Report, options: &Options) -> String {
    let command: Vec<_> = options.command.iter().map(|word| word.to_string_lossy()).collect();
    let mut text = format!(
        "\nCounts {} `{}`{}:\n\n",
        if options.all_cpus { "on all CPUs during" } else { "for" },
        output::printable(&command.join(" ")),
        if report.runs() > 1 { format!(", mean of {} runs", report.runs()) } else { String::new() },
    );
    let mut footnotes = Footnotes::default();
    let rows = report.lines.iter().map(|line| {
        let (value, restriction) = match &line.row.count {
            Ok(count) => (with_commas(&number(line)), restriction(count.scope)),
            Err(absence) => (absence.label_and_cause().0.into(), String::new()),
        };
        let is_partial =
            line.row.count.is_ok() && (line.is_scaled || line.coverage.value < FULL_COVERAGE);
        [
            format!("{value:>VALUE_WIDTH$}"),
            line.row.unit.clone().unwrap_or_default(),
            line.row.event.clone(),
            plus_minus(&line.value),
            restriction,
            if is_partial { format!("({}%)", percent(line.coverage.value)) } else { String::new() },
            footnotes.mark(note(line, report.runs()).as_deref()),
        ]
    });
    text += &output::table("", rows);
    if let Some((core_types, scope)) = &report.top_down {
        let rows = core_types.iter().map(|core_type| {
            [core_type.to_string(), core_type.shares.map_or(String::new(), |_| restriction(*scope))]
        });
        text += if report.lines.is_empty() { "" } else { "\n" };
        text += &output::table("  ", rows);
    }
    let times = report.times.iter().zip(["elapsed", "user", "system"]).map(|(time, name)| {
        [format!("{:>VALUE_WIDTH$.6}", time.value), "s".into(), name.into(), plus_minus(time)]
    });
    format!("{text}\n{}{}", output::table("", times), footnotes.text())
}

/// perf's fields: value, unit, event, the spread of several runs, nanoseconds and percent of the
/// time counted, and two for a metric, which stay empty. Then come the scope and a note.
pub fn fields(report: &Report, separator: &str) -> String {
    let record = |[value, unit, event, spread, nanos, coverage, scope, note]: [String; 8]| {
        let spread = (report.runs() > 1).then_some(spread);
        let rest = [nanos, coverage, String::new(), String::new(), scope, note];
        let fields = [value, unit, event].into_iter().chain(spread).chain(rest);
        fields.map(|text| field(&text, separator)).collect::<Vec<_>>().join(separator) + "\n"
    };
    let events = report.lines.iter().map(|line| {
        let count = line.row.count.as_ref();
        record([
            count.map_or_else(|absence| absence.label_and_cause().0.into(), |_| number(line)),
            line.row.unit.clone().unwrap_or_default(),
            line.row.event.clone(),
            line.value.spread().map(|spread| percent(spread) + "%").unwrap_or_default(),
            format!("{:.0}", line.running_nanos.value),
            percent(line.coverage.value),
            count.map_or("", |count| scope_name(count.scope)).into(),
            note(line, report.runs()).unwrap_or_default(),
        ])
    });
    let mut text: String = events.collect();
    let Some((core_types, scope)) = &report.top_down else { return text };
    for core_type in core_types {
        for (index, name) in SHARE_NAMES.iter().enumerate() {
            let share = core_type.shares.map(|shares| percent(fractions(&shares)[index]));
            text += &record([
                share.unwrap_or_else(|_| "<not counted>".into()),
                "%".into(),
                format!("{}/{name}/", core_type.pmu),
                String::new(),
                String::new(),
                String::new(),
                scope_name(*scope).into(),
                top_down_note(core_type).unwrap_or_default(),
            ]);
        }
    }
    text
}

/// Quoted as in CSV, and with an apostrophe before what a spreadsheet would take for a formula.
fn field(text: &str, separator: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    if text.contains(|c| separator.contains(c) || matches!(c, '"' | '\n' | '\r')) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

pub fn json(report: &Report) -> String {
    let [elapsed, user, system] = report.times.map(|time| time.value);
    let events: Vec<_> = report.lines.iter().map(|line| event_json(line, report.runs())).collect();
    let mut object = json!({
        "events": events,
        "runs": report.runs(),
        "seconds": { "elapsed": elapsed, "user": user, "system": system },
    });
    if let Some((core_types, scope)) = &report.top_down {
        object["topdown"] = core_types.iter().map(|it| top_down_json(it, *scope)).collect();
    }
    output::json(object)
}

fn event_json(line: &Line, runs: usize) -> Value {
    let (count, value) = (line.row.count.as_ref().ok(), line.value.value);
    let is_whole = value as u64 as f64 == value;
    json!({
        "event": line.row.event,
        "value": count.map(|_| if is_whole { json!(value as u64) } else { json!(value) }),
        "unit": line.row.unit,
        "coverage": line.coverage.value,
        "spread": line.value.spread(),
        "scope": count.map(|count| scope_name(count.scope)),
        "note": note(line, runs),
    })
}

fn top_down_json(core_type: &Breakdown, scope: Scope) -> Value {
    let mut object = json!({ "pmu": core_type.pmu, "scope": scope_name(scope), "note": top_down_note(core_type) });
    for (index, name) in SHARE_NAMES.iter().enumerate() {
        object[name] = core_type.shares.ok().map(|shares| fractions(&shares)[index]).into();
    }
    object
}

#[cfg(test)]
mod tests {
    use super::with_commas;

    #[test]
    fn commas_part_thousands_before_the_point() {
        let numbers = ["0", "999", "1000", "1234567.8912"].map(with_commas);
        assert_eq!(numbers, ["0", "999", "1,000", "1,234,567.8912"]);
    }
}
