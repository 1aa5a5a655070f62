//! Writes to LDS that a wave carries past a barrier. `s_barrier` drains no counter, so another wave
//! can read the old bytes after it.
//!
//! A barrier that orders only execution is legal, so the report waits for such a read.
//!
//! In CU mode a group's LDS operations share one queue, so a write that has only been sent is
//! enough. ACO relies on that (`finish_barrier_internal` in Mesa 26.1's `aco_insert_waitcnt.cpp`).

use scoria_sim_lanes::{Lanes, lanes_of};
use scoria_sim_mem::Fault;

use crate::Wave;
use crate::wave::State;

/// The bytes that one element of an instruction touches in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub lanes: u64,
    pub addresses: Lanes,
    pub offset: u32,
    pub bytes: u32,
}

impl Touch {
    fn starts(&self) -> impl Iterator<Item = u32> {
        lanes_of(self.lanes).map(|lane| self.addresses[lane].wrapping_add(self.offset))
    }
}

struct Write {
    wave: usize,
    /// Its number among the wave's LDS operations.
    ticket: u32,
    va: u64,
    touch: Touch,
}

#[derive(Default)]
pub(crate) struct Unwaited {
    /// Since the last barrier.
    recent: Vec<Write>,
    /// Those that were in flight at the last barrier.
    late: Vec<Write>,
}

impl Unwaited {
    /// Only the last writes before a barrier are likely to be in flight there.
    const CAPACITY: usize = 256;

    pub fn restart(&mut self) -> &mut Unwaited {
        self.recent.clear();
        self.late.clear();
        self
    }

    pub fn write(&mut self, wave: &Wave, va: u64, touch: Touch) {
        if self.recent.len() == Self::CAPACITY {
            self.recent.drain(..Self::CAPACITY / 2);
        }
        self.recent.push(Write {
            wave: wave.index,
            ticket: wave.outstanding.last_lds(),
            va,
            touch,
        });
    }

    pub fn pass_barrier(&mut self, waves: &[Wave], wgp_mode: bool) {
        self.late.clear();
        self.late.extend(self.recent.drain(..).filter(|write| {
            let wave = &waves[write.wave];
            wave.state == State::AtBarrier
                && wave.outstanding.is_in_lds_queue(write.ticket)
                && (wgp_mode || !wave.outstanding.is_sent_to_lds(write.ticket))
        }));
    }

    pub fn has_late_writes(&self) -> bool {
        !self.late.is_empty()
    }

    pub fn check_read(&self, wave: &Wave, read: &Touch) -> Result<(), Fault> {
        for Write { wave: writer, va, touch, .. } in &self.late {
            let is_written = |&start: &u32| {
                touch.starts().any(|other| {
                    start.wrapping_sub(other) < touch.bytes
                        || other.wrapping_sub(start) < read.bytes
                })
            };
            if let Some(address) = read.starts().find(is_written).filter(|_| *writer != wave.index)
            {
                let message = format!(
                    "LDS byte {address} is read after a barrier, but wave {writer} reached that \
                     before a wait on lgkmcnt covers its write at {va:#x}"
                );
                return Err(Fault::strict("missing-wait", message));
            }
        }
        Ok(())
    }
}
