//! The kernel's own library, `tools/lib/perf`.

use std::ffi::{c_int, c_void};
use std::ptr;

use perf_event_open_sys::bindings::perf_event_attr;

type Opaque = *mut c_void;

unsafe extern "C" {
    fn libperf_init(print: Opaque);
    fn perf_thread_map__new_dummy() -> Opaque;
    fn perf_thread_map__set_pid(map: Opaque, index: c_int, pid: c_int);
    fn perf_thread_map__put(map: Opaque);
    fn perf_evsel__new(attr: *mut perf_event_attr) -> Opaque;
    fn perf_evsel__open(event: Opaque, cpus: Opaque, threads: Opaque) -> c_int;
    fn perf_evsel__mmap(event: Opaque, pages: c_int) -> c_int;
    fn perf_evsel__enable(event: Opaque) -> c_int;
    fn perf_evsel__read(event: Opaque, cpu: c_int, thread: c_int, values: *mut [u64; 5]) -> c_int;
    fn perf_evsel__disable(event: Opaque) -> c_int;
    fn perf_evsel__munmap(event: Opaque);
    fn perf_evsel__close(event: Opaque);
    fn perf_evsel__delete(event: Opaque);
}

pub struct Libperf(Opaque);

impl Libperf {
    pub fn open(event: &str) -> Option<Self> {
        Self::with(super::attributes(event)?)
    }

    pub fn with(mut attr: perf_event_attr) -> Option<Self> {
        // SAFETY: the calls come in the order that libperf documents.
        unsafe {
            libperf_init(ptr::null_mut());
            let threads = perf_thread_map__new_dummy();
            perf_thread_map__set_pid(threads, 0, 0);
            let event = perf_evsel__new(&mut attr);
            let opened = perf_evsel__open(event, ptr::null_mut(), threads) == 0;
            perf_thread_map__put(threads);
            (opened && perf_evsel__mmap(event, 0) == 0 && perf_evsel__enable(event) == 0)
                .then(|| Self(event))
        }
    }

    #[inline(always)]
    pub fn read(&self) -> u64 {
        let mut values = [0; 5];
        // SAFETY: the event is open, and `values` has the size of `perf_counts_values`.
        assert!(unsafe { perf_evsel__read(self.0, 0, 0, &mut values) } == 0);
        values[0]
    }
}

impl Drop for Libperf {
    fn drop(&mut self) {
        // SAFETY: the event is not used again.
        unsafe {
            perf_evsel__disable(self.0);
            perf_evsel__munmap(self.0);
            perf_evsel__close(self.0);
            perf_evsel__delete(self.0);
        }
    }
}
