//! A group of kernel events: opening it, reading it, and getting its counters back.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::builder::Builder;
use super::plan::{self, Attempt, Want};
use super::{refusal, share};
use crate::Result;
use crate::error::Fault;
use crate::event::PmuKind;
use crate::sys::{self, Cause, Descriptor, Page, Place, Reading, ReadingBuffer, Request};

/// Events that get their counters together, and that one read(2) reads. The first leads.
#[derive(Debug)]
pub(super) struct Bundle {
    pub slots: Vec<Slot>,
    /// It holds no counter, so it cannot be displaced, and needs no care in starting or ending.
    is_software: bool,
    generation: i32,
    /// How often it has been resumed. A reader that has not seen the latest gap must not span it.
    gaps: AtomicU32,
    /// For a bundle whose gaps show only in its times: the time lost before the latest `resume`.
    time_lost: Option<AtomicU64>,
}

#[derive(Debug)]
pub(super) struct Slot {
    attempts: Vec<Attempt>,
    pub accepted: Attempt,
    pub shared: bool,
    pub page: Option<Rc<Page>>,
    descriptor: Descriptor,
}

impl Bundle {
    /// The order matters on RISC-V: open disabled, map, and only then enable.
    pub fn open(builder: &Builder, members: &[&Want]) -> Result<Rc<Self>> {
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
        let is_software = first.encoding.kind == PmuKind::Software;
        let starts_enabled = is_software && wants.len() == 1 && !waits_for_exec;
        let lead = |request| Request {
            enabled: starts_enabled,
            pinned: !builder.multiplex && !shows_in_times,
            enable_on_exec: waits_for_exec,
            read_group: wants.len() > 1,
            read_times: builder.multiplex || shows_in_times,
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
            is_software,
            generation: sys::fork_generation(),
            gaps: AtomicU32::new(0),
            time_lost: (shows_in_times && !builder.multiplex).then(|| AtomicU64::new(0)),
        });
        if !waits_for_exec && !starts_enabled {
            bundle.enable().map_err(|fault| refusal::not_running(builder, &wants, fault))?;
        }
        Ok(bundle)
    }

    pub fn slot_of(&self, want: &Want) -> Option<usize> {
        self.slots
            .iter()
            .position(|slot| slot.shared == want.shared && slot.attempts == want.attempts)
    }

    fn leader(&self) -> &Descriptor {
        &self.slots[0].descriptor
    }

    pub fn is_ours(&self) -> bool {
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
        if self.is_software {
            return Ok(());
        }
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
        if self.is_ours() && !self.is_software {
            self.leader().disable_group();
        }
        share::forget_dropped();
    }
}
