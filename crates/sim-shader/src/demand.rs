//! Finds the bytes of scalar registers that each segment has a use for.
//!
//! The scalar unit loads whole dwords, so a byte or a half comes with its neighbours. This is
//! liveness for each byte of each register, backwards to a fixed point. An instruction that is not
//! listed here needs all of its sources, unless nothing needs its results.
//!
//! A compiler may turn an `if` into a select, and so load and compute what only the skipped arm
//! wanted. A [`Choice`] says which bytes those are, within the segment of the select.

use scoria_isa::{
    Access, Fields, Flags, Footprint, Instruction, Opcode, Operand, Operation, RegisterSet, Type,
    WaveSize,
};

use crate::program::{Ending, Line, Segment};
use crate::registers::{Registers, scalar};
use crate::unread::ScalarBytes;
use crate::{Program, alu};

/// For each byte of a dword, the registers in which that byte may still be needed.
type Bytes = [RegisterSet; 4];

#[derive(Clone, Copy, Default, PartialEq)]
struct Demand {
    /// In the lanes that are active.
    now: Bytes,
    /// In any lanes. A write to a VGPR ends no demand here, since it may leave some lanes alone.
    in_any_lane: Bytes,
    scc: bool,
    /// By the rest of this segment.
    in_segment: ScalarBytes,
}

/// The most lines that are walked again to find one segment's choices.
const CHOICE_EFFORT: usize = 4096;

/// The selects of a segment that test one condition.
pub(crate) struct Choice {
    /// The first step of the first of them.
    pub step: u32,
    /// A lane mask, or else SCC.
    mask: Option<u8>,
    /// The bytes that are of no use if the condition fails in all lanes, and if it holds in all.
    needless: [ScalarBytes; 2],
}

impl Choice {
    /// One bit for each register of which it may spare some bytes.
    pub fn registers(&self) -> u128 {
        self.needless.as_flattened().iter().fold(0, |all, registers| all | registers)
    }

    /// Takes out of `used` what the selects are about to drop.
    pub fn spare(&self, registers: &Registers, used: &mut ScalarBytes) {
        let holds = match self.mask.map(|mask| registers.lane_mask(mask) & registers.active) {
            None => registers.scalar(scalar::SCC) != 0,
            Some(0) => false,
            Some(lanes) if lanes == registers.active => true,
            Some(_) => return,
        };
        used.iter_mut()
            .zip(self.needless[usize::from(holds)])
            .for_each(|(used, not)| *used &= !not);
    }
}

/// For a select: the register of its condition, and the source that it takes if that holds.
fn select(instruction: &Instruction) -> Option<(Operand, usize)> {
    match instruction.opcode {
        Opcode::SCselectB32 | Opcode::SCselectB64 => Some((Operand::SCC, 0)),
        Opcode::VCndmaskB32 | Opcode::VCndmaskB16 => {
            instruction.src[2].sgpr_index().map(|_| (instruction.src[2], 1))
        }
        _ => None,
    }
}

/// The condition of an instruction that is a select, or has one among its pair.
fn condition_of(instruction: &Instruction) -> Option<Operand> {
    let second = || select(&instruction.unpaired()?[1]);
    select(instruction).or_else(second).map(|(condition, _)| condition)
}

/// The lines of one segment.
struct Code<'a> {
    lines: &'a [Line],
    footprints: &'a [Footprint],
    wave: WaveSize,
}

