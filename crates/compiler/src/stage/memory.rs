//! Descriptors, buffers, push constants and the other address spaces.

use scoria_hw::descriptor::BufferDescriptor;
use scoria_ir::{
    Access, AtomicOp, Barrier, Builder, Memory, Op, ResourceKind, Scope, Source, Space, Type,
    Value, Values,
};

use super::arguments::push_dwords;
use super::{Context, rays, task};
use crate::amd::{self, Address, Target, Transfer};
use crate::backend::memory_opcodes;
use crate::{Part, ResourceInfo, UserData};

/// The dword of a buffer descriptor that holds its size.
pub(super) const NUM_RECORDS: u32 = 2;

/// Replaces a `Load`, `Store`, `Atomic` or `BufferSize`.
pub(super) fn lower(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    source: Source<'_>,
) -> Value {
    let (mut memory, ty) = (Memory::from(source.inst.imm), source.inst.ty);
    let arg = |index: usize| source.args.get(index).copied().unwrap_or_default();
    let (element, offset) = (arg(0), arg(1));
    let (target, at) = match memory.space {
        Space::Buffer => {
            let resource = &part.resources[usize::from(memory.resource)];
            let kind = part.shader.resources[usize::from(memory.resource)].kind;
            if kind == ResourceKind::AccelerationStructure {
                let halves = descriptor(context, b, resource, element, Access::NON_UNIFORM, 0, 2);
                let halves = b.components(halves);
                return b.pack(halves[0], halves[1]);
            }
            if resource.inline {
                // Only a storage buffer has a length to ask for, but a module may not match its layout.
                if source.inst.op == Op::BufferSize {
                    return b.u32(0);
                }
                let (table, start) =
                    (context.arguments.pointer(b, resource.table), b.u32(resource.offset));
                (Target::Global, Address::new(table, b.iadd_no_wrap(offset, start)))
            } else {
                let descriptor = descriptor(context, b, resource, element, memory.access, 0, 4);
                if source.inst.op == Op::BufferSize {
                    return exact_size(b, descriptor);
                }
                (Target::Buffer, Address::new(descriptor, offset))
            }
        }
        Space::PushConstant => match fixed_push_constant(context, b, ty, offset) {
            Some(value) => return value,
            None => (
                Target::Global,
                Address::new(context.arguments.pointer(b, UserData::PushConstants), offset),
            ),
        },
        Space::Constant => {
            let start = b.u32(context.constant_data_offset(part.shader.stage));
            (Target::Global, Address::new(amd::constant_data(b), b.iadd_no_wrap(offset, start)))
        }
        Space::Shared => (Target::Shared, Address::new(Value::NONE, offset)),
        Space::Scratch | Space::RayPayload => {
            let start = match memory.space {
                Space::Scratch => rays::frame(b, part.shader.stage),
                _ => rays::payload(b),
            };
            (Target::Scratch, Address::new(Value::NONE, b.iadd_no_wrap(start, offset)))
        }
        Space::Payload => {
            // Other cores write and read the ring, and no cache is flushed between them.
            memory.access = (memory.access - Access::READ_ONLY) | Access::COHERENT;
            (Target::Global, Address::new(task::payload(context, b), offset))
        }
        Space::Global => (Target::Global, Address::new(offset, Value::NONE)),
    };
    // The descriptor of a uniform buffer has the address of the twin already.
    let may_be_unbound = part.shader.sparse_buffers
        && match (memory.space, target) {
            (Space::Buffer, Target::Buffer) => {
                part.shader.resources[usize::from(memory.resource)].kind
                    != ResourceKind::UniformBuffer
            }
            (space, _) => space == Space::Global,
        };
    let transfer = Transfer {
        align: memory.align,
        may_be_unbound,
        atomic: memory.atomic,
        ..Transfer::new(target, memory.access)
    };
    match source.inst.op {
        Op::Store => {
            amd::store(b, transfer, at, arg(2));
            Value::NONE
        }
        // A payload has the atomics of shared memory, of which global memory lacks some.
        Op::Atomic
            if memory.space == Space::Payload
                && memory_opcodes::atomic(
                    context.isa(),
                    target,
                    memory.atomic,
                    ty.bits() / 32,
                    true,
                )
                .is_none() =>
        {
            float_atomic_in_loop(b, transfer, at, arg(2))
        }
        Op::Atomic => amd::atomic(b, transfer, at, arg(2), arg(3)),
        _ => amd::load(b, ty, transfer, at),
    }
}

