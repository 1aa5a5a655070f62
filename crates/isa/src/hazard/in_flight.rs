//! What recent instructions may still be doing with their registers, on chips that do not check that themselves.
//!
//! Along one path each part is exact. Where paths join it keeps the worse of both, so it only grows, and a loop
//! reaches a fixed point.

use super::{Cure, Entry};
use crate::Opcode::*;
use crate::{
    Dependencies, Fields, Flags, Footprint, Format, Instruction, Isa, Operand, RegisterSet, Type,
    Vgprs, WaitCounts, WaveSize,
};

/// The least priority of a wave that has yet to export.
pub(super) const EXPORT_PRIORITY: u8 = 2;

const VCC: u128 = 3 << Operand::VCC.code();
/// Those that a program may allocate.
const SGPRS: u128 = (1 << Operand::SGPR_COUNT) - 1;
const EXEC: u128 = 3 << Operand::EXEC.code();

/// An instruction, with what the rules ask about it.
pub(super) struct Issue<'a> {
    pub isa: Isa,
    wave: WaveSize,
    pub instruction: &'a Instruction,
    format: Format,
    /// An accumulator counts as read too.
    pub footprint: Footprint,
    /// What the chip waits for before it issues the instruction.
    pub waits: Dependencies,
}

impl<'a> Issue<'a> {
    #[inline]
    pub fn new(isa: Isa, wave: WaveSize, instruction: &'a Instruction) -> Issue<'a> {
        let mut footprint = Footprint::of(instruction, wave);
        let mut accumulate = |opcode: crate::Opcode, dst, third: Operand| {
            if opcode.has(Flags::READS_DST) && third.is_none() {
                footprint.reads.insert(dst, opcode.info().dst[0].dwords(wave));
            }
        };
        accumulate(instruction.opcode, instruction.dst[0], instruction.src[2]);
        if let Fields::Dual(second) = instruction.fields {
            accumulate(second.opcode, second.dst, second.src[2]);
        }
        let (format, waits) = (instruction.opcode.format(), waits_of(instruction, &footprint));
        Issue { isa, wave, instruction, format, footprint, waits }
    }

    #[inline]
    pub fn read(&self) -> Vgprs {
        self.footprint.reads.vgprs()
    }

    #[inline]
    pub fn written(&self) -> Vgprs {
        self.footprint.writes.vgprs()
    }

    /// The first two sources.
    pub fn factors(&self) -> Vgprs {
        let mut factors = RegisterSet::default();
        for slot in 0..2 {
            factors
                .insert(self.instruction.src[slot], self.instruction.src_dwords(slot, self.wave));
        }
        factors.vgprs()
    }

    /// The counts of an `s_waitcnt` of any kind.
    fn counts(&self) -> WaitCounts {
        WaitCounts::of(self.isa, self.instruction).unwrap_or(WaitCounts::NONE)
    }
}

/// The waits that an instruction asks for, and those that it implies (`parse_depctr_wait` in ACO's `aco_ir.cpp`).
#[inline]
fn waits_of(instruction: &Instruction, footprint: &Footprint) -> Dependencies {
    let none = Dependencies::NONE;
    let scalars = Dependencies { sa_sdst: 0, va_sdst: 0, va_vcc: 0, ..none };
    let (read, written) = (footprint.reads.scalars(), footprint.writes.scalars());
    match (instruction.opcode, instruction.opcode.format(), instruction.fields) {
        (_, format, _) if format.is_vector_alu() => {
            Dependencies { sa_sdst: (written == 0).into(), ..none }
        }
        (_, format, _) if format.is_vector_memory() => Dependencies { va_vdst: 0, ..scalars },
        (_, Format::Ds | Format::Exp, _) => Dependencies { va_vdst: 0, ..none },
        (_, Format::Smem, _) => scalars,
        (_, _, Fields::Ldsdir(fields)) => Dependencies { va_vdst: fields.wait_vdst, ..none },
        (_, Format::Ldsdir, _) => Dependencies { va_vdst: 0, ..none },
        (SWaitcntDepctr, ..) => Dependencies::from_immediate(instruction.immediate()),
        (SCbranchVccz | SCbranchVccnz, ..) => Dependencies { va_vcc: 0, sa_sdst: 0, ..none },
        (SCbranchScc0 | SCbranchScc1, ..) => Dependencies { sa_sdst: 0, ..none },
        (SSetpcB64 | SSwappcB64 | SCallB64, ..) => none,
        _ => Dependencies {
            va_sdst: if (read | written) & SGPRS != 0 { 0 } else { none.va_sdst },
            va_vcc: ((read | written) & VCC == 0).into(),
            ..none
        },
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct InFlight {
    pub alu: VectorAlu,
    pub forwarding: Forwarding,
    pub memory: MemoryOperands,
    pub masks: LaneMasks,
    pub exports: Exports,
    /// The result of the last vector instruction, if that is a matrix product.
    pub product: Vgprs,
    pub follows_nop: bool,
}

impl InFlight {
    pub fn new(isa: Isa, wave: WaveSize, entry: Entry) -> InFlight {
        let mut state = InFlight::default();
        match entry {
            Entry::Launch => {}
            Entry::LaunchToExport => {
                state.exports.is_lowered = isa.features().exports_need_priority
            }
            // These seldom come to anything, so they are assumed here rather than cured before the jump.
            Entry::Jump => {
                state.alu.left = [VectorAlu::DEPTH; 256];
                (state.alu.recent, state.alu.unordered) = (Vgprs::ALL, Vgprs::ALL);
                state.memory =
                    MemoryOperands { loads: Vgprs::ALL, stores: Vgprs::ALL, lds: Vgprs::ALL };
                if wave == WaveSize::Wave64 {
                    state.forwarding.written[0] = Vgprs::ALL;
                    state.masks.read = SGPRS | VCC;
                }
            }
        }
        state
    }

    pub fn is_empty(&self) -> bool {
        self.alu.recent.is_empty() && *self == InFlight::default()
    }

    #[inline]
    pub fn pass(&mut self, next: &Issue) {
        match next.waits.va_vdst {
            0 if !self.alu.recent.is_empty() => (self.alu, self.forwarding) = Default::default(),
            count @ 1..VectorAlu::DEPTH => self.alu.wait(count),
            _ => {}
        }
        if next.format.is_vector_alu() {
            self.alu.pass(next);
            let is_product = next.instruction.opcode.is_matrix_product();
            self.product = if is_product { next.written() } else { Vgprs::NONE };
        }
        if next.wave == WaveSize::Wave64 {
            self.forwarding.pass(next);
            self.masks.pass(next);
        }
        self.memory.pass(next);
        if next.isa.features().exports_need_priority {
            self.exports.pass(next);
        }
        self.follows_nop = next.instruction.opcode == SNop;
    }

    pub fn join(&mut self, other: &InFlight) {
        self.alu.join(&other.alu);
        self.forwarding.join(&other.forwarding);
        self.memory.join(&other.memory);
        self.masks.join(&other.masks);
        self.exports.join(other.exports);
        self.product = self.product | other.product;
        self.follows_nop &= other.follows_nop;
    }
}

/// The VGPRs of the vector instructions that `va_vdst` may still be counting. Each `left` is the number of further
/// vector instructions after which one has certainly ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct VectorAlu {
    /// For the last instruction that used each VGPR.
    left: [u8; 256],
    /// Those used since the last wait for all.
    recent: Vgprs,
    /// Those last used by a transcendental instruction, or before one. That may overtake or lag, which spoils a count.
    unordered: Vgprs,
    /// The results of the last two transcendental instructions, the later first, and for how long they are unsafe.
    transcendentals: [(Vgprs, u8); 2],
}

impl Default for VectorAlu {
    fn default() -> Self {
        VectorAlu {
            left: [0; _],
            recent: Vgprs::NONE,
            unordered: Vgprs::NONE,
            transcendentals: Default::default(),
        }
    }
}

impl VectorAlu {
    const DEPTH: u8 = Dependencies::NONE.va_vdst;
    const TRANSCENDENTAL_DEPTH: u8 = 6;

    /// The highest count of `va_vdst` at which no instruction uses these VGPRs any more.
    pub fn count_that_frees(&self, vgprs: Vgprs) -> u8 {
        match vgprs.iter().map(|index| self.left[index]).max().unwrap_or(0) {
            1.. if self.unordered.meets(vgprs) => 0,
            left => Self::DEPTH - left,
        }
    }

    /// Forgets the VGPRs that this count frees.
    fn wait(&mut self, count: u8) {
        for index in (self.recent - self.unordered).iter() {
            if self.left[index] <= Self::DEPTH - count {
                self.left[index] = 0;
            }
        }
    }

    #[inline]
    pub fn transcendental_results(&self) -> Vgprs {
        self.transcendentals[0].0 | self.transcendentals[1].0
    }

    #[inline]
    fn pass(&mut self, next: &Issue) {
        self.left.iter_mut().for_each(|left| *left = left.saturating_sub(1));
        let used = next.read() | next.written();
        used.iter().for_each(|index| self.left[index] = Self::DEPTH);
        (self.recent, self.unordered) = (self.recent | used, self.unordered - used);
        for (results, left) in self.transcendentals.iter_mut().filter(|each| each.1 > 0) {
            *left -= 1;
            if *left == 0 {
                *results = Vgprs::NONE;
            }
        }
        if next.instruction.opcode.has(Flags::TRANSCENDENTAL) {
            self.unordered = self.recent;
            self.transcendentals =
                [(next.written(), Self::TRANSCENDENTAL_DEPTH), self.transcendentals[0]];
        }
    }

    fn join(&mut self, other: &VectorAlu) {
        self.left.iter_mut().zip(&other.left).for_each(|(left, &other)| *left = other.max(*left));
        (self.recent, self.unordered) =
            (self.recent | other.recent, self.unordered | other.unordered);
        for (ours, theirs) in self.transcendentals.iter_mut().zip(other.transcendentals) {
            *ours = (ours.0 | theirs.0, ours.1.max(theirs.1));
        }
    }
}

/// Results that a wave64 may still take from the pipeline rather than from its registers. Each array has one entry for
/// each of the last vector instructions, the latest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Forwarding {
    written: [Vgprs; 3],
    /// Those of `written` that a scalar write to EXEC has followed.
    before_exec: [Vgprs; 3],
    /// What an instruction wrote, and what was in `before_exec` then.
    split: [[Vgprs; 2]; 5],
    /// For how many more vector instructions those two may hold anything.
    left: u8,
}

impl Forwarding {
    #[inline]
    pub fn spans_exec_write(&self) -> bool {
        self.left > 0
    }