impl Code<'_> {
    /// The demand on entry. The selects at the indices `decided` are known to have that outcome.
    fn demand(&self, mut demand: Demand, decided: &[usize], holds: bool) -> Demand {
        for (index, line) in self.lines.iter().enumerate().rev() {
            let mut step_back = |instruction: &Instruction, footprint: &Footprint| {
                let is_whole = !matches!(instruction.fields, Fields::Dual(_));
                let taken = select(instruction).filter(|_| is_whole && decided.contains(&index));
                let dropped = taken.map(|(_, slot)| slot ^ usize::from(holds));
                demand.step_back(instruction, footprint, self.wave, dropped);
            };
            match alu::in_sequence(&line.instruction) {
                Some(pair) => pair
                    .iter()
                    .rev()
                    .for_each(|each| step_back(each, &Footprint::of(each, self.wave))),
                None => step_back(&line.instruction, &self.footprints[index]),
            }
        }
        demand
    }

    /// The indices of the selects from `first` on that test the same value as it does.
    fn selects_like(&self, first: usize, condition: Operand) -> Vec<usize> {
        let mut selects = Vec::new();
        for (index, line) in self.lines.iter().enumerate().skip(first) {
            let instruction = &line.instruction;
            selects.extend((condition_of(instruction) == Some(condition)).then_some(index));
            let is_overwritten = match condition.sgpr_index() {
                Some(first) => self.footprints[index].writes.scalars() >> first & 3 != 0,
                None => instruction.opcode.has(Flags::WRITES_SCC),
            };
            if is_overwritten {
                break;
            }
        }
        selects
    }

    /// `after` is the demand at the segment's end, and `used` what that comes to at its start.
    fn choices(&self, first_step: u32, after: Demand, used: ScalarBytes) -> Vec<Choice> {
        let (mut choices, mut seen, mut effort) = (Vec::new(), Vec::new(), 0);
        for (index, line) in self.lines.iter().enumerate().filter(|_| used != [0; 4]) {
            let Some(condition) = condition_of(&line.instruction) else { continue };
            if effort > CHOICE_EFFORT || seen.contains(&index) {
                continue;
            }
            effort += 2 * self.lines.len();
            let selects = self.selects_like(index, condition);
            let needless = [false, true].map(|holds| {
                let left = self.demand(after, &selects, holds).in_segment;
                std::array::from_fn(|byte| used[byte] & !left[byte])
            });
            let step =
                index.checked_sub(1).map_or(first_step, |before| self.lines[before].steps_end);
            let choice =
                Choice { step, mask: condition.sgpr_index().map(|first| first as u8), needless };
            choices.extend(Some(choice).filter(|choice| choice.registers() != 0));
            seen.extend(selects);
        }
        choices
    }
}

/// Sets `used_bytes` and `choices` in each segment.
pub(crate) fn find_used_bytes(program: &mut Program) {
    let (wave, has_loop) = (program.wave_size(), program.has_loop());
    let Program { segments, lines, .. } = program;
    let footprints: Vec<_> =
        lines.iter().map(|line| Footprint::of(&line.instruction, wave)).collect();
    let code = |segment: &Segment| {
        let range = segment.lines.start as usize..segment.lines.end as usize;
        Code { lines: &lines[range.clone()], footprints: &footprints[range], wave }
    };
    let after = |entries: &[Demand], index: usize, segment: &Segment| {
        let mut demand = Demand { in_segment: [0; 4], ..entries[index + 1] };
        if let Ending::Branch(target) = segment.ending {
            demand.join(&entries[target as usize]);
        }
        demand
    };
    let mut entries = vec![Demand::default(); segments.len() + 1];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, segment) in segments.iter().enumerate().rev() {
            let demand = code(segment).demand(after(&entries, index, segment), &[], false);
            has_changed |= demand != std::mem::replace(&mut entries[index], demand) && has_loop;
        }
    }
    for (index, segment) in segments.iter_mut().enumerate() {
        let used = entries[index].in_segment;
        segment.choices =
            code(segment).choices(segment.steps.start, after(&entries, index, segment), used);
        segment.used_bytes = used;
    }
}

impl Demand {
    fn join(&mut self, other: &Demand) {
        for byte in 0..4 {
            self.now[byte].add(&other.now[byte]);
            self.in_any_lane[byte].add(&other.in_any_lane[byte]);
        }
        self.scc |= other.scc;
    }

    fn need(&mut self, registers: &RegisterSet, bits: u32) {
        for byte in (0..4).filter(|byte| bits >> (8 * byte) & 0xff != 0) {
            self.now[byte].add(registers);
            self.in_segment[byte] |= registers.scalars();
            self.in_any_lane[byte].add(&registers.without_scalars());
        }
    }

