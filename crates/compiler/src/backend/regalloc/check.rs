//! Checks an allocation by replaying it on symbols, with no use of the liveness analysis.
//!
//! Each register holds a dword of a named temporary, or nothing known. Where paths meet, a register
//! keeps its symbol only if they agree. Every source must then find itself in its registers.

use super::super::mir::{Flags, Inst, Marks, Op, Operand, Program, Reg, Temp};
use super::super::validate::Violation;
use crate::abi::File;

type Symbol = Option<(Temp, u32)>;
type Registers = [Symbol; 256];

pub fn check_allocation(program: &Program) -> Result<(), Violation> {
    File::ALL.into_iter().try_for_each(|file| check_file(program, file))
}

fn check_file(program: &Program, file: File) -> Result<(), Violation> {
    let count = program.blocks.len();
    let mut entries: Vec<Option<Box<Registers>>> = vec![None; count];
    // The temporaries that some path into each block has defined, as one past the highest rank.
    let mut horizons = vec![0; count];
    let mut ranks = vec![u32::MAX; program.temp_count];
    for (position, inst) in program.insts.iter().enumerate().rev() {
        program.defined(inst).for_each(|temp| ranks[temp.index()] = position as u32);
    }
    entries[0] = Some(Box::new([None; 256]));
    let mut pending = std::collections::BTreeSet::from([0]);
    let mut verdicts: Vec<Result<(), Violation>> = (0..count).map(|_| Ok(())).collect();
    let predecessors = program.predecessors(file);
    // A block that holds the copies of one edge stands where the source of that edge does.
    let position_of = |block: usize| match predecessors.get(block) {
        &[from] if program.is_detour(block) => program.blocks[from as usize].insts.end,
        _ => program.blocks[block].insts.end,
    };
    while let Some(block) = pending.pop_first() {
        let mut registers = **entries[block].as_ref().expect("a pending block has been reached");
        verdicts[block] = Ok(());
        for index in program.blocks[block].insts.clone() {
            if let Err(message) = step(program, &program.insts[index], file, &mut registers)
                && verdicts[block].is_ok()
            {
                verdicts[block] = Err(Violation { inst: index, message });
            }
        }
        let horizon = position_of(block) as u32;
        for successor in program.blocks[block].successors(file) {
            let mut arriving = registers;
            for phi in program.block_insts(successor).iter().take_while(|inst| inst.op == Op::Phi) {
                define(program, phi, file, &mut arriving);
            }
            let forward = horizon as usize <= program.blocks[successor].insts.start;
            let known = horizons[successor];
            horizons[successor] = known.max(horizon);
            let Some(entry) = &mut entries[successor] else {
                entries[successor] = Some(Box::new(arriving));
                pending.insert(successor);
                continue;
            };
            // An SGPR may be missing on a path that skips its definition.
            let skipped = |symbol: Symbol, horizon: u32| {
                file == File::Sgpr
                    && forward
                    && symbol.is_some_and(|s| ranks[s.0.index()] >= horizon)
            };
            for (held, new) in entry.iter_mut().zip(arriving) {
                if *held != new && !skipped(*held, horizon) {
                    let merged = new.filter(|_| skipped(new, known));
                    if std::mem::replace(held, merged) != merged {
                        pending.insert(successor);
                    }
                }
            }
        }
    }
    verdicts.into_iter().collect()
}

fn step(
    program: &Program,
    inst: &Inst,
    file: File,
    registers: &mut Registers,
) -> Result<(), String> {
    let verdict = check_operands(program, inst, file, registers);
    define(program, inst, file, registers);
    verdict
}

fn check_operands(
    program: &Program,
    inst: &Inst,
    file: File,
    registers: &Registers,
) -> Result<(), String> {
    for operand in &program.operands[inst.operands()] {
        if let Some(temp) = operand.temp()
            && (operand.reg == Reg::UNASSIGNED
                || operand.reg.file() != temp.file()
                || !operand.reg.number().is_multiple_of(temp.alignment()))
        {
            return Err(format!("{temp:?} cannot be in that register"));
        }
    }
    for source in program.sources(inst) {
        let Some(temp) = source.temp().filter(|temp| temp.file() == file) else { continue };
        let held = &registers[source.reg.number() as usize..];
        if (0..temp.dwords()).any(|dword| held[dword as usize] != Some((temp, dword))) {
            return Err(format!("{temp:?} is not in {:?}", source.reg));
        }
        let overlaps =
            |result: &Operand| result.registers().any(|reg| source.registers().contains(&reg));
        if source.has(Marks::TIED) {
            if program.results(inst)[0].reg != source.reg {
                return Err(format!("{temp:?} is tied to the result but is elsewhere"));
            }
        } else if inst.has(Flags::EARLY_CLOBBER) && program.results(inst).iter().any(overlaps) {
            return Err(format!("{temp:?} is overwritten before it is read"));
        }
    }
    Ok(())
}

fn define(program: &Program, inst: &Inst, file: File, registers: &mut Registers) {
    for result in program.results(inst).iter().filter(|result| result.file() == Some(file)) {
        for (dword, reg) in result.registers().enumerate() {
            registers[reg % 256] = result.temp().map(|temp| (temp, dword as u32));
        }
    }
}
