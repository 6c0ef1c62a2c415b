//! An x86 PMU where there is none. A seccomp filter hands `perf_event_open`, and calls on its
//! descriptors, to a signal handler; the page is a file in memory; `rdpmc` faults, and is answered.

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use super::Outcome;
use super::process::{self, IF_EQUAL, LOAD, bpf};

const FIRST_FD: c_int = 900;
const MOST_EVENTS: usize = 16;

/// What a counter that is not the event's holds.
const FOREIGN: u64 = 0x5a_5a5a_5a5a;

pub struct FakeEvent {
    page: AtomicPtr<u8>,
    pub type_id: AtomicU32,
    pub config: AtomicU64,
    /// The index of its group's leader, which may be itself.
    pub leader: AtomicUsize,
    read_format: AtomicU64,
    pub count: AtomicU64,
    /// `count` less the counter's value.
    offset: AtomicU64,
    index: AtomicU32,
    width: AtomicU32,
}

static EVENTS: [FakeEvent; MOST_EVENTS] = [const {
    FakeEvent {
        page: AtomicPtr::new(ptr::null_mut()),
        type_id: AtomicU32::new(0),
        config: AtomicU64::new(0),
        leader: AtomicUsize::new(0),
        read_format: AtomicU64::new(0),
        count: AtomicU64::new(0),
        offset: AtomicU64::new(0),
        index: AtomicU32::new(0),
        width: AtomicU32::new(48),
    }
}; MOST_EVENTS];
static OPENED: AtomicUsize = AtomicUsize::new(0);

pub static READ_CALLS: AtomicU64 = AtomicU64::new(0);
pub static RDPMCS: AtomicU64 = AtomicU64::new(0);
/// Refuses a PMU type in a generic event's `config`, as old kernels do.
pub static IS_OLD: AtomicBool = AtomicBool::new(false);

pub fn events() -> &'static [FakeEvent] {
    &EVENTS[..OPENED.load(SeqCst)]
}

impl FakeEvent {
    /// Puts the event on counter `index - 1`, which then holds `raw`, or takes it off with 0.
    pub fn schedule(&self, index: u32, width: u32, raw: i64) {
        let offset = self.count.load(SeqCst).wrapping_sub(raw as u64);
        self.index.store(index, SeqCst);
        self.width.store(width, SeqCst);
        self.offset.store(offset, SeqCst);
        let page = self.page.load(SeqCst);
        // SAFETY: these are the fields' offsets in a page that stays mapped.
        unsafe {
            let lock = page.add(8).cast::<u32>();
            lock.write_volatile(lock.read_volatile() + 2);
            page.add(12).cast::<u32>().write_volatile(index);
            page.add(16).cast::<u64>().write_volatile(offset);
            page.add(40).cast::<u64>().write_volatile(0b110);
            page.add(48).cast::<u16>().write_volatile(width as u16);
        }
    }

    fn counter(&self) -> u64 {
        let value = self.count.load(SeqCst).wrapping_sub(self.offset.load(SeqCst));
        value & u64::MAX >> (64 - self.width.load(SeqCst))
    }
}

/// From now on this thread's events are fake. They have no counter until they are scheduled.
pub fn start() -> Outcome {
    process::on_signal(libc::SIGSYS, Some(on_system_call));
    let (trap, allow) = (libc::SECCOMP_RET_TRAP, libc::SECCOMP_RET_ALLOW);
    process::install_filter(&mut [
        bpf(LOAD, 0, 0, 0),
        bpf(IF_EQUAL, libc::SYS_perf_event_open as u32, 4, 0),
        bpf(IF_EQUAL, libc::SYS_read as u32, 1, 0),
        bpf(IF_EQUAL, libc::SYS_ioctl as u32, 0, 3),
        bpf(LOAD, 16, 0, 0),
        bpf(libc::BPF_JMP | libc::BPF_JGE, FIRST_FD as u32, 0, 1),
        bpf(libc::BPF_RET, trap, 0, 0),
        bpf(libc::BPF_RET, allow, 0, 0),
    ])
}

/// Answers `rdpmc` in place of the CPU. Call it after opening, to be above pmcount's guard.
pub fn answer_rdpmc() {
    process::on_signal(libc::SIGSEGV, Some(on_rdpmc));
}

struct Registers<'a>(&'a mut [i64; 23]);

impl Registers<'_> {
    /// # Safety
    /// `context` must be a running handler's.
    unsafe fn of(context: *mut c_void) -> Self {
        // SAFETY: passed on from the caller.
        Self(unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs })
    }

    fn at(&mut self, name: c_int) -> &mut i64 {
        &mut self.0[name as usize]
    }
}

