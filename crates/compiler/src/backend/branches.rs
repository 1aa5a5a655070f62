//! Tidies control flow once all copies are real instructions.
//!
//! Selection gives every `if` two arms and a merge, in case copies need them. One backward sweep
//! drops writes of EXEC that nothing sees, sends edges past empty blocks, and removes branches that
//! cost more than what they skip. Blocks that then simply follow one another are joined, and a
//! comparison that only narrows EXEC becomes a `v_cmpx`. Only the
//! linear graph survives this pass.

use scoria_isa::Opcode::{self, *};
use scoria_isa::{Flags as IsaFlags, Format, Message, Operation};

use super::mir::{Block, BlockId, Condition, Exit, Inst, Marks, Op, Operand, Program, Reg};
use crate::abi::File;

/// About the cycles of a taken branch. Running a block this cheap with no lanes costs no more.
const BRANCH_COST: usize = 16;

pub fn tidy_branches(program: &mut Program) {
    let count = program.blocks.len();
    if count == 1 {
        return;
    }
    // For each block, where an edge to it really leads, and whether EXEC matters on entry.
    let mut destinations: Vec<BlockId> = (0..count as BlockId).collect();
    let mut needs_exec = vec![true; count];
    for block in (0..count).rev() {
        let exit = shortcut(program, block, program.blocks[block].exit, &destinations);
        program.blocks[block].exit = exit;
        branch_on_vcc(program, block);
        reuse_scc(program, block);
        let needed_after = match exit {
            Exit::Branch { condition: Condition::NoLanes | Condition::SomeLanes, .. } => true,
            _ => program.blocks[block].successors(File::Sgpr).any(|next| needs_exec[next]),
        };
        needs_exec[block] = drop_dead_exec_writes(program, block, needed_after);
        if let (Exit::Jump(target), true) = (exit, program.blocks[block].insts.is_empty()) {
            destinations[block] = target;
        }
    }
    join_blocks(program);
    program.rebuild(|program, _, insts| compare_into_exec(program, insts));
}

fn shortcut(program: &Program, block: usize, exit: Exit, destinations: &[BlockId]) -> Exit {
    let follow = |target: BlockId| destinations[target as usize];
    match exit {
        Exit::End => exit,
        Exit::Jump(target) => Exit::Jump(follow(target)),
        Exit::Branch { condition, taken, otherwise } => {
            let (taken, otherwise) = (follow(taken), follow(otherwise));
            let skips_little = condition == Condition::NoLanes
                && otherwise as usize > block
                && program.blocks[otherwise as usize].exit == Exit::Jump(taken)
                && !program.blocks[otherwise as usize].is_seldom_run
                && is_cheap(program, otherwise as usize);
            if taken == otherwise || skips_little {
                Exit::Jump(otherwise)
            } else {
                Exit::Branch { condition, taken, otherwise }
            }
        }
    }
}

/// A comparison leaves zeros for inactive lanes, so a branch can test VCC with no `s_and` before it.
fn branch_on_vcc(program: &mut Program, block: usize) {
    let Exit::Branch { condition, taken, otherwise } = program.blocks[block].exit else { return };
    let condition = match condition {
        Condition::SccClear => Condition::VccZero,
        Condition::SccSet => Condition::VccNonzero,
        _ => return,
    };
    let [.., compare, test] = program.block_insts(block) else { return };
    let is_test_of_vcc = compare.format() == Some(Format::Vopc)
        && program.results(compare)[0].reg == Reg::VCC
        && test.opcode() == Some(program.by_wave([SAndB32, SAndB64]))
        && program.results(test)[0].reg == Reg::NULL
        && matches!(*program.sources(test), [mask, exec] if mask.reg == Reg::VCC && exec.reg == Reg::EXEC);
    if is_test_of_vcc {
        program.blocks[block].insts.end -= 1;
        program.blocks[block].exit = Exit::Branch { condition, taken, otherwise };
    }
}

