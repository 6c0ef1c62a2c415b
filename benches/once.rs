//! What a program pays once. Each sample is a process of its own, which has learnt nothing yet.

use std::hint::black_box;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use pmcount::event::Machine;
use pmcount::{Clock, Counter, Group, Recorder};
use pmcount_benches::{Bare, drop_privileges};

const SAMPLES: usize = 11;

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let output = black_box(work());
    let elapsed = start.elapsed();
    drop(output);
    elapsed
}

fn in_fresh_process(sample: &impl Fn() -> Duration) -> io::Result<u64> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: this process has one thread, and the child leaves through `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            drop_privileges();
            libc::_exit(
                writer.write_all(&(sample().as_nanos() as u64).to_ne_bytes()).is_err().into(),
            );
        }
        libc::waitpid(child, std::ptr::null_mut(), 0);
    }
    drop(writer);
    let mut nanos = [0; 8];
    reader.read_exact(&mut nanos).map(|()| u64::from_ne_bytes(nanos))
}

fn show(name: &str, sample: impl Fn() -> Duration) -> io::Result<()> {
    let mut nanos =
        (0..SAMPLES).map(|_| in_fresh_process(&sample)).collect::<io::Result<Vec<_>>>()?;
    nanos.sort_unstable();
    let micros = |index: usize| nanos[index] as f64 / 1e3;
    println!("{name:56} median {:9.1} µs, worst {:9.1}", micros(SAMPLES / 2), micros(SAMPLES - 1));
    Ok(())
}

/// A sysfs tree with these core PMUs and 200 uncore boxes.
fn server(cores: &[&str]) -> io::Result<tempfile::TempDir> {
    let tree =
        tempfile::tempdir_in(if Path::new("/dev/shm").is_dir() { "/dev/shm" } else { "/tmp" })?;
    fs::set_permissions(&tree, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    let boxes = (0..200).map(|number| (format!("uncore_cha_{number}"), "cpumask"));
    let pmus = cores.iter().map(|&name| (name.to_owned(), "cpus")).chain(boxes);
    for (type_id, (name, cpus)) in (4..).zip(pmus) {
        let pmu = tree.path().join(name);
        let type_id = format!("{type_id}");
        for (file, text) in [
            ("type", &*type_id),
            (cpus, "0"),
            ("format/event", "config:0-7"),
            ("events/ticks", "event=1"),
        ] {
            fs::create_dir_all(pmu.join(file).parent().unwrap_or(&pmu))?;
            fs::write(pmu.join(file), text)?;
        }
    }
    Ok(tree)
}

fn main() -> io::Result<()> {
    const SOFTWARE: [&str; 4] = ["time", "task-clock", "page-faults", "context-switches"];

    // The kernel switches its hooks on for the first event, and off a second after the last.
    show("the kernel's own first event, on an idle machine", || {
        std::thread::sleep(Duration::from_millis(1300));
        timed(|| Bare::open("task-clock"))
    })?;
    show("the first Clock, on an idle machine", || {
        std::thread::sleep(Duration::from_millis(1300));
        timed(Clock::new)
    })?;
    let _hooks_stay_on = (Bare::open("task-clock"), Bare::open("page-faults"));
    show("the first Clock", || timed(Clock::new))?;
    show("the first group of four, with all its checks", || timed(|| Group::open(SOFTWARE)))?;
    show("a later task-clock", || {
        drop(Counter::open("task-clock"));
        timed(|| Counter::open("task-clock"))
    })?;
    show("a recorder of four events", || {
        let group = Group::open(SOFTWARE).unwrap();
        timed(|| Recorder::new(group))
    })?;
    show("its report of a million samples, as text", || {
        let mut recorder = Recorder::new(Group::open(SOFTWARE).unwrap());
        (0..1_000_000).for_each(|turn| {
            recorder.measure(|| pmcount_arch::two_instruction_loop(1 + turn % 50))
        });
        timed(|| recorder.report().to_string())
    })?;
    for regions in [1000, 10_000] {
        show(&format!("a report of {regions} regions, as text"), || {
            (0..regions).for_each(|number| drop(pmcount::region!(&format!("region {number}"))));
            timed(|| pmcount::report().to_string())
        })?;
    }

    for cores in [&["cpu"][..], &["cpu_core", "cpu_atom"]] {
        let tree = server(cores)?;
        for event in ["cycles", "ticks", "uncore_cha/ticks/"] {
            let resolve = || Machine::host().with_sysfs(tree.path()).resolve(event).unwrap();
            // The first call in a process also faults the code in.
            show(&format!("resolve {event}, {} and 200 boxes", cores[0]), || {
                resolve();
                timed(resolve)
            })?;
        }
    }
    Ok(())
}
