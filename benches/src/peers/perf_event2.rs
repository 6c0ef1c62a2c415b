//! The crate perf-event2.

use std::cell::RefCell;

use perf_event::events::{Hardware, Software};
use perf_event::{Builder, Counter, Group};

fn builder(event: &str) -> Option<Builder<'static>> {
    Some(match event {
        "instructions" => Builder::new(Hardware::INSTRUCTIONS),
        "cycles" => Builder::new(Hardware::CPU_CYCLES),
        "task-clock" => Builder::new(Software::TASK_CLOCK),
        "page-faults" => Builder::new(Software::PAGE_FAULTS),
        "context-switches" => Builder::new(Software::CONTEXT_SWITCHES),
        _ => return None,
    })
}

pub fn counter(event: &str) -> Option<RefCell<Counter>> {
    builder(event)?.enabled(true).build().ok().map(RefCell::new)
}

/// It has no `time`, so it reads one event fewer.
pub fn group(events: &[&str]) -> Option<(RefCell<Group>, Vec<Counter>)> {
    let mut group = Group::new().ok()?;
    let members = events.iter().filter_map(|event| builder(event));
    let members = members.map(|member| group.add(&member).ok()).collect::<Option<_>>()?;
    group.enable().ok()?;
    Some((RefCell::new(group), members))
}
