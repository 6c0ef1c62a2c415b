//! `cargo xtask package`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache;
use crate::cargo::{self, Workspace};
use crate::command::CommandExt;

/// Where a newcomer works: outside the checkout, with none of its settings.
struct Outside {
    directory: PathBuf,
    target_directory: PathBuf,
}

/// One way of getting the crates, as cargo's arguments.
struct Origin {
    name: &'static str,
    library: Vec<String>,
    program: Vec<String>,
    settings: Vec<String>,
}

pub fn run(workspace: &Workspace) -> Result<()> {
    let readme = fs::read_to_string(workspace.root().join("README.md")).context("README.md")?;
    let example = first_program(&readme).context("README.md has no Rust code block")?;

    // Always the same path, or cargo would keep a copy of the repository for each run.
    let place = cache::lock("package")?;
    let outside =
        Outside { directory: place.path.join("work"), target_directory: place.path.join("target") };
    cache::make_empty(&outside.directory)?;
    for origin in [outside.unpack_crates(workspace)?, outside.clone_repository(workspace)?] {
        eprintln!("== from {}", origin.name);
        outside.forget_own_crates()?;
        outside.run_example(&origin, &example)?;
        outside.install_program(&origin)?;
    }
    Ok(())
}

impl Outside {
    fn unpack_crates(&self, workspace: &Workspace) -> Result<Origin> {
        cargo::host("package")
            .args(workspace.select_products())
            .args(["--allow-dirty", "--no-verify", "--target-dir"])
            .arg(&self.target_directory)
            .run()?;
        let path = |name: &str| self.directory.join(name).display().to_string();
        let mut settings = Vec::new();
        for package in workspace.products() {
            let name = package.name.as_str();
            let archive = format!("package/{name}-{}.crate", package.version);
            fs::create_dir(path(name))?;
            // The archive's own times are constant, and would make cargo trust an older build.
            Command::new("tar")
                .args(["--extract", "--touch", "--strip-components=1", "--directory", &path(name)])
                .arg("--file")
                .arg(self.target_directory.join(archive))
                .run()?;
            if package.targets.iter().any(|target| target.is_lib()) {
                settings.push(format!("--config=patch.crates-io.{name}.path={:?}", path(name)));
            }
        }
        let from = |name| vec![format!("--path={}", path(name))];
        Ok(Origin {
            name: "packages",
            library: from("pmcount"),
            program: from("pmcount-cli"),
            settings,
        })
    }

    fn clone_repository(&self, workspace: &Workspace) -> Result<Origin> {
        let clone = self.directory.join("repository");
        Command::new("git").arg("clone").arg(workspace.root()).arg(&clone).run_quietly()?;
        let from = |name: &str| vec![format!("--git=file://{}", clone.display()), name.into()];
        Ok(Origin {
            name: "git",
            library: from("pmcount"),
            program: from("pmcount-cli"),
            settings: Vec::new(),
        })
    }

    /// Keeps only the dependencies warm: cargo takes a crate from another commit as unchanged.
    fn forget_own_crates(&self) -> Result<()> {
        let Ok(fingerprints) = fs::read_dir(self.target_directory.join("debug/.fingerprint"))
        else {
            return Ok(());
        };
        for entry in fingerprints {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("pmcount") {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    fn run_example(&self, origin: &Origin, example: &str) -> Result<()> {
        let project = self.directory.join(format!("user-of-{}", origin.name));
        self.cargo("new", origin, &self.directory).arg("--vcs=none").arg(&project).run()?;
        fs::write(project.join("src/main.rs"), example)?;
        self.cargo("add", origin, &project).args(&origin.library).run()?;
        self.cargo("run", origin, &project).run()
    }

    fn install_program(&self, origin: &Origin) -> Result<()> {
        let root = self.directory.join(format!("installed-from-{}", origin.name));
        let mut install = self.cargo("install", origin, &self.directory);
        install.args(&origin.program).args(["--debug", "--root"]).arg(&root).run()?;
        Command::new(root.join("bin/pmcount")).arg("list").run_quietly()
    }

    fn cargo(&self, subcommand: &str, origin: &Origin, directory: &Path) -> Command {
        let mut cargo = cargo::host(subcommand);
        cargo.current_dir(directory).env("CARGO_TARGET_DIR", &self.target_directory);
        cargo.args(&origin.settings);
        cargo
    }
}

/// The first Rust code block as a reader of the rendered page has it, put in a `main` if need be.
fn first_program(markdown: &str) -> Option<String> {
    let mut lines = markdown.lines();
    lines.find(|line| line.starts_with("```rust"))?;
    let block = lines.take_while(|line| !line.starts_with("```"));
    let shown: Vec<&str> = block.filter(|line| !line.trim_start().starts_with("# ")).collect();
    let code = shown.join("\n");
    Some(if code.contains("fn main") {
        code
    } else {
        format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{code}\nOk(())\n}}\n")
    })
}