    /// Whether some of these VGPRs were written just before a write to EXEC, and some just after it.
    #[inline]
    pub fn is_split(&self, read: Vgprs) -> bool {
        self.left > 0 && self.split.iter().any(|sides| sides.iter().all(|side| side.meets(read)))
    }

    #[inline]
    fn pass(&mut self, next: &Issue) {
        if next.format.is_vector_alu() {
            let new = next.written();
            let aged = |[a, b, _]: [Vgprs; 3], first| [first, a - new, b - new];
            if self.left > 0 {
                let [a, b, c] = self.before_exec;
                let before = (a | b | c) - new;
                self.split.rotate_right(1);
                self.split.as_flattened_mut().iter_mut().for_each(|side| *side = *side - new);
                self.split[0] = [if before.is_empty() { Vgprs::NONE } else { new }, before];
                self.before_exec = aged(self.before_exec, Vgprs::NONE);
                self.left -= 1;
            }
            self.written = aged(self.written, new);
        } else if next.format.is_scalar_alu()
            && next.footprint.writes.contains_exec()
            && self.written != [Vgprs::NONE; 3]
        {
            self.before_exec = self.written;
            self.left = (self.before_exec.len() + self.split.len()) as u8;
        }
    }

    fn join(&mut self, other: &Forwarding) {
        let add = |ours: &mut [Vgprs], theirs: &[Vgprs]| {
            ours.iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours = *ours | theirs);
        };
        add(&mut self.written, &other.written);
        add(&mut self.before_exec, &other.before_exec);
        add(self.split.as_flattened_mut(), other.split.as_flattened());
        self.left = self.left.max(other.left);
    }
}

