//! Ifs and loops, as blocks and changes of EXEC.
//!
//! A uniform `if` is a branch. A divergent one runs both arms, each under its own lanes:
//!
//! ```text
//! saved = s_and_saveexec condition; skip the arm if no lane is left
//! ...then...
//! exec = saved & !condition; skip the arm if no lane is left
//! ...else...
//! exec = saved
//! ```
//!
//! Where EXEC is known to equal a constant, or what an earlier `if` saved, it is not saved again.
//!
//! A lane that breaks or terminates just drops out of EXEC. An `if` that may have lost lanes joins
//! what is left of its arms instead of restoring `saved`, and a loop ends when it has none, so there
//! is no mask of finished lanes. No code runs with an empty EXEC, where a uniform address or trip count
//! could be garbage: wherever the last lane may have gone, a branch leads to the end of the innermost
//! *region*, which is an arm of a divergent `if`, a divergent loop, or else the whole shader.

use scoria_isa::Opcode::*;

use super::Emitter;
use super::masks::{AND, AND_NOT, MOVE, OR};
use crate::backend::mir::{Block, BlockId, Condition, Exit, Op, Operand, Reg};

/// A block that may not have been written yet. Until the end, edges hold labels and not blocks.
pub type Label = u32;

/// The ways in which lanes may have left a construct.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Losses {
    broke: bool,
    terminated: bool,
}

struct OpenIf {
    /// For a divergent `if`: the condition, whether it is inverted, and EXEC before it.
    lanes: Option<(Operand, bool, Operand)>,
    /// [`Emitter::lanes`] before the `if`.
    known_lanes: Option<Operand>,
    otherwise: Label,
    merge: Label,
    /// Once the first arm is done: whether lanes reach its end, and if it lost some, which are left.
    then_ends: bool,
    then_kept: Option<Operand>,
}

struct OpenLoop {
    header: Label,
    exit: Label,
    /// EXEC before a divergent loop.
    entered: Option<Operand>,
    known_lanes: Option<Operand>,
    breaks: usize,
}

#[derive(Default)]
pub struct Flow {
    /// Some loop discards, and so keeps [`Reg::RUNNING`].
    discards_in_loop: bool,
    labels: Vec<Option<BlockId>>,
    ifs: Vec<OpenIf>,
    loops: Vec<OpenLoop>,
    /// For each open construct, the losses so far.
    losses: Vec<Losses>,
    /// For each open region, its end and how many constructs were open once it began.
    regions: Vec<(Label, usize)>,
    /// Whether a block is being written. After a break none is.
    pub is_open: bool,
    /// Where a wave goes when all its lanes have been discarded.
    all_discarded: Option<Label>,
}

impl Flow {
    /// Opens the first block.
    pub fn start(e: &mut Emitter, discards_in_loop: bool) -> Flow {
        let mut flow = Flow { discards_in_loop, ..Flow::default() };
        let label = flow.label();
        flow.open(e, label);
        flow
    }

    /// Opens the block for a wave whose lanes have all been discarded, if any can get there.
    pub fn open_all_discarded(&mut self, e: &mut Emitter) -> bool {
        self.all_discarded.inspect(|&label| self.open(e, label)).is_some()
    }

    /// Turns labels into blocks.
    pub fn finish(self, e: &mut Emitter) {
        let block_of = |label: &mut Label| {
            *label = self.labels[*label as usize].expect("every label has a block")
        };
        for block in &mut e.program.blocks {
            block.logical.iter_mut().flatten().for_each(block_of);
            block.exit.targets_mut().for_each(block_of);
        }
    }

    /// How many constructs are open.
    pub fn depth(&self) -> usize {
        self.losses.len()
    }

    pub fn in_loop(&self) -> bool {
        !self.loops.is_empty()
    }

    /// How many breaks the innermost loop has had.
    pub fn breaks(&self) -> usize {
        self.loops.last().map_or(0, |open| open.breaks)
    }

    /// The condition of the innermost `if`, and whether it is inverted, if it is divergent.
    pub fn divergent_condition(&self) -> Option<(Operand, bool)> {
        self.ifs.last()?.lanes.map(|(mask, inverted, _)| (mask, inverted))
    }

    pub fn in_region(&self) -> bool {
        !self.regions.is_empty()
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        self.labels.len() as Label - 1
    }

    pub fn discard_label(&mut self) -> Label {
        let label = self.all_discarded.unwrap_or_else(|| self.label());
        *self.all_discarded.insert(label)
    }

    fn region_end(&mut self) -> Label {
        self.regions.last().map(|region| region.0).unwrap_or_else(|| self.discard_label())
    }

    fn note(&mut self, losses: Losses) {
        if let Some(outer) = self.losses.last_mut() {
            outer.broke |= losses.broke;
            outer.terminated |= losses.terminated;
        }
    }

