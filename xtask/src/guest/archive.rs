//! The cpio archive that the kernel unpacks as the guest's root.

use std::collections::HashSet;
use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cpio::NewcBuilder;
use cpio::newc::{self, ModeFileType};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

pub struct Archive {
    file: BufWriter<NamedTempFile>,
    directories: HashSet<PathBuf>,
}

impl Archive {
    /// Starts with `/tmp` and the mount points.
    pub fn new() -> Result<Self> {
        let file = BufWriter::new(NamedTempFile::new()?);
        let mut archive = Self { file, directories: HashSet::new() };
        for directory in ["/", "/dev", "/proc", "/sys", "/tmp"] {
            archive.add_directory(Path::new(directory))?;
        }
        Ok(archive)
    }

    pub fn add_directory(&mut self, path: &Path) -> Result<()> {
        if !self.directories.insert(path.into()) {
            return Ok(());
        }
        let mode = if path == Path::new("/tmp") { 0o1777 } else { 0o755 };
        self.add(path, ModeFileType::Directory, mode, &[])
    }

    pub fn add_file(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        self.add(path, ModeFileType::Regular, 0o755, content)
    }

    /// Adds a directory of this machine at the path that it has here.
    pub fn add_tree(&mut self, root: &Path) -> Result<()> {
        for entry in WalkDir::new(root).follow_links(true) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                self.add_directory(entry.path())?;
            } else {
                self.add_file(entry.path(), &fs::read(entry.path())?)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<NamedTempFile> {
        Ok(newc::trailer(self.file)?.into_inner()?)
    }

    fn add(&mut self, path: &Path, kind: ModeFileType, mode: u32, content: &[u8]) -> Result<()> {
        // The kernel makes no parents by itself.
        if let Some(parent) = path.parent() {
            self.add_directory(parent)?;
        }
        let mut entry = NewcBuilder::new(&path.to_string_lossy())
            .mode(mode)
            .set_mode_file_type(kind)
            .write(&mut self.file, content.len().try_into()?);
        entry.write_all(content)?;
        entry.finish()?;
        Ok(())
    }
}
