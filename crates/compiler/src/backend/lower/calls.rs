//! Calls between programs that are compiled apart, once registers are known.
//!
//! A function changes any register but the [kept SGPRs](super::super::Convention::kept_sgprs), so its
//! caller saves just what is live. VGPRs go to the caller's frame in scratch memory, or to a [`Shelf`]. Only the lanes that call
//! need that, since a function writes no other lane, or else puts it back. SGPRs go to the lanes of v0, the
//! *link*, which the allocator does not see and which a function that calls others restores.
//!
//! Arguments and results are in the VGPRs after the link. The first is the address of the function, and may
//! differ between lanes. When a function ends, it holds the address of the next one to run in each lane, or
//! zero. The function's last instructions go on to one of those, and back to the caller when none is left. So
//! lanes that call different functions need no loop in the caller, and a tail call costs nothing.

use scoria_isa::Opcode::*;

use super::copies::Copier;
use super::{Frame, access_frame};
use crate::backend::mir::{Fence, Flags, Inst, Op, Operand, Program, Reg, pack};

/// How many VGPRs stand before those that the allocator numbers from zero.
pub const LINK_VGPRS: u32 = 1;
const LANES: usize = 32;

const LINK: Operand = Operand::fixed(Reg::V0, 1);
const FUNCTION: Operand = Operand::fixed(Reg(Reg::V0.0 + LINK_VGPRS as u16), 1);
const EXEC: Operand = Operand::fixed(Reg::EXEC, 1);
const VCC: Operand = Operand::fixed(Reg::VCC, 1);
const STACK: Operand = Operand::fixed(Reg::STACK, 1);
/// The lanes that took part in the call, and the lower half of the address after it.
const CALLERS: Operand = Operand::fixed(Reg::CALLERS, 1);
const RETURN: Operand = Operand::fixed(Reg::RETURN, 1);
const TARGET: Operand = Operand::fixed(Reg::SPARE, 2);

/// What calls need to know of a function's frame.
#[derive(Clone, Copy)]
pub struct Stack {
    pub returns: bool,
    pub address_high: u32,
    pub shelf: Option<Shelf>,
    /// How many VGPRs from [`Frame::lane_slots`] on hold SGPRs, and how many the function writes in every lane.
    pub lane_slots: u32,
    pub whole_vgprs: u32,
    /// Where those are kept for the caller. What a call saves follows.
    pub saves: u32,
    pub bytes: u32,
}

/// VGPRs that no callee reaches, which are a quicker place than the frame for those that it does.
#[derive(Clone, Copy)]
pub struct Shelf {
    /// How many a call may change.
    pub changed: u32,
    pub first: u32,
}

/// Makes room for the link, below the VGPRs that the allocator has given out.
pub fn reserve_link(program: &mut Program) {
    let is_placed = |operand: &&mut Operand| operand.is_vgpr() && operand.reg != Reg::UNASSIGNED;
    for operand in program.operands.iter_mut().filter(is_placed) {
        operand.reg = operand.reg.plus(LINK_VGPRS);
    }
}

/// What lives across one call.
struct Saved {
    /// Runs of adjoining registers.
    vgprs: Vec<Operand>,
    /// Each with its place on the [`Shelf`].
    shelved: Vec<(Operand, Operand)>,
    /// The link holds the last 32 during the call, and each 32 before those pass through it to the frame.
    sgprs: Vec<Operand>,
}

impl Saved {
    fn of(program: &Program, call: &Inst, Stack { returns, shelf, .. }: Stack) -> Saved {
        let live = program.sources(call)[call.imm as usize..].iter();
        let dwords = live.flat_map(|value| (0..value.dwords()).map(|dword| value.dword(dword)));
        let (mut vgprs, mut sgprs): (Vec<_>, Vec<_>) = dwords.partition(|it| it.is_vgpr());
        let mut shelved = Vec::new();
        if let Some(Shelf { changed, first }) = shelf {
            let places = (first..).map(|number| Operand::fixed(Reg::V0.plus(number), 1));
            shelved.extend(vgprs.drain(..).filter(|it| it.reg.number() < changed).zip(places));
        }
        sgprs.extend([CALLERS, RETURN].into_iter().filter(|_| returns));
        let runs = vgprs.chunk_by(|a, b| a.reg.plus(1) == b.reg);
        Saved {
            vgprs: runs.map(|run| Operand::fixed(run[0].reg, run.len() as u32)).collect(),
            shelved,
            sgprs,
        }
    }

