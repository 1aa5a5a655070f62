//! The scalar and vector ALUs.
//!
//! An instruction is lowered to one or more [`Step`]s. A plain 32-bit operation is one step. Source
//! modifiers, sub-dword selection, DPP, 16-bit types and output modifiers are steps before and
//! after it, which keeps the set of kernels small. Kernels come in two kinds: `wide` ones, compiled
//! for the host's vector units, and `lanewise` ones for what is rare or needs exact rounding.

mod borrowed;
mod cross_lane;
mod exact;
mod float;
mod helpers;
mod interpolate;
mod lanewise;
mod lower;
mod modifiers;
mod recorded;
mod scalar;
mod stand_in;
mod wide;

use scoria_isa::{Fields, Flags, Instruction, Isa, Opcode, Operand, Type, WaveSize};
use scoria_sim_lanes::Lanes;
use scoria_sim_mem::Fault;

pub(crate) use borrowed::in_sequence;
pub(crate) use float::Mode;
pub use recorded::has_recorded_arithmetic;
pub(crate) use scalar::whole_quads;

use crate::registers::{Registers, row, scalar as place};

type Kernel = fn(&mut Registers, &Step);

/// Where a step finds one of its inputs: a constant, scalar registers or a row. The two that it is
/// not are zero, so a kernel reads any source as the OR of all three, without a branch.
#[derive(Clone, Copy)]
struct Source {
    constant: u64,
    scalars: [u8; 2],
    row: u16,
}

impl Source {
    const fn constant(constant: u64) -> Source {
        Source { constant, scalars: [place::ZERO; 2], row: row::ZERO }
    }

    const fn row(row: u16) -> Source {
        Source { row, ..Source::constant(0) }
    }

    const fn scalars(first: u8, dwords: u32) -> Source {
        let high = if dwords > 1 { first + 1 } else { place::ZERO };
        Source { scalars: [first, high], ..Source::constant(0) }
    }

    fn of(operand: Operand, ty: Type, literal: u32, wave: WaveSize) -> Result<Source, Fault> {
        let dwords = ty.dwords(wave);
        // The apertures are where Linux puts them. One dword of them reads as their low half.
        let aperture =
            |high: u64, low: u64| Source::constant(if dwords > 1 { high << 32 | low } else { low });
        Ok(match (operand, operand.constant(ty, literal)) {
            (_, Some(bits)) => Source::constant(if dwords > 1 { bits } else { bits & 0xffff_ffff }),
            (Operand::NONE | Operand::NULL, _) => Source::constant(0),
            _ if operand.is_vgpr() => Source::row(operand.code() as u16 % 256),
            _ if operand.sgpr_index().is_some() => Source::scalars(operand.code() as u8, dwords),
            (Operand::SCC | Operand::VCCZ | Operand::EXECZ | Operand::POPS_EXITING_WAVE_ID, _) => {
                Source::scalars(operand.code() as u8, 1)
            }
            (Operand::SHARED_BASE, _) => aperture(0x2000_0000, 0),
            (Operand::PRIVATE_BASE, _) => aperture(0x1000_0000, 0),
            _ => return Err(Fault::unmodelled(format!("the operand {operand:?}"))),
        })
    }

    fn is_vector(&self) -> bool {
        self.row != row::ZERO
    }

    fn is_constant(&self) -> bool {
        !self.is_vector() && self.scalars[0] == place::ZERO
    }

    /// The value of a source that is not a vector.
    #[inline(always)]
    fn uniform(&self, registers: &Registers) -> u64 {
        registers.pair(self.scalars) | self.constant
    }

    /// The rows of the low and the high dword. The second means something only for 64 bits.
    #[inline]
    fn rows<'a>(&self, registers: &'a Registers) -> [&'a Lanes; 2] {
        let high = self.row + u16::from(self.is_vector());
        [&registers.rows[usize::from(self.row)], &registers.rows[usize::from(high)]]
    }

    /// One lane's low dword.
    #[inline]
    fn lane(&self, registers: &Registers, lane: usize) -> u32 {
        self.uniform(registers) as u32 | self.rows(registers)[0][lane]
    }
}

