//! Lays the blocks out, writes their machine code and resolves branches.

mod instruction;

pub use instruction::translate;
use scoria_isa::{Instruction, Isa, Opcode, Operand as IsaOperand};

use super::mir::{Block, BlockId, Condition, Exit, Op, Program, Reg};

/// Instruction fetch runs three lines of 16 dwords ahead, and faults on an unmapped page.
const LINE_DWORDS: usize = 16;
const PREFETCH_DWORDS: usize = 3 * LINE_DWORDS;

/// The length of the four instructions of a far jump.
const FAR_JUMP_DWORDS: u16 = 5;

pub struct Assembly {
    pub code: Vec<u32>,
    /// How much of `code` is instructions.
    pub code_dwords: usize,
    pub instructions: u32,
}

pub fn assemble(program: &Program, isa: Isa, constant_data: &[u8]) -> Assembly {
    let mut assembler = Assembler {
        isa,
        code: Vec::with_capacity(program.insts.len() * 2),
        instructions: 0,
        body_starts: Vec::with_capacity(program.blocks.len() + 1),
        branches: Vec::new(),
        data_references: Vec::new(),
    };
    assembler.encode_bodies(program);
    let starts = assembler.add_exits(program);
    assembler.finish(&starts, constant_data)
}

struct Assembler {
    isa: Isa,
    code: Vec<u32>,
    instructions: u32,
    /// Where each block starts, and the last ends, while there are no branches between them.
    body_starts: Vec<usize>,
    /// The dwords to patch, with their targets and whether they are the literal of a far jump.
    branches: Vec<(usize, BlockId, bool)>,
    /// The literals that lead to the constant data: their blocks, and how far into those they are.
    data_references: Vec<(usize, usize)>,
}

impl Assembler {
    fn put(&mut self, instruction: Instruction) {
        instruction.encode(self.isa, &mut self.code);
        self.instructions += 1;
    }

    fn encode_bodies(&mut self, program: &Program) {
        for block in 0..program.blocks.len() {
            let start = self.code.len();
            self.body_starts.push(start);
            for inst in program.block_insts(block) {
                if inst.op == Op::DataAddress {
                    let literal = self.relative_address(program.results(inst)[0].reg, false);
                    self.data_references.push((block, literal - start));
                } else {
                    self.put(translate(program, inst));
                }
            }
        }
        self.body_starts.push(self.code.len());
    }

    /// Gives where each block now starts.
    fn add_exits(&mut self, program: &Program) -> Vec<usize> {
        let bodies = std::mem::take(&mut self.code);
        self.code.reserve(bodies.len() + program.blocks.len() + PREFETCH_DWORDS + LINE_DWORDS);
        let place = |(index, block): (usize, &Block)| {
            let start = self.code.len();
            self.code
                .extend_from_slice(&bodies[self.body_starts[index]..self.body_starts[index + 1]]);
            self.exit(block.exit, index as BlockId);
            start
        };
        program.blocks.iter().enumerate().map(place).collect()
    }

    fn finish(self, starts: &[usize], constant_data: &[u8]) -> Assembly {
        let Assembler { mut code, instructions, .. } = self;
        // `s_getpc` gives the address of the dword before the literal.
        let bytes_from_pc =
            |literal: usize, target: usize| ((target as i32 - (literal as i32 - 1)) * 4) as u32;
        for (at, target, is_far) in self.branches {
            let target = starts[target as usize];
            if is_far {
                code[at] = bytes_from_pc(at, target);
            } else {
                code[at] |= u32::from((target as isize - at as isize - 1) as u16);
            }
        }
        let code_dwords = code.len();
        while code.len() < (code_dwords + PREFETCH_DWORDS).next_multiple_of(LINE_DWORDS) {
            Instruction::sopp(Opcode::SCodeEnd, 0).encode(self.isa, &mut code);
        }
        for (block, offset) in self.data_references {
            let literal = starts[block] + offset;
            code[literal] = bytes_from_pc(literal, code.len());
        }
        let dword =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |dword, &byte| dword << 8 | u32::from(byte));
        code.extend(constant_data.chunks(4).map(dword));
        Assembly { code, code_dwords, instructions }
    }

    /// Puts in `pair` the address of the second of these instructions plus a literal, and gives
    /// where that literal is.
    fn relative_address(&mut self, pair: Reg, backwards: bool) -> usize {
        let (low, high) = (IsaOperand::sgpr(pair.number()), IsaOperand::sgpr(pair.number() + 1));
        let sign = IsaOperand::int(-i64::from(backwards)).expect("0 and -1 are inline constants");
        self.put(Instruction::new(Opcode::SGetpcB64, &[low], &[]));
        self.put(Instruction::new(Opcode::SAddU32, &[low], &[low, IsaOperand::LITERAL]));
        let literal = self.code.len() - 1;
        self.put(Instruction::new(Opcode::SAddcU32, &[high], &[high, sign]));
        literal
    }

    fn exit(&mut self, exit: Exit, block: BlockId) {
        let last = match exit {
            Exit::End => return,
            Exit::Jump(target) => target,
            Exit::Branch { condition, taken, otherwise } if taken == block + 1 => {
                self.branch(Some(condition.inverse()), otherwise, block);
                taken
            }
            Exit::Branch { condition, taken, otherwise } => {
                self.branch(Some(condition), taken, block);
                otherwise
            }
        };
        if last != block + 1 {
            self.branch(None, last, block);
        }
    }

    /// Whether a plain branch reaches, even if every block on the way ends in two far jumps.
    fn is_near(&self, block: usize, target: usize) -> bool {
        let exits = (block.abs_diff(target) + 1) * (2 * usize::from(FAR_JUMP_DWORDS) + 1);
        self.body_starts[block + 1].abs_diff(self.body_starts[target]) + exits < i16::MAX as usize
    }

    fn branch(&mut self, condition: Option<Condition>, target: BlockId, block: BlockId) {
        let opcode = |condition| match condition {
            Condition::SccClear => Opcode::SCbranchScc0,
            Condition::SccSet => Opcode::SCbranchScc1,
            Condition::VccZero => Opcode::SCbranchVccz,
            Condition::VccNonzero => Opcode::SCbranchVccnz,
            Condition::NoLanes => Opcode::SCbranchExecz,
            Condition::SomeLanes => Opcode::SCbranchExecnz,
        };
        if self.is_near(block as usize, target as usize) {
            self.branches.push((self.code.len(), target, false));
            return self.put(Instruction::sopp(condition.map_or(Opcode::SBranch, opcode), 0));
        }
        if let Some(condition) = condition {
            self.put(Instruction::sopp(opcode(condition.inverse()), FAR_JUMP_DWORDS));
        }
        let literal = self.relative_address(Reg::SPARE, target <= block);
        self.branches.push((literal, target, true));
        self.put(Instruction::new(
            Opcode::SSetpcB64,
            &[],
            &[IsaOperand::sgpr(Reg::SPARE.number())],
        ));
    }
}
