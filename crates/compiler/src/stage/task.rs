//! Task shaders, and the payload that they leave for mesh shaders.
//!
//! A task shader is a compute shader on another ring than its mesh shaders. The firmware gives each
//! workgroup an entry of [`TaskRings`]. The workgroup fills the entry's payload, and ends by saying how
//! many mesh workgroups it wants. The graphics ring waits for that, and launches them with the same entry.

use scoria_hw::pm4::task::{DRAW_ENTRY_BYTES, READY_OFFSET};
use scoria_ir::{Access, Barrier, Builder, Io, Memory, Op, Scope, Slot, Space, Type, Value};

use super::outputs::Outputs;
use super::{Context, Frame, compute, mesh};
use crate::amd::{self, Address, Target, Transfer};
use crate::{Error, MeshCounts, Part, TaskRings, UserData};

pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
) -> Result<Frame, Error> {
    let reads_payload = part.shader.body.insts().iter().any(|inst| {
        matches!(inst.op, Op::Load | Op::Atomic) && Memory::from(inst.imm).space == Space::Payload
    });
    let mut outputs = Outputs::default();
    let frame = compute::build(context, b, part, |b, source| match source.inst.op {
        Op::LoadInput if Io::from(source.inst.imm).slot == Slot::DrawIndex => {
            Some(context.arguments.user(b, UserData::DrawId))
        }
        Op::Barrier if reads_payload => {
            let asked = Barrier::from(source.inst.imm);
            b.barrier(Barrier { buffers: asked.buffers || asked.shared, ..asked });
            Some(Value::NONE)
        }
        _ => outputs.gather(source),
    })?;

    let thread = compute::thread_index(context, b, part.shader.workgroup_size);
    let is_first = b.ieq_imm(thread, 0);
    let invocations = b.u32(frame.workgroup_size);
    mesh::count(context, b, is_first, &[(MeshCounts::TASK_INVOCATIONS, invocations)]);
    let (execution, memory) = (Scope::Workgroup, Scope::Device);
    b.barrier(Barrier { execution, memory, release: true, buffers: true, ..Barrier::default() });
    b.if_then(is_first, |b| request_meshes(context, b, &outputs));
    Ok(frame)
}

fn request_meshes(context: &Context<'_>, b: &mut Builder, outputs: &Outputs) {
    let mut counts = [0, 1, 2]
        .map(|axis| outputs.built_in(Slot::OutputCount, axis).get().unwrap_or_else(|| b.u32(0)));
    // The firmware is quicker to skip an empty draw that says so at once.
    let (least, zero) = (b.umin(counts[1], counts[2]), b.u32(0));
    let is_empty = b.ieq(least, zero);
    counts[0] = b.select(is_empty, zero, counts[0]);

    let (rings, number) = (TaskRings::of(&context.options.card), entry_number(context, b));
    let lap = b.ubitfield_imm(number, rings.entries.ilog2(), 1);
    let entry = entry_address(context, b, TaskRings::DRAW_RING, DRAW_ENTRY_BYTES as u32);
    let transfer = Transfer::new(Target::Global, Access::COHERENT | Access::VOLATILE);
    let (at, counts, ready) =
        (Address::new(entry, Value::NONE), b.vector(&counts), b.resize_unsigned(Type::B8, lap));
    amd::store(b, transfer, at, counts);
    amd::store(b, Transfer { offset: READY_OFFSET as u16, ..transfer }, at, ready);
}

/// How many entries were given out before the workgroup's. A task shader is told that of its dispatch.
fn entry_number(context: &Context<'_>, b: &mut Builder) -> Value {
    let first = context.arguments.user(b, UserData::TaskEntry);
    if context.stage != crate::HwStage::Task {
        return first;
    }
    let mut index = compute::workgroup_id(b, 2);
    for axis in [1, 0] {
        let count = context.arguments.user(b, UserData::WorkgroupCount(axis));
        let (rows, within) = (b.imul(index, count), compute::workgroup_id(b, axis.into()));
        index = b.iadd(rows, within);
    }
    b.iadd(first, index)
}

/// The workgroup's entry in the ring that starts so many bytes into [`TaskRings`].
fn entry_address(context: &Context<'_>, b: &mut Builder, ring: u32, stride: u32) -> Value {
    let (rings, number) = (TaskRings::of(&context.options.card), entry_number(context, b));
    let entry = b.and_imm(number, (rings.entries - 1).into());
    let (start, offset) =
        (context.arguments.user(b, UserData::TaskRings), b.imul_imm(entry, stride.into()));
    let start = b.iadd_imm(start, ring.into());
    let low = b.iadd(start, offset);
    context.arguments.widen(b, low)
}

/// The workgroup's payload, in either stage.
pub(super) fn payload(context: &Context<'_>, b: &mut Builder) -> Value {
    let ring = TaskRings::of(&context.options.card).payload_ring();
    entry_address(context, b, ring, TaskRings::PAYLOAD_STRIDE)
}
