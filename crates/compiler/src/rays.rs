//! What the programs of a ray-tracing pipeline and the driver that launches them agree on.
//!
//! Each shader is compiled by itself, as a function. So are the *launcher*, which the hardware starts, and
//! the *traversals*, which the shaders that trace rays call. `docs/ray-tracing.md` describes the whole.

use scoria_ir::RayFlags;

use crate::{UserData, WaveSize};

pub const WAVE_SIZE: WaveSize = WaveSize::Wave32;

/// What a launch leaves in the user SGPRs. They stay there for every function, and the ids of the workgroup
/// follow. The counts are of rays, not of workgroups.
pub const USER_DATA: [UserData; 16] = {
    use UserData::*;
    [
        ScratchLo,
        ScratchHi,
        WorkgroupCount(0),
        WorkgroupCount(1),
        WorkgroupCount(2),
        WorkgroupSize(0),
        WorkgroupSize(1),
        ShaderTablesLo,
        ShaderTablesHi,
        PushConstants,
        SpillTable,
        Set(0),
        Set(1),
        Set(2),
        Set(3),
        Set(4),
    ]
};

/// What [`UserData::SpillTable`] points to.
pub fn spilled_user_data() -> impl Iterator<Item = UserData> + Clone {
    let sets = 0..u32::BITS as u8;
    let all = sets.clone().map(UserData::Set).chain(sets.map(UserData::DynamicBuffers));
    all.filter(|value| !USER_DATA.contains(value))
}

/// Records, each a [`Handle`] and then the application's data.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ShaderTable {
    pub address: u64,
    pub size: u64,
    pub stride: u64,
}

/// What [`UserData::ShaderTablesLo`] points to. An indirect launch has the same in the application's memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ShaderTables {
    pub generation_record: u64,
    pub generation_size: u64,
    pub miss: ShaderTable,
    pub hit: ShaderTable,
    pub callable: ShaderTable,
}

impl ShaderTables {
    pub fn dwords(&self) -> [u32; size_of::<Self>() / 4] {
        let tables =
            [self.miss, self.hit, self.callable].map(|it| [it.address, it.size, it.stride]);
        let qwords =
            [&[self.generation_record, self.generation_size], tables.as_flattened()].concat();
        std::array::from_fn(|index| (qwords[index / 2] >> (index % 2 * 32)) as u32)
    }
}

/// The shaders of a group: the lower halves of their addresses, or else their numbers in
/// [`Directory::aliases`]. Zero stands for no shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Handle {
    /// The group's only shader, or its closest-hit shader.
    pub main: u32,
    pub any_hit: u32,
    pub intersection: u32,
}

impl Handle {
    pub fn bytes(&self) -> [u8; HANDLE_BYTES as usize] {
        let dwords = [self.main, self.any_hit, self.intersection].map(u32::to_le_bytes);
        std::array::from_fn(|index| dwords.as_flattened().get(index).copied().unwrap_or(0))
    }

    pub fn from_bytes(bytes: &[u8; HANDLE_BYTES as usize]) -> Handle {
        let [main, any_hit, intersection] =
            std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        Handle { main, any_hit, intersection }
    }
}

/// The room that a [`Handle`] takes at the start of a record.
pub const HANDLE_BYTES: u32 = 32;

/// The constant data of a pipeline's launcher, which the driver fills in.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Directory {
    /// The address of the traversal for each [`RayClass`] that the shaders use.
    pub traversals: [u32; RayClass::COUNT],
    /// Zero if handles hold addresses. Otherwise 1 plus the address of a table of them, by number.
    pub aliases: u32,
}

/// Rays whose flags are the same constant, or else all others. Each class has a traversal of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RayClass(u8);

impl RayClass {
    /// Those that programs use most. Constants with any other flag are rare, and are tested as they run.
    const FOLDED: [RayFlags; 4] = [
        RayFlags::OPAQUE,
        RayFlags::END_AT_FIRST_HIT,
        RayFlags::SKIP_CLOSEST_HIT,
        RayFlags::CULL_BACK,
    ];
    const ANY: RayClass = RayClass(1 << RayClass::FOLDED.len());
    pub const COUNT: usize = RayClass::ANY.0 as usize + 1;

    pub fn of(flags: Option<RayFlags>) -> RayClass {
        let mut constant = (0..RayClass::ANY.0).map(RayClass);
        constant.find(|class| class.flags() == flags).unwrap_or(RayClass::ANY)
    }

    /// Those whose indices are set in `bits`.
    pub fn all_in(bits: u32) -> impl Iterator<Item = RayClass> {
        (0..=RayClass::ANY.0).filter(move |index| bits >> index & 1 != 0).map(RayClass)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn may_need_any_hit(self) -> bool {
        self.flags().is_none_or(|flags| !flags.contains(RayFlags::OPAQUE))
    }

    pub fn flags(self) -> Option<RayFlags> {
        let set = (0..).zip(RayClass::FOLDED).filter(|(bit, _)| self.0 >> bit & 1 != 0);
        (self != RayClass::ANY).then(|| set.map(|(_, flag)| flag).collect())
    }
}

/// Which traversal to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TraversalInfo {
    pub class: RayClass,
    pub has_triangles: bool,
    /// Whether any group of the pipeline has such a shader.
    pub has_any_hit: bool,
    pub has_intersection: bool,
    /// The most VGPRs that those use, if they are few enough for [`TraversalInfo::bound_on_callees`].
    pub callee_vgprs: Option<u32>,
}

impl TraversalInfo {
    /// A traversal keeps its state above the VGPRs of small shaders. Above those of larger ones, it would cost too many waves.
    pub fn bound_on_callees(vgprs: u32) -> Option<u32> {
        [32, 40].into_iter().find(|&bound| vgprs <= bound)
    }
}
