//! Where the outputs of a mesh shader wait until they are exported.
//!
//! Thread `n` exports vertex `n` and primitive `n`. A component that only invocation `n` writes for them
//! stays in its register. Any other goes through LDS and, once that is full, through a ring in memory.

use scoria_ir::{Access, Builder, Io, Local, Op, QuadShape, Shader, Slot, Source, Type, Value};

use super::memory::{load_lds, store_lds};
use super::outputs::Outputs;
use super::{Context, ngg, scaled};
use crate::amd::{self, Address, Target, Transfer};
use crate::{Error, MeshOutputRing, UserData};

/// All that a mesh workgroup can address (Mesa's `ac_nir_lower_ngg_mesh.c`).
const LDS_BYTES: u32 = 32 * 1024;

#[derive(Clone, Copy)]
enum Home {
    Register(Local),
    /// In a record for each vertex or primitive.
    Lds {
        offset: u32,
        stride: u32,
    },
    /// In an array, so many bytes into the workgroup's entry.
    Ring(u32),
}

pub(super) struct Homes {
    /// Sorted by place.
    components: Vec<(Io, Home)>,
    pub lds_end: u32,
    ring_bytes: u32,
}

/// Each component that is written, sorted by place, and whether invocations may touch each other's.
fn components(shader: &Shader) -> Vec<(Io, bool)> {
    let body = &shader.body;
    let is_row = shader.workgroup_size.is_some_and(|size| size[1..] == [1, 1]);
    let is_thread = |index: Value| {
        let io = Io::from(body[index].imm);
        let is_index = io.slot == Slot::LocalInvocationIndex
            || is_row && (io.slot, io.component) == (Slot::LocalInvocationId, 0);
        body[index].op == Op::LoadInput && is_index && shader.quad_shape != Some(QuadShape::Square)
    };
    let accesses =
        body.values().filter(|&it| matches!(body[it].op, Op::LoadOutput | Op::StoreOutput));
    let mut found: Vec<_> = accesses
        .map(|access| (Io::from(body[access].imm), !is_thread(body.args(access)[0])))
        .filter(|(io, _)| io.slot != Slot::OutputCount)
        .collect();
    found.sort_unstable_by_key(|&(io, is_shared)| (io.place(), !is_shared));
    found.dedup_by_key(|(io, _)| io.place());
    found
}

impl Homes {
    /// The outputs take the LDS from `lds_start` on.
    pub fn plan(b: &mut Builder, shader: &Shader, lds_start: u32) -> Result<Homes, Error> {
        if lds_start > LDS_BYTES {
            return Err(Error::Invalid("a mesh shader has more than 32 KiB of shared memory"));
        }
        let all = components(shader);
        let mut homes = Homes { components: Vec::new(), lds_end: lds_start, ring_bytes: 0 };
        let modes = shader.geometry;
        for (per_primitive, count) in [(true, modes.max_primitives), (false, modes.max_vertices)] {
            let own = all.iter().filter(|(io, _)| io.per_primitive == per_primitive);
            let (array_bytes, wanted) =
                (4 * count.max(1), own.clone().filter(|it| it.1).count() as u32);
            let room = (LDS_BYTES - homes.lds_end) / array_bytes;
            // An odd number of dwords, so that neighbouring lanes use different banks.
            let dwords = if wanted == 0 { 0 } else { (wanted | 1).min(room) };
            let mut offsets = (homes.lds_end..).step_by(4).take(dwords as usize);
            homes.lds_end += dwords * array_bytes;
            for &(io, is_shared) in own {
                let home = match is_shared.then(|| offsets.next()) {
                    None => Home::Register(b.local(Type::B32, 1)),
                    Some(Some(offset)) => Home::Lds { offset, stride: 4 * dwords },
                    Some(None) => {
                        homes.ring_bytes += array_bytes;
                        Home::Ring(homes.ring_bytes - array_bytes)
                    }
                };
                homes.components.push((io, home));
            }
        }
        if homes.ring_bytes > MeshOutputRing::ENTRY_BYTES {
            return Err(Error::Invalid("a mesh shader has more outputs than the device's limit"));
        }
        homes.components.sort_unstable_by_key(|(io, _)| io.place());
        Ok(homes)
    }

    pub fn has_shared(&self) -> bool {
        self.components.iter().any(|(_, home)| !matches!(home, Home::Register(_)))
    }

    pub fn uses_ring(&self) -> bool {
        self.ring_bytes > 0
    }

    /// Replaces a `LoadOutput` or a `StoreOutput`.
    pub fn access(&self, context: &Context<'_>, b: &mut Builder, source: Source<'_>) -> Value {
        let place = Io::from(source.inst.imm).place();
        let found = self.components.binary_search_by_key(&place, |(io, _)| io.place());
        let home = self.components[found.expect("each component has a home")].1;
        let index = source.args[0].get().unwrap_or_else(|| b.u32(0));
        let Some(&value) = source.args.get(1) else { return home.load(context, b, index) };
        match home {
            Home::Register(local) => b.set(local, value),
            Home::Lds { offset, stride } => {
                let record = record(b, index, stride);
                store_lds(b, record, offset, value);
            }
            Home::Ring(array) => {
                let (transfer, at) = in_ring(context, b, array, index);
                amd::store(b, transfer, at, value);
            }
        }
        Value::NONE
    }

    /// The outputs of the thread's vertex, or of its primitive.
    pub fn collect(
        &self,
        context: &Context<'_>,
        b: &mut Builder,
        thread: Value,
        per_primitive: bool,
    ) -> Outputs {
        let mut outputs = Outputs::default();
        for (io, home) in self.components.iter().filter(|it| it.0.per_primitive == per_primitive) {
            outputs.set(io.place(), home.load(context, b, thread));
        }
        outputs
    }
}

impl Home {
    fn load(self, context: &Context<'_>, b: &mut Builder, index: Value) -> Value {
        match self {
            Home::Register(local) => b.get(local),
            Home::Lds { offset, stride } => {
                let record = record(b, index, stride);
                load_lds(b, record, offset)
            }
            Home::Ring(array) => {
                let (transfer, at) = in_ring(context, b, array, index);
                amd::load(b, Type::B32, transfer, at)
            }
        }
    }
}

fn record(b: &mut Builder, index: Value, stride: u32) -> Value {
    let zero = b.u32(0);
    scaled(b, index, stride, zero)
}

/// The hardware numbers the workgroups in flight, and so gives each an entry.
fn in_ring(
    context: &Context<'_>,
    b: &mut Builder,
    array: u32,
    index: Value,
) -> (Transfer, Address) {
    let id = ngg::ordered_id(b);
    let entry = b.and_imm(id, (MeshOutputRing::ENTRIES - 1).into());
    let (start, offset) = (
        context.arguments.user(b, UserData::MeshOutputRing),
        b.imul_imm(entry, MeshOutputRing::ENTRY_BYTES.into()),
    );
    let (low, array) = (b.iadd(start, offset), b.u32(array));
    let at = Address::new(context.arguments.widen(b, low), scaled(b, index, 4, array));
    (Transfer::new(Target::Global, Access::COHERENT), at)
}
