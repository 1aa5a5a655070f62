//! Compute shaders. The local invocation id arrives in v0 to v2.

use scoria_ir::{Builder, Io, Op, Slot, Value};

use super::arguments::{Trailing, trailing};
use super::{Context, Launch, scaled};

use crate::{Error, Part, UserData, amd};

const MAX_INVOCATIONS: u32 = 1024;

pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
) -> Result<Launch, Error> {
    let size = part.shader.workgroup_size;
    let invocations = size.iter().fold(1u32, |product, &size| product.saturating_mul(size));
    if !(1..=MAX_INVOCATIONS).contains(&invocations) {
        return Err(Error::Invalid("a workgroup must have 1 to 1,024 invocations"));
    }
    let waves = invocations.div_ceil(context.wave_size.lanes());
    context.append(b, part, |b, source| {
        let io = (source.inst.op == Op::LoadInput).then(|| Io::from(source.inst.imm))?;
        let axis = usize::from(io.component).min(2);
        Some(match io.slot {
            Slot::LocalInvocationId => local_id(b, size, axis),
            Slot::LocalInvocationIndex => {
                let [x, y, z] = [0, 1, 2].map(|axis| local_id(b, size, axis));
                let row = scaled(b, z, size[1], y);
                scaled(b, row, size[0], x)
            }
            Slot::WorkgroupId => trailing(
                b,
                [Trailing::WorkgroupX, Trailing::WorkgroupY, Trailing::WorkgroupZ][axis],
            ),
            Slot::NumWorkgroups => context.arguments.user(b, UserData::WorkgroupCount(axis as u8)),
            Slot::NumSubgroups => b.u32(waves),
            Slot::SubgroupId if waves == 1 => b.u32(0),
            Slot::SubgroupId => {
                let info = trailing(b, Trailing::WorkgroupInfo);
                b.ubitfield_imm(info, 20, 5)
            }
            _ => return None,
        })
    });
    Ok(Launch::Compute { size, lds_bytes: part.shader.shared_size })
}

fn local_id(b: &mut Builder, size: [u32; 3], axis: usize) -> Value {
    if size[axis] == 1 { b.u32(0) } else { amd::bounded_vgpr(b, axis as u8, size[axis] - 1) }
}