/// Scalar logic sets SCC if its result is not zero, so a branch on that needs no comparison.
fn reuse_scc(program: &mut Program, block: usize) {
    let Exit::Branch { condition, taken, otherwise } = program.blocks[block].exit else { return };
    let [.., logic, test] = program.block_insts(block) else { return };
    let is_inverted = match test.opcode() {
        Some(SCmpEqU32) => true,
        Some(SCmpLgU32) => false,
        _ => return,
    };
    let sets_scc =
        matches!(logic.opcode(), Some(SAndB32 | SAndn2B32 | SOrB32 | SXorB32 | SBfeU32 | SLshrB32));
    if sets_scc
        && program.blocks[block].exit.reads_scc()
        && matches!(*program.sources(test), [value, Operand::ZERO] if value.reg == program.results(logic)[0].reg)
    {
        let condition = if is_inverted { condition.inverse() } else { condition };
        program.blocks[block].insts.end -= 1;
        program.blocks[block].exit = Exit::Branch { condition, taken, otherwise };
    }
}

/// Whether `block` is harmless, and quick, with no lane active.
fn is_cheap(program: &Program, block: usize) -> bool {
    let cost = |inst: &Inst| match inst.format() {
        _ if program.writes_exec(inst) || inst.opcode() == Some(SSwappcB64) => BRANCH_COST + 1,
        // It would write the lanes that are not active.
        _ if inst.operation() == Operation::MatrixProduct => BRANCH_COST + 1,
        Some(Format::Sop1 | Format::Sop2 | Format::Sopc) => 2,
        Some(format) if format.is_vector_alu() => 1,
        _ => BRANCH_COST + 1,
    };
    let insts = program.block_insts(block);
    insts.len() <= BRANCH_COST && insts.iter().map(cost).sum::<usize>() <= BRANCH_COST
}

fn reads_exec(program: &Program, inst: &Inst) -> bool {
    let is_scalar = inst.op == Op::Fence
        || inst.format().is_some_and(|format| format.is_scalar_alu() || format == Format::Smem);
    let emits_vertices = inst.opcode() == Some(SSendmsg)
        && inst.imm != Message::GsAllocReq.immediate(program.isa).into();
    !is_scalar
        || emits_vertices
        || matches!(inst.opcode(), Some(SSetpcB64 | SSwappcB64))
        || inst.opcode().is_some_and(|opcode| opcode.has(IsaFlags::READS_EXEC))
        || program.sources(inst).iter().any(|source| source.reg == Reg::EXEC)
}

/// Gives whether EXEC matters on entry.
fn drop_dead_exec_writes(program: &mut Program, block: usize, mut is_needed: bool) -> bool {
    let range = program.blocks[block].insts.clone();
    let mut scc_is_needed = program.blocks[block].exit.reads_scc();
    let mut start = range.end;
    for index in range.rev() {
        let inst = program.insts[index];
        if program.results(&inst) == [program.exec()]
            && !std::mem::take(&mut is_needed)
            && !(scc_is_needed && inst.writes_scc())
        {
            continue;
        }
        is_needed = is_needed || reads_exec(program, &inst);
        scc_is_needed = inst.reads_scc() || (scc_is_needed && !inst.writes_scc());
        start -= 1;
        program.insts[start] = inst;
    }
    program.blocks[block].insts.start = start;
    is_needed
}

fn join_blocks(program: &mut Program) {
    let count = program.blocks.len();
    let mut entries = vec![0u32; count];
    entries[0] = 1;
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        for next in program.blocks[block].successors(File::Sgpr) {
            entries[next] += 1;
            pending.extend((entries[next] == 1).then_some(next));
        }
    }
    let (old_blocks, old_insts) =
        (std::mem::take(&mut program.blocks), std::mem::take(&mut program.insts));
    program.insts.reserve(old_insts.len());
    let mut numbers = vec![0; count];
    for (index, old) in old_blocks.iter().enumerate().filter(|&(index, _)| entries[index] > 0) {
        let continues = entries[index] == 1
            && program.blocks.last().is_some_and(|last| last.exit == Exit::Jump(index as BlockId));
        if !continues {
            let start = program.insts.len();
            program.blocks.push(Block { insts: start..start, logical: [None; 2], ..*old });
        }
        let mut insts = &old_insts[old.insts.clone()];
        if continues && insts.first().is_some_and(|first| absorb_empty_arm(program, first)) {
            insts = &insts[1..];
        }
        program.insts.extend_from_slice(insts);
        numbers[index] = program.blocks.len() as BlockId - 1;
        let block = &mut program.blocks[numbers[index] as usize];
        (block.insts.end, block.exit) = (program.insts.len(), old.exit);
    }
    for block in &mut program.blocks {
        block.exit.targets_mut().for_each(|target| *target = numbers[*target as usize]);
    }
}

