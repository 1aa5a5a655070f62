//! Removes instructions whose results nothing reads.
//!
//! Selection folds an instruction into its user without taking the first one back, and splits every
//! tuple in case a part is wanted, so this pass always has work. One backward sweep with use counts
//! is enough, as uses come after definitions. A dead cycle through a loop phi stays.

use super::mir::{Inst, Op, Operand, Program};

pub fn remove_dead_code(program: &mut Program) {
    let mut uses = vec![0u32; program.temp_count];
    for inst in &program.insts {
        program.used(inst).for_each(|temp| uses[temp.index()] += 1);
    }
    let mut keep = vec![true; program.insts.len()];
    for block in program.blocks.iter().rev() {
        let mut scc_is_read = block.exit.reads_scc();
        for index in block.insts.clone().rev() {
            let inst = &program.insts[index];
            if is_read(program, inst, &uses)
                || (scc_is_read && inst.writes_scc())
                || program.has_side_effects(inst)
            {
                scc_is_read = inst.reads_scc() || (scc_is_read && !inst.writes_scc());
            } else {
                keep[index] = false;
                program.used(inst).for_each(|temp| uses[temp.index()] -= 1);
            }
        }
    }
    program.rebuild(|program, block, insts| {
        for (inst, index) in insts.iter().zip(program.blocks[block].insts.clone()) {
            // A feed on a back edge was judged before the users of its phi were.
            if !keep[index] || (inst.op == Op::Feed && !is_read(program, inst, &uses)) {
                continue;
            }
            if matches!(inst.op, Op::Split | Op::Start) {
                for result in &mut program.operands[inst.results()] {
                    if result.temp().is_some_and(|temp| uses[temp.index()] == 0) {
                        *result = Operand::undefined(result.dwords());
                    }
                }
            }
            program.insts.push(*inst);
        }
    });
}

fn is_read(program: &Program, inst: &Inst, uses: &[u32]) -> bool {
    program.results(inst).iter().filter_map(|result| result.temp()).any(|t| uses[t.index()] > 0)
}
