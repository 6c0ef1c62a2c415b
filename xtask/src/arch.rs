//! The emulated architectures, and what each tool calls them.

use std::fmt;

use anyhow::Result;

use crate::debian;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    Riscv64,
    Aarch64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::Riscv64, Self::Aarch64];

    pub fn rust_target(self) -> &'static str {
        match self {
            Self::Riscv64 => "riscv64gc-unknown-linux-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }

    pub fn kernel_name(self) -> &'static str {
        match self {
            Self::Riscv64 => "riscv",
            Self::Aarch64 => "arm64",
        }
    }

    fn debian_name(self) -> &'static str {
        match self {
            Self::Riscv64 => "riscv64",
            Self::Aarch64 => "arm64",
        }
    }

    /// The name of a cross tool such as `gcc` or `strip`.
    pub fn tool(self, name: &str) -> String {
        format!("{self}-linux-gnu-{name}")
    }

    pub fn require_c_toolchain(self) -> Result<()> {
        debian::require(&[
            (&self.tool("gcc"), &format!("gcc-{self}-linux-gnu")),
            (
                &format!("/usr/{self}-linux-gnu/lib/libc.a"),
                &format!("libc6-dev-{}-cross", self.debian_name()),
            ),
        ])
    }
}

/// The name that GCC and QEMU use.
impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Riscv64 => "riscv64",
            Self::Aarch64 => "aarch64",
        })
    }
}
