//! What instructions count for against a wave's budget.
//!
//! A unit of work is about a nanosecond of one AMD EPYC core, in the worst case that was found for
//! each kind of instruction: under `strict`, and with nothing in the host's caches. The weights
//! are constants, so a shader runs out at the same instruction on every host. They say nothing of
//! the time that a Radeon takes.

use std::hash::BuildHasher;
use std::ops::AddAssign;

use rustc_hash::FxBuildHasher;
use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{ImageDescriptor, ImageType, SamplerDescriptor};
use scoria_isa::{Fields, Format, Instruction, Opcode, Operation, WaveSize};
use scoria_sim_lanes::{Lanes, lanes_of};

use crate::alu::{self, Pace, Step};
use crate::registers::Registers;

/// Going from one segment to the next.
const SEGMENT: u32 = 12;
const SCALAR_STEP: Work = Work::new(4, 0);
const WIDE_STEP: Work = Work::new(9, 0);
const SLOW_WIDE_STEP: Work = Work::new(36, 0);
const LANEWISE_STEP: Work = Work::new(30, 28);
/// With a factor that is not finite, which takes the lanes one at a time.
const MATRIX_PRODUCT: Work = Work::new(30_000, 0);
/// This also keeps the list of a wave's messages within some tens of megabytes.
const MESSAGE: Work = Work::new(4000, 0);
const CONTROL: Work = Work::new(40, 0);
const EXPORT: Work = Work::new(300, 0);
const SCALAR_MEMORY: Work = Work::new(500, 0);
/// For each dword.
const LDS: Work = Work::new(400, 8);
/// Besides its lines, which are most of it.
const VECTOR_MEMORY: Work = Work::new(90, 1);
/// Each cache line that a vector access touches.
const LINE: u64 = 160;
/// The same, in a page that the workgroup has lately touched, which the host's caches still have.
const WARM_LINE: u64 = 24;
/// Scratch is small, and `strict` does not track it.
const SCRATCH_LINE: u64 = 40;
/// A ray's test of one node.
const NODE: Work = Work::new(1000, 200);
/// An image instruction that reads or writes one texel, and one that filters up to eight.
const TEXEL: Work = Work::new(1000, 200);
const PROBE: Work = Work::new(1000, 700);
/// How many times as much it is for an image of compressed blocks.
const DECOMPRESSION: u64 = 4;
/// Until a workgroup has done so much, every lane counts as a line, which saves looking.
const WORTH_COUNTING_LINES: u64 = 10_000_000;

/// So much for a wave, and so much more for each of its active lanes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    wave: u32,
    lane: u32,
}

impl Work {
    const fn new(wave: u32, lane: u32) -> Work {
        Work { wave, lane }
    }

    #[inline]
    fn in_lanes(self, active: u64) -> u64 {
        u64::from(self.wave) + u64::from(self.lane) * u64::from(active.count_ones())
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, more: Work) {
        self.wave = self.wave.saturating_add(more.wave);
        self.lane = self.lane.saturating_add(more.lane);
    }
}

/// The work of a segment while 32-bit floats round to nearest, and while they do not.
#[derive(Clone, Copy)]
pub(crate) struct Weight([Work; 2]);

impl Weight {
    pub const EMPTY: Weight = Weight([Work::new(SEGMENT, 0); 2]);

    /// Adds an instruction, and the steps that it was lowered to.
    pub fn add(&mut self, instruction: &Instruction, steps: &[Step], wave: WaveSize) {
        let is_vector = alu::has_vector_steps(instruction.opcode);
        let wide_step = if is_slow(instruction.opcode) { SLOW_WIDE_STEP } else { WIDE_STEP };
        for (work, is_nearest) in self.0.iter_mut().zip([true, false]) {
            *work += effect(instruction, steps, wave);
            for step in steps {
                *work += match step.pace {
                    _ if !is_vector => SCALAR_STEP,
                    Pace::Wide => wide_step,
                    Pace::WideIfNearest if is_nearest => wide_step,
                    _ => LANEWISE_STEP,
                };
            }
        }
    }

    #[inline]
    pub fn on(&self, registers: &Registers) -> u64 {
        self.0[usize::from(!registers.mode.rounds_to_nearest())].in_lanes(registers.active)
    }
}

fn is_slow(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        VSinF32 | VCosF32 | VLogF32 | VExpF32 | VRsqF32 | VMin3F32 | VMax3F32 | VMed3F32
    ) || matches!(opcode, VSinF16 | VCosF16 | VLogF16 | VExpF16 | VRsqF16)
}

