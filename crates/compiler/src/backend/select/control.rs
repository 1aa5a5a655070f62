//! Ifs, loops and phis, as blocks and changes of EXEC.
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

use rustc_hash::FxHashMap;
use scoria_ir::{Op as IrOp, Value};
use scoria_isa::Opcode::*;
use scoria_isa::{self as isa, Type};
use smallvec::SmallVec;

use super::super::mir::{Block, BlockId, Condition, Exit, Op, Operand, Reg};
use super::boolean::{AND, AND_NOT, MOVE, OR};
use super::divergence::{Class, arm_breaks};
use super::{Dwords, Selector};
use crate::abi::File;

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
    /// Feeds that were computed ahead, by phi, edge and dword.
    prepared: FxHashMap<(Value, usize, usize), Operand>,
    /// Whether a block is being written. After a break none is.
    is_open: bool,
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

    pub(super) fn marker(&mut self, marker: Value) {
        let link = self.body[marker].link();
        if matches!(self.body[marker].op, IrOp::Else | IrOp::EndIf | IrOp::EndLoop) {
            self.forget_divisions();
        }
        match self.body[marker].op {
            IrOp::If => self.if_marker(marker),
            IrOp::Else => {
                self.feed_if_phis(link, 0);
                self.begin_else();
            }
            IrOp::EndIf => self.end_if_marker(marker),
            IrOp::Loop => {
                let divergent = self.is_divergent(marker);
                let phis = self.create_phis(marker, false);
                self.create_phis(link, divergent);
                if divergent {
                    self.body.phis(link).for_each(|phi| self.prepare_breaks(phi));
                }
                let entered = divergent.then(|| self.saved_lanes());
                self.feed_phis(marker, 0);
                self.begin_loop(entered, &phis);
            }
            IrOp::Break => {
                let breaks = self.flow.loops.last().map_or(0, |open| open.breaks);
                self.feed_phis(self.body[link].link(), breaks);
                self.break_loop();
            }
            _ => {
                if self.flow.is_open {
                    self.feed_phis(link, 1);
                }
                let phis = self.phi_temps(marker);
                self.end_loop(&phis);
                self.recover_masks(marker);
            }
        }
    }

    fn if_marker(&mut self, marker: Value) {
        let condition = self.body.args(marker)[0];
        let end = self.body[self.body[marker].link()].link();
        let (mask, inverted) = self.condition(condition);
        let divergent = self.is_divergent(condition);
        for phi in self.body.phis(end) {
            if !self.is_joined_without_phi(end, phi) {
                self.create_phi(phi, false);
                self.prepare_empty_arm(marker, phi);
            }
        }
        if divergent {
            self.begin_divergent_if(mask, inverted, arm_breaks(self.body, self.body[marker].link()))
        } else {
            self.begin_uniform_if(mask, inverted)
        }
    }

    /// Puts a scalar that an otherwise empty arm gives to `phi` in its register before the `if`. The
    /// other arm then overwrites it, and the empty one needs no code.
    fn prepare_empty_arm(&mut self, header: Value, phi: Value) {
        let middle = self.body[header].link();
        let is_empty = |start: Value| {
            let next =
                self.body.insts()[start.index() + 1..].iter().find(|inst| !inst.op.is_placeless());
            next.is_some_and(|inst| matches!(inst.op, IrOp::Else | IrOp::EndIf))
        };
        let Some(arm) = [header, middle].into_iter().rposition(is_empty) else { return };
        let source = self.body.args(phi)[arm];
        if self.bits(phi) == 1 || self.body[source].op == IrOp::Undef {
            return;
        }
        for half in 0..self.component_dwords(phi) {
            let (target, dword) = (self.pair(phi)[half], self.pair(source)[half]);
            if let Some(file) =
                target.file().filter(|&file| !dword.is_vgpr() && dword.file() != Some(file))
            {
                let copy = self.copy(file, 1, dword);
                self.flow.prepared.insert((phi, arm, half), copy);
            }
        }
    }

    /// Puts the constant that most breaks give to `phi` in its register before the loop, so that those
    /// breaks have nothing to do but drop their lanes.
    fn prepare_breaks(&mut self, phi: Value) {
        let sources = self.body.args(phi);
        let mut constants: SmallVec<[Value; 8]> =
            sources.iter().copied().filter(|&source| self.body[source].op == IrOp::Const).collect();
        constants.sort_unstable();
        let commonest = constants.chunk_by(Value::eq).max_by_key(|run| run.len());
        let Some(&[constant, ..]) =
            commonest.filter(|_| self.bits(phi) < 64 && self.get(phi).is_vgpr())
        else {
            return;
        };
        let copy = self.copy(File::Vgpr, 1, (self.body[constant].imm as u32).into());
        let edges = (0..sources.len()).filter(|&edge| sources[edge] == constant);
        self.flow.prepared.extend(edges.map(|edge| ((phi, edge, 0), copy)));
    }

    /// After a divergent `if`, masks are merged bit by bit, and a value that only one arm gives is
    /// simply that value.
    fn is_joined_without_phi(&self, end: Value, phi: Value) -> bool {
        let header = self.body[end].link();
        arm_breaks(self.body, end)
            || arm_breaks(self.body, self.body[header].link())
            || (self.bits(phi) == 1 && self.is_divergent(self.body.args(header)[0]))
    }

    fn feed_if_phis(&mut self, end: Value, arm: usize) {
        if self.flow.is_open {
            let phis = self.body.phis(end).filter(|&phi| !self.is_joined_without_phi(end, phi));
            let phis: SmallVec<[Value; 8]> = phis.collect();
            self.feed_values(&phis, arm);
        }
    }

    fn end_if_marker(&mut self, end: Value) {
        self.feed_if_phis(end, 1);
        let lanes = self.flow.ifs.last().and_then(|open| open.lanes);
        let (direct, real): (SmallVec<[Value; 8]>, SmallVec<[Value; 8]>) =
            self.body.phis(end).partition(|&phi| self.is_joined_without_phi(end, phi));
        let phis: Dwords = real.iter().flat_map(|&phi| self.dwords(phi)).copied().collect();
        self.end_if(&phis);
        for phi in direct {
            let args = self.body.args(phi);
            let is_given = |arm: usize| self.body[args[arm]].op != IrOp::Undef;
            match lanes {
                Some((mask, inverted, _)) if is_given(0) && is_given(1) && self.flow.is_open => {
                    let (yes, no) = (args[usize::from(inverted)], args[usize::from(!inverted)]);
                    let merged = self.choose_mask(mask, self.get(yes), self.get(no));
                    self.set(phi, merged);
                }
                _ => self.values[phi.index()] = self.pair(args[usize::from(is_given(1))]),
            }
        }
    }

    /// Gives a phi its temporaries. With `per_lane`, a boolean is a VGPR, which keeps what each
    /// lane left there.
    fn create_phi(&mut self, phi: Value, per_lane: bool) {
        let is_scalar = self.classes[phi.index()] == Class::Scalar;
        if self.bits(phi) == 1 && !per_lane {
            let mask = self.mask_temp();
            if is_scalar {
                self.declare_whole(mask);
            }
            return self.set(phi, mask);
        }
        for half in 0..self.component_dwords(phi) {
            self.values[phi.index()][half] =
                self.temp(if is_scalar { File::Sgpr } else { File::Vgpr }, 1);
        }
    }

    fn create_phis(&mut self, marker: Value, per_lane: bool) -> Dwords {
        self.body.phis(marker).for_each(|phi| self.create_phi(phi, per_lane));
        self.phi_temps(marker)
    }

    fn phi_temps(&self, marker: Value) -> Dwords {
        self.body.phis(marker).flat_map(|phi| self.dwords(phi)).copied().collect()
    }

    /// Turns the booleans that left a loop in VGPRs back into masks.
    fn recover_masks(&mut self, end: Value) {
        for phi in self.body.phis(end) {
            if self.bits(phi) == 1 && self.get(phi).is_vgpr() {
                let mask =
                    self.compare(Type::B32, isa::Condition::Lg, Operand::ZERO, self.get(phi));
                self.set(phi, mask);
            }
        }
    }

    fn feed_phis(&mut self, marker: Value, edge: usize) {
        let phis: SmallVec<[Value; 8]> = self.body.phis(marker).collect();
        self.feed_values(&phis, edge);
    }

    fn feed_values(&mut self, phis: &[Value], edge: usize) {
        let mut feeds = SmallVec::<[(Operand, Operand); 8]>::new();
        for &phi in phis {
            let source = self.body.args(phi)[edge];
            if self.body[source].op == IrOp::Undef {
                continue;
            }
            let dwords = self.pair(source);
            for (half, mut dword) in dwords.into_iter().enumerate().take(self.component_dwords(phi))
            {
                let target = self.pair(phi)[half];
                if self.bits(phi) == 1 && target.is_vgpr() {
                    dword = self.choose(dword, 1.into(), Operand::ZERO);
                } else if self.is_whole_mask(target) && !self.is_whole_mask(dword) {
                    self.set_scc(dword);
                    dword = self.mask_from_scc(false);
                }
                feeds
                    .push((target, self.flow.prepared.remove(&(phi, edge, half)).unwrap_or(dword)));
            }
        }
        self.feed(&mut feeds);
    }

    /// Writes the feeds that end a block, each from a constant or from its phi's own file.
    pub(super) fn feed(&mut self, feeds: &mut [(Operand, Operand)]) {
        for (phi, source) in feeds.iter_mut() {
            *source = match phi.file() {
                Some(File::Vgpr) if source.is_sgpr() => self.copy(File::Vgpr, 1, *source),
                Some(File::Sgpr) => self.in_sgpr(*source),
                _ => *source,
            };
        }
        for &mut (phi, source) in feeds {
            self.push(Op::Feed, &[phi], &[source]);
        }
    }

    fn open_with_phis(&mut self, label: Label, phis: &[Operand]) {
        self.open(label);
        for &phi in phis {
            self.push(Op::Phi, &[phi], &[]);
        }
    }

    /// EXEC as it is now, for restoring it later.
    fn saved_lanes(&mut self) -> Operand {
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

    /// Runs `body` in the lanes of `mask`. Its results, which are VGPR dwords, are undefined in the others.
    pub(super) fn only_in(
        &mut self,
        mask: Operand,
        body: impl FnOnce(&mut Self) -> Dwords,
    ) -> Dwords {
        self.begin_divergent_if(mask, false, false);
        let results = body(self);
        let phis = self.feed_new_phis(&results);
        self.begin_else();
        self.end_if(&phis);
        phis
    }

    fn feed_new_phis(&mut self, values: &[Operand]) -> Dwords {
        let phis: Dwords = values.iter().map(|_| self.temp(File::Vgpr, 1)).collect();
        let mut feeds: SmallVec<[_; 8]> =
            phis.iter().copied().zip(values.iter().copied()).collect();
        self.feed(&mut feeds);
        phis
    }

    /// Runs `body` once for each different value of `dwords`, in the lanes that have it, and hands
    /// it that value in SGPRs.
    pub(super) fn waterfall(
        &mut self,
        dwords: &[Operand],
        body: impl FnOnce(&mut Self, &[Operand]) -> Dwords,
    ) -> Dwords {
        let entered = self.saved_lanes();
        self.begin_loop(Some(entered), &[]);
        let first: Dwords = dwords.iter().map(|&dword| self.in_sgpr(dword)).collect();
        let mut matching = Operand::ONES;
        for (&own, &first) in dwords.iter().zip(&first).filter(|(own, _)| own.is_vgpr()) {
            let equal = self.compare(Type::B32, isa::Condition::Eq, first, own);
            matching =
                if matching.is_register() { self.mask_op(AND, &[matching, equal]) } else { equal };
        }
        self.begin_divergent_if(matching, false, true);
        let results = body(self, &first);
        let phis = self.feed_new_phis(&results);
        self.break_loop();
        self.begin_else();
        self.end_if(&[]);
        self.end_loop(&phis);
        phis
    }

    /// A uniform loop. `step` gets the state and the lanes that it has still to deal with, and gives
    /// the next state and the lanes that it has dealt with. The state is VGPR dwords.
    pub(super) fn until_lanes_done(
        &mut self,
        lanes: Operand,
        state: &[Operand],
        step: impl FnOnce(&mut Self, &[Operand], Operand) -> (Dwords, Operand),
    ) -> Dwords {
        let mut phis: Dwords = state.iter().map(|_| self.temp(File::Vgpr, 1)).collect();
        let pending = self.mask_temp();
        phis.push(pending);
        let feed = |this: &mut Self, state: &[Operand], lanes: Operand| {
            let values = state.iter().copied().chain([lanes]);
            this.feed(&mut phis.iter().copied().zip(values).collect::<SmallVec<[_; 4]>>());
        };
        feed(self, state, lanes);
        self.begin_loop(None, &phis);
        let (next, done) = step(self, &phis[..state.len()], pending);
        let left = self.mask_op(AND_NOT, &[pending, done]);
        self.push_if(None, Condition::SccSet);
        self.break_loop();
        self.begin_else();
        self.end_if(&[]);
        feed(self, &next, left);
        self.end_loop(&[]);
        next
    }
}
