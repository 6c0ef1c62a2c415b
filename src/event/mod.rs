//! Words to encodings: what an event string means on a machine.
//!
//! The syntax is that of `perf stat -e`. Nothing here opens an event or needs a privilege.
//!
//! ```
//! use pmcount::event::Machine;
//!
//! let event = Machine::host().resolve("page-faults:u")?;
//! let encoding = &event.encodings()[0];
//! assert_eq!((encoding.type_id, encoding.config[0]), (1, 2));
//! # Ok::<(), pmcount::event::EventError>(())
//! ```

mod c908;
mod cpu_id;
mod cpu_list;
mod encoding;
mod error;
mod files;
mod generic;
mod list;
mod lookup;
mod machine;
mod modifiers;
mod pmu;
mod quirks;
mod resolve;
mod suggest;
mod syntax;
#[cfg_attr(not(feature = "tables"), path = "no_tables.rs")]
mod tables;
mod terms;
#[cfg(test)]
mod tests;
mod tracepoint;

pub use cpu_id::CpuId;
pub use cpu_list::CpuList;
pub use encoding::{Encoding, Event, Scope};
pub(crate) use encoding::{Modifiers, PmuKind};
pub use error::EventError;
pub use list::{EventKind, Listed};
pub use machine::Machine;
pub use pmu::Pmu;
