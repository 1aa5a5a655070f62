//! Instructions as borrowed words, with checked access to their operands.

use spirv::Op;

use crate::error::{Category, Problem, Result, ensure};

pub type Id = u32;

/// The index of the first instruction.
pub const HEADER_WORDS: usize = 5;
/// The specification's universal limit.
const MAX_IDS: usize = 4_194_303;
const MAX_WORDS: usize = 1 << 24;

/// The opcodes that are newer than the grammar.
pub mod newer {
    pub const ABORT: u32 = 5121;
    pub const CONSTANT_DATA: u32 = 5147;
    pub const SPEC_CONSTANT_DATA: u32 = 5148;
    pub const FLOAT_DOT_32: u32 = 6916;
    pub const FLOAT_DOT_16: u32 = 6917;

    /// What an [`Instruction`](super::Instruction) has in the place of any of them. No module that can be read has its own.
    pub const STAND_IN: spirv::Op = spirv::Op::AsmCallINTEL;

    #[cold]
    pub fn stand_in(opcode: u32) -> Option<spirv::Op> {
        [ABORT, CONSTANT_DATA, SPEC_CONSTANT_DATA, FLOAT_DOT_32, FLOAT_DOT_16]
            .contains(&opcode)
            .then_some(STAND_IN)
    }
}

/// Checks the header and gives the bound on ids.
pub fn id_bound(words: &[u32]) -> Result<usize> {
    ensure(words.len() >= HEADER_WORDS && words[0] == spirv::MAGIC_NUMBER, Problem::NotSpirv)?;
    ensure(words.len() <= MAX_WORDS, Problem::Limit("words", MAX_WORDS))?;
    ensure(words[3] as usize <= MAX_IDS, Problem::Limit("ids", MAX_IDS))?;
    Ok(words[3] as usize)
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The words after the first.
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    #[inline]
    pub fn at(words: &'a [u32], position: usize) -> Result<Instruction<'a>> {
        let first = *words.get(position).ok_or(Problem::Truncated)?;
        let operands =
            words.get(position + 1..position + (first >> 16) as usize).ok_or(Problem::Truncated)?;
        let op = Op::from_u32(first & 0xffff)
            .or_else(|| newer::stand_in(first & 0xffff))
            .ok_or(Problem::Missing(Category::Opcode, first & 0xffff))?;
        Ok(Instruction { op, operands })
    }

    #[inline]
    pub fn word_count(&self) -> usize {
        self.operands.len() + 1
    }

    #[inline]
    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands.get(index).copied().ok_or(Problem::Truncated)
    }

    /// The first `N` operands.
    #[inline]
    pub fn words<const N: usize>(&self) -> Result<[u32; N]> {
        self.operands.first_chunk().copied().ok_or(Problem::Truncated)
    }

    /// The operands from `index` on, if any.
    #[inline]
    pub fn from(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at `index`, and the operands after it.
    pub fn string(&self, index: usize) -> Result<(Vec<u8>, &'a [u32])> {
        let bytes = self.from(index).iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        let rest = self.operands.get(index + text.len() / 4 + 1..).ok_or(Problem::Truncated)?;
        Ok((text, rest))
    }

    pub fn unsupported(&self) -> Problem {
        match (self.op, self.operands) {
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[_, _, set, number, ..]) => {
                Problem::MissingExtended { set, number }
            }
            _ => Problem::Missing(Category::Opcode, self.op as u32),
        }
    }
}

/// The string that some words start with.
pub fn text(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

/// Each instruction with its position, up to and including the first whose length is wrong.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = (usize, Result<Instruction<'_>>)> {
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let (position, first) = (next, words.get(next)?);
        let inst = Instruction::at(words, position);
        let is_last = matches!(inst, Err(Problem::Truncated));
        next = if is_last { words.len() } else { position + (first >> 16) as usize };
        Some((position, inst))
    })
}