/// Exchanges until no other lane has come in between.
fn float_atomic_in_loop(b: &mut Builder, transfer: Transfer, at: Address, operand: Value) -> Value {
    let op = match transfer.atomic {
        AtomicOp::FMin => Op::FMin,
        AtomicOp::FMax => Op::FMax,
        _ => Op::FAdd,
    };
    let first = amd::load(b, b.ty(operand), transfer, at);
    b.begin_loop();
    let expected = b.loop_phi(first);
    let new = b.alu(op, &[expected, operand]);
    let exchange = Transfer { atomic: AtomicOp::CompareExchange, ..transfer };
    let found = amd::atomic(b, exchange, at, new, expected);
    let is_done = b.ieq(found, expected);
    b.break_if(is_done);
    b.set_next(expected, found);
    b.end_loop();
    b.exit_phi(&[found])
}

/// The size that was given to [`BufferDescriptor::padded`].
fn exact_size(b: &mut Builder, descriptor: Value) -> Value {
    let padded = b.extract(descriptor, NUM_RECORDS);
    let note = b.extract(descriptor, BufferDescriptor::PADDING_DWORD);
    let padding = b.and_imm(note, BufferDescriptor::PADDING_MASK.into());
    b.isub(padded, padding)
}

/// Loads `dwords` of a descriptor, from `within` bytes into one element of a resource.
pub(super) fn descriptor(
    context: &Context<'_>,
    b: &mut Builder,
    resource: &ResourceInfo,
    element: Value,
    access: Access,
    within: u32,
    dwords: u32,
) -> Value {
    let table = context.arguments.pointer(b, resource.table);
    let (ty, first) = (Type::vector(32, dwords), resource.offset + within);
    if element.is_none() {
        return amd::load_fixed(b, ty, table, first);
    }
    let element = if access.contains(Access::NON_UNIFORM) {
        element
    } else {
        if access.contains(Access::CHECKED) {
            amd::check_uniform(b, element);
        }
        amd::assume_uniform(b, element)
    };
    let (start, first) = (b.imul_imm(element, resource.stride.into()), b.u32(first));
    let offset = b.iadd_no_wrap(start, first);
    amd::load_constant(b, ty, table, offset)
}

/// Reads push constants at a constant offset: from registers where they have them, and otherwise
/// by whole aligned blocks, so that neighbours share a load.
fn fixed_push_constant(
    context: &Context<'_>,
    b: &mut Builder,
    ty: Type,
    offset: Value,
) -> Option<Value> {
    let offset = b.as_const(offset);
    let read = |dword: u32| {
        let value = u8::try_from(dword).ok().map(UserData::PushConstant);
        value.and_then(|value| context.arguments.in_register(b, value)).unwrap_or_else(|| {
            let table = context.arguments.pointer(b, UserData::PushConstants);
            let block = amd::load_fixed(b, Type::vector(32, 4), table, dword / 4 * 16);
            b.extract(block, dword % 4)
        })
    };
    let dwords: Values = push_dwords(ty, offset)?.map(read).collect();
    let parts = b.regroup(&dwords, ty.element());
    let skipped = (offset? % 4) as usize / ty.element().bytes() as usize;
    Some(b.vector(&parts[skipped..][..ty.components() as usize]))
}

/// Reads a dword of the LDS that a stage lays out for itself.
pub(super) fn load_lds(b: &mut Builder, base: Value, offset: u32) -> Value {
    let at = Address::new(Value::NONE, b.iadd_imm(base, offset.into()));
    amd::load(b, Type::B32, Transfer::new(Target::Shared, Access::empty()), at)
}

pub(super) fn store_lds(b: &mut Builder, base: Value, offset: u32, value: Value) {
    let at = Address::new(Value::NONE, b.iadd_imm(base, offset.into()));
    amd::store(b, Transfer::new(Target::Shared, Access::empty()), at, value);
}

/// Waits until the rest of the device can see what has been stored.
pub(super) fn release_stores(b: &mut Builder) {
    let memory = Scope::Device;
    b.barrier(Barrier { memory, release: true, buffers: true, images: true, ..Barrier::default() });
}
