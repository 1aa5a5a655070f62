//! When the results of ALU instructions are ready, by a simple model of one wave's issue.
//!
//! The latencies are those of ACO's `aco_statistics.cpp`. Only speed depends on them.

use scoria_isa::{Fields, Flags, Format, Instruction, Opcode, Operand, Type, WaveSize};

use crate::backend::mir::Reg;

/// The longest latency, after which every result is ready.
const LONGEST: u32 = 24;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pipe {
    #[default]
    Scalar,
    Vector,
    Transcendental,
}

/// A few registers, by their codes. SCC is among them.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    count: u8,
    codes: [u16; 11],
}

impl Registers {
    #[inline]
    fn add(&mut self, operand: Operand, dwords: u32) {
        if !(operand.is_none() || operand.is_constant() || operand == Operand::NULL) {
            let at = usize::from(self.count);
            (self.codes[at], self.codes[at + 1]) =
                (operand.code() as u16, operand.code() as u16 + 1);
            self.count += dwords as u8;
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.codes[..self.count.into()].iter().map(|&code| usize::from(code) % Reg::COUNT)
    }
}

/// What the model needs to know of an ALU instruction.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub reads: Registers,
    pub writes: Registers,
    pub pipe: Pipe,
    /// The cycles until the next instruction can start, and until the result is ready.
    cycles: u8,
    latency: u8,
    /// A bit for each of `reads` that does not have to wait for a vector instruction.
    forwarded: u16,
}

impl Work {
    /// `None` for what is no plain arithmetic: memory, waits, matrices, and changes of EXEC or of other state.
    pub fn of(instruction: &Instruction, wave: WaveSize) -> Option<Work> {
        use Opcode::*;
        let (opcode, info) = (instruction.opcode, instruction.opcode.info());
        let is_float = info.dst[0].is_float() || info.src[0].is_float();
        let (pipe, cycles, latency) = match (info.format, opcode) {
            (_, SGetpcB64 | SSetpcB64 | SSwappcB64 | SSendmsgRtnB64 | VSwapB32) => return None,
            (Format::Sop1 | Format::Sop2 | Format::Sopc, _) | (_, SMovkI32) => {
                (Pipe::Scalar, 1, if is_float { 4 } else { 2 })
            }
            (format, _) if !format.is_vector_alu() || opcode.is_matrix_product() => return None,
            _ if info.dst[0] == Type::F64 || info.src[0] == Type::F64 => (Pipe::Vector, 16, 22),
            _ if opcode.has(Flags::TRANSCENDENTAL) => (Pipe::Transcendental, 1, 10),
            (_, VMulLoU32 | VMulHiU32 | VMulHiI32) => (Pipe::Vector, 4, 8),
            _ if info.dst[0].is_64_bit() || info.src[0].is_64_bit() => (Pipe::Vector, 2, 6),
            _ => (Pipe::Vector, 1, 5),
        };
        if opcode.has(Flags::WRITES_EXEC)
            || instruction.dst[0].code() | 1 == Operand::EXEC_HI.code()
        {
            return None;
        }
        let mut work = Work { pipe, cycles, latency, ..Work::default() };
        work.add_operands(opcode, &instruction.dst, &instruction.src[..3], wave);
        if let Fields::Dual(second) = instruction.fields {
            work.add_operands(second.opcode, &[second.dst], &second.src, wave);
        }
        Some(work)
    }