/// The VGPRs of the memory instructions that may not have read theirs yet, by the counter that they are on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct MemoryOperands {
    loads: Vgprs,
    stores: Vgprs,
    lds: Vgprs,
}

impl MemoryOperands {
    pub fn uses(&self, vgprs: Vgprs) -> bool {
        (self.loads | self.stores | self.lds).meets(vgprs)
    }

    #[inline]
    fn pass(&mut self, next: &Issue) {
        let (format, used) = (next.format, next.read() | next.written());
        if format.is_vector_alu() || format == Format::Exp || next.waits.vm_vsrc == 0 {
            *self = MemoryOperands::default();
        } else if format.is_scalar_alu() {
            let (instruction, counts) = (next.instruction, next.counts());
            let stores_end = instruction.opcode == SWaitcntVscnt && instruction.immediate() == 0;
            let ends = [counts.vm == 0, stores_end, counts.lgkm == 0];
            for (vgprs, ends) in
                [&mut self.loads, &mut self.stores, &mut self.lds].into_iter().zip(ends)
            {
                *vgprs = if ends { Vgprs::NONE } else { *vgprs };
            }
        } else {
            if format.is_vector_memory() {
                let vgprs =
                    if next.written().is_empty() { &mut self.stores } else { &mut self.loads };
                *vgprs = *vgprs | used;
            }
            if matches!(format, Format::Ds | Format::Flat) {
                self.lds = self.lds | used;
            }
        }
    }