const TRAP_FLAG: i64 = 1 << 8;

thread_local!(static AFTER_EACH: Cell<fn() -> bool> = const { Cell::new(|| false) });

/// Runs `work`, and `after_each` in a signal handler after each instruction until it gives false.
#[inline(always)]
pub fn stepping<T>(after_each: fn() -> bool, work: impl FnOnce() -> T) -> T {
    extern "C" fn on_trap(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: this is the handler of `context`.
        step(unsafe { Registers::of(context) });
    }
    AFTER_EACH.set(after_each);
    process::on_signal(libc::SIGTRAP, Some(on_trap));
    // SAFETY: sets and then clears the trap flag, and leaves the stack as it was.
    unsafe {
        asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG);
        let output = black_box(work());
        asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG);
        output
    }
}

fn step(mut registers: Registers) {
    if *registers.at(libc::REG_EFL) & TRAP_FLAG != 0 && !AFTER_EACH.get()() {
        *registers.at(libc::REG_EFL) &= !TRAP_FLAG;
    }
}

extern "C" fn on_rdpmc(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: this is the handler of `context`.
    let mut registers = unsafe { Registers::of(context) };
    // SAFETY: the tests fault nowhere but on a fetched instruction.
    assert_eq!(unsafe { *(*registers.at(libc::REG_RIP) as *const [u8; 2]) }, [0x0f, 0x33]);
    let index = *registers.at(libc::REG_RCX) as u32 + 1;
    let holder = events().iter().find(|event| event.index.load(SeqCst) == index);
    let value = holder.map_or(FOREIGN, FakeEvent::counter);
    *registers.at(libc::REG_RAX) = (value & 0xffff_ffff) as i64;
    *registers.at(libc::REG_RDX) = (value >> 32) as i64;
    *registers.at(libc::REG_RIP) += 2;
    RDPMCS.fetch_add(1, SeqCst);
    // An instruction that faults raises no trap of its own.
    step(registers);
}

extern "C" fn on_system_call(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: this is the handler of `context`, and the arguments are what each call takes.
    unsafe {
        let mut registers = Registers::of(context);
        let [first, second, leader] =
            [libc::REG_RDI, libc::REG_RSI, libc::REG_R10].map(|name| *registers.at(name));
        *registers.at(libc::REG_RAX) = match *registers.at(libc::REG_RAX) {
            libc::SYS_perf_event_open => open(&*(first as *const [u64; 5]), leader as c_int),
            libc::SYS_read => read((first as c_int - FIRST_FD) as usize, second as *mut u64),
            _ => 0,
        };
    }
}

fn open(attributes: &[u64; 5], leader: c_int) -> i64 {
    let (type_id, config) = (attributes[0] as u32, attributes[1]);
    if type_id == 1 || type_id == 0 && config >> 32 != 0 && IS_OLD.load(SeqCst) {
        return (-libc::ENOENT).into();
    }
    let index = OPENED.fetch_add(1, SeqCst);
    let (event, fd) = (&EVENTS[index], FIRST_FD + index as c_int);
    // SAFETY: the calls make a new file and map it.
    let page = unsafe {
        let file = libc::memfd_create(c"page".as_ptr(), 0);
        libc::ftruncate(file, 4096);
        libc::dup2(file, fd);
        libc::close(file);
        libc::mmap(
            ptr::null_mut(),
            4096,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED,
            fd,
            0,
        )
    };
    event.page.store(page.cast(), SeqCst);
    event.type_id.store(type_id, SeqCst);
    event.config.store(config, SeqCst);
    event.leader.store(if leader < 0 { index } else { (leader - FIRST_FD) as usize }, SeqCst);
    event.read_format.store(attributes[4], SeqCst);
    event.schedule(0, 48, 0);
    fd.into()
}

/// # Safety
/// `buffer` must be that of a read(2).
unsafe fn read(index: usize, buffer: *mut u64) -> i64 {
    READ_CALLS.fetch_add(1, SeqCst);
    let format = EVENTS[index].read_format.load(SeqCst);
    assert_eq!(format & !8, 0, "only counts are faked, alone or in a group");
    let members = || events().iter().filter(|event| event.leader.load(SeqCst) == index);
    let size = (format != 0).then(|| members().count() as u64);
    let mut bytes = 0;
    for word in size.into_iter().chain(members().map(|event| event.count.load(SeqCst))) {
        // SAFETY: pmcount's buffer has room for more events than there are here.
        unsafe { buffer.byte_add(bytes).write(word) };
        bytes += 8;
    }
    bytes as i64
}
