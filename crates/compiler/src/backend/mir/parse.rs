//! Reads the text form back, so that a pass can be tested on a few lines. Bad text panics.

use scoria_isa::Opcode;

use super::print::{NAMED_REGISTERS, PSEUDO_OPS, SUFFIXES};
use super::{Block, Condition, Exit, Flags, Marks, Op, Operand, Program, Reg, Temp};
use crate::abi::File;

fn number(text: &str) -> u32 {
    let parsed = text
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    parsed.unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

fn file_and_number(text: &str) -> (File, u32) {
    (if text.starts_with('v') { File::Vgpr } else { File::Sgpr }, number(&text[1..]))
}

fn register(text: &str) -> Reg {
    NAMED_REGISTERS.iter().find(|named| named.1 == text).map(|named| named.0).unwrap_or_else(|| {
        let (file, number) = file_and_number(text);
        Reg::new(file, number)
    })
}

impl Program {
    /// Parses a wave64 program.
    pub fn parse(text: &str) -> Program {
        let mut program = Program { mask_dwords: 2, ..Program::default() };
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if line.starts_with("block") {
                let loop_depth = line.split_once("depth ").map_or(0, |split| number(split.1));
                let start = program.insts.len();
                program.blocks.push(Block {
                    insts: start..start,
                    exit: Exit::End,
                    logical: [None; 2],
                    loop_depth,
                    is_seldom_run: false,
                });
            } else if let Some(edges) = line.strip_prefix("-> ") {
                program.parse_edges(edges);
            } else {
                program.parse_inst(line);
                program.blocks.last_mut().expect("a block comes first").insts.end += 1;
            }
        }
        program
    }

    fn parse_edges(&mut self, text: &str) {
        let block = self.blocks.last_mut().expect("a block comes first");
        let (linear, logical) = text.split_once("; lanes ").unwrap_or((text, ""));
        let mut targets = logical.split_whitespace().map(number);
        block.logical = [targets.next(), targets.next()];
        block.exit = match linear.split_whitespace().collect::<Vec<_>>()[..] {
            ["end"] => Exit::End,
            ["jump", target] => Exit::Jump(number(target)),
            ["branch", name, taken, otherwise] => {
                let tests = [Condition::SccClear, Condition::NoLanes, Condition::VccZero];
                let mut conditions = tests.into_iter().flat_map(|test| [test, test.inverse()]);
                let condition = conditions
                    .find(|condition| format!("{condition:?}") == name)
                    .expect("a condition");
                Exit::Branch { condition, taken: number(taken), otherwise: number(otherwise) }
            }
            _ => panic!("`{text}` is not an exit"),
        };
    }

    fn parse_inst(&mut self, line: &str) {
        let (results, rest) = line.split_once(" = ").unwrap_or(("", line));
        let results: Vec<Operand> =
            results.split_whitespace().map(|word| self.parse_operand(word)).collect();
        let mut words = rest.split_whitespace();
        let name = words.next().expect("an instruction has a name");
        let pseudo = PSEUDO_OPS.iter().find(|named| named.1 == name).map(|named| named.0);
        let op = pseudo
            .or(Opcode::from_name(name).map(Op::Machine))
            .unwrap_or_else(|| panic!("`{name}` is no instruction"));
        let (mut sources, mut flags, mut imm) = (Vec::new(), Flags::empty(), 0);
        for word in words {
            match word.split_at(1) {
                ("#", digits) => imm = number(digits),
                ("[", name) => {
                    flags |= Flags::from_name(name.trim_end_matches(']')).expect("a flag")
                }
                _ => sources.push(self.parse_operand(word)),
            }
        }
        self.push(op, &results, &sources).set(flags, imm);
    }

    fn parse_operand(&mut self, word: &str) -> Operand {
        let signs = SUFFIXES.into_iter().chain([(Marks::NEGATE, '-'), (Marks::ABSOLUTE, '|')]);
        let marks = signs.filter(|sign| word.contains(sign.1)).map(|sign| sign.0).collect();
        let text = word.trim_matches([',', '!', '^', '?', '&', '~', '>', '-', '|']);
        let (text, reg) = text
            .split_once('@')
            .map_or((text, Reg::UNASSIGNED), |(text, reg)| (text, register(reg)));
        let (name, width) = text.split_once(':').unwrap_or((text, "1"));
        let operand = match name.split_at(1) {
            ("%", index) => {
                let (index, (file, dwords)) = (number(index) as usize, file_and_number(width));
                self.temp_count = self.temp_count.max(index + 1);
                Operand::from(Temp::new(index, file, dwords)).at(reg)
            }
            ("_", _) => Operand::undefined(number(width)),
            _ if name.starts_with(|first: char| first.is_ascii_digit()) => {
                Operand::constant(number(name))
            }
            _ => Operand::fixed(register(name), number(width)),
        };
        operand.with(marks)
    }
}
