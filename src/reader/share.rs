//! Which kernel events serve a reader. Readers of one event on one thread share it, since a PMU may
//! have only one counter for it.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::rc::{Rc, Weak};

use super::builder::Builder;
use super::bundle::Bundle;
use super::plan::Want;
use super::refusal;
use crate::error::Fault;
use crate::event::{PmuKind, Scope};
use crate::sys::{self, Page, Place, Request};
use crate::{ErrorKind, Result};

thread_local! {
    /// Has no destructor, because readers are opened and dropped in those of other thread-locals.
    static SHARED: RefCell<ManuallyDrop<Vec<Weak<Bundle>>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// One event of a bundle.
#[derive(Clone, Debug)]
pub(super) struct Share {
    pub bundle: Rc<Bundle>,
    pub slot: usize,
}

impl Share {
    pub fn page(&self) -> Option<&Rc<Page>> {
        self.bundle.slots[self.slot].page.as_ref()
    }

    pub fn scope(&self) -> Scope {
        self.bundle.slots[self.slot].accepted.scope
    }

    pub fn request(&self) -> Request {
        self.bundle.slots[self.slot].accepted.request
    }

    pub fn read(&self) -> Result<u64, Fault> {
        let mut buffer = MaybeUninit::uninit();
        self.bundle.read(&mut buffer)?.counts.get(self.slot).copied().ok_or(Fault::DISPLACED)
    }
}

/// Opens or finds an event for each of `wants`, in their order. A thread that has ended has none.
pub(super) fn open_all(builder: &Builder, wants: &[Want]) -> Result<Vec<Option<Share>>> {
    sys::watch_forks();
    let mut shares = Vec::new();
    for want in wants {
        shares.push(find_shared(builder, want)?);
    }
    // Other software events join the hardware's, to be read by the same call, unless they would
    // then count only part of the time.
    let mut core_pmus = wants.iter().filter(|want| want.encoding.kind == PmuKind::Core);
    let host = core_pmus.next().filter(|_| !builder.multiplex && builder.core_types() <= 1);
    let company = |want: &Want<'_>| {
        let joins = want.encoding.kind == PmuKind::Software;
        (want.place, host.filter(|_| joins).unwrap_or(want).encoding.pmu.clone())
    };
    let mut batches: Vec<Vec<usize>> = Vec::new();
    let mut open_batches = std::collections::HashMap::new();
    for (index, want) in wants.iter().enumerate().filter(|&(index, _)| shares[index].is_none()) {
        let batch = if want.stands_alone() {
            batches.len()
        } else {
            *open_batches.entry(company(want)).or_insert(batches.len())
        };
        batches.resize_with(batches.len().max(batch + 1), Vec::new);
        batches[batch].push(index);
    }
    for batch in batches {
        let members: Vec<&Want> = batch.iter().map(|&index| &wants[index]).collect();
        let bundle = match Bundle::open(builder, &members) {
            Ok(bundle) => bundle,
            Err(error)
                if error.kind() == ErrorKind::NoSuchTarget
                    && matches!(members[0].place, Place::Thread(_)) =>
            {
                continue;
            }
            Err(error) => return Err(error),
        };
        if bundle.slots.iter().any(|slot| slot.shared) {
            SHARED.with_borrow_mut(|shared| shared.push(Rc::downgrade(&bundle)));
        }
        for index in batch {
            shares[index] =
                bundle.slot_of(&wants[index]).map(|slot| Share { bundle: bundle.clone(), slot });
        }
    }
    Ok(shares)
}

fn find_shared(builder: &Builder, want: &Want) -> Result<Option<Share>> {
    if !want.shared {
        return Ok(None);
    }
    let found = SHARED.with_borrow(|shared| {
        shared
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|bundle| bundle.is_ours())
            .find_map(|bundle| Some(Share { slot: bundle.slot_of(want)?, bundle }))
    });
    if let Some(share) = &found {
        share.bundle.resume().map_err(|fault| refusal::not_running(builder, &[want], fault))?;
    }
    Ok(found)
}

pub(super) fn forget_dropped() {
    SHARED.with_borrow_mut(|shared| {
        shared.retain(|bundle| bundle.strong_count() != 0);
        if shared.is_empty() {
            shared.shrink_to_fit();
        }
    });
}