/// An `if` whose first arm came out empty saves EXEC only to derive the other arm's lanes from it,
/// as `next` does. If so, makes the last instruction do that in one step.
fn absorb_empty_arm(program: &mut Program, next: &Inst) -> bool {
    let start = program.blocks.last().map_or(0, |block| block.insts.start);
    let Some(&save) = program.insts[start..].last() else { return false };
    let (others, save_others) = match save.opcode() {
        Some(SAndSaveexecB32 | SAndSaveexecB64) => {
            ([SAndn2B32, SAndn2B64], [SAndn1SaveexecB32, SAndn1SaveexecB64])
        }
        Some(SAndn1SaveexecB32 | SAndn1SaveexecB64) => {
            ([SAndB32, SAndB64], [SAndSaveexecB32, SAndSaveexecB64])
        }
        _ => return false,
    };
    let (saved, condition, exec) =
        (program.results(&save)[0], program.sources(&save)[0], program.exec());
    let &[first, second] = program.sources(next) else { return false };
    let removes = |opcodes, lanes: Operand| {
        next.opcode() == Some(program.by_wave(opcodes)) && second.plain() == lanes.plain()
    };
    if program.results(next) != [exec]
        || first.reg != saved.reg
        || !(removes(others, condition) || removes([SAndn2B32, SAndn2B64], exec))
    {
        return false;
    }
    program.insts.pop();
    if first.has(Marks::LAST) {
        let condition = if second.reg == condition.reg { second } else { condition };
        program.emit(program.by_wave(others), &[exec], &[exec, condition]);
    } else {
        program.emit(program.by_wave(save_others), &[saved], &[condition]);
    }
    true
}

fn compare_into_exec(program: &mut Program, mut insts: &[Inst]) {
    while let Some((first, rest)) = insts.split_first() {
        insts = rest;
        let Some(opcode) = rest.first().and_then(|next| narrowing_comparison(program, first, next))
        else {
            program.insts.push(*first);
            continue;
        };
        let sources = [0, 1].map(|slot| program.sources(first)[slot]);
        program.follow(Some(first));
        program.emit(opcode, &[], &sources);
        program.follow(None);
        insts = &rest[1..];
    }
}

/// The `v_cmpx` that does the work of `compare` and `next`. Nothing reads the SCC of a write to EXEC.
fn narrowing_comparison(program: &Program, compare: &Inst, next: &Inst) -> Option<Opcode> {
    let Operation::Compare(condition) = compare.operation() else { return None };
    let exec = program.exec();
    if compare.format() != Some(Format::Vopc)
        || !compare.flags.is_empty()
        || program.results(next) != [exec]
    {
        return None;
    }
    // A comparison gives zeros in inactive lanes, so a plain move narrows EXEC too.
    let (mask, is_inverted) = match (next.opcode()?, program.sources(next)) {
        (SMovB32 | SMovB64, &[mask]) => (mask, false),
        (SAndB32 | SAndB64, &[lanes, mask]) if lanes == exec => (mask, false),
        (SAndn2B32 | SAndn2B64, &[lanes, mask]) if lanes == exec => (mask, true),
        _ => return None,
    };
    let ty = compare.opcode()?.info().src[0];
    let is_sole_use = mask.has(Marks::LAST) && mask.plain() == program.results(compare)[0].plain();
    let condition = if is_inverted { condition.inverted(ty) } else { condition };
    Opcode::comparison(Format::Vopc, true, ty, condition).filter(|_| is_sole_use)
}