/// The work of what an instruction does besides its steps.
fn effect(instruction: &Instruction, steps: &[Step], wave: WaveSize) -> Work {
    let dwords = instruction.dst_dwords(0, wave).max(instruction.src_dwords(1, wave)).max(1);
    let for_each_dword = |work: Work| Work::new(work.wave * dwords, work.lane * dwords);
    match instruction.opcode.format() {
        _ if instruction.opcode.is_matrix_product() => MATRIX_PRODUCT,
        _ if !steps.is_empty() => Work::default(),
        _ if instruction.opcode == Opcode::SSendmsg => MESSAGE,
        Format::Smem => SCALAR_MEMORY,
        Format::Exp => EXPORT,
        Format::Mimg => Work::default(),
        Format::Ds => for_each_dword(LDS),
        format if format.is_vector_memory() => VECTOR_MEMORY,
        _ => CONTROL,
    }
}

/// What all the waves of a workgroup have done.
#[derive(Default)]
pub(crate) struct Meter {
    pub done: u64,
    /// A direct-mapped table of the pages last touched. Empty until lines are worth counting.
    recent: Vec<u32>,
}

impl Meter {
    const RECENT: usize = 2048;

    /// Adds the further work of a vector memory instruction, which only the registers tell.
    #[inline]
    pub fn add_access(
        &mut self,
        generation: Generation,
        instruction: &Instruction,
        registers: &Registers,
    ) {
        let is_scratch = || instruction.opcode.format() == Format::Scratch;
        let line = || if is_scratch() { SCRATCH_LINE } else { LINE };
        self.done += match instruction.fields {
            Fields::Image(_) => of_image(generation, instruction, registers),
            Fields::Buffer(_) | Fields::Flat(_) if self.done < WORTH_COUNTING_LINES => {
                line() * u64::from(registers.active.count_ones())
            }
            Fields::Buffer(_) | Fields::Flat(_) => self.of_lines(instruction, registers, line()),
            _ => 0,
        };
    }

    /// Counts each active lane whose address is far from that of the lane before.
    fn of_lines(&mut self, instruction: &Instruction, registers: &Registers, cold: u64) -> u64 {
        // An index is scaled by a stride, and an offset into scratch by the size of the wave.
        let is_scaled = instruction.opcode.format() == Format::Scratch
            || matches!(instruction.fields, Fields::Buffer(fields) if fields.idxen);
        let (line_shift, region_shift) = if is_scaled { (0, 0) } else { (6, 12) };
        let dwords = instruction.src_dwords(0, registers.wave_size);
        let dword = |index| match index < dwords {
            true => registers.vgpr(instruction.src[0], index as usize),
            false => &Lanes::ZERO,
        };
        // The low half of the base, and a buffer's scalar offset.
        let [mut base] = registers.scalars_at(instruction.src[2]);
        if matches!(instruction.fields, Fields::Buffer(_)) {
            base = base.wrapping_add(registers.uniform(instruction.src[3]));
        }
        self.recent.resize(Self::RECENT, u32::MAX);
        let (low, high, mut last) = (dword(0), dword(1), None);
        let of_lane = |lane: usize| {
            let line = (low[lane] >> line_shift, high[lane]);
            if last.replace(line) == Some(line) {
                return 0;
            }
            let region =
                FxBuildHasher.hash_one((low[lane].wrapping_add(base) >> region_shift, high[lane]));
            let (slot, tag) = (region as usize % Self::RECENT, (region >> 32) as u32);
            if std::mem::replace(&mut self.recent[slot], tag) == tag { WARM_LINE } else { cold }
        };
        lanes_of(registers.active).map(of_lane).sum()
    }
}

fn of_image(generation: Generation, instruction: &Instruction, registers: &Registers) -> u64 {
    if let Operation::Intersect(_) = instruction.opcode.info().operation {
        return NODE.in_lanes(registers.active);
    }
    let image = ImageDescriptor(registers.scalars_at(instruction.src[2]));
    let is_compressed =
        image.format(generation).is_some_and(|format| format.info().block() != [1, 1]);
    let work = match instruction.opcode.info().operation {
        Operation::Sample | Operation::Gather => {
            let sampler = SamplerDescriptor(registers.scalars_at(instruction.src[3]));
            let is_volume = image.image_type() == Some(ImageType::D3);
            PROBE.in_lanes(registers.active)
                << (sampler.max_aniso_ratio().min(4) + u32::from(is_volume))
        }
        _ => TEXEL.in_lanes(registers.active),
    };
    if is_compressed { work * DECOMPRESSION } else { work }
}
