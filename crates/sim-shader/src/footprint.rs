//! The registers that instructions read and write.

use std::fmt;

use scoria_isa::{Fields, Flags, Instruction, Opcode, Operand, WaveSize};
use scoria_sim_lanes::lanes_of;

use crate::memory::texture_instruction;

/// A set of scalar and vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegisterSet {
    scalar: [u64; 2],
    vector: [u64; 4],
}

impl RegisterSet {
    pub const ALL: RegisterSet = RegisterSet { scalar: [u64::MAX; 2], vector: [u64::MAX; 4] };

    /// Adds `dwords` registers from `first` on, unless it is a constant.
    pub fn insert(&mut self, first: Operand, dwords: u32) {
        let (words, index) = match (first.vgpr_index(), first.sgpr_index()) {
            (Some(index), _) => (&mut self.vector[..], index),
            (_, Some(index)) if first != Operand::NULL => (&mut self.scalar[..], index),
            _ => return,
        };
        for index in (index..index + dwords).take_while(|&index| index < 64 * 4) {
            if let Some(word) = words.get_mut(index as usize / 64) {
                *word |= 1 << (index % 64);
            }
        }
    }

    #[inline(always)]
    fn combine(&self, other: &Self, f: impl Fn(u64, u64) -> u64) -> RegisterSet {
        let mut result = *self;
        for (word, other) in result.scalar.iter_mut().zip(other.scalar) {
            *word = f(*word, other);
        }
        for (word, other) in result.vector.iter_mut().zip(other.vector) {
            *word = f(*word, other);
        }
        result
    }

    #[inline]
    pub fn add(&mut self, other: &RegisterSet) {
        *self = self.combine(other, |a, b| a | b);
    }

    #[inline]
    pub fn intersection(&self, other: &RegisterSet) -> RegisterSet {
        self.combine(other, |a, b| a & b)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        let RegisterSet { scalar: [a, b], vector: [c, d, e, f] } = *self;
        a | b | c | d | e | f == 0
    }

    pub fn without(&self, other: &RegisterSet) -> RegisterSet {
        self.combine(other, |a, b| a & !b)
    }

    pub fn without_vectors(self) -> RegisterSet {
        RegisterSet { vector: [0; 4], ..self }
    }

    pub fn without_scalars(self) -> RegisterSet {
        RegisterSet { scalar: [0; 2], ..self }
    }

    pub fn contains(&self, register: Operand) -> bool {
        let mut only = RegisterSet::default();
        only.insert(register, 1);
        !self.intersection(&only).is_empty()
    }

    pub fn vgprs(&self) -> impl Iterator<Item = usize> + use<> {
        members(self.vector)
    }

    /// One bit for each scalar register.
    pub fn scalars(&self) -> u128 {
        u128::from(self.scalar[0]) | u128::from(self.scalar[1]) << 64
    }

    pub fn contains_exec(&self) -> bool {
        self.scalar[1] >> (Operand::EXEC.code() - 64) != 0
    }
}

fn members<const N: usize>(words: [u64; N]) -> impl Iterator<Item = usize> {
    (0..N).flat_map(move |word| lanes_of(words[word]).map(move |bit| 64 * word + bit))
}

impl fmt::Display for RegisterSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scalars = members(self.scalar).map(|index| Operand::sgpr(index as u32));
        let registers = scalars.chain(self.vgprs().map(|index| Operand::vgpr(index as u32)));
        let names: Vec<_> = registers.map(|register| format!("{register:?}")).collect();
        f.write_str(&names.join(", "))
    }
}

/// The registers of one instruction, or of a run of them. An accumulator counts only as written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

impl Footprint {
    pub fn of(instruction: &Instruction, wave: WaveSize) -> Footprint {
        let mut footprint = Footprint::default();
        let Footprint { reads, writes } = &mut footprint;
        let opcode = instruction.opcode;
        for (slot, &result) in instruction.dst.iter().enumerate() {
            writes.insert(result, instruction.dst_dwords(slot, wave));
        }
        for (slot, &source) in instruction.src.iter().enumerate() {
            match &instruction.fields {
                Fields::Image(image) if slot == 0 => {
                    let count = texture_instruction(opcode, image).address_registers();
                    let address = instruction.image_address(image).take(count);
                    address.for_each(|index| reads.insert(Operand::vgpr(index % 256), 1));
                }
                _ => reads.insert(source, instruction.src_dwords(slot, wave)),
            }
        }
        if opcode.has(Flags::READS_VCC) {
            reads.insert(Operand::VCC, wave.mask_dwords());
        }
        if opcode.has(Flags::READS_M0) {
            reads.insert(Operand::M0, 1);
        }
        if opcode.has(Flags::WRITES_EXEC) {
            writes.insert(Operand::EXEC, wave.mask_dwords());
        }
        if opcode == Opcode::VSwapB32 {
            writes.insert(instruction.src[0], 1);
        }
        footprint
    }

    /// The registers whose old values `instruction`, whose footprint this is, may depend on.
    pub fn inputs(&self, instruction: &Instruction) -> RegisterSet {
        let mut inputs = self.reads;
        if instruction.opcode.has(Flags::READS_DST) {
            inputs.add(&self.writes);
        }
        match instruction.opcode {
            Opcode::SMovrelsB32 | Opcode::SMovrelsB64 | Opcode::VMovrelsB32 => RegisterSet::ALL,
            _ => inputs,
        }
    }

    pub fn add(&mut self, other: &Footprint) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
    }

    /// One more than the highest VGPR.
    pub fn vgprs_needed(&self) -> u32 {
        self.reads.vgprs().chain(self.writes.vgprs()).max().map_or(0, |last| last as u32 + 1)
    }
}
