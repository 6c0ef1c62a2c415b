//! What comes from Debian's kernel source: kernels and libperf.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::Result;

use crate::arch::Arch;
use crate::command::CommandExt;
use crate::{cache, debian};

pub const CURRENT: &str = "6.12";
/// From before RISC-V kernels published a counter's index.
pub const OLD: &str = "6.1";

pub struct Source {
    tarball: String,
    /// Changes with each release of the Debian package.
    name: String,
}

impl Source {
    pub fn new(version: &str) -> Result<Self> {
        let package = format!("linux-source-{version}");
        let tarball = format!("/usr/src/{package}.tar.xz");
        debian::require(&[(&tarball, &package), ("xz", "xz-utils")])?;
        let file = fs::metadata(&tarball)?;
        Ok(Self { tarball, name: format!("linux-{version}-{}-{}", file.len(), file.mtime()) })
    }

    pub fn kernel(&self, arch: Arch) -> Result<PathBuf> {
        let options = kernel_options(arch);
        let name = format!("{}-{arch}-{}", self.name, cache::key(&options));
        let directory = cache::directory(&name, |directory| {
            debian::require(&["gcc", "flex", "bison", "bc"].map(|tool| (tool, tool)))?;
            // Kept, so that a change of options rebuilds only what it touches.
            let objects = cache::lock(&format!("{}-{arch}-objects", self.name))?;
            let make = |goal| self.make("", Some(arch), &objects.path)?.arg(goal).run_quietly();
            make("tinyconfig")?;
            let mut config = File::options().append(true).open(objects.path.join(".config"))?;
            config.write_all(options.as_bytes())?;
            make("olddefconfig")?;
            make("Image")?;
            let image = objects.path.join("arch").join(arch.kernel_name()).join("boot/Image");
            fs::copy(image, directory.join("Image"))?;
            Ok(())
        })?;
        Ok(directory.join("Image"))
    }

    /// A directory with a `libperf.a` that links alone, for `arch` or else the host.
    pub fn libperf(&self, arch: Option<Arch>) -> Result<PathBuf> {
        let machine = arch.map_or("host".into(), |arch| arch.to_string());
        cache::directory(&format!("{}-{machine}-libperf", self.name), |directory| {
            let scratch = tempfile::tempdir()?;
            let mut archiver = Command::new(arch.map_or("ar".into(), |arch| arch.tool("ar")));
            archiver.arg("crs").arg(directory.join("libperf.a"));
            for library in ["perf", "api"] {
                let objects = scratch.path().join(library);
                let whole = objects.join(format!("lib{library}-in.o"));
                self.make(&format!("tools/lib/{library}"), arch, &objects)?
                    .arg("EXTRA_CFLAGS=-O2")
                    .arg(&whole)
                    .run_quietly()?;
                archiver.arg(whole);
            }
            archiver.run()
        })
    }

    fn tree(&self) -> Result<PathBuf> {
        cache::directory(&self.name, |directory| {
            Command::new("tar")
                .args(["--extract", "--strip-components=1", "--no-same-owner"])
                .args(["--file", &self.tarball, "--directory"])
                .arg(directory)
                .run()
        })
    }

    fn make(&self, subdirectory: &str, arch: Option<Arch>, objects: &Path) -> Result<Command> {
        debian::require(&[("make", "make")])?;
        fs::create_dir_all(objects)?;
        let mut make = Command::new("make");
        make.arg("--directory").arg(self.tree()?.join(subdirectory));
        make.arg(format!("--jobs={}", thread::available_parallelism()?));
        make.arg(format!("O={}", objects.display()));
        if let Some(arch) = arch {
            arch.require_c_toolchain()?;
            make.arg(format!("ARCH={}", arch.kernel_name()));
            make.arg(format!("CROSS_COMPILE={}", arch.tool("")));
        }
        Ok(make)
    }
}

fn kernel_options(arch: Arch) -> String {
    let specific = match arch {
        Arch::Riscv64 => include_str!("../kernel/riscv64.config"),
        Arch::Aarch64 => include_str!("../kernel/aarch64.config"),
    };
    [include_str!("../kernel/common.config"), specific].concat()
}
