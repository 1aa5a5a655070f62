//! Which temporaries would like to share registers, so that a copy between them vanishes.

use super::super::mir::{Marks, Op, Program, Reg, Temp};

/// A place in a tuple that a later `collect` makes.
#[derive(Clone, Copy)]
pub struct Membership {
    pub tuple: Temp,
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub struct Hint {
    /// The temporary that stands for all that are joined by phis, copies and ties.
    pub leader: u32,
    /// In a leader, where a member of its group was last put. In a tuple, where it is planned.
    pub reg: Reg,
    pub membership: Option<Membership>,
}

/// One backward sweep, so that a temporary's wishes are known before those of its sources.
pub fn find_hints(program: &Program) -> Vec<Hint> {
    let mut hints: Vec<Hint> = (0..program.temp_count as u32)
        .map(|leader| Hint { leader, reg: Reg::UNASSIGNED, membership: None })
        .collect();
    for inst in program.insts.iter().rev() {
        let Some(result) = program.results(inst).first().and_then(|result| result.temp()) else {
            continue;
        };
        let mut offset = 0;
        for source in program.sources(inst) {
            if let Some(temp) = source.temp().filter(|temp| temp.file() == result.file()) {
                let dies = source.has(Marks::LAST);
                let wish = hints[result.index()];
                let hint = &mut hints[temp.index()];
                if dies && inst.op == Op::Collect {
                    hint.membership = Some(Membership { tuple: result, offset });
                } else if dies
                    && (matches!(inst.op, Op::Feed | Op::Copy) || source.has(Marks::TIED))
                {
                    hint.leader = wish.leader;
                    hint.membership = hint.membership.or(wish.membership);
                }
            }
            offset += source.dwords();
        }
    }
    hints
}
