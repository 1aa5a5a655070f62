//! When a swapchain's frames were shown, and when the next may go out. Every time is in nanoseconds of
//! `CLOCK_MONOTONIC`.

use std::collections::VecDeque;

use ash::prelude::VkResult;
use rustix::time::{ClockId, clock_gettime};
use scoria_runtime::newer::{
    self, PresentStageFlagsEXT as Stages, PresentStageTimeEXT, PresentTimingInfoEXT,
    PresentTimingInfoFlagsEXT as Flags,
};

/// Beyond this many refreshes, the last one that was seen says little of where they lie.
const FORESIGHT: u64 = 32;

pub(crate) fn read_clock(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn now() -> u64 {
    read_clock(ClockId::Monotonic)
}

/// The end of the GPU's work for one frame.
pub trait Stopwatch: Send {
    /// `None` until then.
    fn time(&self) -> Option<u64>;
}

/// What the application asks of one frame.
pub struct Timing {
    target: Target,
    domain_id: u64,
    stages: Stages,
    /// It is needed if the stages have `QUEUE_OPERATIONS_END`.
    stopwatch: Option<Box<dyn Stopwatch>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Target {
    /// Zero for none.
    time: u64,
    flags: Flags,
}

impl Timing {
    pub fn needs_stopwatch(info: &PresentTimingInfoEXT<'_>) -> bool {
        info.present_stage_queries.0 & Stages::QUEUE_OPERATIONS_END.0 != 0
    }

    pub fn new(info: &PresentTimingInfoEXT<'_>, stopwatch: Option<Box<dyn Stopwatch>>) -> Timing {
        let target = Target { time: info.target_time, flags: info.flags };
        Timing {
            target,
            domain_id: info.time_domain_id,
            stages: info.present_stage_queries,
            stopwatch,
        }
    }
}

/// What became of a frame.
pub struct PastFrame {
    pub id: u64,
    pub target_time: u64,
    pub domain_id: u64,
    /// A time is zero if the frame never reached that stage.
    pub stages: Vec<PresentStageTimeEXT>,
}

struct Record {
    number: u64,
    id: u64,
    timing: Timing,
    /// Read once, since a stopwatch may not give the same twice.
    ended_at: Option<u64>,
    shown_at: u64,
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// In the order of presentation, until the application has had them.
    records: VecDeque<Record>,
    capacity: usize,
    /// No frame up to this number will yet be shown.
    settled: u64,
    /// The latest time that a stopwatch has given.
    last_end: u64,
    /// When a frame last reached the screen.
    last_shown: Option<u64>,
    /// The same, or if the server did not say, when it was sent.
    last_change: Option<u64>,
    /// Zero while it is not known.
    pub refresh: u64,
    pub refresh_changes: u64,
}

impl Timeline {
    /// Says whether the records that wait fit.
    pub fn resize(&mut self, capacity: usize) -> bool {
        let fits = self.records.len() <= capacity;
        self.capacity = if fits { capacity } else { self.capacity };
        fits
    }

    pub fn add(&mut self, number: u64, id: u64, timing: Timing) -> VkResult<Target> {
        let target = timing.target;
        if timing.stages.0 != 0 {
            if self.records.len() >= self.capacity {
                return Err(newer::ERROR_PRESENT_TIMING_QUEUE_FULL_EXT);
            }
            self.records.push_back(Record { number, id, timing, ended_at: None, shown_at: 0 });
        }
        Ok(target)
    }

    pub fn note_sent(&mut self) {
        self.last_change = Some(now());
    }

    pub fn note_shown(&mut self, number: u64, time: u64) {
        (self.last_shown, self.last_change) = (Some(time), Some(time));
        if let Some(record) =
            self.records.iter_mut().rev().take_while(|it| it.number >= number).last()
            && record.number == number
        {
            record.shown_at = time;
        }
    }

    /// A measured period wavers, which is no change.
    pub fn note_refresh(&mut self, period: u64) {
        if period.abs_diff(self.refresh) > self.refresh / 200 {
            (self.refresh, self.refresh_changes) = (period, self.refresh_changes + 1);
        }
    }

    pub fn settle(&mut self, number: u64) {
        self.settled = self.settled.max(number);
    }

    /// When a frame may be sent, once the one before has been shown: just after the refresh before its own.
    pub fn due(&self, Target { time, flags }: Target) -> u64 {
        let has = |flag: Flags| flags.0 & flag.0 != 0;
        let mut target = match has(Flags::PRESENT_AT_RELATIVE_TIME) && time != 0 {
            true => self.last_change.map_or(0, |last| last.saturating_add(time)),
            false => time,
        };
        if has(Flags::PRESENT_AT_NEAREST_REFRESH_CYCLE) {
            target = target.saturating_sub(self.refresh / 2);
        }
        let Some(seen) = self.last_shown.filter(|_| self.refresh != 0) else { return target };
        match target.saturating_sub(seen).div_ceil(self.refresh) {
            0 | 1 => 0,
            refreshes @ ..=FORESIGHT => seen + (refreshes - 1) * self.refresh + self.refresh / 8,
            _ => target,
        }
    }

    fn result(&self, record: &Record) -> Option<PastFrame> {
        let Record { id, timing: Timing { target, domain_id, stages, .. }, .. } = *record;
        let asked = (0..u32::BITS).map(|bit| Stages(1 << bit)).filter(|it| it.0 & stages.0 != 0);
        let time_of = |stage| {
            let time = match stage {
                Stages::QUEUE_OPERATIONS_END => record.ended_at,
                _ => (record.number <= self.settled).then_some(record.shown_at),
            };
            time.map(|time| PresentStageTimeEXT { stage, time })
        };
        let stages = asked.map(time_of).collect::<Option<_>>()?;
        Some(PastFrame { id, target_time: target.time, domain_id, stages })
    }

    /// Shows `read` the complete records at the front, and drops as many as it says.
    pub fn collect(&mut self, read: impl FnOnce(Vec<PastFrame>) -> usize) {
        for record in self.records.iter_mut().filter(|record| record.ended_at.is_none()) {
            let Some(stopwatch) = &record.timing.stopwatch else { continue };
            let Some(time) = stopwatch.time() else { break };
            // The error of a conversion between clocks must not put frames out of order.
            self.last_end = self.last_end.max(time);
            record.ended_at = Some(if time == 0 { 0 } else { self.last_end });
        }
        let taken = read(self.records.iter().map_while(|record| self.result(record)).collect());
        self.records.drain(..taken);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Stopwatch for u64 {
        fn time(&self) -> Option<u64> {
            Some(*self)
        }
    }

    #[test]
    fn frames_end_in_order_whatever_their_stopwatches_say() {
        let (mut timeline, stages) =
            (Timeline { capacity: 3, ..Default::default() }, Stages::QUEUE_OPERATIONS_END);
        for (number, time) in (1..).zip([500u64, 490, 600]) {
            let timing = Timing {
                target: Target::default(),
                domain_id: 0,
                stages,
                stopwatch: Some(Box::new(time)),
            };
            timeline.add(number, number, timing).unwrap();
        }
        let mut times = Vec::new();
        timeline.collect(|frames| {
            times.extend(frames.iter().map(|frame| frame.stages[0].time));
            0
        });
        assert_eq!(times, [500, 500, 600]);
    }

    #[test]
    fn a_frame_is_due_just_after_the_refresh_before_its_target() {
        let due = |timeline: &Timeline, time, flags| timeline.due(Target { time, flags });
        let (exact, mut timeline) = (Flags::default(), Timeline::default());
        assert_eq!(due(&timeline, 5000, Flags::PRESENT_AT_RELATIVE_TIME), 0);
        assert_eq!(due(&timeline, 5000, exact), 5000);
        timeline.note_refresh(800);
        timeline.note_shown(1, 1000);
        let targets = [0, 1800, 1801, 2600, 2601, 1 << 40];
        assert_eq!(
            targets.map(|time| due(&timeline, time, exact)),
            [0, 0, 1900, 1900, 2700, 1 << 40]
        );
        assert_eq!(due(&timeline, 2999, Flags::PRESENT_AT_NEAREST_REFRESH_CYCLE), 1900);
        assert_eq!(due(&timeline, 2400, Flags::PRESENT_AT_RELATIVE_TIME), 2700);
    }
}
