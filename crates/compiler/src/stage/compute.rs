//! Compute shaders. The local invocation id arrives in v0 to v2, or packed in v0.

use scoria_ir::{Body, Builder, Io, Op, QuadShape, Slot, Source, Type, Value, Values};
use scoria_isa::{Opcode, WaveSize};

use super::arguments::{Trailing, trailing};
use super::memory::{load_lds, store_lds};
use super::{Context, Frame, MAX_LDS_BYTES, scaled, workgroup};

use crate::abi::File;
use crate::{Error, Launch, Part, UserData, amd};

pub(super) const MAX_INVOCATIONS: u32 = 1024;
/// The waves of a workgroup, in [`Trailing::WorkgroupInfo`] (Mesa's `ac_nir_lower_intrinsics_to_args.c`).
const WAVE_COUNT_MASK: u64 = 0x3f;
/// The bits of each local id, where they are packed.
const PACKED_ID_BITS: u32 = 10;
/// The LDS through which the lanes of a wave64 exchange a dword each.
const EXCHANGE_BYTES: u32 = 64 * 4;

/// `lower_own` replaces what is particular to a stage that runs as a compute shader.
pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    mut lower_own: impl FnMut(&mut Builder, Source<'_>) -> Option<Value>,
) -> Result<Frame, Error> {
    let size = part.shader.workgroup_size;
    let invocations = part.shader.invocations().unwrap_or(MAX_INVOCATIONS);
    if !(1..=MAX_INVOCATIONS).contains(&invocations) {
        return Err(Error::Invalid("a workgroup must have 1 to 1,024 invocations"));
    }
    let waves = invocations.div_ceil(context.wave_size.lanes());
    let (body, exchange) = (&part.shader.body, part.shader.shared_size.next_multiple_of(4));
    let exchanges = context.wave_size == WaveSize::Wave64
        && !Opcode::VPermlane64B32.exists_in(context.isa())
        && exchange + waves * EXCHANGE_BYTES <= MAX_LDS_BYTES;
    let has_squares = part.shader.quad_shape == Some(QuadShape::Square);
    let mut lds_bytes = part.shader.shared_size;
    context.append(b, part, |b, source| {
        if let Some(own) = lower_own(b, source) {
            return Some(own);
        }
        if exchanges && may_cross_halves(body, source.value) {
            lds_bytes = exchange + waves * EXCHANGE_BYTES;
            return Some(shuffle_through_lds(b, source, waves, exchange));
        }
        let io = (source.inst.op == Op::LoadInput).then(|| Io::from(source.inst.imm))?;
        let axis = usize::from(io.component).min(2);
        Some(match io.slot {
            Slot::LocalInvocationId | Slot::LocalInvocationIndex if has_squares => {
                let thread = thread_index(context, b, size);
                workgroup::invocation(b, part.shader, io, thread)?
            }
            Slot::LocalInvocationId => local_id(context, b, size, axis),
            Slot::LocalInvocationIndex => thread_index(context, b, size),
            Slot::WorkgroupSize => extent(context, b, size, axis),
            Slot::WorkgroupId => workgroup_id(b, axis),
            Slot::NumWorkgroups => context.arguments.user(b, UserData::WorkgroupCount(axis as u8)),
            Slot::NumSubgroups if size.is_some() => b.u32(waves),
            Slot::NumSubgroups => {
                let info = trailing(b, Trailing::WorkgroupInfo);
                b.and_imm(info, WAVE_COUNT_MASK)
            }
            Slot::SubgroupId => wave_index(b, waves),
            _ => return None,
        })
    });
    Ok(Frame { launch: Launch::Compute, workgroup_size: invocations, lds_bytes })
}

pub(super) fn workgroup_id(b: &mut Builder, axis: usize) -> Value {
    trailing(b, [Trailing::WorkgroupX, Trailing::WorkgroupY, Trailing::WorkgroupZ][axis])
}

pub(super) fn thread_index(
    context: &Context<'_>,
    b: &mut Builder,
    size: Option<[u32; 3]>,
) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| local_id(context, b, size, axis));
    let row = step(context, b, size, 1, z, y);
    step(context, b, size, 0, row, x)
}

fn local_id(context: &Context<'_>, b: &mut Builder, size: Option<[u32; 3]>, axis: usize) -> Value {
    let extents = size.unwrap_or([MAX_INVOCATIONS; 3]);
    let is_alone = axis == 0 && extents[1..] == [1, 1];
    match extents[axis] - 1 {
        0 => b.u32(0),
        largest if context.features().packed_local_ids && !is_alone => {
            let ids = amd::register(b, File::Vgpr, 0);
            b.ubitfield_imm(ids, PACKED_ID_BITS * axis as u32, largest.ilog2() + 1)
        }
        largest => amd::bounded_vgpr(b, axis as u8, largest),
    }
}

fn extent(context: &Context<'_>, b: &mut Builder, size: Option<[u32; 3]>, axis: usize) -> Value {
    match size {
        Some(size) => b.u32(size[axis]),
        None => context.arguments.user(b, UserData::WorkgroupSize(axis as u8)),
    }
}

/// `index` times the workgroup's extent along an axis, plus `addend`.
fn step(
    context: &Context<'_>,
    b: &mut Builder,
    size: Option<[u32; 3]>,
    axis: usize,
    index: Value,
    addend: Value,
) -> Value {
    if let Some(size) = size {
        return scaled(b, index, size[axis], addend);
    }
    let extent = extent(context, b, size, axis);
    amd::alu(b, Opcode::VMadU32U24, &[index, extent, addend])
}

fn wave_index(b: &mut Builder, waves: u32) -> Value {
    if waves == 1 {
        return b.u32(0);
    }
    let info = trailing(b, Trailing::WorkgroupInfo);
    b.ubitfield_imm(info, 20, 5)
}

/// Whether this is a shuffle in which lanes may each read their own choice from the other half of a wave64.
fn may_cross_halves(body: &Body, value: Value) -> bool {
    let lane = || body.as_const(body.args(value)[1]);
    match body[value].op {
        Op::Shuffle => lane().is_none(),
        Op::ShuffleXor => lane().is_none_or(|mask| mask >= 32),
        _ => false,
    }
}

/// The permute unit reaches only 32 lanes, but LDS reaches all, and serves a wave's accesses in order.
fn shuffle_through_lds(b: &mut Builder, source: Source<'_>, waves: u32, start: u32) -> Value {
    let (ty, own) = (source.inst.ty, amd::lane_index(b));
    let other =
        if source.inst.op == Op::Shuffle { source.args[1] } else { b.xor(own, source.args[1]) };
    let wave = wave_index(b, waves);
    let base = b.imul_imm(wave, EXCHANGE_BYTES.into());
    let [own, other] = [own, b.and_imm(other, 63)].map(|lane| scaled(b, lane, 4, base));
    let dwords = b.regroup(&source.args[..1], Type::B32);
    let exchange = |dword| {
        store_lds(b, own, start, dword);
        load_lds(b, other, start)
    };
    let dwords: Values = dwords.into_iter().map(exchange).collect();
    b.regroup(&dwords, ty)[0]
}
