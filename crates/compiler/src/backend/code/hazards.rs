//! Puts in the cures that the table of [`Isa::hazards`](scoria_isa::Isa::hazards) asks for.
//!
//! A block's entry state is the join of its predecessors' exits, and only blocks whose entry has
//! grown are walked again. Where hazards are rare, a program with no victim costs one look at each
//! instruction.

use scoria_isa::{Cure, Dependencies, Entry, Fields, Instruction, Opcode, OpenHazards, Operand};

use super::{Code, Line, branch_opcode, branches};
use crate::backend::mir::{Exit, Reg};

pub fn cure_hazards(code: &mut Code, entry: Entry) {
    let (isa, count) = (code.isa, code.blocks.len());
    if !code.lines.iter().any(|line| isa.may_be_victim(&line.instruction)) {
        return;
    }
    let mut entries: Vec<Option<Box<OpenHazards>>> = vec![None; count];
    entries[0] = Some(Box::new(OpenHazards::new(isa, code.wave, entry)));
    let mut is_stale = vec![true; count];
    // Each walk of a block appends it, and the last one counts.
    let mut cured = Vec::with_capacity(code.lines.len() * 5 / 4);
    let mut ranges = vec![0..0; count];
    let (mut block, mut walked) = (0, 0);
    while block < count {
        let current = block;
        block += 1;
        let Some(entry) = entries[current].as_deref().filter(|_| is_stale[current]) else {
            continue;
        };
        is_stale[current] = false;
        let (mut open, start, exit) = (entry.clone(), cured.len(), code.blocks[current].exit);
        for line in &code.lines[code.blocks[current].lines.clone()] {
            if matches!(line.instruction.opcode, Opcode::SSetpcB64 | Opcode::SSwappcB64) {
                while let Some(cure) = open.before_jump() {
                    apply(&mut open, cure, &mut cured);
                }
            }
            issue(&mut open, *line, &mut cured);
            if line.instruction.opcode == Opcode::SSwappcB64 {
                open = OpenHazards::new(isa, code.wave, Entry::Jump);
            }
        }
        if let Some((condition, _)) = branches(exit, current).next() {
            issue(&mut open, Instruction::sopp(branch_opcode(condition), 0).into(), &mut cured);
            cured.pop();
        }
        (ranges[current], walked) = (start..cured.len(), walked + 1);
        for next in successors(exit) {
            let has_grown = match &mut entries[next] {
                Some(known) => known.join(&open),
                unreached => unreached.replace(Box::new(open.clone())).is_none(),
            };
            if has_grown {
                (is_stale[next], block) = (true, block.min(next));
            }
        }
    }
    if walked == count && ranges.is_sorted_by_key(|range| range.start) {
        code.blocks.iter_mut().zip(ranges).for_each(|(block, range)| block.lines = range);
        code.lines = cured;
    } else {
        code.rebuild(|block, _, new| new.extend_from_slice(&cured[ranges[block].clone()]));
    }
}

fn successors(mut exit: Exit) -> impl Iterator<Item = usize> {
    let mut targets = exit.targets_mut().map(|target| *target as usize);
    [targets.next(), targets.next()].into_iter().flatten()
}

fn apply(open: &mut OpenHazards, cure: Cure, cured: &mut Vec<Line>) {
    open.cure(cure);
    cured.push(cure.instruction().into());
}

/// Appends an instruction, after the cures that it needs.
fn issue(open: &mut OpenHazards, mut line: Line, cured: &mut Vec<Line>) {
    while let Err((_, cure)) = open.issue(&line.instruction, true) {
        match (cure, &mut line.instruction.fields) {
            (Cure::Dependencies(counts), Fields::Ldsdir(load))
                if counts == Dependencies { va_vdst: counts.va_vdst, ..Dependencies::NONE } =>
            {
                load.wait_vdst = counts.va_vdst
            }
            _ => apply(open, cure, cured),
        }
    }
    cured.push(line);
}

/// A far jump is made after the pass, and works in [`Reg::SPARE`], which may have been a lane mask.
pub fn cured_far_jump(code: &Code, jump: &[Instruction]) -> Vec<Line> {
    let mut open = OpenHazards::new(code.isa, code.wave, Entry::Launch);
    let (any, spare) = (Operand::vgpr(0), Operand::sgpr(Reg::SPARE.number()));
    let select = Instruction::new(Opcode::VCndmaskB32, &[any], &[any, any, spare]);
    let mut cured = Vec::new();
    issue(&mut open, select.with(Fields::Vop3(Default::default())).into(), &mut cured);
    cured.clear();
    jump.iter().for_each(|&instruction| issue(&mut open, instruction.into(), &mut cured));
    cured
}
