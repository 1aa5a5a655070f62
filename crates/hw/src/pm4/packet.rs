//! The packets of fixed length: one row each, from which come the encoder, decoder and printer.

use std::fmt;

use super::control::*;
use super::{Header, Opcode, RegisterOffset};
use crate::regs::{COMPUTE_DISPATCH_INITIATOR, VGT_DRAW_INITIATOR, VGT_INDEX_TYPE};

/// The body of a packet of fixed length.
pub trait Body: Sized {
    const OPCODE: Opcode;

    /// `None` if `body` has the wrong length.
    fn from_dwords(body: &[u32]) -> Option<Self>;
}

/// A member of a body: one dword, or two with the low half first.
trait Member {
    fn put(self, dwords: &mut [u32]);
    fn get(dwords: &[u32]) -> Self;
}

impl Member for u32 {
    #[inline]
    fn put(self, dwords: &mut [u32]) {
        dwords[0] = self;
    }
    fn get(dwords: &[u32]) -> u32 {
        dwords[0]
    }
}

impl Member for u64 {
    #[inline]
    fn put(self, dwords: &mut [u32]) {
        dwords[0] = self as u32;
        dwords[1] = (self >> 32) as u32;
    }
    fn get(dwords: &[u32]) -> u64 {
        u64::from(dwords[0]) | u64::from(dwords[1]) << 32
    }
}

macro_rules! dword_members {
    ($($name:ident)*) => {$(
        impl Member for $name {
            #[inline]
            fn put(self, dwords: &mut [u32]) {
                dwords[0] = self.0;
            }
            fn get(dwords: &[u32]) -> Self {
                Self(dwords[0])
            }
        }
    )*};
}

dword_members! {
    AcquireControl AcquirePoll
    AtomicControl BaseIndex COMPUTE_DISPATCH_INITIATOR CopyControl DmaCommand DmaControl
    EventControl GcrControl IbControl LoadOffset MultiDrawControl PredicateControl RegisterOffset
    ReleaseEvent ReleaseSelect StateEnables StreamoutControl VGT_DRAW_INITIATOR VGT_INDEX_TYPE
    WaitControl MeshLocations MeshDrawControl TaskMeshLocations TaskMeshControl TaskDrawControl
}

macro_rules! bodies {
    ($($(#[$doc:meta])* $name:ident = $opcode:ident { $($member:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name {
                $(pub $member: $type,)*
            }

            impl $name {
                /// The length of the packet, header included.
                pub const DWORDS: usize = 1 $(+ size_of::<$type>() / 4)*;

                #[inline]
                pub fn encode(self) -> [u32; Self::DWORDS] {
                    let mut dwords = [Header::new(Opcode::$opcode, Self::DWORDS - 1).0; Self::DWORDS];
                    let mut end = 1;
                    $(
                        end += size_of::<$type>() / 4;
                        self.$member.put(&mut dwords[end - size_of::<$type>() / 4..]);
                    )*
                    dwords
                }
            }

            impl Body for $name {
                const OPCODE: Opcode = Opcode::$opcode;

                fn from_dwords(mut body: &[u32]) -> Option<Self> {
                    let decoded = Self {
                        $($member: Member::get(body.split_off(..size_of::<$type>() / 4)?),)*
                    };
                    body.is_empty().then_some(decoded)
                }
            }
        )*

        /// Writes the members of a body. `None` if no packet has this opcode and length.
        pub(super) fn write_body(
            f: &mut fmt::Formatter,
            opcode: Opcode,
            body: &[u32],
        ) -> Option<fmt::Result> {
            $(if opcode == Opcode::$opcode && let Some(decoded) = $name::from_dwords(body) {
                return Some(write_members(f, &[$((stringify!($member), &decoded.$member)),*]));
            })*
            None
        }
    };
}

fn write_members(f: &mut fmt::Formatter, members: &[(&str, &dyn fmt::Debug)]) -> fmt::Result {
    members.iter().try_for_each(|(name, value)| write!(f, "\n    {name} = {value:#x?}"))
}

