//! Tracepoints, whose numbers are in tracefs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::{EventError, Result};
use super::files;
use super::syntax::number;

const MOUNTS: [&str; 2] = ["sys/kernel/tracing/events", "sys/kernel/debug/tracing/events"];

/// The `events` directory of tracefs.
pub(super) struct Tracepoints(PathBuf);

impl Tracepoints {
    pub fn locate(root: &Path) -> Result<Self> {
        let mut remedy = "is not mounted: mount -t tracefs nodev /sys/kernel/tracing";
        for dir in MOUNTS.map(|mount| root.join(mount)) {
            match dir.read_dir() {
                Ok(_) => return Ok(Self(dir)),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    remedy = "is not readable by this user: mount it with -o gid=GROUP,mode=750";
                }
                Err(_) => {}
            }
        }
        Err(EventError::new(format!("tracefs, which names the tracepoints, {remedy}")))
    }

    /// The sorted names, as `system:event`, that match two names or patterns.
    pub fn matching(&self, system: &str, event: &str) -> Vec<String> {
        let mut found = Vec::new();
        for system in entries(&self.0, system) {
            let dir = self.0.join(&system);
            let events = entries(&dir, event).into_iter();
            let events = events.filter(|event| dir.join(event).join("id").exists());
            found.extend(events.map(|event| format!("{system}:{event}")));
        }
        found.sort();
        found
    }

    /// The number of a tracepoint that [`matching`](Self::matching) returned.
    pub fn id(&self, name: &str) -> Result<u64> {
        let path = self.0.join(name.replacen(':', "/", 1)).join("id");
        files::parsed(&path, "a number", number)?.ok_or_else(|| files::unusable(&path, "not found"))
    }
}

fn entries(dir: &Path, name: &str) -> Vec<String> {
    if !files::is_pattern(name) {
        return files::spelling(dir, name).into_iter().collect();
    }
    let matches = files::matcher(name);
    files::names(dir).into_iter().filter(|entry| matches(entry)).collect()
}
