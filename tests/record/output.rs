//! Tables, JSON and folded stacks.

use std::collections::HashSet;

use pmcount::{ErrorKind, region, report};

use crate::add_tests;
use crate::program::assert_has;
use crate::regions::choose;
use crate::scripted::recorded;
use crate::support::work::nap;
use crate::support::{Outcome, Suite};

const AWKWARD: [&str; 15] = [
    "a;b",
    r"a\u{3b}b",
    "two\nlines",
    "\x1b[31mred",
    "\u{202e}turned",
    "",
    " ",
    "  padded ",
    "# comment",
    "step 12",
    "kernel_[k]",
    "\"quoted\"",
    "解析",
    "plain name",
    "plain",
];

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        a_table_has_units_a_chart_and_the_floor,
        any_name_is_one_row_of_a_table,
        any_name_is_one_frame_of_a_stack,
        a_deep_tree_prints,
    );
    #[cfg(feature = "serde")]
    add_tests!(suite, json_has_the_statistics, any_name_survives_json);
}

fn a_table_has_units_a_chart_and_the_floor() -> Outcome {
    let counts = [[20; 900].as_slice(), &[30; 99], &[2_000_000]].concat();
    let text = recorded(25, 1, &counts).to_string();
    let row = Vec::from_iter(text.lines().nth(1).unwrap().split_whitespace()).join(" ");
    assert_eq!(row, "time 1,000 2.02 ms 2.02 µs 20 ns 20 ns 30 ns 30 ns 2.00 ms");
    assert_has(&text, &["subtracted from each sample: time 25 ns", "timer resolution"]);
    let two_peaks = recorded(0, 1, &[[1000; 80].as_slice(), &[9000; 20]].concat()).to_string();
    let bars: String = two_peaks.chars().filter(|c| ('▁'..='█').contains(c)).collect();
    assert!(bars.starts_with('█') && bars.ends_with('▂'), "{two_peaks}");
    Ok(())
}

fn enter_awkward_regions() {
    choose("time");
    for name in AWKWARD {
        let _region = region!(name);
        nap();
    }
}

fn any_name_is_one_row_of_a_table() -> Outcome {
    enter_awkward_regions();
    let text = report().to_string();
    let rows = Vec::from_iter(text.lines().skip(2).take_while(|row| !row.is_empty()));
    assert_eq!(rows.len(), AWKWARD.len(), "{text}");
    assert!(!text.contains(['\x1b', '\u{202e}']), "{text}");
    assert_has(&text, &["\na;b ", "\nplain name ", r"two\nlines"]);
    // Each of these two characters takes two columns.
    let length = |name| rows.iter().find(|row| row.starts_with(name)).unwrap().chars().count();
    assert_eq!(length("解析") + 2, length("plain"), "{text}");
    Ok(())
}

fn any_name_is_one_frame_of_a_stack() -> Outcome {
    choose("time");
    let outer = region!("outer");
    enter_awkward_regions();
    drop(outer);
    let report = report();
    let text = report.folded(" TIME").unwrap().to_string();
    let (mut frames, mut sum) = (HashSet::new(), 0);
    for line in text.lines() {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        sum += count.parse::<u64>().unwrap();
        let Some(frame) = stack.strip_prefix("outer;") else { continue };
        assert!(!frame.is_empty() && !frame.contains(';') && frame.trim() == frame, "{line}");
        assert!(!frame.ends_with(" 12") && !frame.ends_with("_[k]") && !frame.starts_with('#'));
        frames.insert(frame);
    }
    assert_eq!((frames.len(), sum), (AWKWARD.len(), report.regions[0].total[0]), "{text}");
    assert!(frames.contains("plain name") && frames.contains("解析"));
    assert_eq!(report.folded("cycles").err().unwrap().kind(), ErrorKind::BadEvent);
    Ok(())
}

fn a_deep_tree_prints() -> Outcome {
    choose("time");
    let open = Vec::from_iter((0..500).map(|depth| region!(&format!("level-{depth}"))));
    drop(open);
    let text = report().to_string();
    assert!(text.contains("[499] level-499") && text.len() < 500 * 120);
    Ok(())
}

#[cfg(feature = "serde")]
fn json_has_the_statistics() -> Outcome {
    use serde_json::json;
    let report = serde_json::to_value(recorded(4, 1, &[10, 20, 20, 30])).unwrap();
    let time = &report["events"][0];
    assert_eq!(
        [&time["name"], &time["unit"], &time["floor"]],
        [&json!("time"), &json!("ns"), &json!(4)]
    );
    let expected = json!({
        "count": 4, "total": 80, "mean": 20.0, "min": 10, "median": 20, "p99": 30, "p99_9": 30,
        "max": 30, "buckets": [[10, 10, 1], [20, 20, 2], [30, 30, 1]],
    });
    assert_eq!(time["all"], expected);
    Ok(())
}

#[cfg(feature = "serde")]
fn any_name_survives_json() -> Outcome {
    enter_awkward_regions();
    let text = serde_json::to_string(&report()).unwrap();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    let regions = json["regions"].as_array().unwrap();
    let names = HashSet::from_iter(regions.iter().map(|region| region["name"].as_str().unwrap()));
    assert_eq!(names, HashSet::from(AWKWARD));
    assert!(regions.iter().all(|region| region["self"][0].as_u64() > Some(0)));
    Ok(())
}
