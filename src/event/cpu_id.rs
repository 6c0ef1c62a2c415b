//! Which model a CPU is.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::str::FromStr;

use super::syntax::number;
use super::{EventError, c908, files};

/// A CPU model, which chooses the vendor's event table.
///
/// As text it is spelt like perf's `PERF_CPUID`: `GenuineIntel-6-8F-4` (the family in decimal, the
/// rest in hexadecimal), `0x410fd0c0` or `0x5b7-0x8000000009140d00-0x50000`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CpuId {
    /// What `cpuid` reports.
    X86 {
        /// Such as `GenuineIntel` or `AuthenticAMD`.
        vendor: String,
        /// The family, with its extension added.
        family: u32,
        /// The model, with its extension.
        model: u32,
        /// The stepping.
        stepping: u32,
    },
    /// An Arm core.
    Arm {
        /// The register `MIDR_EL1`.
        midr: u64,
    },
    /// A RISC-V hart.
    RiscV {
        /// The maker.
        mvendorid: u64,
        /// The design.
        marchid: u64,
        /// The revision.
        mimpid: u64,
    },
}

impl CpuId {
    /// The model of CPU number `cpu`, from `sys` and `proc` below `root`.
    pub(super) fn detect(root: &Path, cpu: u32) -> Option<Self> {
        let midr = format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
        if let Ok(Some(midr)) = files::parsed(&root.join(midr), "a number", number) {
            return Some(Self::Arm { midr });
        }
        // The K230's 5.10 kernel shows no identity registers.
        Self::from_cpuinfo(&root.join("proc/cpuinfo"))
            .or_else(|| c908::on_board(&root_compatible(root)))
    }

    fn from_cpuinfo(path: &Path) -> Option<Self> {
        // The kernel writes the file as it is read, so stop after the first CPU.
        let lines = BufReader::with_capacity(512, File::open(path).ok()?).lines();
        let fields: HashMap<String, String> = lines
            .map_while(|line| {
                let (key, value) = line.as_ref().ok()?.split_once(':')?;
                Some((key.trim().into(), value.trim().into()))
            })
            .collect();
        let wide = |key| number(fields.get(key)?);
        let narrow = |key| u32::try_from(wide(key)?).ok();
        Some(match fields.get("vendor_id") {
            Some(vendor) => Self::X86 {
                vendor: vendor.clone(),
                family: narrow("cpu family")?,
                model: narrow("model")?,
                stepping: narrow("stepping").unwrap_or(0),
            },
            None => Self::RiscV {
                mvendorid: wide("mvendorid")?,
                marchid: wide("marchid")?,
                mimpid: wide("mimpid")?,
            },
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let hex = |text: &str| u32::try_from(super::syntax::hex(text)?).ok();
        let x86 = |vendor: &str, family: &str, model, stepping| {
            let known = ["GenuineIntel", "AuthenticAMD"];
            let known = known.into_iter().find(|known| known.eq_ignore_ascii_case(vendor));
            Some(Self::X86 {
                vendor: known.unwrap_or(vendor).into(),
                family: family.parse().ok()?,
                model: hex(model)?,
                stepping: hex(stepping)?,
            })
        };
        match *text.split('-').map(str::trim).collect::<Vec<_>>() {
            [midr] => Some(Self::Arm { midr: hex(midr)?.into() }),
            [vendor, arch, imp] if number(vendor).is_some() => Some(Self::RiscV {
                mvendorid: number(vendor)?,
                marchid: number(arch)?,
                mimpid: number(imp)?,
            }),
            [vendor, family, model] => x86(vendor, family, model, "0"),
            [vendor, family, model, stepping] => x86(vendor, family, model, stepping),
            _ => None,
        }
    }
}

/// The `compatible` strings of the device tree's root, which name the board and the chip.
pub(super) fn root_compatible(root: &Path) -> Vec<String> {
    let text = files::attribute(&root.join("proc/device-tree/compatible")).ok().flatten();
    text.iter().flat_map(|text| text.split('\0')).map(String::from).collect()
}

impl FromStr for CpuId {
    type Err = EventError;

    fn from_str(text: &str) -> Result<Self, EventError> {
        Self::parse(text).ok_or_else(|| {
            EventError::new(format!(
                "`{text}` is not a CPU model such as GenuineIntel-6-8F-4, 0x410fd0c0 (Arm) or \
                 0x5b7-0x8000000009140d00-0x50000 (RISC-V)"
            ))
        })
    }
}

impl fmt::Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86 { vendor, family, model, stepping } => {
                write!(f, "{vendor}-{family}-{model:X}-{stepping:X}")
            }
            Self::Arm { midr } => write!(f, "{midr:#018x}"),
            Self::RiscV { mvendorid, marchid, mimpid } => {
                write!(f, "{mvendorid:#x}-{marchid:#x}-{mimpid:#x}")
            }
        }
    }
}
