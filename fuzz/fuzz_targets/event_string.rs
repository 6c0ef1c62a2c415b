//! Any string, on a sound machine.
#![no_main]

use std::sync::LazyLock;

use pmcount::event::{CpuId, CpuList, Machine};
use pmcount_fuzz::{check, machine, write_machine};

static MACHINE: LazyLock<Machine> = LazyLock::new(|| machine(&write_machine()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    check(&MACHINE, text);
    if let Ok(list) = text.parse::<CpuList>() {
        assert_eq!(list.to_string().parse(), Ok(list));
    }
    if let Ok(cpu) = text.parse::<CpuId>() {
        assert_eq!(cpu.to_string().parse(), Ok(cpu));
    }
});
