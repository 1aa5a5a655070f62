//! The events that are on their way down the pipeline, and what a wait for one proves.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use scoria_hw::pm4::{PwsCounter, PwsStage};
use scoria_hw::regs::Event;
use scoria_sim_events::{Caches, Scope, Signal, Test, Unit};

use super::progress::Progress;

pub const DRAWS: &[Unit] = &[Unit::Geometry, Unit::Pixel];
/// `PWS_COUNT` reaches back over this many events.
const COUNTED_EVENTS: usize = 64;

#[derive(Default)]
pub struct Pipe {
    /// What will hold once all of them have reached its end.
    at_end: Progress,
    /// By the address that they write.
    releases: FxHashMap<u64, Release>,
    /// What holds after each event that a PWS counter has counted, the last first.
    counted: [VecDeque<Progress>; 3],
    /// What the next shader that heeds PWS waits for, and what the next such pixel shader does.
    before_shader: Option<Progress>,
    before_pixel_shader: Option<Progress>,
    /// For the colour and the depth block: the last operation before one that left metadata in the
    /// block's cache, which a flush of data alone does not reach.
    before_metadata: [Option<u64>; 2],
}

/// A write that tells whoever waits for it how far the pipeline has come.
struct Release {
    old: u32,
    new: u32,
    passed: Progress,
}

impl Pipe {
    /// The next operation draws with the metadata of these blocks.
    pub fn use_metadata(&mut self, progress: &Progress, blocks: [bool; 2]) {
        for (before, _) in self.before_metadata.iter_mut().zip(blocks).filter(|(_, used)| *used) {
            before.get_or_insert(progress.issued());
        }
    }

    /// Sends an event after all that has been issued.
    pub fn send(&mut self, progress: &Progress, signal: Signal) {
        self.flush(progress, signal);
        if !signal.is_release() {
            return;
        }
        let mut passed = *progress;
        match signal.event {
            Event::CS_DONE => passed.wait(&[Unit::Compute]),
            Event::PS_DONE => passed.wait(DRAWS),
            _ => {
                self.at_end.invalidate(Caches::invalidated_by(signal.caches));
                passed = self.at_end;
            }
        }
        if let Some((address, [old, new])) = signal.write {
            // Setting a word twice does not excuse a wait that was meant for the second time.
            let twin = self.releases.get(&address).filter(|earlier| earlier.new == new);
            let old = twin.map_or(old, |earlier| earlier.old);
            self.releases.insert(address, Release { old, new, passed });
        }
        if let Some(counter) = signal.counter() {
            let events = &mut self.counted[counter.0 as usize];
            events.truncate(COUNTED_EVENTS - 1);
            events.push_front(passed);
        }
    }

    fn flush(&mut self, progress: &Progress, signal: Signal) {
        let (data, metadata) = (signal.flushes(), signal.flushes_metadata());
        self.at_end.merge(progress);
        if signal.follows() == Scope::Pipe {
            self.at_end.wait(&[Unit::Compute, Unit::Counter, Unit::Release]);
            self.at_end.wait(DRAWS);
        }
        for (block, unit) in [Unit::Color, Unit::Depth].into_iter().enumerate() {
            let before = &mut self.before_metadata[block];
            before.take_if(|_| metadata[block]);
            if data[block] {
                self.at_end.wait(DRAWS);
                self.at_end.wait_up_to(unit, before.unwrap_or(progress.issued()));
            }
        }
        if data[1] {
            self.at_end.invalidate(Caches::DB);
        }
    }

    /// The micro engine has waited at `address`. Says whether an event of this pipe wrote the value.
    /// The wait proves nothing if the word passed the test before that.
    pub fn await_write(&mut self, progress: &mut Progress, address: u64, test: Test) -> bool {
        let release = self.releases.remove(&address).filter(|release| test.passes(release.new));
        if let Some(release) = release.as_ref().filter(|release| !test.passes(release.old)) {
            progress.merge(&release.passed);
        }
        release.is_some()
    }

    pub fn forget(&mut self, is_over: impl Fn(u64) -> bool) {
        self.releases.retain(|_, release| !is_over(release.passed.issued()));
    }

    /// What holds after the event that `later` others have followed.
    pub fn counted(&self, counter: PwsCounter, later: u32) -> Option<Progress> {
        self.counted.get(counter.0 as usize)?.get(later as usize).copied()
    }

    /// A stage past the command processor waits for an event, while the packets go on.
    pub fn hold(&mut self, progress: &mut Progress, stage: PwsStage, passed: &Progress) {
        let waiting = match stage {
            PwsStage::PRE_SHADER => &mut self.before_shader,
            PwsStage::PRE_PIX_SHADER => &mut self.before_pixel_shader,
            _ => return progress.hold(&[Unit::Depth, Unit::Pixel, Unit::Color], passed),
        };
        waiting.get_or_insert_default().merge(passed);
    }

    /// A shader of `unit` that heeds PWS is launched, which holds up all that comes after it too.
    pub fn launch(&self, progress: &mut Progress, unit: Unit) {
        let held: &[Unit] = match unit {
            Unit::Geometry => {
                &[Unit::Geometry, Unit::ShadingRate, Unit::Depth, Unit::Pixel, Unit::Color]
            }
            Unit::Pixel => &[Unit::Pixel, Unit::Color],
            _ => &[unit],
        };
        let for_pixels = self.before_pixel_shader.as_ref().filter(|_| unit == Unit::Pixel);
        for awaited in self.before_shader.iter().chain(for_pixels) {
            progress.hold(held, awaited);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `events` flush a draw to the colour block, and to the depth block.
    fn flushed(has_metadata: bool, events: &[Event]) -> [bool; 2] {
        let (mut progress, mut pipe) = (Progress::default(), Pipe::default());
        pipe.use_metadata(&progress, [has_metadata; 2]);
        progress.end_operation();
        events.iter().for_each(|&event| pipe.send(&progress, Signal::plain(event)));
        [Unit::Color, Unit::Depth].map(|unit| pipe.at_end.has_ended(unit, 1))
    }

    #[test]
    fn each_block_needs_its_own_event_and_one_more_for_its_metadata() {
        let (color, metadata) = (Event::FLUSH_AND_INV_CB_DATA_TS, Event::FLUSH_AND_INV_CB_META);
        assert_eq!(flushed(false, &[Event::BOTTOM_OF_PIPE_TS]), [false, false]);
        assert_eq!(flushed(false, &[Event::FLUSH_AND_INV_DB_DATA_TS]), [false, true]);
        assert_eq!(flushed(false, &[color]), [true, false]);
        assert_eq!(flushed(true, &[color]), [false, false]);
        assert_eq!(flushed(true, &[metadata, color]), [true, false]);
        assert_eq!(flushed(true, &[Event::CACHE_FLUSH_AND_INV_TS_EVENT]), [true, true]);
    }
}
