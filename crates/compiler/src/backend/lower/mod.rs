//! Expands pseudo-instructions once registers are known, and loads M0 for those that read it.

mod calls;
mod copies;
mod exchange;
mod interpolate;
mod scan;

pub use calls::{LINK_VGPRS, Shelf, Stack, passed_vgprs, reserve_link};
use copies::Copier;
use interpolate::Parameters;
use scoria_isa::{Format, HardwareRegister, Opcode::*};

use super::memory_opcodes;
use super::mir::{BufferControl, Inst, Marks, Op, Operand, Program, Reg, pack};
use crate::abi::File;
use crate::amd::Target;

/// Where the things are that the allocator does not place.
pub struct Frame {
    /// The first of the VGPRs whose lanes hold spilled SGPRs.
    pub lane_slots: Reg,
    /// The first of the VGPRs that pseudo-instructions work in. They may overwrite every lane of those.
    pub work_vgprs: Reg,
    /// The offset in scratch of spilled VGPRs.
    pub scratch_slots: u32,
    pub scratch: Option<ScratchRegisters>,
    /// For a function.
    pub stack: Option<Stack>,
}

/// The arguments from which a wave finds its scratch.
#[derive(Clone, Copy)]
pub struct ScratchRegisters {
    pub ring: Reg,
    pub wave_offset: Reg,
}

/// How many VGPRs the expansions work in.
pub fn work_vgprs(program: &Program) -> u32 {
    let needed = |inst: &Inst| match inst.op {
        Op::Scan => 2,
        Op::PermuteAcross => 1,
        Op::Interpolate => program.sources(inst)[0].is_undefined().into(),
        _ => 0,
    };
    program.insts.iter().map(needed).max().unwrap_or(0)
}

pub fn lower_pseudo_instructions(program: &mut Program, frame: &Frame) {
    let mut copier = Copier::new();
    let mut parameters = Parameters::default();
    let predecessors = program.predecessors(File::Sgpr);
    // What M0 holds at the end of each block.
    let mut m0_after: Vec<Option<Operand>> = Vec::with_capacity(program.blocks.len());
    program.rebuild(|program, block, insts| {
        let arriving = predecessors
            .get(block)
            .iter()
            .map(|&from| m0_after.get(from as usize).copied().flatten());
        let mut m0 = arriving.reduce(|a, b| a.filter(|_| a == b)).flatten();
        if let (0, Some(scratch)) = (block, frame.scratch) {
            set_up_scratch(program, scratch);
        }
        if let (0, Some(stack)) = (block, &frame.stack) {
            calls::enter(program, frame, stack);
        }
        let start = program.insts.len();
        for inst in insts {
            if matches!(inst.op, Op::Scan | Op::PermuteAcross | Op::Interpolate | Op::Call) {
                program.follow(Some(inst));
            }
            match inst.op {
                Op::Start | Op::Phi | Op::Feed => {}
                Op::Copy | Op::Collect | Op::Split => {
                    parameters.note_copy(program, inst);
                    copy(program, inst, &mut copier)
                }
                Op::Spill | Op::Reload => access_slot(program, inst, frame),
                Op::Call | Op::Return => {
                    let stack = frame.stack.as_ref().expect("only a function has these");
                    match inst.op {
                        Op::Call => calls::call(program, inst, frame, stack, &mut copier),
                        _ => calls::leave(program, frame, stack),
                    }
                    m0 = None;
                }
                Op::Scan => scan::expand_scan(program, inst, frame.work_vgprs),
                Op::PermuteAcross => exchange::permute_across(program, inst, frame.work_vgprs),
                Op::DualExport => exchange::export_dual_source(program, inst),
                Op::Machine(LdsParamLoad) => {
                    load_m0(program, start, inst, &mut m0);
                    parameters.note_load(program, inst);
                    program.insts.push(*inst);
                }
                Op::Interpolate => {
                    load_m0(program, start, inst, &mut m0);
                    parameters.interpolate(program, inst, frame.work_vgprs);
                }
                Op::Machine(VDivFmasF32 | VDivFmasF64) => with_mask_in_vcc(program, inst),
                Op::Machine(_) | Op::Fence | Op::DataAddress => {
                    load_m0(program, start, inst, &mut m0);
                    let moves_to_exec = matches!(inst.opcode(), Some(SMovB32 | SMovB64))
                        && program.results(inst) == [program.exec()];
                    if !(moves_to_exec
                        && redirect(program, start, program.sources(inst)[0], program.exec()))
                    {
                        program.insts.push(*inst);
                    }
                }
            }
            program.follow(None);
        }
        m0_after.push(m0);
    });
}

fn copy(program: &mut Program, inst: &Inst, copier: &mut Copier) {
    let (results, sources) = (program.results(inst), program.sources(inst));
    if inst.op == Op::Copy {
        for (result, source) in results.iter().zip(sources) {
            (0..result.dwords())
                .for_each(|dword| copier.add(result.dword(dword), source.plain().dword(dword)));
        }
    } else {
        let dwords = |operand: &Operand| {
            let operand = operand.plain();
            (0..operand.dwords()).map(move |dword| operand.dword(dword))
        };
        for (result, source) in results.iter().flat_map(dwords).zip(sources.iter().flat_map(dwords))
        {
            copier.add(result, source);
        }
    }
    copier.emit(program);
}

