//! Work whose counts are known, and where it runs.

use std::time::Duration;
use std::{io, mem, thread};

use memmap2::{Advice, MmapMut};
use pmcount::event::CpuList;
use pmcount_arch::two_instruction_loop;

const TURNS: u64 = 100_000;

pub struct Work {
    pub name: &'static str,
    pub run: fn(size: u64) -> io::Result<()>,
    pub size: u64,
    /// What one unit of `size` counts.
    pub each: u64,
    /// How far a right count can be off.
    pub allowance: u64,
}

impl Work {
    pub const INSTRUCTIONS: Self =
        Self { name: "a known loop", run: spin, size: TURNS, each: 2, allowance: TURNS / 500 };
    pub const BRANCHES: Self = Self { each: 1, ..Self::INSTRUCTIONS };
    pub const PAGES: Self =
        Self { name: "fresh pages", run: touch_pages, size: 200, each: 1, allowance: 2 };
    pub const SLEEPS: Self = Self { name: "sleeps", run: sleep, size: 4, each: 1, allowance: 1 };
}

/// Something for every event to count.
pub fn mixture(sleeps: bool) -> io::Result<()> {
    spin(10 * TURNS)?;
    touch_pages(50)?;
    sleep(if sleeps { 2 } else { 0 })
}

fn spin(turns: u64) -> io::Result<()> {
    two_instruction_loop(turns);
    Ok(())
}

fn touch_pages(pages: u64) -> io::Result<()> {
    // SAFETY: takes no pointer.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut memory = MmapMut::map_anon(pages as usize * page_size)?;
    // A kernel without huge pages refuses the advice, and needs none.
    let _ = memory.advise(Advice::NoHugePage);
    memory.iter_mut().step_by(page_size).for_each(|byte| *byte = 1);
    std::hint::black_box(&memory);
    Ok(())
}

fn sleep(times: u64) -> io::Result<()> {
    (0..times).for_each(|_| thread::sleep(Duration::from_micros(500)));
    Ok(())
}

/// Keeps this thread on some CPUs until it is dropped.
pub struct Confinement {
    before: libc::cpu_set_t,
}

impl Confinement {
    pub fn to(cpus: &CpuList) -> Option<Self> {
        // SAFETY: zeros are an empty set, and both the call and the numbers stay within its size.
        let (before, wanted) = unsafe {
            let (mut before, mut wanted) = (mem::zeroed(), mem::zeroed());
            if libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut before) != 0 {
                return None;
            }
            let cpus = cpus.iter().filter(|&cpu| cpu < libc::CPU_SETSIZE as u32);
            cpus.for_each(|cpu| libc::CPU_SET(cpu as usize, &mut wanted));
            (before, wanted)
        };
        set_affinity(&wanted).then(|| Self { before })
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        set_affinity(&self.before);
    }
}

fn set_affinity(cpus: &libc::cpu_set_t) -> bool {
    // SAFETY: the call reads the set, whose size it is told.
    unsafe { libc::sched_setaffinity(0, size_of_val(cpus), cpus) == 0 }
}
