//! What a report knows about an event.

use super::ratio;
use crate::event::Event;
use crate::{EventAccess, Reader};

/// An event as a report shows it. Counts in a report are raw: times `scale`, they are in `unit`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Label {
    /// Its name, unit and scale.
    pub event: Event,
    /// How it was read, and whether the count includes the kernel.
    pub access: EventAccess,
    /// The usual name of the event, if some ratio needs it.
    pub(super) role: Option<&'static str>,
}

impl Label {
    pub(super) fn all_of(reader: &impl Reader) -> Vec<Self> {
        let (events, access) = (reader.events(), reader.access());
        (events.iter().zip(access.events).zip(ratio::roles(events)))
            .map(|((event, access), role)| Self { event: event.clone(), access, role })
            .collect()
    }

    /// The event's name.
    pub fn name(&self) -> &str {
        self.event.name()
    }

    /// Whether the kernel's work for the thread is in the count. Wall time has no such choice.
    pub fn includes_kernel(&self) -> bool {
        self.access.scope.kernel && !self.event.encodings().is_empty()
    }

    /// Whether the two count the same, however they were spelt.
    pub(super) fn counts_as(&self, other: &Self) -> bool {
        self.event.encodings() == other.event.encodings() && self.access.scope == other.access.scope
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Label {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Label", 5)?;
        fields.serialize_field("name", self.name())?;
        fields.serialize_field("unit", &self.event.unit())?;
        fields.serialize_field("scale", &self.event.scale())?;
        fields.serialize_field("includes_kernel", &self.includes_kernel())?;
        fields.serialize_field("way", &self.access.way.to_string())?;
        fields.end()
    }
}
