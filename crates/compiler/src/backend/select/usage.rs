//! How each value is used, and what the body as a whole asks of its lanes. One backward sweep.
//!
//! Fusing changes how a result rounds, and depends on how values are used. Programs draw the same
//! vertices with two shaders and expect the same depths, often without asking for invariance. So the
//! arithmetic behind a position is fused as if nothing else read it.

use scoria_ir::{Body, Effect, Flags, Op, Value};
use scoria_isa::ExportTarget;

use crate::amd::{ExportFields, Intrinsic, Target, Transfer};

#[derive(Clone, Copy, Default)]
pub struct Uses {
    /// Stops counting at its limit.
    pub count: u8,
    /// Something reads the value other than an addition that could fuse with it.
    pub beyond_addition: bool,
    /// If the value feeds the position, the same two facts of only those uses that do too.
    pub for_position: Option<(u8, bool)>,
    /// A bit for each component that is read.
    pub components: u16,
    /// A product of matrices multiplies it.
    pub is_factor: bool,
}

pub struct Usage {
    pub uses: Vec<Uses>,
    pub arguments: Vec<Value>,
    /// The last instruction that needs whole quads to be active, if any does.
    pub last_quad_op: Option<Value>,
    /// Only ends of arms follow this instruction.
    pub last_work: Value,
    pub discards_in_loop: bool,
    /// The last instruction, while there are helpers, that a terminated lane must not run as one.
    pub last_barred_to_helpers: Value,
    /// Something besides an export would behave differently if helper lanes were active.
    pub sees_helpers: bool,
}

impl Usage {
    /// How many uses of `value` have a say in what `user` fuses, and whether one is beyond an addition.
    pub fn seen_by(&self, user: Value, value: Value) -> (u8, bool) {
        let uses = self.uses[value.index()];
        let for_position = self.uses[user.index()].for_position.and(uses.for_position);
        for_position.unwrap_or((uses.count, uses.beyond_addition))
    }
}

pub fn find_usage(body: &Body, whole_quads: bool) -> Usage {
    let mut uses = vec![Uses::default(); body.value_count()];
    let mut arguments = Vec::new();
    let mut last_lane_op = None;
    let mut needs_quads = whole_quads;
    let mut discards_in_loop = false;
    let mut sees_helpers = false;
    let (mut loop_depth, mut if_depth) = (0, 0);
    let mut last_barred = None;
    for value in body.values().rev() {
        let inst = &body[value];
        let mut components = u16::MAX;
        let mut beyond_addition = true;
        match inst.op {
            Op::Extract => components = 1 << inst.imm,
            Op::FAdd => beyond_addition = inst.flags().contains(Flags::EXACT),
            Op::FNeg => beyond_addition = uses[value.index()].beyond_addition,
            op if op.is_alu() => {}
            Op::MatrixProduct => {
                body.args(value)[..2].iter().for_each(|it| uses[it.index()].is_factor = true);
            }
            Op::EndIf => if_depth += 1,
            Op::If => if_depth -= 1,
            Op::EndLoop => loop_depth += 1,
            Op::Loop => loop_depth -= 1,
            Op::Demote | Op::Terminate => {
                discards_in_loop |= loop_depth > 0;
                sees_helpers = true;
            }
            op => {
                let effect = body.info(inst).effect;
                let is_output = matches!(
                    Intrinsic::of(inst),
                    Some(
                        Intrinsic::Export
                            | Intrinsic::DualExport
                            | Intrinsic::PassOn
                            | Intrinsic::Jump
                    )
                );
                if Intrinsic::of(inst) == Some(Intrinsic::Export)
                    && u32::from(ExportFields::from(inst.imm).target)
                        == ExportTarget::Position(0).code()
                    || Intrinsic::of(inst) == Some(Intrinsic::MarkPosition)
                {
                    mark_position(body, value, &mut uses);
                }
                sees_helpers |= op == Op::IsHelper || (effect == Effect::Write && !is_output);
                // Lane operations stay on one side of the switch, so they agree on who is active.
                if matches!(effect, Effect::Derivative | Effect::Lanes)
                    || (whole_quads && op == Op::IsHelper)
                {
                    last_lane_op.get_or_insert(value);
                }
                needs_quads |=
                    effect == Effect::Derivative || matches!(op, Op::QuadBroadcast | Op::QuadSwap);
                if let Some(Intrinsic::ScalarArgument | Intrinsic::VectorArgument) =
                    Intrinsic::of(inst)
                {
                    arguments.push(value);
                }
            }
        }
        if last_lane_op.is_none() && loop_depth + if_depth == 0 {
            last_barred = None;
        } else if last_barred.is_none() && may_be_guarded(body, value) {
            last_barred = Some(value);
        }
        let for_position = uses[value.index()].for_position;
        for arg in body.args(value) {
            let uses = &mut uses[arg.index()];
            uses.count = uses.count.saturating_add(1);
            uses.components |= components;
            uses.beyond_addition |= beyond_addition;
            if let (Some(own), Some((count, beyond))) = (for_position, &mut uses.for_position) {
                *count = count.saturating_add(1);
                *beyond |= if inst.op == Op::FNeg { own.1 } else { beyond_addition };
            }
        }
    }
    let is_work = |&value: &Value| {
        !body[value].op.is_placeless() && !matches!(body[value].op, Op::Else | Op::EndIf)
    };
    Usage {
        last_work: body.values().rfind(is_work).unwrap_or_default(),
        uses,
        arguments,
        last_quad_op: last_lane_op.filter(|_| needs_quads),
        discards_in_loop,
        last_barred_to_helpers: last_barred.unwrap_or_default(),
        sees_helpers,
    }
}

fn mark_position(body: &Body, export: Value, uses: &mut [Uses]) {
    let mut pending = Vec::with_capacity(32);
    pending.push(export);
    while let Some(value) = pending.pop() {
        if uses[value.index()].for_position.replace((0, false)).is_none() {
            pending.extend_from_slice(body.args(value));
        }
    }
}

/// Whether a discard before this may be what keeps a lane from hanging, faulting or changing its result.
fn may_be_guarded(body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match (inst.op, Intrinsic::of(inst)) {
        (Op::QuadBroadcast | Op::QuadSwap, _) => false,
        (Op::EndLoop, _) | (_, Some(Intrinsic::AssumeUniform)) => true,
        (_, Some(Intrinsic::Fetch | Intrinsic::Load)) => {
            Transfer::from(inst.imm).target == Target::Global
                && body.as_const(body.args(value)[2]).is_none()
        }
        _ => body.info(inst).effect == Effect::Lanes,
    }
}
