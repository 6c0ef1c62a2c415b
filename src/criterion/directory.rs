//! Where the results of an event are kept, apart from those of every other.

use std::env;
use std::path::PathBuf;

use crate::Builder;
use crate::event::{Event, Scope};

/// Well under any file system's limit. The codes keep longer names apart.
const LONGEST_NAME: usize = 64;

/// Such as `target/criterion/pmcount/instructions.user.cpu-1`.
pub(super) fn for_event(builder: &Builder, event: &Event, scope: Scope) -> PathBuf {
    let levels = [(scope.user, "user"), (scope.kernel, "kernel")];
    let mut parts = vec![harmless(event.name())];
    parts.extend(levels.iter().filter(|(counts, _)| *counts).map(|(_, level)| level.to_string()));
    if !builder.counts_own_thread() {
        parts.push("other-threads".into());
    }
    // `name=` can give one name to different events.
    if let Some(encoding) = event.encodings().first() {
        let used = encoding.config.iter().rposition(|&word| word != 0).unwrap_or(0);
        let words: String = encoding.config[..=used].iter().map(|it| format!("-{it:x}")).collect();
        parts.push(harmless(&encoding.pmu) + &words);
    }
    criterion_home().join("pmcount").join(parts.join("."))
}

fn harmless(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    name.chars().take(LONGEST_NAME).map(keep).collect()
}

/// criterion does not tell its own choice, so this follows the same variables.
fn criterion_home() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let around_program = || {
        let program = env::current_exe().ok()?;
        // Cargo marks its target directory with this file.
        program.ancestors().find(|dir| dir.join("CACHEDIR.TAG").exists()).map(PathBuf::from)
    };
    variable("CRITERION_HOME").unwrap_or_else(|| {
        let target = variable("CARGO_TARGET_DIR").or_else(around_program);
        target.unwrap_or_else(|| "target".into()).join("criterion")
    })
}
