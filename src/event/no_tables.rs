//! What stands in for the vendor tables without the feature `tables`.

use super::error::Result;
use super::pmu::Definition;
use super::{Machine, Pmu};

#[derive(Debug, Default)]
pub(super) struct Tables;

impl Tables {
    pub fn definition(&self, _: &Machine, _: &Pmu, _name: &str) -> Result<Option<Definition>> {
        Ok(None)
    }

    pub fn events(&self, _: &Machine, _: &Pmu) -> Result<Vec<(String, Option<String>)>> {
        Ok(Vec::new())
    }

    pub fn absence(&self, machine: &Machine, _name: &str) -> Option<String> {
        let and_dir = if machine.tables_dir().is_none() { " and PMCOUNT_EVENT_TABLES" } else { "" };
        Some(format!("vendor names need pmcount's feature `tables`{and_dir}"))
    }
}