    #[inline]
    fn add_operands(&mut self, opcode: Opcode, dst: &[Operand], src: &[Operand], wave: WaveSize) {
        let info = opcode.info();
        for (&source, ty) in src.iter().zip(info.src) {
            // A select gets its condition straight from the comparison.
            if ty == Type::Mask && opcode == Opcode::VCndmaskB32 {
                self.forwarded |= ((1 << wave.mask_dwords()) - 1) << self.reads.count;
            }
            self.reads.add(source, ty.dwords(wave));
        }
        for (&result, ty) in dst.iter().zip(info.dst) {
            self.writes.add(result, ty.dwords(wave));
        }
        if opcode.has(Flags::READS_DST | Flags::READS_VCC | Flags::READS_SCC | Flags::WRITES_SCC) {
            let has = |flags| u32::from(opcode.has(flags));
            self.reads.add(dst[0], has(Flags::READS_DST) * info.dst[0].dwords(wave));
            self.reads.add(Operand::VCC, has(Flags::READS_VCC) * wave.mask_dwords());
            self.reads.add(Operand::SCC, has(Flags::READS_SCC));
            self.writes.add(Operand::SCC, has(Flags::WRITES_SCC));
        }
    }
}

/// The latest write of a register.
#[derive(Clone, Copy, Default)]
pub struct Write {
    /// The cycle from which it can be read.
    ready: u32,
    /// How many instructions of its pipe had been issued before it, modulo 2¹⁶.
    number: u16,
    pub pipe: Pipe,
}

pub struct Timing {
    cycle: u32,
    /// The instructions so far of each pipe. Those of the vector pipe include the transcendental ones.
    issued: [u16; 3],
    writes: [Write; Reg::COUNT],
}

impl Timing {
    pub fn new() -> Timing {
        Timing { cycle: 0, issued: [0; 3], writes: [Write::default(); Reg::COUNT] }
    }

    /// The writes that `work` would stall on if it came next, each with the cycles of that stall.
    /// The chip itself holds back a scalar instruction that reads the result of a vector one.
    #[inline]
    pub fn stalls(&self, work: &Work) -> impl Iterator<Item = (Write, u32)> {
        work.reads.iter().enumerate().filter_map(move |(slot, register)| {
            let write = self.writes[register];
            let is_free = work.forwarded >> slot & 1 != 0 && write.pipe != Pipe::Scalar;
            (write.ready > self.cycle && !is_free).then(|| (write, write.ready - self.cycle))
        })
    }

    #[inline]
    pub fn stall(&self, work: &Work) -> u32 {
        self.stalls(work).fold(0, |longest, stall| longest.max(stall.1))
    }

    /// How many instructions of its pipe back `write` is, counting from 1.
    pub fn distance(&self, write: Write) -> u16 {
        self.issued[write.pipe as usize].wrapping_sub(write.number)
    }

    /// Takes account of instructions that issue together after a `stall`.
    #[inline]
    pub fn issue<'a>(&mut self, works: impl IntoIterator<Item = &'a Work>, stall: u32) {
        self.cycle += stall;
        let (mut pipe, mut cycles) = (Pipe::Scalar, 0);
        for work in works {
            (pipe, cycles) = (work.pipe, work.cycles);
            let ready = self.cycle + u32::from(work.latency);
            let write = Write { ready, number: self.issued[pipe as usize], pipe };
            work.writes.iter().for_each(|register| self.writes[register] = write);
        }
        self.cycle += u32::from(cycles);
        let [_, vector, transcendental] = &mut self.issued;
        *vector = vector.wrapping_add((pipe != Pipe::Scalar).into());
        *transcendental = transcendental.wrapping_add((pipe == Pipe::Transcendental).into());
    }

    /// Takes account of an instruction that is no [`Work`].
    pub fn pass(&mut self, instruction: &Instruction) {
        let format = instruction.opcode.format();
        // The chip issues these only once every vector result is written.
        let drains = format.is_vector_memory()
            || matches!(format, Format::Ds | Format::Exp)
            || (instruction.opcode == Opcode::SWaitcntDepctr
                && scoria_isa::Dependencies::from_immediate(instruction.immediate()).va_vdst == 0);
        self.cycle += if drains { LONGEST } else { 1 };
        let vector = &mut self.issued[Pipe::Vector as usize];
        *vector = vector.wrapping_add(format.is_vector_alu().into());
    }

    /// Lets every result arrive, as it does while a branch is taken.
    pub fn drain(&mut self) {
        self.cycle += LONGEST;
    }
}
