//! Writing machine instructions on operands. Nothing here looks at the IR.
//!
//! An [`Emitter`] writes straight-line code. It picks the scalar unit whenever the operands are there
//! and the unit has the instruction, moves sources to where the encoding can reach them, and expands
//! what the hardware lacks. A [`Flow`] writes the blocks and the changes of EXEC around that code.

mod convert;
mod divide;
mod exact;
mod fields;
mod float;
mod float_mode;
mod flow;
mod integer;
mod lane_loops;
mod lanes;
pub mod masks;
mod scalar_float;
pub mod wide;
mod width;

use scoria_isa::{Format, Opcode, Type, WaveSize};
use smallvec::SmallVec;

use super::mir::{Fence, Inst, Marks, Op, Operand, Program, Reg, pack};
use crate::FloatMode;
use crate::abi::File;

pub use convert::double;
pub use flow::Flow;
pub use integer::MIN_UNSIGNED;

/// The low and the high dword of a 64-bit value.
pub type Pair = [Operand; 2];
pub type Dwords = SmallVec<[Operand; 16]>;

/// What is known about a temporary.
#[derive(Clone, Copy, Default)]
struct Fact {
    /// The index of the instruction that defines it.
    definition: u32,
    /// A lane mask that is all zeros or all ones, in inactive lanes too.
    is_whole_mask: bool,
    /// How many of the top bits are sure to be clear.
    leading_zeros: u8,
}

pub struct Emitter {
    pub program: Program,
    pub wave_size: WaveSize,
    facts: Vec<Fact>,
    /// The lane mask whose truth SCC holds now.
    scc: Option<Operand>,
    /// A mask that equals EXEC now.
    pub lanes: Option<Operand>,
    /// The latest scalars of this block that were copied to VGPRs, with their copies.
    vector_copies: SmallVec<[(Operand, Operand); 8]>,
    /// The latest tuple of this block that put only constants in VGPRs.
    constant_tuple: Option<Operand>,
    modes: float_mode::Modes,
}

/// Whether a source of type `ty` needs the instruction's one literal dword to read `operand`.
pub fn needs_literal(operand: Operand, ty: Type) -> bool {
    operand.as_constant().is_some_and(|bits| inline_constant(bits, ty).is_none())
}

pub fn inline_constant(bits: u32, ty: Type) -> Option<scoria_isa::Operand> {
    match ty {
        Type::F64 => scoria_isa::Operand::inline(u64::from(bits) << 32, ty),
        Type::B64 | Type::I64 | Type::Mask => scoria_isa::Operand::int((bits as i32).into()),
        _ => scoria_isa::Operand::inline(bits.into(), ty),
    }
}

/// How many different SGPRs and literals a vector instruction can read.
pub fn scalar_source_limit(opcode: Opcode) -> usize {
    use Opcode::*;
    if matches!(opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64) { 1 } else { 2 }
}

impl Emitter {
    /// With room for what about so many IR instructions become.
    pub fn new(
        isa: scoria_isa::Isa,
        wave_size: WaveSize,
        float_mode: FloatMode,
        capacity: usize,
    ) -> Emitter {
        Emitter {
            program: Program {
                isa,
                insts: Vec::with_capacity(capacity + capacity / 2),
                operands: Vec::with_capacity(capacity * 4),
                mask_dwords: wave_size.mask_dwords(),
                ..Program::default()
            },
            wave_size,
            facts: Vec::with_capacity(capacity + capacity / 2),
            scc: None,
            lanes: None,
            vector_copies: SmallVec::new(),
            constant_tuple: None,
            modes: float_mode::Modes::new(float_mode),
        }
    }

    /// Forgets what holds only within a block.
    fn start_block(&mut self) {
        self.scc = None;
        self.forget_copies();
    }

    /// Makes new copies of scalars from here on, so that the old ones need not live on.
    pub fn forget_copies(&mut self) {
        self.vector_copies.clear();
        self.constant_tuple = None;
    }

    /// Whether the chip has this instruction.
    pub fn has(&self, opcode: Opcode) -> bool {
        opcode.exists_in(self.program.isa)
    }

    pub fn temp(&mut self, file: File, dwords: u32) -> Operand {
        self.facts.push(Fact::default());
        self.program.temp(file, dwords).into()
    }

    pub fn mask_temp(&mut self) -> Operand {
        self.temp(File::Sgpr, self.program.mask_dwords)
    }

