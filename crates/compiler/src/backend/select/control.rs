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

use super::super::mir::{Block, BlockId, Condition, Exit, Op, Operand, Reg};
use super::Selector;
use super::boolean::{AND, AND_NOT, MOVE, OR};

/// A block that may not have been written yet. Until the end, edges hold labels and not blocks.
pub(super) type Label = u32;

/// The ways in which lanes may have left a construct.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Losses {
    broke: bool,
    terminated: bool,
}

struct OpenIf {
    /// For a divergent `if`: the condition, whether it is inverted, and EXEC before it.
    lanes: Option<(Operand, bool, Operand)>,
    /// [`Flow::lanes`] before the `if`.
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
pub(super) struct Flow {
    /// A mask that equals EXEC now.
    pub lanes: Option<Operand>,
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
}

impl Selector<'_> {
    pub(super) fn open_first_block(&mut self) {
        let label = self.flow.label();
        self.open(label);
    }

    pub(super) fn open(&mut self, label: Label) {
        self.flow.labels[label as usize] = Some(self.program.blocks.len() as BlockId);
        self.flow.is_open = true;
        self.scc = None;
        self.vector_copies.clear();
        let start = self.program.insts.len();
        let loop_depth = self.flow.loops.len() as u32;
        self.program.blocks.push(Block {
            insts: start..start,
            exit: Exit::End,
            logical: [None; 2],
            loop_depth,
        });
    }

    pub(super) fn close(&mut self, exit: Exit, logical: [Option<Label>; 2]) {
        let block = self.program.blocks.last_mut().expect("a block is open");
        (block.insts.end, block.exit, block.logical) = (self.program.insts.len(), exit, logical);
        self.flow.is_open = false;
    }

    /// Ends the block with an edge that is both linear and logical.
    pub(super) fn jump(&mut self, target: Label) {
        self.close(Exit::Jump(target), [Some(target), None]);
    }

    /// Takes the wave, but no lane, to `target` if `condition` holds.
    pub(super) fn skip_if(&mut self, condition: Condition, target: Label) {
        let next = self.flow.label();
        self.close(Exit::Branch { condition, taken: target, otherwise: next }, [Some(next), None]);
        self.open(next);
    }

    pub(super) fn skip_region_if_empty(&mut self) {
        let end = self.flow.region_end();
        self.skip_if(Condition::NoLanes, end);
    }

    /// Ends the program, and turns labels into blocks.
    pub(super) fn finish(&mut self) {
        if self.flow.is_open {
            self.end_program();
        }
        if let Some(label) = self.flow.all_discarded {
            self.open(label);
            self.export_no_pixels();
            self.end_program();
        }
        let block_of = |label: &mut Label| {
            *label = self.flow.labels[*label as usize].expect("every label has a block")
        };
        for block in &mut self.program.blocks {
            block.logical.iter_mut().flatten().for_each(block_of);
            block.exit.targets_mut().for_each(block_of);
        }
    }

    fn open_with_phis(&mut self, label: Label, phis: &[Operand]) {
        self.open(label);
        for &phi in phis {
            self.push(Op::Phi, &[phi], &[]);
        }
    }

    /// EXEC as it is now, for restoring it later.
    pub(super) fn saved_lanes(&mut self) -> Operand {
        self.flow.lanes.unwrap_or_else(|| self.mask_op(MOVE, &[self.program.exec()]))
    }

    fn restore_lanes(&mut self, saved: Operand) {
        self.set_mask(Reg::EXEC, saved);
        self.flow.lanes = Some(saved);
    }

    fn push_if(&mut self, lanes: Option<(Operand, bool, Operand)>, skip: Condition) {
        let [then, otherwise, merge] = [(); 3].map(|()| self.flow.label());
        let exit = Exit::Branch { condition: skip, taken: otherwise, otherwise: then };
        self.close(exit, [Some(then), Some(otherwise)]);
        self.flow.ifs.push(OpenIf {
            lanes,
            known_lanes: self.flow.lanes,
            otherwise,
            merge,
            then_ends: false,
            then_kept: None,
        });
        self.flow.losses.push(Losses::default());
        if lanes.is_some() {
            self.flow.regions.push((otherwise, self.flow.losses.len()));
        }
        self.open(then);
    }

    pub(super) fn begin_uniform_if(&mut self, mask: Operand, inverted: bool) {
        self.set_scc(mask);
        self.begin_if_scc(inverted);
    }

    pub(super) fn begin_if_scc(&mut self, inverted: bool) {
        self.push_if(None, if inverted { Condition::SccSet } else { Condition::SccClear });
    }

    pub(super) fn begin_divergent_if(&mut self, mask: Operand, inverted: bool, may_break: bool) {
        let opcodes = if inverted {
            [SAndn1SaveexecB32, SAndn1SaveexecB64]
        } else {
            [SAndSaveexecB32, SAndSaveexecB64]
        };
        let saved = match self.flow.lanes.take() {
            Some(Operand::ONES) => {
                self.update_mask(
                    Reg::EXEC,
                    if inverted { [SNotB32, SNotB64] } else { MOVE },
                    &[mask],
                );
                Operand::ONES
            }
            // For a break, the branch pass makes the general form just as short.
            Some(known) if !may_break => {
                self.update_mask(
                    Reg::EXEC,
                    if inverted { AND_NOT } else { AND },
                    &[self.program.exec(), mask],
                );
                known
            }
            _ => self.salu(self.program.by_wave(opcodes), &[mask]),
        };
        self.push_if(Some((mask, inverted, saved)), Condition::NoLanes);
    }

