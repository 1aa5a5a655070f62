//! The waves of one group, each timed as if it had its SIMD to itself.
//!
//! A wave issues in order, and waits for its operands and for what `s_waitcnt` names. How far other
//! waves hide those waits follows from how many fit on a SIMD.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use scoria_isa::{Isa, WaveSize};
use scoria_sim_events::{Access, Code, Group, Stage, Transfer};

use crate::Hardware;
use crate::cache::LINE_BYTES;
use crate::constants::{self, Assumed};
use crate::instruction::{Class, Cost, Counter, Path, REGISTERS};
use crate::memory::{Level, Line, Memory, Port, Route, lines_of};
use crate::work::{Latency, Work};

/// Programs that are no longer run are never asked for again, so the table restarts when it is full.
const KEPT_PROGRAMS: usize = 4096;
/// Instruction fetch runs this far ahead, as the manuals' padding after code shows.
const FETCHED_AHEAD: u64 = 192;

#[derive(Clone, Copy)]
struct InFlight {
    issued: u64,
    /// Without the time that it spends in the texture unit.
    latency: u32,
    texture_cycles: u32,
    level: Level,
    path: Path,
}

struct Wave {
    now: u64,
    /// The parts of that time which are due to assumed constants.
    blamed: Latency,
    /// When each register has its value, and when the transcendental unit is free.
    ready: Box<[u64; REGISTERS]>,
    transcendental_free: u64,
    in_flight: [VecDeque<InFlight>; Counter::COUNT],
    /// Where the last instruction ended. `None` before the first.
    next_address: Option<u64>,
    has_ended: bool,
}

impl Wave {
    fn new() -> Wave {
        Wave {
            now: 0,
            blamed: Latency::default(),
            ready: Box::new([0; _]),
            transcendental_free: 0,
            in_flight: Default::default(),
            next_address: None,
            has_ended: false,
        }
    }

    fn restart(&mut self, now: u64) {
        (self.now, self.blamed, self.next_address, self.has_ended) =
            (now, Latency::default(), None, false);
        self.in_flight.iter_mut().for_each(VecDeque::clear);
    }

    fn stall(&mut self, cycles: u32, cause: Option<Assumed>) {
        self.now += u64::from(cycles);
        cause.into_iter().for_each(|cause| self.blamed.blame(cause, cycles));
    }

    fn wait(&mut self, counter: usize, allowed: u8) {
        while self.in_flight[counter].len() > allowed.into() {
            let Some(oldest) = self.in_flight[counter].pop_front() else { break };
            let filter =
                if oldest.path == Path::Plain { 0 } else { Assumed::FilterLatency.value() as u32 };
            let done = oldest.issued + u64::from(oldest.latency + oldest.texture_cycles + filter);
            let left = done.saturating_sub(self.now) as u32;
            self.stall(left.min(filter), Some(Assumed::FilterLatency));
            self.stall(left.saturating_sub(filter), oldest.level.assumed());
        }
    }

    #[inline]
    fn issue(&mut self, cost: &Cost, exec: u64, size: WaveSize, work: &mut Work) {
        for (counter, allowed) in cost.waits.into_iter().flatten().enumerate() {
            self.wait(counter, allowed);
        }
        self.now =
            cost.reads.iter().fold(self.now, |now, &it| now.max(self.ready[usize::from(it)]));
        // A wave64 skips a half that has no lane.
        let halves = 1 + u32::from(size == WaveSize::Wave64 && exec as u32 != 0 && exec >> 32 != 0);
        let (mut cycles, lanes) = (1, u64::from(exec.count_ones()));
        match cost.class {
            Class::Scalar => work.scalar_cycles += 1,
            Class::Vector { cycles: [vector, transcendental], is_one_pass } => {
                cycles = if is_one_pass { vector } else { halves * vector };
                work.vector_cycles += u64::from(cycles);
                if transcendental != 0 {
                    self.now = self.now.max(self.transcendental_free);
                    self.transcendental_free = self.now + u64::from(halves * transcendental);
                    work.transcendental_cycles += u64::from(halves * transcendental);
                }
            }
            Class::Lds(bytes) => {
                work.lds_bytes += u64::from(32 * halves * bytes);
                cycles = halves * bytes.div_ceil(4);
            }
            Class::Export(bytes) => work.export_bytes += lanes * u64::from(bytes),
            Class::Memory(_) => cycles = halves,
            Class::End if !self.has_ended => {
                (0..Counter::COUNT).for_each(|counter| self.wait(counter, 0));
                self.has_ended = true;
            }
            Class::Release => self.has_ended = true,
            Class::End | Class::Control => {}
        }
        let done = self.now + u64::from(cost.latency.max(cycles));
        cost.writes.iter().for_each(|&register| self.ready[usize::from(register)] = done);
        if let Some(counter) = cost.counter {
            self.in_flight[counter as usize].push_back(InFlight {
                issued: self.now,
                latency: cost.latency,
                texture_cycles: 0,
                level: Level::L0,
                path: if let Class::Memory(path) = cost.class { path } else { Path::Plain },
            });
            // A counter has six bits.
            self.wait(counter as usize, 63);
        }
        self.now += u64::from(cycles);
    }
}