    /// Whether an instruction only computes what nothing needs.
    fn is_needless(&self, instruction: &Instruction, footprint: &Footprint) -> bool {
        let (opcode, writes) = (instruction.opcode, &footprint.writes);
        let has_result = !writes.is_empty() || opcode.has(Flags::WRITES_SCC);
        (opcode.format().is_vector_alu() || opcode.format().is_scalar_alu())
            && has_result
            && !opcode.has(Flags::READS_M0)
            && self.now.iter().all(|now| now.intersection(writes).is_empty())
    }

    /// A select may be known to have `dropped` the source in one slot.
    fn step_back(
        &mut self,
        instruction: &Instruction,
        footprint: &Footprint,
        wave: WaveSize,
        dropped: Option<usize>,
    ) {
        let opcode = instruction.opcode;
        match opcode {
            Opcode::SEndpgm => return *self = Demand::default(),
            Opcode::SSetpcB64 | Opcode::SSwappcB64 | Opcode::SCallB64 => {
                let all = [RegisterSet::ALL; 4];
                let in_any_lane = all.map(RegisterSet::without_scalars);
                *self = Demand { now: all, in_any_lane, scc: true, ..*self };
            }
            _ => {}
        }
        // The chip reads these without being told to.
        let is_seen_whole = footprint.writes.contains_exec()
            || footprint.writes.contains(Operand::M0)
            || self.scc && opcode.has(Flags::WRITES_SCC);
        if !is_seen_whole && self.is_needless(instruction, footprint) {
            return;
        }
        let result = match instruction.dst_dwords(0, wave) {
            1 if !is_seen_whole && is_unmodified(instruction) => u32::from_le_bytes(
                self.now.map(|set| u8::from(set.contains(instruction.dst[0])) * 0xff),
            ),
            _ => u32::MAX,
        };
        let reads_scc = opcode.has(Flags::READS_SCC) || instruction.src.contains(&Operand::SCC);
        self.scc = reads_scc || self.scc && !opcode.has(Flags::WRITES_SCC);
        self.in_segment.iter_mut().for_each(|registers| *registers &= !footprint.writes.scalars());
        for (now, in_any_lane) in self.now.iter_mut().zip(&self.in_any_lane) {
            if footprint.writes.contains_exec() {
                now.add(in_any_lane);
            }
            if !keeps_some_of_result(instruction) {
                *now = now.without(&footprint.writes);
            }
        }
        let mut others = footprint.inputs(instruction);
        for (slot, &first) in instruction.src.iter().enumerate() {
            let (mut source, dwords) = (RegisterSet::default(), instruction.src_dwords(slot, wave));
            source.insert(first, dwords);
            let bits = match dwords {
                _ if dropped == Some(slot) => 0,
                1 => source_bits(instruction, slot, result),
                _ => u32::MAX,
            };
            self.need(&source, bits);
            others = others.without(&source);
        }
        self.need(&others, u32::MAX);
    }
}

/// Whether an instruction's first result is just what its opcode says.
fn is_unmodified(instruction: &Instruction) -> bool {
    match instruction.fields {
        Fields::Vop3(fields) => !fields.clamp && fields.opsel == 0,
        fields => fields == Fields::None && instruction.high_halves == 0,
    }
}

fn keeps_some_of_result(instruction: &Instruction) -> bool {
    let opcode = instruction.opcode;
    opcode.has(Flags::READS_DST | Flags::D16 | Flags::D16_HI)
        || opcode.info().dst[0].is_16_bit()
        || opcode.info().dst[0] == Type::Tile16
        || matches!(
            instruction.fields,
            Fields::Sdwa(_)
                | Fields::Dpp16(_)
                | Fields::Dpp8(_)
                | Fields::Vop3Dpp(..)
                | Fields::Vop3pDpp(..)
        )
}