    pub fn note_termination(&mut self) {
        self.note(Losses { broke: false, terminated: true });
    }

    pub fn open(&mut self, e: &mut Emitter, label: Label) {
        self.labels[label as usize] = Some(e.program.blocks.len() as BlockId);
        self.is_open = true;
        e.start_block();
        let start = e.program.insts.len();
        let loop_depth = self.loops.len() as u32;
        e.program.blocks.push(Block {
            insts: start..start,
            exit: Exit::End,
            logical: [None; 2],
            loop_depth,
            is_seldom_run: false,
        });
    }

    pub fn close(&mut self, e: &mut Emitter, exit: Exit, logical: [Option<Label>; 2]) {
        let block = e.program.blocks.last_mut().expect("a block is open");
        (block.insts.end, block.exit, block.logical) = (e.program.insts.len(), exit, logical);
        self.is_open = false;
    }

    /// Ends the block with an edge that is both linear and logical.
    pub fn jump(&mut self, e: &mut Emitter, target: Label) {
        self.close(e, Exit::Jump(target), [Some(target), None]);
    }

    /// Takes the wave, but no lane, to `target` if `condition` holds.
    pub fn skip_if(&mut self, e: &mut Emitter, condition: Condition, target: Label) {
        let next = self.label();
        self.close(
            e,
            Exit::Branch { condition, taken: target, otherwise: next },
            [Some(next), None],
        );
        self.open(e, next);
    }

    pub fn skip_region_if_empty(&mut self, e: &mut Emitter) {
        let end = self.region_end();
        self.skip_if(e, Condition::NoLanes, end);
    }

    pub fn open_with_phis(&mut self, e: &mut Emitter, label: Label, phis: &[Operand]) {
        self.open(e, label);
        for &phi in phis {
            e.push(Op::Phi, &[phi], &[]);
        }
    }

    /// EXEC as it is now, for restoring it later.
    pub fn saved_lanes(&mut self, e: &mut Emitter) -> Operand {
        e.lanes.unwrap_or_else(|| e.mask_op(MOVE, &[e.program.exec()]))
    }

    pub fn restore_lanes(&mut self, e: &mut Emitter, saved: Operand) {
        e.set_mask(Reg::EXEC, saved);
        e.lanes = Some(saved);
    }

    pub fn push_if(
        &mut self,
        e: &mut Emitter,
        lanes: Option<(Operand, bool, Operand)>,
        skip: Condition,
    ) {
        let [then, otherwise, merge] = [(); 3].map(|()| self.label());
        let exit = Exit::Branch { condition: skip, taken: otherwise, otherwise: then };
        self.close(e, exit, [Some(then), Some(otherwise)]);
        self.ifs.push(OpenIf {
            lanes,
            known_lanes: e.lanes,
            otherwise,
            merge,
            then_ends: false,
            then_kept: None,
        });
        self.losses.push(Losses::default());
        if lanes.is_some() {
            self.regions.push((otherwise, self.losses.len()));
        }
        self.open(e, then);
    }

    pub fn begin_uniform_if(&mut self, e: &mut Emitter, mask: Operand, inverted: bool) {
        e.set_scc(mask);
        self.begin_if_scc(e, inverted);
    }

    pub fn begin_if_scc(&mut self, e: &mut Emitter, inverted: bool) {
        self.push_if(e, None, if inverted { Condition::SccSet } else { Condition::SccClear });
    }

    pub fn begin_divergent_if(
        &mut self,
        e: &mut Emitter,
        mask: Operand,
        inverted: bool,
        may_break: bool,
    ) {
        let opcodes = if inverted {
            [SAndn1SaveexecB32, SAndn1SaveexecB64]
        } else {
            [SAndSaveexecB32, SAndSaveexecB64]
        };
        let saved = match e.lanes.take() {
            Some(Operand::ONES) => {
                e.update_mask(Reg::EXEC, if inverted { [SNotB32, SNotB64] } else { MOVE }, &[mask]);
                Operand::ONES
            }
            // For a break, the branch pass makes the general form just as short.
            Some(known) if !may_break => {
                e.update_mask(
                    Reg::EXEC,
                    if inverted { AND_NOT } else { AND },
                    &[e.program.exec(), mask],
                );
                known
            }
            _ => e.salu(e.program.by_wave(opcodes), &[mask]),
        };
        self.push_if(e, Some((mask, inverted, saved)), Condition::NoLanes);
    }