bodies! {
    ContextControl = CONTEXT_CONTROL { load: StateEnables, shadow: StateEnables }
    /// Gives every context register its default: see [`crate::regs::clear_state`].
    ClearState = CLEAR_STATE { command: u32 }
    /// Calls another buffer or, with `CHAIN`, jumps to it.
    IndirectBuffer = INDIRECT_BUFFER { address: u64, control: IbControl }
    /// Skips the next `dwords` if the dword at `address` is zero.
    CondExec = COND_EXEC { address: u64, cache_policy: u32, dwords: u32 }
    /// Decides whether packets with [`Header::predicate`] run.
    SetPredication = SET_PREDICATION { control: PredicateControl, address: u64 }

    LoadContextRegIndex = LOAD_CONTEXT_REG_INDEX { address: u64, offset: LoadOffset, count: u32 }
    LoadShRegIndex = LOAD_SH_REG_INDEX { address: u64, offset: LoadOffset, count: u32 }
    ContextRegRmw = CONTEXT_REG_RMW { offset: RegisterOffset, mask: u32, data: u32 }

    SetBase = SET_BASE { index: BaseIndex, address: u64 }
    IndexBase = INDEX_BASE { address: u64 }
    IndexBufferSize = INDEX_BUFFER_SIZE { indices: u32 }
    SetIndexType = INDEX_TYPE { index_type: VGT_INDEX_TYPE }
    NumInstances = NUM_INSTANCES { count: u32 }
    DrawIndexAuto = DRAW_INDEX_AUTO { count: u32, initiator: VGT_DRAW_INITIATOR }
    /// Indices past `max_size` read as zero.
    DrawIndex2 = DRAW_INDEX_2 {
        max_size: u32,
        address: u64,
        count: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    DrawIndexOffset2 = DRAW_INDEX_OFFSET_2 {
        max_size: u32,
        first_index: u32,
        count: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    /// The arguments are `data_offset` bytes past [`SetBase`]'s address. A location is the offset
    /// of the SH register that receives the value.
    DrawIndirect = DRAW_INDIRECT {
        data_offset: u32,
        base_vertex_location: u32,
        start_instance_location: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    DrawIndexIndirect = DRAW_INDEX_INDIRECT {
        data_offset: u32,
        base_vertex_location: u32,
        start_instance_location: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    DrawIndirectMulti = DRAW_INDIRECT_MULTI {
        data_offset: u32,
        base_vertex_location: u32,
        start_instance_location: u32,
        draw_index: MultiDrawControl,
        count: u32,
        count_address: u64,
        stride: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    DrawIndexIndirectMulti = DRAW_INDEX_INDIRECT_MULTI {
        data_offset: u32,
        base_vertex_location: u32,
        start_instance_location: u32,
        draw_index: MultiDrawControl,
        count: u32,
        count_address: u64,
        stride: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    StrmoutBufferUpdate = STRMOUT_BUFFER_UPDATE {
        control: StreamoutControl,
        destination: u64,
        source: u64,
    }

    DispatchDirect = DISPATCH_DIRECT {
        x: u32,
        y: u32,
        z: u32,
        initiator: COMPUTE_DISPATCH_INITIATOR,
    }
    /// The graphics ring's form: the size is `data_offset` bytes past [`SetBase`]'s address.
    DispatchIndirect = DISPATCH_INDIRECT { data_offset: u32, initiator: COMPUTE_DISPATCH_INITIATOR }
    /// The compute rings' form.
    DispatchIndirectAt = DISPATCH_INDIRECT { address: u64, initiator: COMPUTE_DISPATCH_INITIATOR }

    /// For a shader with `GS_FAST_LAUNCH` 2. With 1, a `DRAW_INDEX_AUTO` counts the workgroups.
    DispatchMeshDirect = DISPATCH_MESH_DIRECT {
        x: u32,
        y: u32,
        z: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    /// The first size is `data_offset` bytes past [`SetBase`]'s address.
    DispatchMeshIndirectMulti = DISPATCH_MESH_INDIRECT_MULTI {
        data_offset: u32,
        locations: MeshLocations,
        control: MeshDrawControl,
        count: u32,
        count_address: u64,
        stride: u32,
        initiator: VGT_DRAW_INITIATOR,
    }
    /// Tells either ring of a gang where the [`super::task::Control`] block is.
    DispatchTaskStateInit = DISPATCH_TASK_STATE_INIT { address: u64 }
    /// Runs task shaders on a compute ring. The SH register at `ring_entry_location` receives the
    /// first workgroup's entry, and the others follow in the order of their ids.
    DispatchTaskMeshDirectAce = DISPATCH_TASKMESH_DIRECT_ACE {
        x: u32,
        y: u32,
        z: u32,
        initiator: COMPUTE_DISPATCH_INITIATOR,
        ring_entry_location: u32,
    }
    DispatchTaskMeshIndirectMultiAce = DISPATCH_TASKMESH_INDIRECT_MULTI_ACE {
        address: u64,
        ring_entry_location: u32,
        control: TaskDrawControl,
        xyz_dim_location: u32,
        count: u32,
        count_address: u64,
        stride: u32,
        initiator: COMPUTE_DISPATCH_INITIATOR,
    }
    /// On the graphics ring, draws the meshes that one of those two packets asks for.
    DispatchTaskMeshGfx = DISPATCH_TASKMESH_GFX {
        locations: TaskMeshLocations,
        control: TaskMeshControl,
        initiator: VGT_DRAW_INITIATOR,
    }

    EventWrite = EVENT_WRITE { event: EventControl }
    /// An event that writes counters to memory.
    EventWriteTo = EVENT_WRITE { event: EventControl, address: u64 }
    /// `ZPASS_DONE`, for the firmware that wants a packet of its own.
    EventWriteZpass = EVENT_WRITE_ZPASS { address: u64 }
    /// At the end of the pipe: cache operations, then a write.
    ReleaseMem = RELEASE_MEM {
        event: ReleaseEvent,
        select: ReleaseSelect,
        address: u64,
        data: u64,
        interrupt_context: u32,
    }
    /// Cache operations on a range, whose `size` and `base` count 256 bytes.
    AcquireMem = ACQUIRE_MEM {
        control: AcquireControl,
        size: u64,
        base: u64,
        poll: AcquirePoll,
        gcr: GcrControl,
    }
    WaitRegMem = WAIT_REG_MEM {
        control: WaitControl,
        address: u64,
        reference: u32,
        mask: u32,
        poll_interval: u32,
    }
    /// Holds the prefetch parser until the micro engine has caught up.
    PfpSyncMe = PFP_SYNC_ME { unused: u32 }

    /// A register's address counts dwords. An immediate is held in `source`.
    CopyData = COPY_DATA { control: CopyControl, source: u64, destination: u64 }
    /// With [`DmaSource::DATA`], fills with the low half of `source`.
    DmaData = DMA_DATA { control: DmaControl, source: u64, destination: u64, command: DmaCommand }
    AtomicMem = ATOMIC_MEM {
        control: AtomicControl,
        address: u64,
        data: u64,
        compare: u64,
        loop_interval: u32,
    }
}

impl AcquireMem {
    /// The cache operations, on all of memory.
    pub const fn all_memory(gcr: GcrControl) -> Self {
        let (control, poll) = (AcquireControl::ZERO, AcquirePoll::ZERO.with_poll_interval(10));
        Self { control, size: 0x00ff_ffff_ffff_ffff, base: 0, poll, gcr }
    }
}
