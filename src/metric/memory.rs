//! Traffic between the chip and its memory.

use std::time::Duration;

use crate::event::{Event, Machine, Pmu};
use crate::{Builder, Counts, DynGroup, Error, ErrorKind, Reader, Result};

/// What one command to memory moves, where sysfs gives no unit.
const LINE_BYTES: f64 = 64.0;
const MIB: f64 = (1 << 20) as f64;

/// A kind of memory controller, and the events that add up to its reads and to its writes.
struct Controller {
    unit: &'static str,
    reads: &'static [&'static str],
    writes: &'static [&'static str],
}

/// The first that a machine has is taken: free-running boxes count the same traffic again.
const CONTROLLERS: [Controller; 6] = [
    Controller { unit: "uncore_imc", reads: &["cas_count_read"], writes: &["cas_count_write"] },
    Controller {
        unit: "uncore_imc",
        reads: &["cas_count_read_sch0", "cas_count_read_sch1"],
        writes: &["cas_count_write_sch0", "cas_count_write_sch1"],
    },
    Controller { unit: "uncore_imc", reads: &["data_reads"], writes: &["data_writes"] },
    Controller { unit: "uncore_imc_free_running", reads: &["data_read"], writes: &["data_write"] },
    Controller { unit: "uncore_imc_free_running", reads: &["read"], writes: &["write"] },
    // AMD's driver names no events.
    Controller {
        unit: "amd_umc",
        reads: &["event=0xa,rdwrmask=1"],
        writes: &["event=0xa,rdwrmask=2"],
    },
];

impl Controller {
    /// The events for reads and then those for writes, if the machine has this controller.
    fn events(&self, machine: &Machine) -> Result<Option<Vec<Event>>> {
        let names = || self.reads.iter().chain(self.writes);
        let counts = |pmu: &Pmu| names().all(|name| name.contains('=') || pmu.has_event(name));
        let (able, unable): (Vec<_>, Vec<_>) =
            machine.boxes(self.unit)?.into_iter().partition(counts);
        if able.is_empty() {
            return Ok(None);
        }
        if let Some(pmu) = unable.first() {
            return Err(unsupported(&format!(
                "{} lacks the events of {}, so a sum would miss its traffic",
                pmu.name(),
                able[0].name()
            )));
        }
        let events = names().map(|name| Ok(machine.resolve(&format!("{}/{name}/", self.unit))?));
        events.collect::<Result<_>>().map(Some)
    }
}

fn bytes_per_count(event: &Event) -> Result<f64> {
    match event.unit() {
        Some("MiB") => Ok(event.scale() * MIB),
        None => Ok(event.scale() * LINE_BYTES),
        Some(unit) => Err(unsupported(&format!("`{}` is in {unit}, not in MiB", event.name()))),
    }
}

fn unsupported(why: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot count memory traffic: {why}"))
}

/// The reads and writes of every memory controller on every socket, whoever causes them.
///
/// It needs `kernel.perf_event_paranoid` at 0 or less.
#[derive(Debug)]
pub struct Memory {
    /// The reads, the writes, and last the time.
    group: DynGroup,
    bytes_per_count: Vec<f64>,
    read_events: usize,
}

/// The opening of a measurement, for [`Memory::stop`].
#[derive(Clone, Debug)]
pub struct MemoryStart(Counts);

/// What went to and from memory in some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Bytes from memory.
    pub read_bytes: u64,
    /// Bytes to memory.
    pub written_bytes: u64,
    /// The wall time.
    pub elapsed: Duration,
}

impl Traffic {
    /// Bytes read in a second.
    pub fn read_bandwidth(&self) -> f64 {
        self.read_bytes as f64 / self.elapsed.as_secs_f64()
    }

    /// Bytes written in a second.
    pub fn write_bandwidth(&self) -> f64 {
        self.written_bytes as f64 / self.elapsed.as_secs_f64()
    }
}

impl Memory {
    /// Starts counting at this machine's memory controllers.
    pub fn open() -> Result<Self> {
        Self::open_with(&Builder::new())
    }

    /// Like [`open`](Self::open), for the builder's machine.
    pub fn open_with(builder: &Builder) -> Result<Self> {
        for controller in &CONTROLLERS {
            let Some(mut events) = controller.events(&builder.machine)? else { continue };
            let bytes_per_count = events.iter().map(bytes_per_count).collect::<Result<_>>()?;
            events.push(Event::time());
            let group = builder.dyn_group_of(events)?;
            return Ok(Self { group, bytes_per_count, read_events: controller.reads.len() });
        }
        let remedy = if cfg!(target_arch = "x86_64") {
            "; outside a virtual machine, run `modprobe intel_uncore` or `modprobe amd_uncore` as root"
        } else {
            ""
        };
        Err(unsupported(&format!(
            "sysfs shows no uncore_imc or amd_umc PMU that counts it{remedy}"
        )))
    }

    /// Runs `work`, and gives its result and the traffic meanwhile.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Traffic)> {
        super::between(|| self.start(), work, |start| self.stop(start))
    }

    /// The first half of [`measure`](Self::measure), for work that is not a closure.
    pub fn start(&self) -> Result<MemoryStart> {
        self.group.start().map(MemoryStart)
    }

    /// The traffic since this reader's `start`.
    pub fn stop(&self, start: &MemoryStart) -> Result<Traffic> {
        let counts = self.group.stop(&start.0)?;
        let mut bytes =
            counts.iter().zip(&self.bytes_per_count).map(|(&count, size)| count as f64 * size);
        Ok(Traffic {
            read_bytes: bytes.by_ref().take(self.read_events).sum::<f64>().round() as u64,
            written_bytes: bytes.sum::<f64>().round() as u64,
            elapsed: Duration::from_nanos(counts[self.bytes_per_count.len()]),
        })
    }

    /// The events that were chosen: those for reads, then those for writes.
    pub fn events(&self) -> &[Event] {
        &self.group.events()[..self.bytes_per_count.len()]
    }
}