/// The bits of a 32-bit source that are needed for some bits of the `result`.
fn source_bits(instruction: &Instruction, slot: usize, result: u32) -> u32 {
    use Opcode::*;
    let info = instruction.opcode.info();
    let field = |low: u32, bits: u32| !u32::MAX.unbounded_shl(bits) << (low % 32);
    let half = |highs: u8| field(16 * u32::from(highs >> slot & 1), 16);
    let constant = |slot: usize| {
        instruction.src[slot].constant(Type::B32, instruction.literal).map(|bits| bits as u32)
    };
    // A carry goes only upwards.
    let low_bits = u32::MAX.unbounded_shr(result.leading_zeros());
    let bits = match (instruction.opcode, instruction.fields, slot) {
        (_, Fields::Sdwa(sdwa), 0 | 1) => Some(sdwa.src[slot].bits()).map(|(low, bits)| {
            field(low, bits.min(if info.src[slot].is_16_bit() { 16 } else { 32 }))
        }),
        (_, Fields::Vop3(fields), _) if info.src[slot].is_16_bit() => Some(half(fields.opsel)),
        (VFmaMixF32 | VFmaMixloF16 | VFmaMixhiF16, Fields::Vop3p(fields), _) => {
            (fields.opsel_hi >> slot & 1 != 0).then(|| half(fields.opsel))
        }
        (_, Fields::Vop3p(fields), _)
            if matches!(info.dst[0], Type::PackedF16 | Type::PackedB16) =>
        {
            Some(half(fields.opsel) | half(fields.opsel_hi))
        }
        (_, Fields::None, _) if info.src[slot].is_16_bit() => Some(half(instruction.high_halves)),
        (SMovB32 | VMovB32 | SCselectB32 | VReadfirstlaneB32, ..) => Some(result),
        (SOrB32 | VOrB32 | SXorB32 | VXorB32 | SNotB32 | VNotB32, ..) | (VCndmaskB32, _, 0 | 1) => {
            Some(result)
        }
        (SAndB32 | VAndB32, _, 0 | 1) => Some(result & constant(1 - slot).unwrap_or(u32::MAX)),
        (
            SAddU32 | SAddI32 | SSubU32 | SSubI32 | SMulI32 | VAddNcU32 | VSubNcU32 | VSubrevNcU32,
            ..,
        ) => Some(low_bits),
        (VMulLoU32 | VMulU32U24 | VMadU32U24 | VAdd3U32, ..) => Some(low_bits),
        (SLshlB32, _, 0) => constant(1).map(|count| result >> (count % 32)),
        (VLshlrevB32, _, 1) => constant(0).map(|count| result >> (count % 32)),
        (SLshrB32, _, 0) => constant(1).map(|count| result << (count % 32)),
        (VLshrrevB32, _, 1) => constant(0).map(|count| result << (count % 32)),
        (SAshrI32, _, 0) => constant(1).map(|count| field(count, 32)),
        (VAshrrevI32, _, 1) => constant(0).map(|count| field(count, 32)),
        (SBfeU32 | SBfeI32, _, 0) => constant(1).map(|both| field(both, both >> 16 & 0x7f)),
        (VBfeU32 | VBfeI32, _, 0) => {
            constant(1).zip(constant(2)).map(|(low, bits)| field(low, bits % 32))
        }
        (SSextI32I8 | VCvtF32Ubyte0, ..) => Some(0xff),
        (SSextI32I16 | SPackLlB32B16, ..) | (SPackLhB32B16, _, 0) | (SPackHlB32B16, _, 1) => {
            Some(0xffff)
        }
        (SPackHhB32B16 | SPackLhB32B16 | SPackHlB32B16 | SCvtHiF32F16, ..) => Some(0xffff_0000),
        (VPermB32, _, 0 | 1) => constant(2).map(|selector| permuted_bits(selector, 1 - slot as u8)),
        (opcode, _, 1) => {
            let low = if opcode.has(Flags::D16_HI) { 16 } else { 0 };
            match info.operation {
                Operation::Store(Access::U8) => Some(field(low, 8)),
                Operation::Store(Access::U16) => Some(field(low, 16)),
                _ => None,
            }
        }
        _ => None,
    };
    bits.unwrap_or(u32::MAX)
}

/// The bits of the low or the high `dword` of its sources that a `v_perm_b32` selects.
fn permuted_bits(selector: u32, dword: u8) -> u32 {
    selector.to_le_bytes().into_iter().fold(0, |bits, choice| match choice {
        0..8 if choice / 4 == dword => bits | 0xff << (8 * (choice % 4)),
        // These spread a sign bit.
        8..12 => u32::MAX,
        _ => bits,
    })
}
