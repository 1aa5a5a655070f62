//! The stencil test, and the operations that follow it.

use scoria_hw::regs::*;
use scoria_sim_lanes::{Lanes, ballot, each, select, splat, vectorised};
use scoria_sim_mem::hazard::{Unit, Verb};
use scoria_sim_mem::{Fault, Port};

use super::depth::{Fragments, compare};
use super::surface::Surface;
use crate::registers::Registers;

pub struct Stencil {
    pub surface: Surface,
    /// Front, then back.
    faces: [Face; 2],
}

#[derive(Clone, Copy)]
struct Face {
    compare: CompareFrag,
    values: DB_STENCILREFMASK,
    on_fail: StencilOp,
    on_depth_fail: StencilOp,
    on_pass: StencilOp,
}

impl Stencil {
    pub fn new(registers: &Registers, surface: Surface) -> Stencil {
        let (control, ops) =
            (registers.get::<DB_DEPTH_CONTROL>(), registers.get::<DB_STENCIL_CONTROL>());
        let front = Face {
            compare: control.stencilfunc(),
            values: registers.get(),
            on_fail: ops.stencilfail(),
            on_depth_fail: ops.stencilzfail(),
            on_pass: ops.stencilzpass(),
        };
        let back = Face {
            compare: control.stencilfunc_bf(),
            values: DB_STENCILREFMASK(registers.get::<DB_STENCILREFMASK_BF>().0),
            on_fail: ops.stencilfail_bf(),
            on_depth_fail: ops.stencilzfail_bf(),
            on_pass: ops.stencilzpass_bf(),
        };
        let mut faces = [front, if control.backface_enable() { back } else { front }];
        if registers.get::<DB_DEPTH_VIEW>().stencil_read_only() {
            faces.iter_mut().for_each(|face| face.values = face.values.with_stencilwritemask(0));
        }
        Stencil { surface, faces }
    }
}

vectorised!(
    /// Tests `lanes` and updates the surface. Returns those that pass.
    pub fn test(
        stencil: &Stencil,
        port: &mut Port,
        fragments: &Fragments,
        lanes: u64,
        depth_passed: u64,
    ) -> Result<u64, Fault> {
        let face = &stencil.faces[usize::from(fragments.face.is_back)];
        let [reference, mask, write_mask, operand] = face.values.0.to_le_bytes().map(u32::from);
        let references = fragments.references.copied().unwrap_or(splat(reference));
        let places =
            stencil.surface.places(fragments.pixels, fragments.face.layer, fragments.sample);
        let mut loaded = [Lanes::ZERO];
        stencil.surface.load(port, (&places, lanes), &mut loaded)?;
        let [old] = &loaded;
        if face.compare != CompareFrag::ALWAYS {
            stencil.surface.note(port, (&places, lanes), Unit::Depth, Verb::Read);
        }
        let passed = lanes
            & compare(face.compare, &each(|l| references[l] & mask), &each(|l| old[l] & mask));

        let mut new = *old;
        for (op, lanes) in [
            (face.on_fail, lanes & !passed),
            (face.on_depth_fail, passed & !depth_passed),
            (face.on_pass, passed & depth_passed),
        ] {
            if op != StencilOp::KEEP && lanes != 0 {
                new = select(lanes, &apply(op, old, &references, operand), &new);
            }
        }
        let new = each(|lane| new[lane] & write_mask | old[lane] & !write_mask);
        if face.on_pass != StencilOp::KEEP && write_mask != 0 {
            stencil.surface.note(port, (&places, passed & depth_passed), Unit::Depth, Verb::Write);
        }
        stencil.surface.store(port, (&places, ballot(|lane| new[lane] != old[lane])), &[new])?;
        Ok(passed)
    }
);

/// Only the low byte of each result counts.
#[inline(always)]
fn apply(op: StencilOp, old: &Lanes, references: &Lanes, operand: u32) -> Lanes {
    match op {
        StencilOp::KEEP => *old,
        StencilOp::ZERO => Lanes::ZERO,
        StencilOp::ONES => splat(u32::MAX),
        StencilOp::REPLACE_TEST => *references,
        StencilOp::REPLACE_OP => splat(operand),
        StencilOp::ADD_CLAMP => each(|lane| (old[lane] + operand).min(0xff)),
        StencilOp::SUB_CLAMP => each(|lane| old[lane].saturating_sub(operand)),
        StencilOp::INVERT => each(|lane| !old[lane]),
        StencilOp::ADD_WRAP => each(|lane| old[lane] + operand),
        StencilOp::SUB_WRAP => each(|lane| old[lane].wrapping_sub(operand)),
        StencilOp::AND => each(|lane| old[lane] & operand),
        StencilOp::OR => each(|lane| old[lane] | operand),
        StencilOp::XOR => each(|lane| old[lane] ^ operand),
        StencilOp::NAND => each(|lane| !(old[lane] & operand)),
        StencilOp::NOR => each(|lane| !(old[lane] | operand)),
        _ => each(|lane| !(old[lane] ^ operand)),
    }
}