    fn dwords(&self) -> u32 {
        let vgprs: u32 = self.vgprs.iter().map(|run| run.dwords()).sum();
        vgprs + self.sgprs.len().div_ceil(LANES).saturating_sub(1) as u32
    }
}

impl Stack {
    /// Works out [`Stack::bytes`].
    pub fn with_room_for(self, program: &Program) -> Stack {
        let Stack { returns, lane_slots, .. } = self;
        let whole_vgprs = if returns { self.whole_vgprs } else { 0 };
        let for_call =
            |call| u32::from(returns) + lane_slots + Saved::of(program, call, self).dwords();
        let most = calls(program).map(for_call).max().unwrap_or(0);
        let most = most.max(self.kept_link().is_some().into());
        let bytes = (self.saves + 4 * (whole_vgprs + most)).next_multiple_of(16);
        Stack { whole_vgprs, bytes, ..self }
    }

    /// Where the link is for as long as a function with a [`Shelf`] runs, so that its calls touch no memory.
    fn kept_link(&self) -> Option<(Operand, u32)> {
        self.shelf.filter(|_| self.returns).map(|_| (LINK, self.saves + 4 * self.whole_vgprs))
    }

    /// One past the last VGPR that a call passes, or saves another in.
    pub fn vgprs_of_calls(self, program: &Program) -> u32 {
        let last = |call| Saved::of(program, call, self).shelved.pop();
        let ends = calls(program).filter_map(last).map(|(_, place)| place.reg.number() + 1);
        ends.fold(passed_vgprs(program), u32::max)
    }
}

fn calls(program: &Program) -> impl Iterator<Item = &Inst> {
    program.insts.iter().filter(|inst| inst.op == Op::Call)
}

/// One past the last VGPR that is an argument or a result of a call.
pub fn passed_vgprs(program: &Program) -> u32 {
    let passed = |call: &Inst| LINK_VGPRS + call.imm.max(1 + call.results().len() as u32);
    calls(program).map(passed).max().unwrap_or(0)
}

/// Accesses the frame in other lanes than the active ones.
fn in_lanes(program: &mut Program, lanes: scoria_isa::Opcode, access: impl FnOnce(&mut Program)) {
    let active = TARGET.dword(1);
    program.emit(lanes, &[active], &[Operand::ONES]);
    access(program);
    program.emit(SMovB32, &[EXEC], &[active]);
}

fn access_whole(program: &mut Program, frame: &Frame, vgprs: &[(Operand, u32)], is_store: bool) {
    if !vgprs.is_empty() {
        in_lanes(program, SOrSaveexecB32, |program| {
            vgprs.iter().for_each(|&(run, at)| access_frame(program, frame, run, at, is_store))
        });
    }
}

fn whole_vgprs(frame: &Frame, stack: &Stack) -> Option<(Operand, u32)> {
    let all = Operand::fixed(frame.lane_slots, stack.whole_vgprs);
    (stack.whole_vgprs > 0).then_some((all, stack.saves))
}

pub fn enter(program: &mut Program, frame: &Frame, stack: &Stack) {
    access_whole(program, frame, whole_vgprs(frame, stack).as_slice(), true);
    access_whole(program, frame, stack.kept_link().as_slice(), true);
}

