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
    /// The temporary that stands for the group of all that are joined by phis, copies and ties.
    pub leader: u32,
    /// In a leader, the group's home. In a tuple, where it is planned.
    pub reg: Reg,
    /// In a leader, how many of the group are yet to be defined.
    pub to_come: u32,
    pub membership: Option<Membership>,
    /// In a tuple that ends in a `split`, a part and its offset. The tuple would like to be around its home.
    pub first_part: Option<(Temp, u32)>,
    pub is_phi: bool,
    /// In a leader, where the group has phis.
    joins: Joins,
}

/// Some of the blocks in which a group has a phi. Two phis of one block cannot share a register, so their groups
/// stay apart even if one value feeds both.
#[derive(Clone, Copy)]
struct Joins {
    /// The first that is no loop's header. Groups grow backwards, so it is the nearest to the sweep.
    first: u32,
    /// The headers of loops, by their number modulo the width.
    loops: u32,
}

impl Joins {
    const NONE: Joins = Joins { first: u32::MAX, loops: 0 };

    fn with(self, other: Joins) -> Option<Joins> {
        let is_apart = (self.first != other.first || self.first == Joins::NONE.first)
            && self.loops & other.loops == 0;
        is_apart
            .then(|| Joins { first: self.first.min(other.first), loops: self.loops | other.loops })
    }
}

fn mark_phis(program: &Program, hints: &mut [Hint]) {
    let (mut depth, mut next_loop) = (0, 1u32);
    for (first, block) in (0..).zip(&program.blocks) {
        let is_header = std::mem::replace(&mut depth, block.loop_depth) < block.loop_depth;
        next_loop = next_loop.rotate_left(is_header.into());
        let joins = match is_header {
            true => Joins { loops: next_loop, ..Joins::NONE },
            false => Joins { first, loops: 0 },
        };
        let phis = program.insts[block.insts.clone()].iter().take_while(|inst| inst.op == Op::Phi);
        for phi in phis.flat_map(|phi| program.defined(phi)) {
            (hints[phi.index()].is_phi, hints[phi.index()].joins) = (true, joins);
        }
    }
}

fn find_leader(hints: &mut [Hint], mut member: usize) -> usize {
    while hints[member].leader as usize != member {
        hints[member].leader = hints[hints[member].leader as usize].leader;
        member = hints[member].leader as usize;
    }
    member
}

/// One backward sweep, so that a temporary's wishes are known before those of its sources.
pub fn find_hints(program: &Program) -> Vec<Hint> {
    let mut hints: Vec<Hint> = (0..program.temp_count as u32)
        .map(|leader| Hint {
            leader,
            reg: Reg::UNASSIGNED,
            to_come: 1,
            membership: None,
            first_part: None,
            is_phi: false,
            joins: Joins::NONE,
        })
        .collect();
    mark_phis(program, &mut hints);
    for inst in program.insts.iter().rev() {
        if inst.op == Op::Split
            && let Some(tuple) = program.sources(inst)[0].temp()
        {
            let mut offset = 0;
            hints[tuple.index()].first_part = program.results(inst).iter().find_map(|part| {
                offset += part.dwords();
                let temp = part
                    .temp()
                    .filter(|temp| hints[temp.index()].leader as usize != temp.index())?;
                Some((temp, offset - part.dwords()))
            });
        }
        let Some(result) = program.results(inst).first().and_then(|result| result.temp()) else {
            continue;
        };
        let mut offset = 0;
        for source in program.sources(inst) {
            if let Some(temp) =
                source.temp().filter(|temp| temp.file() == result.file() && source.has(Marks::LAST))
            {
                if inst.op == Op::Collect {
                    hints[temp.index()].membership = Some(Membership { tuple: result, offset });
                } else if matches!(inst.op, Op::Feed | Op::Copy) || source.has(Marks::TIED) {
                    hints[temp.index()].membership =
                        hints[temp.index()].membership.or(hints[result.index()].membership);
                    let [joining, leader] =
                        [temp, result].map(|temp| find_leader(&mut hints, temp.index()));
                    if joining != leader
                        && let Some(joins) = hints[leader].joins.with(hints[joining].joins)
                    {
                        hints[leader].joins = joins;
                        hints[joining].leader = leader as u32;
                        hints[leader].to_come += hints[joining].to_come;
                    }
                }
            }
            offset += source.dwords();
        }
    }
    for member in 0..hints.len() {
        hints[member].leader = find_leader(&mut hints, member) as u32;
    }
    hints
}
