//! What leaves the loops of a lowered shader: arithmetic, interpolation, and the loads of descriptors.

use scoria_ir::opt::{Holding, hoist_invariants};
use scoria_ir::{Body, Effect, Op, Shader, Stage, Value};

use crate::amd::{Intrinsic, Transfer};

/// The VGPRs that a nest of loops may hold for this. Each eight more can cost a wave of occupancy.
const MAX_VGPRS: u32 = 12;

pub(super) fn hoist(shader: &mut Shader) {
    let may_place_vertices = !shader.stage.is_ray_tracing()
        && !matches!(shader.stage, Stage::Fragment | Stage::Compute | Stage::Task);
    let is_argument =
        |body: &Body, value: Value| Intrinsic::of(&body[value]) == Some(Intrinsic::ScalarArgument);
    hoist_invariants(shader, MAX_VGPRS, |body, value| {
        let inst = &body[value];
        match (inst.op, Intrinsic::of(inst)) {
            (_, Some(Intrinsic::ScalarArgument | Intrinsic::VectorArgument)) => {
                Some(Holding::Nothing)
            }
            (Op::Pack, _) if is_argument(body, body.args(value)[0]) => Some(Holding::Nothing),
            (_, Some(Intrinsic::Fetch)) if Transfer::from(inst.imm).cannot_fault => {
                Some(Holding::Constants(inst.ty.bytes()))
            }
            // The order of products decides which one is fused, and with that the bits of a position.
            (Op::FMul, _) if may_place_vertices => None,
            _ => (body.effect(inst) == Effect::Pure).then(|| Holding::of_arithmetic(inst.op)),
        }
    });
}
