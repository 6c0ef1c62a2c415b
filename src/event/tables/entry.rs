//! One event of a vendor table, and the terms that it stands for.

use super::is_match;
use crate::event::error::{EventError, Result};
use crate::event::pmu::{self, Definition};
use crate::event::{Pmu, PmuKind, syntax};

/// Keys that hold the event's code, the one that counts first, with their terms.
const CODES: [(&str, &str); 3] =
    [("ConfigCode", "config"), ("EventidCode", "eventid"), ("EventCode", "event")];

/// Keys that become a term unless they are 0.
const FIELDS: [(&str, &str); 13] = [
    ("UMask", "umask"),
    ("CounterMask", "cmask"),
    ("Invert", "inv"),
    ("EdgeDetect", "edge"),
    ("AnyThread", "any"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("NodeType", "type"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

const OTHER_KEYS: [&str; 12] = [
    "EventName",
    "ArchStdEvent",
    "BriefDescription",
    "PublicDescription",
    "Unit",
    "Compat",
    "ExtSel",
    "Filter",
    "MSRIndex",
    "MSRValue",
    "PerPkg",
    "ScaleUnit",
];

/// Intel's tables give fixed counters pseudo-codes. The kernel wants the architectural events.
const FIXED_COUNTER_EVENTS: [(&str, &str); 6] = [
    ("inst_retired.any", "event=0xc0"),
    ("inst_retired.any_p", "event=0xc0"),
    ("cpu_clk_unhalted.thread", "event=0x3c"),
    ("cpu_clk_unhalted.core", "event=0x3c"),
    ("cpu_clk_unhalted.thread_any", "event=0x3c,any=1"),
    ("cpu_clk_unhalted.ref", "event=0,umask=3"),
];

/// Units whose PMU has another name than the unit, with or without `uncore_`.
const RENAMED_UNITS: [(&str, &str); 8] = [
    ("CBO", "uncore_cbox"),
    ("SBO", "uncore_sbox"),
    ("QPI LL", "uncore_qpi"),
    ("UPI LL", "uncore_upi"),
    ("iMPH-U", "uncore_arb"),
    ("L3PMC", "amd_l3"),
    ("DFPMC", "amd_df"),
    ("UMCPMC", "amd_umc"),
];

/// The keys that matter for counting, with their values.
#[derive(Default)]
pub(super) struct Entry(Vec<(&'static str, Box<str>)>);

impl Entry {
    pub fn set(&mut self, key: &str, value: &str) {
        let mut known = OTHER_KEYS.into_iter().chain(CODES.iter().chain(&FIELDS).map(|row| row.0));
        let (key, value) = (key.trim(), value.trim());
        if let Some(key) = known.find(|known| known.eq_ignore_ascii_case(key))
            && !value.is_empty()
        {
            self.0.push((key, value.into()));
        }
    }

    /// Takes from the architecture's standard event all that this entry does not say itself.
    pub fn inherit(&mut self, standard: &Self) {
        self.0.extend(standard.0.iter().cloned());
    }

    pub fn name(&self) -> Option<&str> {
        self.get("EventName")
    }

    pub fn standard_name(&self) -> Option<&str> {
        self.get("ArchStdEvent")
    }

    pub fn unit(&self) -> Option<&str> {
        self.get("Unit")
    }

    pub fn description(&self) -> Option<&str> {
        self.get("BriefDescription").or_else(|| self.get("PublicDescription"))
    }

    pub fn is_for(&self, pmu: &Pmu) -> bool {
        let is_compatible = |pattern| {
            pmu.identifier().is_some_and(|identifier| is_match(pattern, &identifier) == Ok(true))
        };
        self.is_of_unit(pmu) && self.get("Compat").is_none_or(is_compatible)
    }

    fn is_of_unit(&self, pmu: &Pmu) -> bool {
        let Some(unit) = self.unit() else {
            return pmu.kind() == PmuKind::Core;
        };
        // In `hisi_sccl,ddrc` the comma stands for a number: `hisi_sccl1_ddrc0`.
        if let Some((die, device)) = unit.split_once(',') {
            let rest = syntax::strip_prefix(pmu.name(), die).and_then(|rest| rest.split_once('_'));
            return rest.is_some_and(|(_, rest)| {
                pmu::is_box_of(device, rest) || pmu::is_box_of(device, pmu::unit_of(rest))
            });
        }
        pmu::is_box_of(look_up(&RENAMED_UNITS, unit).unwrap_or(unit), pmu.name())
    }

    pub fn definition(&self) -> Result<Definition> {
        let fixed = self.name().and_then(|name| look_up(&FIXED_COUNTER_EVENTS, name));
        let (scale, unit) = self.get("ScaleUnit").map(split_scale).transpose()?.unzip();
        Ok(Definition {
            terms: fixed.map_or_else(|| self.terms(), |terms| Ok(terms.into()))?,
            scale,
            unit: unit.filter(|unit| !unit.is_empty()).map(String::from),
            per_package: self.number("PerPkg")? != 0,
            snapshot: false,
        })
    }

    fn terms(&self) -> Result<String> {
        let code = CODES.into_iter().find(|(key, _)| self.get(key).is_some());
        // Intel leaves out an `EventCode` of 0, but then gives a `UMask` or a `Unit`.
        let code =
            code.or_else(|| self.get("UMask").or(self.unit()).map(|_| ("EventCode", "event")));
        let (key, term) = code.ok_or_else(|| EventError::new("it has no EventCode"))?;
        let mut terms =
            vec![format!("{term}={:#x}", self.number(key)? | self.number("ExtSel")? << 8)];
        for (key, term) in FIELDS.into_iter().chain(self.extra_register()?) {
            match self.number(key)? {
                0 => {}
                value => terms.push(format!("{term}={value:#x}")),
            }
        }
        terms.extend(self.get("Filter").map(String::from));
        Ok(terms.join(","))
    }

    fn extra_register(&self) -> Result<Option<(&'static str, &'static str)>> {
        let term = match self.number("MSRIndex")? {
            0 => return Ok(None),
            0x1a6 | 0x1a7 => "offcore_rsp",
            0x3f6 => "ldlat",
            0x3f7 => "frontend",
            other => return Err(EventError::new(format!("no term sets the MSRIndex {other:#x}"))),
        };
        Ok(Some(("MSRValue", term)))
    }

    /// 0 if absent. Of a list of alternatives, such as `0xB7, 0xBB`, the first.
    fn number(&self, key: &str) -> Result<u64> {
        let Some(text) = self.get(key) else { return Ok(0) };
        let first = text.split_once(',').map_or(text, |(first, _)| first.trim());
        syntax::number(first)
            .ok_or_else(|| EventError::new(format!("{key} `{text:.80}` is not a number")))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == key).map(|(_, value)| &**value)
    }
}

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|row| row.0.eq_ignore_ascii_case(name)).map(|row| row.1)
}

/// Parts `7.11E-06Bytes` after its longest number.
fn split_scale(text: &str) -> Result<(f64, &str)> {
    const MAX_DIGITS: usize = 64;
    let split = (1..=MAX_DIGITS).rev().find_map(|length| {
        let (scale, unit) = text.split_at_checked(length)?;
        Some((pmu::parse_scale(scale)?, unit.trim()))
    });
    // What is left of a number with a decimal comma is no unit.
    split.filter(|(_, unit)| !unit.starts_with(',')).ok_or_else(|| {
        EventError::new(format!(
            "ScaleUnit `{text:.80}` is not a factor and a unit, such as 64Bytes"
        ))
    })
}