    pub(super) fn begin_else(&mut self) {
        let mut open = self.flow.ifs.pop().expect("an if is open");
        open.then_ends = self.flow.is_open;
        if open.then_ends {
            let next = if open.lanes.is_some() { open.otherwise } else { open.merge };
            self.close(Exit::Jump(next), [Some(open.merge), None]);
        }
        self.open(open.otherwise);
        self.flow.lanes = open.known_lanes;
        if let Some((mask, inverted, saved)) = open.lanes {
            let exec = self.program.exec();
            if self.flow.losses.last() == Some(&Losses::default()) {
                self.update_mask(Reg::EXEC, AND_NOT, &[saved, exec]);
            } else {
                open.then_kept = open.then_ends.then(|| self.mask_op(MOVE, &[exec]));
                self.update_mask(Reg::EXEC, if inverted { AND } else { AND_NOT }, &[saved, mask]);
            }
            self.flow.regions.last_mut().expect("a divergent arm is a region").0 = open.merge;
            self.skip_if(Condition::NoLanes, open.merge);
        }
        self.flow.ifs.push(open);
    }

    pub(super) fn end_if(&mut self, phis: &[Operand]) {
        let open = self.flow.ifs.pop().expect("an if is open");
        let losses = self.flow.losses.pop().expect("an if is open");
        self.flow.note(losses);
        let else_ends = self.flow.is_open;
        if else_ends {
            self.jump(open.merge);
        }
        self.flow.lanes = open.known_lanes.filter(|_| losses == Losses::default());
        let Some((mask, inverted, saved)) = open.lanes else {
            if open.then_ends || else_ends {
                self.open_with_phis(open.merge, phis);
            }
            return;
        };
        self.flow.regions.pop();
        self.open_with_phis(open.merge, phis);
        if losses == Losses::default() {
            return self.restore_lanes(saved);
        }
        let from_then = if inverted { AND_NOT } else { AND };
        match (open.then_ends, open.then_kept, else_ends) {
            (false, _, false) => return self.leave_region(None),
            (false, _, true) => {}
            (true, Some(kept), false) => self.set_mask(Reg::EXEC, kept),
            (true, None, false) => self.update_mask(Reg::EXEC, from_then, &[saved, mask]),
            (true, kept, true) => {
                let kept = kept.unwrap_or_else(|| self.mask_op(from_then, &[saved, mask]));
                self.update_mask(Reg::EXEC, OR, &[self.program.exec(), kept]);
            }
        }
        self.skip_region_if_empty();
    }

    /// Sends the wave to the end of the region, since all its lanes have gone to `lanes_go_to`.
    fn leave_region(&mut self, lanes_go_to: Option<Label>) {
        let &(end, depth) = self.flow.regions.last().expect("only a region can lose all its lanes");
        // The end of an arm reads EXEC if some other path through the arm brings lanes there.
        if depth == self.flow.losses.len() {
            return self.close(Exit::Jump(end), [lanes_go_to, None]);
        }
        let clear = self.flow.label();
        self.close(Exit::Jump(clear), [lanes_go_to, None]);
        self.open(clear);
        self.set_mask(Reg::EXEC, Operand::ZERO);
        self.close(Exit::Jump(end), [None; 2]);
    }

    /// The phis have been fed. A divergent loop has `entered`, a copy of EXEC.
    pub(super) fn begin_loop(&mut self, entered: Option<Operand>, phis: &[Operand]) {
        let (header, exit) = (self.flow.label(), self.flow.label());
        self.jump(header);
        let known_lanes = self.flow.lanes.take().filter(|_| !self.usage.discards_in_loop);
        self.flow.lanes = known_lanes.filter(|_| entered.is_none());
        self.flow.loops.push(OpenLoop { header, exit, entered, known_lanes, breaks: 0 });
        self.flow.losses.push(Losses::default());
        if entered.is_some() {
            self.flow.regions.push((exit, self.flow.losses.len()));
        }
        self.open_with_phis(header, phis);
    }

    pub(super) fn break_loop(&mut self) {
        let open = self.flow.loops.last_mut().expect("a loop is open");
        open.breaks += 1;
        let exit = open.exit;
        if open.entered.is_none() || self.flow.region_end() == exit {
            return self.jump(exit);
        }
        self.flow.note(Losses { broke: true, terminated: false });
        self.leave_region(Some(exit));
    }

    pub(super) fn end_loop(&mut self, phis: &[Operand]) {
        let open = self.flow.loops.pop().expect("a loop is open");
        let terminated = self.flow.losses.pop().expect("a loop is open").terminated;
        self.flow.note(Losses { broke: false, terminated });
        if self.flow.is_open {
            self.jump(open.header);
        }
        self.open_with_phis(open.exit, phis);
        self.flow.lanes = open.known_lanes;
        let Some(entered) = open.entered else { return };
        self.flow.regions.pop();
        if terminated {
            self.update_mask(Reg::EXEC, AND, &[entered, self.program.mask(Reg::RUNNING)]);
            self.skip_region_if_empty();
        } else {
            self.restore_lanes(entered);
        }
    }
}