/// Whether a vector step works on all lanes at once, or on one at a time.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    Wide,
    /// Wide while 32-bit floats round to nearest.
    WideIfNearest,
    Lanewise,
}

/// One call of a kernel, with everything that decoding can settle.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub kernel: Kernel,
    pub pace: Pace,
    /// What the lanewise kernel does to each lane.
    each_lane: lanewise::Function,
    src: [Source; 3],
    /// The low and high dwords of a vector result.
    rows: [u16; 2],
    /// The low and high dwords of a scalar result or a lane mask.
    scalars: [u8; 2],
    /// Each kernel says what it takes here.
    parameters: [u32; 4],
}

impl Step {
    /// A step whose results are dropped until they are given a place.
    fn new(kernel: Kernel, sources: &[Source]) -> Step {
        let mut src = [Source::constant(0); 3];
        src[..sources.len()].copy_from_slice(sources);
        let (rows, scalars) = ([row::SINK; 2], [place::SINK; 2]);
        Step { kernel, pace: Pace::Wide, each_lane: |_| 0, src, rows, scalars, parameters: [0; 4] }
    }

    fn with(self, parameters: &[u32]) -> Step {
        let mut step = self;
        step.parameters[..parameters.len()].copy_from_slice(parameters);
        step
    }

    fn into_scalars(self, first: Operand, dwords: u32) -> Step {
        match first.sgpr_index() {
            Some(index) if first != Operand::NULL => {
                let high = if dwords > 1 { index as u8 + 1 } else { place::SINK };
                Step { scalars: [index as u8, high], ..self }
            }
            _ => self,
        }
    }
}

/// Appends the steps of an ALU instruction. Gives `false` for an instruction of another kind.
pub(crate) fn lower(
    isa: Isa,
    instruction: &Instruction,
    va: u64,
    wave: WaveSize,
    steps: &mut Vec<Step>,
) -> Result<bool, Fault> {
    let (format, first) = (instruction.opcode.format(), steps.len());
    if instruction.src.iter().any(|source| matches!(*source, Operand::VCCZ | Operand::EXECZ)) {
        steps.push(Step::new(scalar::test_masks, &[]));
    }
    let is_alu = match (instruction.opcode, instruction.fields, instruction.unpaired()) {
        (_, _, Some(pair)) => borrowed::pair(isa, pair, wave, steps).map(|()| true),
        _ if format.is_vector_alu() => lower::vector(isa, instruction, wave, steps).map(|()| true),
        (Opcode::LdsParamLoad, Fields::Ldsdir(fields), _) => {
            steps
                .push(interpolate::load_parameters(instruction.dst[0].code() as u16 % 256, fields));
            Ok(true)
        }
        (opcode, ..) if format.is_scalar_alu() => match stand_in::vector_twin(opcode) {
            Some(twin) => borrowed::in_one_lane(isa, instruction, twin, wave, steps).map(|()| true),
            None => scalar::lower(instruction, va, wave, steps),
        },
        _ => Ok(false),
    };
    if is_alu != Ok(true) {
        steps.truncate(first);
    }
    is_alu
}

/// Whether an opcode's steps work on rows of lanes.
pub(crate) fn has_vector_steps(opcode: Opcode) -> bool {
    !opcode.format().is_scalar_alu() || stand_in::vector_twin(opcode).is_some()
}

/// The step that makes the lanes of `EXEC` the active ones again.
pub(crate) fn follow_exec() -> Step {
    Step::new(helpers::helper(helpers::Helper::FollowExec), &[])
}

/// Whether a vector opcode's result depends on other lanes, on a lane's number or on registers that
/// it does not name.
pub(crate) fn crosses_lanes(opcode: Opcode) -> bool {
    use Opcode::*;
    cross_lane::kernel(opcode).is_some()
        || opcode.is_matrix_product()
        || matches!(opcode, VPermlane16B32 | VPermlanex16B32 | VMbcntLoU32B32 | VMbcntHiU32B32)
        || opcode.info().src.contains(&Type::Mask)
        || opcode.info().dst.contains(&Type::Mask)
        || opcode.has(Flags::READS_VCC)
}