    pub fn push(&mut self, op: Op, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        for temp in results.iter().filter_map(|result| result.temp()) {
            self.facts[temp.index()].definition = self.program.insts.len() as u32;
        }
        if results.first().is_some_and(|result| result.reg == Reg::EXEC) {
            self.lanes = None;
        }
        let inst = self.program.push(op, results, sources);
        if inst.writes_scc() {
            self.scc = None;
        }
        inst
    }

    /// Writes an instruction as it is.
    pub fn emit(&mut self, opcode: Opcode, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        self.push(Op::Machine(opcode), results, sources)
    }

    pub fn fence(&mut self, fence: Fence) {
        self.push(Op::Fence, &[], &[]).imm = pack(fence);
    }

    /// The instruction that was written last.
    pub fn last(&mut self) -> &mut Inst {
        self.program.insts.last_mut().expect("an instruction has been written")
    }

    /// The index of the instruction that defines `operand`.
    pub fn definition(&self, operand: Operand) -> Option<usize> {
        operand.temp().map(|temp| self.facts[temp.index()].definition as usize)
    }

    pub fn copy(&mut self, file: File, dwords: u32, source: Operand) -> Operand {
        let result = self.temp(file, dwords);
        self.push(Op::Copy, &[result], &[source]);
        result
    }

    pub fn in_vgpr(&mut self, operand: Operand) -> Operand {
        if operand.is_vgpr() {
            return operand;
        }
        let plain = operand.plain();
        let known =
            self.vector_copies.iter().find(|(scalar, _)| *scalar == plain).map(|copy| copy.1);
        let copy = known.unwrap_or_else(|| {
            let copy = self.copy(File::Vgpr, plain.dwords(), plain);
            if self.vector_copies.len() == self.vector_copies.inline_size() {
                self.vector_copies.remove(0);
            }
            self.vector_copies.push((plain, copy));
            copy
        });
        copy.with(operand.marks)
    }

    /// A dword on which the active lanes agree, as an SGPR or a constant.
    pub fn in_sgpr(&mut self, operand: Operand) -> Operand {
        if !operand.is_vgpr() {
            return operand;
        }
        let result = self.temp(File::Sgpr, 1);
        self.emit(Opcode::VReadfirstlaneB32, &[result], &[operand]);
        result
    }

    /// The tuple in `file` that was taken apart into `dwords`.
    fn whole_tuple(&self, file: File, dwords: &[Operand]) -> Option<Operand> {
        let split = &self.program.insts[self.definition(dwords[0])?];
        (split.op == Op::Split
            && dwords[0].file() == Some(file)
            && self.program.results(split) == dwords)
            .then(|| self.program.sources(split)[0])
    }

    /// `dwords` in consecutive registers of `file`. If they came from such a tuple, it is that one.
    pub fn tuple(&mut self, file: File, dwords: &[Operand]) -> Operand {
        match *dwords {
            [only] if only.file() == Some(file) => return only,
            [only] if file == File::Vgpr => return self.in_vgpr(only),
            _ => {}
        }
        if let Some(whole) = self.whole_tuple(file, dwords) {
            return whole;
        }
        let is_constant = file == File::Vgpr && dwords.iter().all(|dword| !dword.is_register());
        if let Some(known) = self.constant_tuple.filter(|_| is_constant)
            && let Some(index) = self.definition(known)
            && self.program.sources(&self.program.insts[index]) == dwords
        {
            return known;
        }
        let result = self.temp(file, dwords.len() as u32);
        self.push(Op::Collect, &[result], dwords);
        if is_constant {
            self.constant_tuple = Some(result);
        }
        result
    }

    pub fn split(&mut self, tuple: Operand) -> Dwords {
        let Some(file) = tuple.file().filter(|_| tuple.dwords() > 1) else {
            return Dwords::from_slice(&[tuple]);
        };
        let dwords: Dwords = (0..tuple.dwords()).map(|_| self.temp(file, 1)).collect();
        self.push(Op::Split, &dwords, &[tuple]);
        dwords
    }

