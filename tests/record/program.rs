//! Runs the examples.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::support::Skip;

pub fn example(name: &str) -> Result<Command, Skip> {
    let directory = env::var_os("PMCOUNT_PROGRAMS")
        .ok_or_else(|| Skip("needs the examples that `cargo xtask test` builds".into()))?;
    let path = Path::new(&directory).join(name);
    let runner = env::var_os("PMCOUNT_RUNNER");
    let mut command = Command::new(runner.as_deref().unwrap_or(path.as_os_str()));
    command.args(runner.map(|_| &path)).env_remove("PMCOUNT_EVENT").env_remove("PMCOUNT_EVENTS");
    Ok(command)
}

/// All that it prints. It must end as `succeeds` says.
#[track_caller]
pub fn text_of(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), succeeds, "{}\n{text}", output.status);
    text
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