/// The instruction that has just run, if it has a counter.
#[derive(Clone, Copy)]
struct Last {
    wave: usize,
    counter: Counter,
    route: Route,
}

pub struct Cores {
    hardware: Hardware,
    programs: FxHashMap<u64, Vec<Cost>>,
    group: Option<Group>,
    waves: Vec<Wave>,
    /// Time goes on from group to group, so that no register needs a reset.
    start: u64,
    vector_cycles_before: u64,
    unit: u32,
    /// How many groups have gone to any shader array, and how many pixel waves to each.
    groups: u32,
    pixel_waves: Vec<u32>,
    last: Option<Last>,
}

impl Cores {
    pub fn new(hardware: Hardware) -> Cores {
        Cores {
            hardware,
            programs: FxHashMap::default(),
            group: None,
            waves: Vec::new(),
            start: 0,
            vector_cycles_before: 0,
            unit: 0,
            groups: 0,
            pixel_waves: vec![0; hardware.arrays() as usize],
            last: None,
        }
    }

    /// Shader arrays share the screen by tiles, and their compute units take turns.
    pub fn place_pixels(&mut self, [x, y]: [u32; 2]) {
        let arrays = self.hardware.arrays();
        let array = (x / 32 + y / 32 * (arrays / 2 + 1)) % arrays;
        let count = &mut self.pixel_waves[array as usize];
        *count = (*count + 1) % (self.hardware.units() / arrays);
        self.unit = *count * arrays + array;
    }

    pub fn begin(&mut self, group: Group, work: &Work) {
        if group.stage != Stage::Pixel {
            self.groups = (self.groups + 1) % self.hardware.units();
            self.unit = self.groups;
        }
        self.waves.resize_with(self.waves.len().max(group.waves), Wave::new);
        self.waves[..group.waves].iter_mut().for_each(|wave| wave.restart(self.start));
        (self.group, self.vector_cycles_before) = (Some(group), work.vector_cycles);
    }

    pub fn run(
        &mut self,
        (index, exec): (usize, u64),
        (code, lines): (&Code, Range<u32>),
        memory: &mut Memory,
        work: &mut Work,
    ) {
        if self.programs.len() > KEPT_PROGRAMS {
            self.programs.clear();
        }
        let isa = Isa::from(self.hardware.card.generation());
        let costs = self.programs.entry(code.id).or_insert_with(|| {
            code.lines.iter().map(|(at, it)| Cost::of(isa, *at, it, code.wave_size)).collect()
        });
        let costs = &costs[lines.start as usize..lines.end as usize];
        let (Some(first), Some(last)) = (costs.first(), costs.last()) else { return };
        let wave = &mut self.waves[index];
        let mut ahead = FETCHED_AHEAD;
        match wave.next_address.replace(last.next_address) {
            None => ahead = ahead.max(self.group.map_or(0, |group| group.prefetch_bytes.into())),
            Some(next) if next == first.address => {}
            Some(_) => {
                wave.stall(Assumed::BranchLatency.value() as u32, Some(Assumed::BranchLatency))
            }
        }
        let route = Route { port: Some(Port::Code), uses_l1: true, unit: self.unit };
        let mut fetch = |number| memory.read(route, Line::whole(number, false));
        for line in first.address / LINE_BYTES..last.next_address.div_ceil(LINE_BYTES) {
            let level = fetch(line);
            if level != Level::L0 {
                (line + 1..=line + ahead / LINE_BYTES).for_each(|next| _ = fetch(next));
                wave.stall(level.latency(), level.assumed());
            }
        }
        costs.iter().for_each(|cost| wave.issue(cost, exec, code.wave_size, work));
        let route = Route { unit: self.unit, ..last.route };
        self.last = last.counter.map(|counter| Last { wave: index, counter, route });
    }