    /// A scalar instruction with a new result, or none if it only sets SCC.
    pub fn salu(&mut self, opcode: Opcode, sources: &[Operand]) -> Operand {
        let info = opcode.info();
        let mut sources = SmallVec::<[Operand; 2]>::from_slice(sources);
        if let [a, b] = sources[..]
            && a != b
            && needs_literal(a, info.src[0])
            && needs_literal(b, info.src[1])
        {
            sources[0] = self.copy(File::Sgpr, 1, a);
        }
        match info.dst[0].dwords(self.wave_size) {
            0 => {
                self.emit(opcode, &[], &sources);
                Operand::UNDEFINED
            }
            dwords => {
                let result = self.temp(File::Sgpr, dwords);
                self.emit(opcode, &[result], &sources);
                self.declare_width(result, self.result_width(opcode, &sources));
                result
            }
        }
    }

    /// A vector instruction with one new result.
    pub fn valu(&mut self, opcode: Opcode, sources: &[Operand]) -> Operand {
        self.valu_with_carry(opcode, sources).0
    }

    /// A vector instruction with a new result, and a new carry if it has one.
    pub fn valu_with_carry(&mut self, opcode: Opcode, sources: &[Operand]) -> (Operand, Operand) {
        let info = opcode.info();
        let mut buffer = [Operand::UNDEFINED; 3];
        let legal = &mut buffer[..sources.len()];
        legal.copy_from_slice(sources);
        let (flags, imm) = self.read_parts_in_place(opcode, legal);
        if legal.iter().filter(|source| !source.is_vgpr()).count() > scalar_source_limit(opcode) - 1
        {
            self.limit_scalar_sources(opcode, legal);
        }
        let file = if opcode.has_scalar_result() { File::Sgpr } else { File::Vgpr };
        let result = self.temp(file, info.dst[0].dwords(self.wave_size));
        if info.dst[1] == Type::Mask {
            let carry = self.mask_temp();
            self.emit(opcode, &[result, carry.with(Marks::PREFER_VCC)], legal);
            return (result, carry);
        }
        let hint = if info.format == Format::Vopc { Marks::PREFER_VCC } else { Marks::empty() };
        self.emit(opcode, &[result.with(hint)], legal).set(flags, imm);
        self.declare_width(result, self.result_width(opcode, sources));
        (result, Operand::UNDEFINED)
    }

    /// Moves scalars to VGPRs until the rest fit. A lane mask comes last, so it is never the one.
    pub fn limit_scalar_sources(&mut self, opcode: Opcode, sources: &mut [Operand]) {
        let mut on_bus = SmallVec::<[Operand; 2]>::new();
        for (source, &ty) in sources.iter_mut().zip(&opcode.info().src).rev() {
            let is_literal = needs_literal(*source, ty);
            if !(is_literal || source.is_sgpr()) || on_bus.contains(&source.plain()) {
                continue;
            }
            let second_literal = is_literal && on_bus.iter().any(|other| !other.is_register());
            if !second_literal && on_bus.len() < scalar_source_limit(opcode) {
                on_bus.push(source.plain());
            } else if is_literal && ty == Type::F64 {
                *source =
                    self.tuple(File::Vgpr, &[Operand::ZERO, source.plain()]).with(source.marks);
            } else {
                *source = self.in_vgpr(*source);
            }
        }
    }

    /// An operation that both units have, on the scalar one if the sources allow.
    pub fn either(&mut self, [scalar, vector]: [Opcode; 2], sources: &[Operand]) -> Operand {
        if sources.iter().any(|source| source.is_vgpr()) {
            self.valu(vector, sources)
        } else {
            self.salu(scalar, sources)
        }
    }

    /// Writes a lane mask that the allocator does not manage.
    pub fn set_mask(&mut self, reg: Reg, value: Operand) {
        self.update_mask(reg, masks::MOVE, &[value]);
    }

    pub fn update_mask(&mut self, reg: Reg, opcodes: [Opcode; 2], sources: &[Operand]) {
        self.emit(self.program.by_wave(opcodes), &[self.program.mask(reg)], sources);
    }

    /// Writes the feeds that end a block, each from a constant or from its phi's own file.
    pub fn feed(&mut self, feeds: &mut [(Operand, Operand)]) {
        for (phi, source) in feeds.iter_mut() {
            *source = match phi.file() {
                Some(File::Vgpr) if source.is_sgpr() => self.copy(File::Vgpr, 1, *source),
                Some(File::Sgpr) => self.in_sgpr(*source),
                _ => *source,
            };
        }
        for &mut (phi, source) in feeds {
            self.push(Op::Feed, &[phi], &[source]);
        }
    }
}
