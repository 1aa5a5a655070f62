//! Lays the blocks out, writes their machine code and resolves branches.

mod instruction;

use scoria_isa::{Instruction, Isa, Opcode, Operand as IsaOperand};

use super::mir::{BlockId, Condition, Exit, Op, Program, Reg};

/// Instruction fetch runs three lines of 16 dwords ahead, and faults on an unmapped page.
const LINE_DWORDS: usize = 16;
const PREFETCH_DWORDS: usize = 3 * LINE_DWORDS;

pub struct Assembly {
    pub code: Vec<u32>,
    /// How much of `code` is instructions.
    pub code_dwords: usize,
    pub instructions: u32,
}

pub fn assemble(program: &Program, isa: Isa, constant_data: &[u8]) -> Assembly {
    let attempt = |far_branches| Assembler::new(program, isa, far_branches).run(constant_data);
    attempt(false).or_else(|| attempt(true)).expect("a far branch reaches anywhere")
}

struct Assembler<'a> {
    program: &'a Program,
    isa: Isa,
    /// Some target is more than 2¹⁵ dwords away, so every branch computes its address.
    far_branches: bool,
    code: Vec<u32>,
    instructions: u32,
    /// The dwords to patch, with their targets.
    branches: Vec<(usize, BlockId)>,
    data_references: Vec<usize>,
}

impl<'a> Assembler<'a> {
    fn new(program: &'a Program, isa: Isa, far_branches: bool) -> Self {
        let code = Vec::with_capacity(program.insts.len() * 2 + PREFETCH_DWORDS + LINE_DWORDS);
        Assembler {
            program,
            isa,
            far_branches,
            code,
            instructions: 0,
            branches: Vec::new(),
            data_references: Vec::new(),
        }
    }

    fn put(&mut self, instruction: Instruction) {
        instruction.encode(self.isa, &mut self.code);
        self.instructions += 1;
    }

    fn run(mut self, constant_data: &[u8]) -> Option<Assembly> {
        let program = self.program;
        let mut starts = Vec::with_capacity(program.blocks.len());
        for (index, block) in program.blocks.iter().enumerate() {
            starts.push(self.code.len());
            for inst in program.block_insts(index) {
                if inst.op == Op::DataAddress {
                    let literal = self.relative_address(program.results(inst)[0].reg, false);
                    self.data_references.push(literal);
                } else {
                    self.put(instruction::translate(program, inst));
                }
            }
            self.exit(block.exit, index as BlockId);
        }
        let Assembler { mut code, instructions, .. } = self;
        // `s_getpc` gives the address of the dword before the literal.
        let bytes_from_pc =
            |literal: usize, target: usize| ((target as i32 - (literal as i32 - 1)) * 4) as u32;
        for (at, target) in self.branches {
            let target = starts[target as usize];
            if self.far_branches {
                code[at] = bytes_from_pc(at, target);
            } else {
                code[at] |=
                    u32::from(i16::try_from(target as isize - at as isize - 1).ok()? as u16);
            }
        }
        let code_dwords = code.len();
        while code.len() < (code_dwords + PREFETCH_DWORDS).next_multiple_of(LINE_DWORDS) {
            Instruction::sopp(Opcode::SCodeEnd, 0).encode(self.isa, &mut code);
        }
        for literal in self.data_references {
            code[literal] = bytes_from_pc(literal, code.len());
        }
        let dword =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |dword, &byte| dword << 8 | u32::from(byte));
        code.extend(constant_data.chunks(4).map(dword));
        Some(Assembly { code, code_dwords, instructions })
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

    fn branch(&mut self, condition: Option<Condition>, target: BlockId, block: BlockId) {
        /// The length of the four instructions of a far jump.
        const FAR_JUMP_DWORDS: u16 = 5;
        let opcode = |condition| match condition {
            Condition::SccClear => Opcode::SCbranchScc0,
            Condition::SccSet => Opcode::SCbranchScc1,
            Condition::VccZero => Opcode::SCbranchVccz,
            Condition::VccNonzero => Opcode::SCbranchVccnz,
            Condition::NoLanes => Opcode::SCbranchExecz,
            Condition::SomeLanes => Opcode::SCbranchExecnz,
        };
        if !self.far_branches {
            self.branches.push((self.code.len(), target));
            return self.put(Instruction::sopp(condition.map_or(Opcode::SBranch, opcode), 0));
        }
        if let Some(condition) = condition {
            self.put(Instruction::sopp(opcode(condition.inverse()), FAR_JUMP_DWORDS));
        }
        let literal = self.relative_address(Reg::SPARE, target <= block);
        self.branches.push((literal, target));
        self.put(Instruction::new(
            Opcode::SSetpcB64,
            &[],
            &[IsaOperand::sgpr(Reg::SPARE.number())],
        ));
    }
}