pub fn call(program: &mut Program, inst: &Inst, frame: &Frame, stack: &Stack, copier: &mut Copier) {
    let saved = Saved::of(program, inst, *stack);
    let keeps_link = stack.kept_link().is_some();
    let mut end = stack.saves + 4 * (stack.whole_vgprs + u32::from(keeps_link));
    let mut place = |run: Operand| {
        end += 4 * run.dwords();
        (run, end - 4 * run.dwords())
    };
    let vgprs: Vec<_> = saved.vgprs.iter().copied().map(&mut place).collect();
    let slots = (stack.lane_slots > 0).then(|| Operand::fixed(frame.lane_slots, stack.lane_slots));
    let link = (stack.returns && !keeps_link).then_some(LINK);
    let whole: Vec<_> = slots.into_iter().chain(link).map(&mut place).collect();
    let mut batches: Vec<_> = saved.sgprs.chunks(LANES).map(|batch| (batch, None)).collect();
    batches.iter_mut().rev().skip(1).for_each(|batch| batch.1 = Some(place(LINK)));

    vgprs.iter().for_each(|&(run, at)| access_frame(program, frame, run, at, true));
    access_whole(program, frame, &whole, true);
    for (batch, slot) in &batches {
        for (lane, &sgpr) in (0u32..).zip(*batch) {
            program.emit(VWritelaneB32, &[LINK], &[sgpr, lane.into()]);
        }
        access_whole(program, frame, slot.as_slice(), true);
    }
    for (index, argument) in (0..inst.imm).zip(program.sources(inst)) {
        copier.add(Operand::fixed(FUNCTION.reg.plus(index), 1), argument.plain().dword(0));
    }
    saved.shelved.iter().for_each(|&(vgpr, place)| copier.add(place, vgpr));
    copier.emit(program);
    jump_and_link(program, stack);
    saved.shelved.iter().for_each(|&(vgpr, place)| copier.add(vgpr, place));
    for (index, result) in (1..).zip(program.results(inst)) {
        let source = Operand::fixed(FUNCTION.reg.plus(index), 1);
        copier.add(Operand::fixed(result.reg, 1), source);
    }
    copier.emit(program);
    vgprs.iter().for_each(|&(run, at)| access_frame(program, frame, run, at, false));
    for (batch, slot) in batches.iter().rev() {
        access_whole(program, frame, slot.as_slice(), false);
        for (lane, &sgpr) in (0u32..).zip(*batch) {
            program.emit(VReadlaneB32, &[sgpr], &[LINK, lane.into()]);
        }
    }
    access_whole(program, frame, &whole, false);
}

/// The other program knows nothing of what is in flight.
fn settle(program: &mut Program) {
    let fence = Fence { registers: true, vector_stores: true, ..Fence::default() };
    program.push(Op::Fence, &[], &[]).imm = pack(fence);
}

fn jump_and_link(program: &mut Program, stack: &Stack) {
    let own = if stack.returns { STACK } else { Operand::ZERO };
    program.emit(SAddU32, &[STACK], &[own, stack.bytes.into()]);
    program.emit(SMovB32, &[CALLERS], &[EXEC]);
    program.emit(VReadfirstlaneB32, &[TARGET.dword(0)], &[FUNCTION]);
    program.emit(SMovB32, &[TARGET.dword(1)], &[stack.address_high.into()]);
    program.emit(VCmpxEqU32, &[], &[TARGET.dword(0), FUNCTION]);
    settle(program);
    program.emit(SSwappcB64, &[Operand::fixed(Reg::RETURN, 2)], &[TARGET]).flags = Flags::VOLATILE;
    if stack.returns {
        program.emit(SSubU32, &[STACK], &[STACK, stack.bytes.into()]);
    }
}

pub fn leave(program: &mut Program, frame: &Frame, stack: &Stack) {
    if let Some((run, at)) = whole_vgprs(frame, stack) {
        in_lanes(program, SXorSaveexecB32, |program| access_frame(program, frame, run, at, false));
    }
    access_whole(program, frame, stack.kept_link().as_slice(), false);
    let [low, high] = [0, 1].map(|half| TARGET.dword(half));
    program.emit(SMovB32, &[EXEC], &[CALLERS]);
    program.emit(VCmpNeU32, &[VCC], &[Operand::ZERO, FUNCTION]);
    program.emit(SFf1I32B32, &[low], &[VCC]);
    program.emit(SCmpLgU32, &[], &[VCC, Operand::ZERO]);
    program.emit(VReadlaneB32, &[low], &[FUNCTION, low]);
    program.emit(SMovB32, &[high], &[stack.address_high.into()]);
    program.emit(VCmpEqU32, &[VCC], &[low, FUNCTION]);
    program.emit(SCselectB32, &[low], &[low, RETURN]);
    program.emit(SCselectB32, &[EXEC], &[VCC, EXEC]);
    settle(program);
    program.emit(SSetpcB64, &[], &[TARGET]).flags = Flags::VOLATILE;
}
