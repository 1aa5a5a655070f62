//! How a program's user data is written: worked out once, so that a draw only copies values.
//!
//! A recorder keeps every value that a shader may ask for in one [`Table`]. A program knows which
//! slots of it go to which registers, as runs that each take one packet.

use std::sync::Arc;

use scoria_binary::{Binary, HwStage, MAX_PUSH_CONSTANT_BYTES, MAX_SETS, UserData};
use scoria_hw::chip::Generation;
use scoria_hw::pm4;
use scoria_hw::regs::Space;
use smallvec::SmallVec;

use crate::BindPoint;
use crate::launch_registers::sgpr_register;

/// An index into a [`Table`].
pub(crate) type Slot = u8;
/// The push constants, then each bind point's sets and dynamic buffers, then a launch's
/// workgroup size, then what is derived. The sets for rays come last, since no [`Plan`] names them.
pub(crate) type Table = [u32; FIRST_RAY_SET + 2 * MAX_SETS];
const FIRST_RAY_SET: usize = 1 << Slot::BITS;

pub(crate) const PUSH_DWORDS: usize = MAX_PUSH_CONSTANT_BYTES as usize / 4;
pub(crate) const WORKGROUP_SIZE_SLOT: usize = PUSH_DWORDS + 4 * MAX_SETS;
const FIRST_DERIVED: usize = WORKGROUP_SIZE_SLOT + 3;

bitflags::bitflags! {
    /// The things that user data is made from.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Inputs: u8 {
        /// What changes only with the program.
        const PROGRAM = 1;
        const SETS = 1 << 1;
        const PUSH_CONSTANTS = 1 << 2;
        const VERTEX_BUFFERS = 1 << 3;
        const GRAPHICS_STATE = 1 << 4;
        const WORKGROUP_SIZE = 1 << 5;
    }
}

pub(crate) fn set_slot(point: BindPoint, set: usize) -> usize {
    match point {
        BindPoint::Rays => FIRST_RAY_SET + set,
        _ => PUSH_DWORDS + 2 * MAX_SETS * point as usize + set,
    }
}

pub(crate) fn dynamic_buffers_slot(point: BindPoint, set: usize) -> usize {
    set_slot(point, set) + MAX_SETS
}

/// Where a value is kept, and what it is made from. `None` for what a draw, a dispatch or the
/// program's own packets write.
fn locate(value: UserData, stage: HwStage) -> Option<(Slot, Inputs)> {
    use UserData::*;
    let point = if stage == HwStage::Compute { BindPoint::Compute } else { BindPoint::Graphics };
    let (slot, inputs) = match value {
        BaseVertex | BaseInstance | DrawId | ViewIndex | WorkgroupCount(_) | TaskEntry
        | ShaderTablesLo | ShaderTablesHi | NextPart => {
            return None;
        }
        PushConstant(index) => (index.into(), Inputs::PUSH_CONSTANTS),
        Set(set) => (set_slot(point, set.into()), Inputs::SETS),
        DynamicBuffers(set) => (dynamic_buffers_slot(point, set.into()), Inputs::SETS),
        WorkgroupSize(axis) => (WORKGROUP_SIZE_SLOT + usize::from(axis), Inputs::WORKGROUP_SIZE),
        PushConstants => (FIRST_DERIVED, Inputs::PUSH_CONSTANTS),
        VertexBuffers => (FIRST_DERIVED + 1, Inputs::VERTEX_BUFFERS),
        SampleLocations => (FIRST_DERIVED + 2, Inputs::GRAPHICS_STATE),
        StreamoutBuffers => (FIRST_DERIVED + 3, Inputs::GRAPHICS_STATE),
        GeometryCounter => (FIRST_DERIVED + 4, Inputs::GRAPHICS_STATE),
        ScratchLo => (FIRST_DERIVED + 5, Inputs::PROGRAM),
        ScratchHi => (FIRST_DERIVED + 6, Inputs::PROGRAM),
        TessFactorRing => (FIRST_DERIVED + 7, Inputs::PROGRAM),
        TessOffchipRing => (FIRST_DERIVED + 8, Inputs::PROGRAM),
        GeometryRing => (FIRST_DERIVED + 9, Inputs::PROGRAM),
        CullingTable => (FIRST_DERIVED + 10, Inputs::GRAPHICS_STATE),
        PrimitiveCorners => (FIRST_DERIVED + 11, Inputs::GRAPHICS_STATE),
        PatchVertices => (FIRST_DERIVED + 12, Inputs::GRAPHICS_STATE),
        TaskRings => (FIRST_DERIVED + 13, Inputs::PROGRAM),
        MeshOutputRing => (FIRST_DERIVED + 14, Inputs::PROGRAM),
        MeshCounters => (FIRST_DERIVED + 15, Inputs::GRAPHICS_STATE),
        SmoothingWeight => (FIRST_DERIVED + 16, Inputs::GRAPHICS_STATE),
        ProvokingLast => (FIRST_DERIVED + 17, Inputs::GRAPHICS_STATE),
        SpillTable => (
            FIRST_DERIVED + 18 + stage as usize,
            Inputs::SETS | Inputs::PUSH_CONSTANTS | Inputs::WORKGROUP_SIZE,
        ),
    };
    Some((slot as Slot, inputs))
}

