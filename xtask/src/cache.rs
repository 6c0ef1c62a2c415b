//! Slow-to-build things, kept outside the checkout and shared by all checkouts.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A path in the cache that no other xtask uses while this value lives.
pub struct Locked {
    pub path: PathBuf,
    _lock: File,
}

pub fn lock(name: &str) -> Result<Locked> {
    let root = env::var_os("XDG_CACHE_HOME")
        .filter(|directory| !directory.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("neither XDG_CACHE_HOME nor HOME is set")?
        .join("pmcount");
    let locks = root.join("locks");
    fs::create_dir_all(&locks).with_context(|| format!("cannot create {}", locks.display()))?;
    let lock = File::create(locks.join(name))?;
    if lock.try_lock().is_err() {
        eprintln!("xtask: waiting for another build of {name}");
        lock.lock()?;
    }
    Ok(Locked { path: root.join(name), _lock: lock })
}

/// The directory `name`, which `fill` makes the first time. The name must change with the inputs.
pub fn directory(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let entry = lock(name)?;
    if !entry.path.exists() {
        eprintln!("xtask: making {}", entry.path.display());
        // Only a finished directory gets the name, so an interrupted build is done again.
        let partial = entry.path.with_file_name(format!("{name}.partial"));
        make_empty(&partial)?;
        fill(&partial).with_context(|| format!("cannot make {name}"))?;
        fs::rename(&partial, &entry.path)?;
    }
    Ok(entry.path)
}

pub fn make_empty(directory: &Path) -> Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    Ok(fs::create_dir_all(directory)?)
}

/// Stands for `text` in a directory's name.
pub fn key(text: &str) -> String {
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}
