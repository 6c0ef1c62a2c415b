//! A group of kernel events, which the readers of one thread share.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::rc::{Rc, Weak};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::builder::Builder;
use super::plan::{self, Attempt, Want};
use super::refusal;
use crate::Result;
use crate::error::Fault;
use crate::event::{PmuKind, Scope};
use crate::sys::{self, Cause, Descriptor, Page, Place, Reading, ReadingBuffer, Request};

thread_local! {
    /// Has no destructor, because readers are opened and dropped in those of other thread-locals.
    static SHARED: RefCell<ManuallyDrop<Vec<Weak<Bundle>>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Events that get their counters together, and that one read(2) reads. The first leads.
#[derive(Debug)]
pub(super) struct Bundle {
    slots: Vec<Slot>,
    generation: i32,
    /// How often it has been resumed. A reader that has not seen the latest gap must not span it.
    gaps: AtomicU32,
    /// For a bundle whose gaps show only in its times: the time lost before the latest `resume`.
    time_lost: Option<AtomicU64>,
}

#[derive(Debug)]
struct Slot {
    attempts: Vec<Attempt>,
    accepted: Attempt,
    shared: bool,
    page: Option<Rc<Page>>,
    descriptor: Descriptor,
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

/// Opens or finds an event for each of `wants`, in their order. A thread that ends meanwhile has none.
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
                if error.kind() == crate::ErrorKind::NoSuchTarget
                    && matches!(members[0].place, Place::Thread(_)) =>
            {
                continue;
            }
            Err(error) => return Err(error),
        };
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

impl Bundle {
    /// The order matters on RISC-V: open disabled, map, and only then enable.
    fn open(builder: &Builder, members: &[&Want]) -> Result<Rc<Self>> {
        // Intel's metrics count only behind `slots`.
        let leader = members.iter().find_map(|want| Some((want, want.encoding.leader.as_deref()?)));
        let leader = leader
            .map(|(want, encoding)| {
                plan::want(builder, want.event, encoding)
                    .map(|leader| Want { place: want.place, ..leader })
            })
            .transpose()?;
        let mut wants: Vec<&Want> = Vec::new();
        for want in leader.iter().chain(members.iter().copied()) {
            if !wants.iter().any(|other| other.attempts == want.attempts) {
                wants.push(want);
            }
        }
        // A hardware leader puts the group in the hardware's queue from the start.
        wants.sort_by_key(|want| want.encoding.kind == PmuKind::Software);

        // A child's copy of a pinned event would lose its counter unseen. Left flexible, it shows
        // the loss in its times, unless those are also short for time on other core types.
        let first = wants[0];
        let shows_in_times = first.attempts[0].request.inherit
            && first.encoding.kind == PmuKind::Core
            && builder.core_types() <= 1;
        let waits_for_exec = builder.start_on_exec && !matches!(first.place, Place::Cpu(_));
        let lead = |request| Request {
            pinned: !builder.multiplex && !shows_in_times,
            enable_on_exec: waits_for_exec,
            read_group: wants.len() > 1,
            ..request
        };

        let mut slots: Vec<Slot> = Vec::new();
        for want in &wants {
            let leader = slots.first().map(|slot| &slot.descriptor);
            let (descriptor, attempt) = match open_first(want, lead, leader) {
                Ok(opened) => opened,
                Err(_) if leader.is_some() && open_first(want, lead, None).is_ok() => {
                    return Err(refusal::not_running(builder, &wants, Fault::DISPLACED));
                }
                Err(errors) => return Err(refusal::explain(builder, want, &errors)),
            };
            if attempt.scope != want.attempts[0].scope {
                plan::check_scope(want.event, attempt.scope)?;
            }
            // Past the mapping limit the event still counts, and read(2) reads it.
            let page =
                want.mapped.then(|| Page::map(&descriptor, attempt.request.records).ok()).flatten();
            slots.push(Slot {
                attempts: want.attempts.clone(),
                shared: want.shared,
                accepted: attempt,
                page: page.map(Rc::new),
                descriptor,
            });
        }
        let bundle = Rc::new(Self {
            slots,
            generation: sys::fork_generation(),
            gaps: AtomicU32::new(0),
            time_lost: (shows_in_times && !builder.multiplex).then(|| AtomicU64::new(0)),
        });
        if !waits_for_exec {
            bundle.enable().map_err(|fault| refusal::not_running(builder, &wants, fault))?;
        }
        if bundle.slots.iter().any(|slot| slot.shared) {
            SHARED.with_borrow_mut(|shared| shared.push(Rc::downgrade(&bundle)));
        }
        Ok(bundle)
    }

    fn slot_of(&self, want: &Want) -> Option<usize> {
        self.slots
            .iter()
            .position(|slot| slot.shared == want.shared && slot.attempts == want.attempts)
    }

    fn leader(&self) -> &Descriptor {
        &self.slots[0].descriptor
    }

    fn is_ours(&self) -> bool {
        self.generation == sys::fork_generation()
    }

    /// Enables the group, and makes sure that it got its counters.
    fn enable(&self) -> Result<(), Fault> {
        self.leader().enable()?;
        self.read(&mut MaybeUninit::uninit()).map(drop)
    }

    #[inline(always)]
    pub fn read<'a>(&self, buffer: &'a mut ReadingBuffer) -> Result<Reading<'a>, Fault> {
        let reading = self.leader().read(buffer).map_err(Fault::os)?.ok_or(Fault::DISPLACED)?;
        match &self.time_lost {
            Some(accepted) if reading.time_lost() > accepted.load(Relaxed) => Err(Fault::DISPLACED),
            _ => Ok(reading),
        }
    }

    #[inline(always)]
    pub fn gaps(&self) -> u32 {
        self.gaps.load(Relaxed)
    }

    /// Gets the counters back if they were lost.
    pub fn resume(&self) -> Result<(), Fault> {
        let mut buffer = MaybeUninit::uninit();
        match self.read(&mut buffer) {
            Err(Fault::DISPLACED) => {}
            other => return other.map(drop),
        }
        self.gaps.fetch_add(1, Relaxed);
        if let (Some(accepted), Ok(Some(reading))) =
            (&self.time_lost, self.leader().read(&mut buffer))
        {
            accepted.store(reading.time_lost(), Relaxed);
        }
        self.enable()
    }
}

/// The first attempt that the kernel accepts, or the error of each that was made.
fn open_first(
    want: &Want,
    lead: impl Fn(Request) -> Request,
    leader: Option<&Descriptor>,
) -> Result<(Descriptor, Attempt), Vec<std::io::Error>> {
    let mut errors = Vec::new();
    for &attempt in &want.attempts {
        match Descriptor::open(&lead(attempt.request), want.place, leader) {
            Ok(descriptor) => return Ok((descriptor, attempt)),
            Err(error) => {
                let cause = sys::classify(&error);
                errors.push(error);
                if !matches!(cause, Cause::Invalid | Cause::NoSuchEvent) {
                    break;
                }
            }
        }
    }
    Err(errors)
}

impl Drop for Bundle {
    fn drop(&mut self) {
        // On RISC-V, unmapping a running event revokes its counter from whoever holds it on any
        // hart. In the child of a `fork`, the descriptor is still the parent's event.
        if self.is_ours() {
            self.leader().disable_group();
        }
        SHARED.with_borrow_mut(|shared| {
            shared.retain(|bundle| bundle.strong_count() != 0);
            if shared.is_empty() {
                shared.shrink_to_fit();
            }
        });
    }
}