/// Writes an instruction that can read its last source, a lane mask, only from VCC. The mask is there
/// unless another had VCC first, and then the two change places for the while.
fn with_mask_in_vcc(program: &mut Program, inst: &Inst) {
    let index = inst.sources().end - 1;
    let (mask, vcc) = (program.operands[index].plain(), program.mask(Reg::VCC));
    if mask.reg == Reg::VCC {
        return program.insts.push(*inst);
    }
    let (saved, copy) =
        (program.mask(Reg::SPARE), Op::Machine(program.by_wave([SMovB32, SMovB64])));
    program.push(copy, &[saved], &[vcc]);
    program.push(copy, &[vcc], &[mask]);
    program.operands[index] = vcc;
    program.insts.push(*inst);
    program.push(copy, &[vcc], &[saved]);
}

/// Makes the last instruction since `start` write `target`, if all it does is compute a `value` that
/// is about to die there.
fn redirect(program: &mut Program, start: usize, value: Operand, target: Operand) -> bool {
    let Some(last) = program.insts[start..].last() else { return false };
    let result = last.results().start;
    let redirects = last.format() == Some(Format::Sop2)
        && value.has(Marks::LAST)
        && program.operands[result].plain() == value.plain();
    if redirects {
        program.operands[result] = target;
    }
    redirects
}

fn load_m0(program: &mut Program, start: usize, inst: &Inst, m0: &mut Option<Operand>) {
    let Some(index) = inst.sources().last().filter(|&index| program.operands[index].has(Marks::M0))
    else {
        return;
    };
    let register = Operand::fixed(Reg::M0, 1);
    let source = std::mem::replace(&mut program.operands[index], register.with(Marks::M0));
    let value = Some(source.plain().at(Reg::UNASSIGNED));
    if std::mem::replace(m0, value) != value && !redirect(program, start, source, register) {
        program.emit(SMovB32, &[register], &[source.plain()]);
    }
}

fn set_up_scratch(program: &mut Program, scratch: ScratchRegisters) {
    let address = Operand::fixed(Reg::SPARE, 2);
    let (low, high) = (address.dword(0), address.dword(1));
    let ring = Operand::fixed(scratch.ring, 2);
    program.emit(SAddU32, &[low], &[ring.dword(0), Operand::fixed(scratch.wave_offset, 1)]);
    program.emit(SAddcU32, &[high], &[ring.dword(1), Operand::ZERO]);
    program.emit(SSextI32I16, &[high], &[high]);
    for (half, id) in
        [(low, HardwareRegister::FLAT_SCRATCH_LO), (high, HardwareRegister::FLAT_SCRATCH_HI)]
    {
        program.emit(SSetregB32, &[], &[half]).imm = HardwareRegister::whole(id).immediate().into();
    }
}

fn access_slot(program: &mut Program, inst: &Inst, frame: &Frame) {
    let value = program.operands[inst.operands().start];
    let is_store = inst.op == Op::Spill;
    if value.is_sgpr() {
        let lanes = program.mask_dwords * 32;
        for (dword, slot) in (inst.imm..inst.imm + value.dwords()).enumerate() {
            let (vgpr, lane) =
                (Operand::fixed(frame.lane_slots.plus(slot / lanes), 1), (slot % lanes).into());
            let sgpr = value.dword(dword as u32);
            if is_store {
                program.emit(VWritelaneB32, &[vgpr], &[sgpr, lane]);
            } else {
                program.emit(VReadlaneB32, &[sgpr], &[vgpr, lane]);
            }
        }
        return;
    }
    access_frame(program, frame, value, frame.scratch_slots + 4 * inst.imm, is_store);
}

/// Stores or loads adjoining VGPRs in the program's own scratch memory.
fn access_frame(program: &mut Program, frame: &Frame, value: Operand, at: u32, is_store: bool) {
    let start = match frame.stack {
        Some(Stack { returns: true, .. }) => Operand::fixed(Reg::STACK, 1),
        _ => Operand::UNDEFINED,
    };
    for first in (0..value.dwords()).step_by(4) {
        let piece = Operand::fixed(value.reg.plus(first), (value.dwords() - first).min(4));
        let mut offset = at + 4 * first;
        let (none, mut base) = (Operand::UNDEFINED, start);
        if offset > *program.isa.features().global_offsets.end() as u32 {
            base = Operand::fixed(Reg::SPARE, 1);
            let far = std::mem::take(&mut offset).into();
            match start.is_undefined() {
                true => _ = program.emit(SMovB32, &[base], &[far]),
                false => add_keeping_scc(program, base, start, far),
            }
        }
        let bytes = piece.dwords() * 4;
        let access = if is_store {
            program.emit(memory_opcodes::store(Target::Scratch, bytes), &[], &[none, piece, base])
        } else {
            program.emit(
                memory_opcodes::load(Target::Scratch, bytes),
                &[piece],
                &[none, none, base],
            )
        };
        access.imm = pack(BufferControl { offset: offset as u16, format: 0 });
    }
}

/// A spill may stand between a comparison and its branch. The stack pointer is even, so its sum with an even
/// offset has a bit to spare for SCC.
fn add_keeping_scc(program: &mut Program, sum: Operand, pointer: Operand, offset: Operand) {
    program.emit(SCselectB32, &[sum], &[1.into(), Operand::ZERO]);
    program.emit(SAddU32, &[sum], &[sum, pointer]);
    program.emit(SAddU32, &[sum], &[sum, offset]);
    program.emit(SBitcmp1B32, &[], &[sum, Operand::ZERO]);
    program.emit(SBitset0B32, &[sum], &[Operand::ZERO]);
}