    fn join(&mut self, other: &MemoryOperands) {
        self.loads = self.loads | other.loads;
        self.stores = self.stores | other.stores;
        self.lds = self.lds | other.lds;
    }
}

/// The SGPRs that a wave64 has used as lane masks, with one bit for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct LaneMasks {
    /// By the last vector instruction that read any SGPR.
    read: u128,
    /// Those that were written while they were in `read`.
    scalar_writes: u128,
    vector_writes: u128,
}

impl LaneMasks {
    /// For a scalar write, a wait that is only `implied` is not enough.
    #[inline]
    pub fn wait_before_reading(&self, sgprs: u128, implied: Dependencies) -> Option<Cure> {
        if (self.scalar_writes | self.vector_writes) & sgprs == 0 {
            return None;
        }
        let count = |unsafe_sgprs: u128, implied: u8, none: u8| {
            if unsafe_sgprs & sgprs != 0 && implied > 0 { 0 } else { none }
        };
        let none = Dependencies::NONE;
        let wait = Dependencies {
            sa_sdst: count(self.scalar_writes, none.sa_sdst, none.sa_sdst),
            va_sdst: count(self.vector_writes & SGPRS, implied.va_sdst, none.va_sdst),
            va_vcc: count(self.vector_writes & VCC, implied.va_vcc, none.va_vcc),
            ..none
        };
        (wait != none).then_some(Cure::Dependencies(wait))
    }

    #[inline]
    fn pass(&mut self, next: &Issue) {
        let Dependencies { va_vdst, va_sdst, va_vcc, sa_sdst, .. } = next.waits;
        let unless_waited = |count: u8, sgprs: u128| if count == 0 { 0 } else { sgprs };
        self.scalar_writes = unless_waited(sa_sdst, self.scalar_writes);
        self.vector_writes &=
            unless_waited(va_vdst, unless_waited(va_sdst, SGPRS) | unless_waited(va_vcc, VCC));
        let Footprint { reads, writes } = &next.footprint;
        let is_vector = next.format.is_vector_alu();
        if is_vector && reads.scalars() & !EXEC != 0 {
            self.read = 0;
        }
        if writes.scalars() & self.read != 0 {
            let written = writes.scalars() & (SGPRS | VCC);
            if is_vector {
                self.vector_writes |= written;
            } else if next.format.is_scalar_alu() {
                self.scalar_writes |= written;
            }
        }
        let Instruction { opcode, src, .. } = next.instruction;
        if is_vector && opcode.has(Flags::READS_VCC) {
            self.read = VCC;
        } else if let (Type::Mask, Some(first)) = (opcode.info().src[2], src[2].sgpr_index()) {
            self.read |= 3 << first & (SGPRS | VCC);
        }
    }

    fn join(&mut self, other: &LaneMasks) {
        self.read |= other.read;
        self.scalar_writes |= other.scalar_writes;
        self.vector_writes |= other.vector_writes;
    }
}

/// How far a wave has come through the steps that must follow its exports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Exports {
    /// The last instruction was an export.
    pub is_open: bool,
    pub is_unwaited: bool,
    pub nops_left: u8,
    /// Its priority is less than [`EXPORT_PRIORITY`].
    pub is_lowered: bool,
}

impl Exports {
    #[inline]
    fn pass(&mut self, next: &Issue) {
        let immediate = next.instruction.immediate();
        match next.instruction.opcode {
            Exp | ExpRow => self.is_open = true,
            SSetprio => {
                if self.is_open {
                    (self.is_open, self.is_unwaited, self.nops_left) = (false, true, 2);
                }
                self.is_lowered = immediate < EXPORT_PRIORITY.into();
            }
            SNop => self.nops_left = self.nops_left.saturating_sub(1),
            _ => self.is_unwaited = self.is_unwaited && next.counts().exp > 0,
        }
    }

    fn join(&mut self, other: Exports) {
        self.is_open |= other.is_open;
        self.is_unwaited |= other.is_unwaited;
        self.nops_left = self.nops_left.max(other.nops_left);
        self.is_lowered |= other.is_lowered;
    }
}