    fn last_in_flight(&mut self) -> Option<&mut InFlight> {
        let last = self.last?;
        self.waves[last.wave].in_flight[last.counter as usize].back_mut()
    }

    /// The texture unit takes a quad in a cycle, if its texels have up to 8 bytes (AMD's RDNA white paper).
    pub fn filter(&mut self, lanes: u64, texel_bytes: usize, work: &mut Work) {
        let quads = (lanes | lanes >> 1 | lanes >> 2 | lanes >> 3) & 0x1111_1111_1111_1111;
        let cycles = quads.count_ones() * texel_bytes.div_ceil(8) as u32;
        work.texture_cycles += u64::from(cycles);
        self.last_in_flight().into_iter().for_each(|it| it.texture_cycles += cycles);
    }

    pub fn access(&mut self, access: &Access, memory: &mut Memory, work: &mut Work) {
        let Some(Last { route, counter, .. }) = self.last else { return };
        let lines = lines_of(access);
        let level = match access.transfer {
            Transfer::Read => lines.iter().map(|&line| memory.read(route, line)).max(),
            Transfer::Write(form) => {
                lines.iter().for_each(|&line| memory.write(line, form));
                Some(Level::L2)
            }
        };
        let (Some(level), Some(operation)) = (level, self.last_in_flight()) else { return };
        operation.level = operation.level.max(level);
        if counter == Counter::Local {
            operation.latency =
                if level == Level::L0 { operation.latency } else { level.latency() };
            return;
        }
        operation.latency = operation.level.latency();
        let bytes = (access.addresses.len() * access.bytes) as u64;
        memory.traffic.l0 += bytes;
        if operation.path != Path::Filter {
            let cycles = bytes.div_ceil(constants::L0_BYTES as u64).max(lines.len() as u64);
            operation.texture_cycles += cycles as u32;
            work.texture_cycles += cycles;
        }
    }

    fn waves(&mut self) -> &mut [Wave] {
        &mut self.waves[..self.group.map_or(0, |group| group.waves)]
    }

    /// The waves that have not ended go on with the one that came last.
    pub fn pass_barrier(&mut self) {
        let waiting = self.waves().iter().filter(|wave| !wave.has_ended);
        let Some(last) = waiting.map(|wave| (wave.now, wave.blamed)).max_by_key(|it| it.0) else {
            return;
        };
        let waiting = self.waves().iter_mut().filter(|wave| !wave.has_ended);
        waiting.for_each(|wave| (wave.now, wave.blamed) = last);
    }

    pub fn end(&mut self, work: &mut Work) {
        let Some(group) = self.group else { return };
        let (start, share) = (self.start, 1.0 / self.waves_per_simd(&group));
        let mut longest = Latency::default();
        for wave in self.waves() {
            let mut lifetime = wave.blamed;
            lifetime.total = (wave.now - start) as f64;
            work.residence += lifetime.times(share);
            longest = if lifetime.total > longest.total { lifetime } else { longest };
        }
        // Nothing that was issued takes longer than this.
        self.start += longest.total as u64 + 128;
        // A group's own waves share the SIMDs of one pair of compute units.
        let vector_cycles = (work.vector_cycles - self.vector_cycles_before) as f64;
        longest.total = longest.total.max(vector_cycles / f64::from(2 * constants::SIMDS_PER_UNIT));
        let groups = &mut work.groups[group.stage as usize];
        groups.count += 1;
        groups.lifetimes += longest;
        groups.longest =
            if longest.total > groups.longest.total { longest } else { groups.longest };
        work.waves += group.waves as u64;
        (self.group, self.last) = (None, None);
    }

    /// As many as there are slots, VGPRs and LDS for.
    fn waves_per_simd(&self, group: &Group) -> f64 {
        let (file, simds) =
            (self.hardware.card.chip.vgprs_per_simd(), 2 * constants::SIMDS_PER_UNIT);
        // The file is handed out in 64 parts (Mesa's `ac_gpu_info.c`).
        let vgprs = (group.vgprs * group.wave_size.lanes() / 32).next_multiple_of(file / 64);
        let waves = constants::WAVES_PER_SIMD.min(file / vgprs.max(1)) * simds;
        let by_lds = constants::LDS_BYTES_PER_PAIR / group.lds_bytes.next_multiple_of(1024).max(1);
        let groups = (waves / group.waves as u32).min(by_lds).max(1);
        f64::from(groups * group.waves as u32) / f64::from(simds)
    }
}