    pub fn begin_else(&mut self, e: &mut Emitter) {
        let mut open = self.ifs.pop().expect("an if is open");
        open.then_ends = self.is_open;
        if open.then_ends {
            let next = if open.lanes.is_some() { open.otherwise } else { open.merge };
            self.close(e, Exit::Jump(next), [Some(open.merge), None]);
        }
        self.open(e, open.otherwise);
        e.lanes = open.known_lanes;
        if let Some((mask, inverted, saved)) = open.lanes {
            let exec = e.program.exec();
            if self.losses.last() == Some(&Losses::default()) {
                e.update_mask(Reg::EXEC, AND_NOT, &[saved, exec]);
            } else {
                open.then_kept = open.then_ends.then(|| e.mask_op(MOVE, &[exec]));
                e.update_mask(Reg::EXEC, if inverted { AND } else { AND_NOT }, &[saved, mask]);
            }
            self.regions.last_mut().expect("a divergent arm is a region").0 = open.merge;
            self.skip_if(e, Condition::NoLanes, open.merge);
        }
        self.ifs.push(open);
    }

    pub fn end_if(&mut self, e: &mut Emitter, phis: &[Operand]) {
        let open = self.ifs.pop().expect("an if is open");
        let losses = self.losses.pop().expect("an if is open");
        self.note(losses);
        let else_ends = self.is_open;
        if else_ends {
            self.jump(e, open.merge);
        }
        e.lanes = open.known_lanes.filter(|_| losses == Losses::default());
        let Some((mask, inverted, saved)) = open.lanes else {
            if open.then_ends || else_ends {
                self.open_with_phis(e, open.merge, phis);
            }
            return;
        };
        self.regions.pop();
        self.open_with_phis(e, open.merge, phis);
        if losses == Losses::default() {
            return self.restore_lanes(e, saved);
        }
        let from_then = if inverted { AND_NOT } else { AND };
        match (open.then_ends, open.then_kept, else_ends) {
            (false, _, false) => return self.leave_region(e, None),
            (false, _, true) => {}
            (true, Some(kept), false) => e.set_mask(Reg::EXEC, kept),
            (true, None, false) => e.update_mask(Reg::EXEC, from_then, &[saved, mask]),
            (true, kept, true) => {
                let kept = kept.unwrap_or_else(|| e.mask_op(from_then, &[saved, mask]));
                e.update_mask(Reg::EXEC, OR, &[e.program.exec(), kept]);
            }
        }
        self.skip_region_if_empty(e);
    }

    /// Sends the wave to the end of the region, since all its lanes have gone to `lanes_go_to`.
    pub fn leave_region(&mut self, e: &mut Emitter, lanes_go_to: Option<Label>) {
        let &(end, depth) = self.regions.last().expect("only a region can lose all its lanes");
        // The end of an arm reads EXEC if some other path through the arm brings lanes there.
        if depth == self.losses.len() {
            return self.close(e, Exit::Jump(end), [lanes_go_to, None]);
        }
        let clear = self.label();
        self.close(e, Exit::Jump(clear), [lanes_go_to, None]);
        self.open(e, clear);
        e.set_mask(Reg::EXEC, Operand::ZERO);
        self.close(e, Exit::Jump(end), [None; 2]);
    }

    /// The phis have been fed. A divergent loop has `entered`, a copy of EXEC.
    pub fn begin_loop(&mut self, e: &mut Emitter, entered: Option<Operand>, phis: &[Operand]) {
        let (header, exit) = (self.label(), self.label());
        self.jump(e, header);
        let known_lanes = e.lanes.take().filter(|_| !self.discards_in_loop);
        e.lanes = known_lanes.filter(|_| entered.is_none());
        self.loops.push(OpenLoop { header, exit, entered, known_lanes, breaks: 0 });
        self.losses.push(Losses::default());
        if entered.is_some() {
            self.regions.push((exit, self.losses.len()));
        }
        self.open_with_phis(e, header, phis);
    }

    pub fn break_loop(&mut self, e: &mut Emitter) {
        let open = self.loops.last_mut().expect("a loop is open");
        open.breaks += 1;
        let exit = open.exit;
        if open.entered.is_none() || self.region_end() == exit {
            return self.jump(e, exit);
        }
        self.note(Losses { broke: true, terminated: false });
        self.leave_region(e, Some(exit));
    }

    pub fn end_loop(&mut self, e: &mut Emitter, phis: &[Operand]) {
        let open = self.loops.pop().expect("a loop is open");
        let terminated = self.losses.pop().expect("a loop is open").terminated;
        self.note(Losses { broke: false, terminated });
        if self.is_open {
            self.jump(e, open.header);
        }
        self.open_with_phis(e, open.exit, phis);
        e.lanes = open.known_lanes;
        let Some(entered) = open.entered else { return };
        self.regions.pop();
        if terminated {
            e.update_mask(Reg::EXEC, AND, &[entered, e.program.mask(Reg::RUNNING)]);
            self.skip_region_if_empty(e);
        } else {
            self.restore_lanes(e, entered);
        }
    }
}
