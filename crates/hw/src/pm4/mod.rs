//! PM4, the command processor's packet format.
//!
//! A packet of fixed length is a struct, whose `encode` gives its dwords, header included:
//!
//! ```
//! use scoria_hw::pm4::{self, NumInstances};
//!
//! let dwords = NumInstances { count: 3 }.encode();
//! let packet = pm4::packets(&dwords).next().unwrap().unwrap();
//! assert_eq!(packet.decode(), Some(NumInstances { count: 3 }));
//! ```
//!
//! Packets with a tail (register writes, `WRITE_DATA`, `NOP`) have a function for their first dwords.

mod control;
mod marker;
mod packet;
mod parse;
pub mod task;

pub use control::*;
pub use marker::{
    Contents, Marker, Purpose, Site, SiteMemory, SiteStage, Trace, UNWRITTEN, UNWRITTEN_BYTES,
};
pub use packet::*;
pub use parse::{Dump, Malformed, Packet, packets};

use crate::bitfield::{bitfields, values};
use crate::regs::Space;

values! {
    /// What a type 3 packet does.
    Opcode {
        NOP = 0x10, SET_BASE = 0x11, CLEAR_STATE = 0x12, INDEX_BUFFER_SIZE = 0x13,
        DISPATCH_DIRECT = 0x15, DISPATCH_INDIRECT = 0x16, ATOMIC_MEM = 0x1e,
        SET_PREDICATION = 0x20, COND_EXEC = 0x22, DRAW_INDIRECT = 0x24, DRAW_INDEX_INDIRECT = 0x25,
        INDEX_BASE = 0x26, DRAW_INDEX_2 = 0x27, CONTEXT_CONTROL = 0x28, INDEX_TYPE = 0x2a,
        DRAW_INDIRECT_MULTI = 0x2c, DRAW_INDEX_AUTO = 0x2d, NUM_INSTANCES = 0x2f,
        STRMOUT_BUFFER_UPDATE = 0x34, DRAW_INDEX_OFFSET_2 = 0x35, WRITE_DATA = 0x37,
        DRAW_INDEX_INDIRECT_MULTI = 0x38, WAIT_REG_MEM = 0x3c, INDIRECT_BUFFER = 0x3f,
        COPY_DATA = 0x40, PFP_SYNC_ME = 0x42, EVENT_WRITE = 0x46, RELEASE_MEM = 0x49,
        DISPATCH_MESH_INDIRECT_MULTI = 0x4c, DISPATCH_TASKMESH_GFX = 0x4d,
        DISPATCH_MESH_DIRECT = 0x4e, DMA_DATA = 0x50,
        CONTEXT_REG_RMW = 0x51, ACQUIRE_MEM = 0x58, LOAD_SH_REG_INDEX = 0x63,
        SET_CONTEXT_REG = 0x69, SET_SH_REG = 0x76, SET_UCONFIG_REG = 0x79,
        SET_UCONFIG_REG_INDEX = 0x7a, SET_SH_REG_INDEX = 0x9b, LOAD_CONTEXT_REG_INDEX = 0x9f,
        DISPATCH_TASK_STATE_INIT = 0xa9, DISPATCH_TASKMESH_DIRECT_ACE = 0xaa,
        DISPATCH_TASKMESH_INDIRECT_MULTI_ACE = 0xad, EVENT_WRITE_ZPASS = 0xb1,
        SET_CONTEXT_REG_PAIRS_PACKED = 0xb9,
    }
}

bitfields! {
    /// A packet's first dword. `COUNT` is one less than the length of the body.
    Header {
        PREDICATE: 0,
        COMPUTE: 1,
        RESET_FILTER_CAM: 2,
        OPCODE: 8..=15 as Opcode,
        COUNT: 16..=29,
        KIND: 30..=31,
    }
    /// The first dword in the body of a packet that writes registers.
    RegisterOffset { OFFSET: 0..=15, INDEX: 28..=31 }
}

/// The `NOP` that is a header alone, for padding.
pub const NOP_PAD: u32 = 0xffff_1000;

/// An indirect buffer's length is a multiple of this many dwords.
pub const IB_ALIGN_DWORDS: usize = 8;

impl Header {
    /// The longest body, in dwords.
    pub const MAX_BODY: usize = 0x3fff;

    /// The header of a type 3 packet whose body has at least one dword.
    #[inline]
    pub const fn new(opcode: Opcode, body_dwords: usize) -> Header {
        debug_assert!(body_dwords >= 1 && body_dwords <= Header::MAX_BODY);
        Header::ZERO.with_kind(3).with_opcode(opcode).with_count(body_dwords as u32 - 1)
    }

    /// How many dwords follow the header.
    #[inline]
    pub const fn body_dwords(self) -> usize {
        if self.0 == NOP_PAD { 0 } else { self.count() as usize + 1 }
    }
}

/// The start of a packet that writes `count` consecutive registers; their values follow.
#[inline]
pub const fn set_registers(space: Space, address: u32, count: usize) -> [u32; 2] {
    let opcode = match space {
        Space::Sh => Opcode::SET_SH_REG,
        Space::Context => Opcode::SET_CONTEXT_REG,
        Space::Uconfig => Opcode::SET_UCONFIG_REG,
    };
    [Header::new(opcode, count + 1).0, space.offset(address)]
}

/// Like [`set_registers`], for the registers that the firmware must see being written:
/// `VGT_PRIMITIVE_TYPE` (index 1), `VGT_INDEX_TYPE` (2) and the shaders' CU masks (3).
#[inline]
pub const fn set_registers_indexed(
    space: Space,
    address: u32,
    count: usize,
    index: u32,
) -> [u32; 2] {
    let opcode = match space {
        Space::Sh => Opcode::SET_SH_REG_INDEX,
        Space::Context => Opcode::SET_CONTEXT_REG,
        Space::Uconfig => Opcode::SET_UCONFIG_REG_INDEX,
    };
    [Header::new(opcode, count + 1).0, RegisterOffset(space.offset(address)).with_index(index).0]
}

/// The start of a packet that writes `2 * pairs` context registers, wherever they are. Each pair is
/// three dwords: both offsets, the first in the low half, and then both values.
#[inline]
pub const fn set_context_pairs(pairs: usize) -> [u32; 2] {
    let header = Header::new(Opcode::SET_CONTEXT_REG_PAIRS_PACKED, 1 + 3 * pairs);
    [header.with_reset_filter_cam(true).0, 2 * pairs as u32]
}

/// The start of a `WRITE_DATA`; `count` dwords of data follow.
#[inline]
pub const fn write_data(control: WriteDataControl, address: u64, count: usize) -> [u32; 4] {
    let header = Header::new(Opcode::WRITE_DATA, count + 3);
    [header.0, control.0, address as u32, (address >> 32) as u32]
}