/// Consecutive registers that take consecutive slots, which are made from the same inputs.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub inputs: Inputs,
    pub header: [u32; 2],
    length: u8,
    first: Slot,
}

impl Run {
    #[inline]
    pub fn slots(&self) -> std::ops::Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.length)
    }
}

/// A value that is not simply what the application bound, and is made when a draw needs it.
#[derive(Clone)]
pub(crate) struct Derived {
    pub inputs: Inputs,
    pub slot: Slot,
    pub value: UserData,
    /// For a spill table: the slots that it holds.
    pub spilled: Option<Arc<[Slot]>>,
}

#[derive(Clone, Default)]
pub(crate) struct Plan {
    /// What any of the user data depends on.
    pub inputs: Inputs,
    pub derived: SmallVec<[Derived; 2]>,
    pub runs: SmallVec<[Run; 8]>,
}

impl Plan {
    pub fn add_shader(&mut self, generation: Generation, shader: &Binary) {
        let place = |value| locate(value, shader.stage);
        let is_needed = |value| {
            shader.scratch_bytes_per_wave > 0
                || !matches!(value, UserData::ScratchLo | UserData::ScratchHi)
        };
        // What the spill table holds comes before the table itself.
        let spilled = shader.spilled_user_data.iter().copied();
        let values = spilled.clone().chain(shader.user_data.iter().map(|sgpr| sgpr.value));
        for value in values.filter(|&value| is_needed(value)) {
            if let Some((slot, inputs)) =
                place(value).filter(|&(slot, _)| usize::from(slot) >= FIRST_DERIVED)
            {
                let slots = || spilled.clone().filter_map(place).map(|(slot, _)| slot).collect();
                let spilled = (value == UserData::SpillTable).then(slots);
                self.add_derived(Derived { inputs, slot, value, spilled });
            }
        }

        let written: SmallVec<[_; 32]> = (shader.user_data.iter())
            .filter(|sgpr| is_needed(sgpr.value))
            .filter_map(|sgpr| {
                let (slot, inputs) = place(sgpr.value)?;
                Some((sgpr_register(generation, shader.stage, sgpr.sgpr), slot, inputs))
            })
            .collect();
        for members in written.chunk_by(|a, b| *b == (a.0 + 4, a.1 + 1, a.2)) {
            let (register, first, inputs) = members[0];
            let header = pm4::set_registers(Space::Sh, register, members.len());

            self.runs.push(Run { inputs, header, length: members.len() as u8, first });
            self.inputs |= inputs;
        }
    }

    /// Whether a shader reads push constants from memory.
    #[inline]
    pub fn has_push_constant_copy(&self) -> bool {
        self.derived.iter().any(|derived| derived.value == UserData::PushConstants)
    }

    pub fn add_plan(&mut self, other: &Plan) {
        self.inputs |= other.inputs;
        self.runs.extend_from_slice(&other.runs);
        other.derived.iter().cloned().for_each(|derived| self.add_derived(derived));
    }

    fn add_derived(&mut self, new: Derived) {
        if self.derived.iter().all(|known| known.slot != new.slot) {
            self.derived.push(new);
        }
    }
}
