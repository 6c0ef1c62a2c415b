//! Sound strings, on a machine with one damaged file.
//!
//! The first three bytes choose the file and a range of it, and the rest takes that range's place.
#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use pmcount_fuzz::{FILES, check, machine, write_machine};

static ROOT: LazyLock<PathBuf> = LazyLock::new(write_machine);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [file, start, length, patch @ ..] = data else { return };
    let (file, sound) = FILES[usize::from(*file) % FILES.len()];
    let start = usize::from(*start) % sound.len();
    let end = sound.len().min(start + usize::from(*length));
    let damaged = [&sound.as_bytes()[..start], patch, &sound.as_bytes()[end..]].concat();
    fs::write(ROOT.join(file), damaged).unwrap();
    let machine = machine(&ROOT);
    for text in ["cpu/loads,umask=1/", "r8000", "a.b", "imc/c/", "imc/read/", "irq:entry"] {
        check(&machine, text);
    }
    fs::write(ROOT.join(file), sound).unwrap();
});
