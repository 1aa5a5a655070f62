//! The section in which an ordered pixel wave follows the earlier waves that cover its pixels.
//!
//! On RDNA 2 a wave that overlaps one joins its packer, polls the number of the wave that is next to
//! leave, and leaves with a message. On RDNA 3 it waits for an event, and leaves with its last export
//! (ACO's `README-ISA.md`, and `pops_await_overlapped_waves`).

use scoria_sim_events::Section;
use scoria_sim_mem::Fault;

use crate::registers::{Registers, scalar};
use crate::stores::Stores;

/// Any of the four would do.
const PACKER: u32 = 2;
/// The awaited wave leaves while the later one pauses for the second time, so that one poll is not enough.
const PAUSES: u8 = 2;

/// The numbers of a wave, and of the last earlier one that has one of its pixels.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub wave: u32,
    pub awaited: Option<u32>,
}

impl Overlap {
    /// The SGPR of `LOAD_COLLISION_WAVEID`.
    pub fn collision_word(self) -> u32 {
        self.wave | PACKER << 28 | self.awaited.map_or(0, |awaited| awaited << 16 | 1 << 31)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Interlock {
    overlap: Overlap,
    pub section: Section,
    /// The hardware register `POPS_PACKER`.
    pub packer: u32,
    pauses: u8,
}

impl Interlock {
    pub fn new(overlap: Overlap, registers: &mut Registers) -> Interlock {
        registers.scalars[usize::from(scalar::EXITING_WAVE)] = overlap.awaited.unwrap_or(0);
        let section = if overlap.awaited.is_some() { Section::Before } else { Section::Inside };
        Interlock { overlap, section, packer: 0, pauses: 0 }
    }

    /// The wave has let others run.
    pub fn pause(&mut self, registers: &mut Registers) -> Result<(), Fault> {
        if self.packer == 0 || self.section == Section::Outside || self.pauses == PAUSES {
            return Ok(());
        }
        if self.overlap.awaited.is_none() || self.packer != PACKER << 1 | 1 {
            return Err(Fault::hang(
                "an ordered wave waits at a packer where no earlier wave overlaps it",
            ));
        }
        self.pauses += 1;
        if self.pauses == PAUSES {
            registers.scalars[usize::from(scalar::EXITING_WAVE)] = self.overlap.wave;
            self.enter();
        }
        Ok(())
    }

    pub fn enter(&mut self) {
        if self.section == Section::Before {
            self.section = Section::Inside;
        }
    }

    /// The next wave may go on at once, so this one's stores must have ended (ACO's `aco_insert_waitcnt.cpp`).
    pub fn leave(&mut self, stores: &Stores) -> Result<(), Fault> {
        self.section = Section::Outside;
        let Some(va) = stores.any_in_flight() else { return Ok(()) };
        let message = format!(
            "a wave leaves its ordered section before a wait on vscnt covers the store at {va:#x}"
        );
        Err(Fault::strict("missing-wait", message))
    }

    pub fn check_end(&self) -> Result<(), Fault> {
        let message =
            "an ordered wave ends without leaving its section, so later ones wait for ever";
        if self.section == Section::Outside {
            Ok(())
        } else {
            Err(Fault::strict("interlock", message))
        }
    }
}
