//! The parts of an instruction that are not operands, which differ from format to format.

use crate::{Opcode, Operand};

/// Selects an instruction's encoding and holds that encoding's fields. `None` stands for the
/// opcode's shortest format with every field at its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fields {
    #[default]
    None,
    /// The 16-bit immediate of SOPK and SOPP. A branch counts dwords from the next instruction.
    Immediate(u16),
    Smem(Smem),
    Vop3(Vop3),
    Vop3p(Vop3p),
    Sdwa(Sdwa),
    Dpp16(Dpp16),
    Dpp8(Dpp8),
    /// The long encodings with DPP, whose own `abs` and `neg` are not used.
    Vop3Dpp(Vop3, Dpp),
    Vop3pDpp(Vop3p, Dpp),
    Dual(Dual),
    Interp(Interp),
    Vinterp(Vinterp),
    Ldsdir(Ldsdir),
    Ds(Ds),
    Buffer(Buffer),
    Flat(Flat),
    Image(Image),
    Export(Export),
}

/// Cache policy bits. On an atomic, `glc` asks for the old value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cache {
    pub glc: bool,
    pub slc: bool,
    pub dlc: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Smem {
    /// In bytes: 21 bits, signed; not negative for buffers.
    pub offset: i32,
    /// There is no `slc`.
    pub cache: Cache,
}

/// A factor applied to a float result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Omod {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

/// Modifiers of the 64-bit vector ALU encoding. Masks have one bit for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vop3 {
    pub abs: u8,
    pub neg: u8,
    /// Selects the high half of a 16-bit source, and with bit 3 of the result. For `v_permlane`,
    /// bit 0 fetches inactive lanes and bit 1 is the bound control.
    pub opsel: u8,
    pub omod: Omod,
    pub clamp: bool,
}

/// Modifiers of packed arithmetic, with one bit for each source.
///
/// For `v_fma_mix`, `opsel_hi` marks a source as 16-bit, `opsel` picks its half, and `neg_hi` is `abs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vop3p {
    /// The low result reads this source's high half.
    pub opsel: u8,
    /// The high result reads this source's high half. LLVM sets the bits of absent sources.
    pub opsel_hi: u8,
    pub neg_lo: u8,
    pub neg_hi: u8,
    pub clamp: bool,
}

impl Default for Vop3p {
    fn default() -> Self {
        Vop3p { opsel: 0, opsel_hi: 0b111, neg_lo: 0, neg_hi: 0, clamp: false }
    }
}

/// A part of a dword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl Select {
    pub const ALL: [Select; 7] = {
        use Select::*;
        [Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword]
    };

    /// The first bit, and the number of bits.
    pub const fn bits(self) -> (u32, u32) {
        match self {
            Select::Word0 => (0, 16),
            Select::Word1 => (16, 16),
            Select::Dword => (0, 32),
            byte => (8 * byte as u32, 8),
        }
    }
}

/// What becomes of the bits of an SDWA result that are not selected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unused {
    #[default]
    Pad,
    SignExtend,
    Preserve,
}

/// Sub-dword addressing. Masks have one bit for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub src: [Select; 2],
    pub sign_extend: u8,
    pub abs: u8,
    pub neg: u8,
    /// This field and those after it do not apply to comparisons.
    pub dst: Select,
    pub unused: Unused,
    pub omod: Omod,
    pub clamp: bool,
}

/// Which lane of its row of 16 each lane reads its first source from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DppControl {
    /// Two bits for each lane of a quad.
    QuadPerm(u8),
    /// Reads from a higher lane.
    RowShl(u8),
    /// Reads from a lower lane.
    RowShr(u8),
    RowRor(u8),
    RowMirror,
    RowHalfMirror,
    RowShare(u8),
    RowXmask(u8),
}

impl DppControl {
    pub const fn quad_perm(lanes: [u8; 4]) -> DppControl {
        DppControl::QuadPerm(lanes[0] | lanes[1] << 2 | lanes[2] << 4 | lanes[3] << 6)
    }

    /// The lane that `lane` reads, unless that falls outside its row.
    pub const fn source_lane(self, lane: u32) -> Option<u32> {
        let column = lane & 15;
        let source = match self {
            Self::QuadPerm(lanes) => column & 12 | (lanes as u32 >> (2 * (column & 3))) & 3,
            Self::RowShl(by) => column + by as u32,
            Self::RowShr(by) => column.wrapping_sub(by as u32),
            Self::RowRor(by) => column.wrapping_sub(by as u32) & 15,
            Self::RowMirror => column ^ 15,
            Self::RowHalfMirror => column ^ 7,
            Self::RowShare(source) => source as u32,
            Self::RowXmask(mask) => column ^ mask as u32,
        };
        if source < 16 { Some(lane & !15 | source) } else { None }
    }

    pub(crate) const fn code(self) -> u32 {
        match self {
            Self::QuadPerm(lanes) => lanes as u32,
            Self::RowShl(by) => 0x100 + by as u32,
            Self::RowShr(by) => 0x110 + by as u32,
            Self::RowRor(by) => 0x120 + by as u32,
            Self::RowMirror => 0x140,
            Self::RowHalfMirror => 0x141,
            Self::RowShare(lane) => 0x150 + lane as u32,
            Self::RowXmask(mask) => 0x160 + mask as u32,
        }
    }

    pub(crate) const fn from_code(code: u32) -> Option<DppControl> {
        let low = code as u8 & 15;
        Some(match code {
            0..=0xff => Self::QuadPerm(code as u8),
            0x101..=0x10f => Self::RowShl(low),
            0x111..=0x11f => Self::RowShr(low),
            0x121..=0x12f => Self::RowRor(low),
            0x140 => Self::RowMirror,
            0x141 => Self::RowHalfMirror,
            0x150..=0x15f => Self::RowShare(low),
            0x160..=0x16f => Self::RowXmask(low),
            _ => return None,
        })
    }
}

/// Data-parallel access within rows of 16 lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp16 {
    pub control: DppControl,
    /// The rows that are written.
    pub row_mask: u8,
    /// The quads of each row that are written.
    pub bank_mask: u8,
    /// A lane with no valid source reads zero; otherwise it is not written.
    pub bound_control: bool,
    /// Inactive lanes are valid sources.
    pub fetch_inactive: bool,
    pub abs: u8,
    pub neg: u8,
}

impl Dpp16 {
    /// Writes every lane, with zero where there is no source.
    pub const fn new(control: DppControl) -> Dpp16 {
        Dpp16 {
            control,
            row_mask: 0xf,
            bank_mask: 0xf,
            bound_control: true,
            fetch_inactive: false,
            abs: 0,
            neg: 0,
        }
    }
}

/// Any permutation within groups of 8 lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dpp8 {
    /// Three bits for each lane.
    pub lanes: u32,
    pub fetch_inactive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dpp {
    Rows(Dpp16),
    Eights(Dpp8),
}

/// The second operation of a [pair](crate::Instruction::paired).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dual {
    pub opcode: Opcode,
    pub dst: Operand,
    pub src: [Operand; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vinterp {
    /// There is no `abs` and no `omod`.
    pub modifiers: Vop3,
    /// How many exports and parameter loads may stay outstanding.
    pub wait_exp: u8,
}

/// A load of one channel of an attribute: each quad gets its primitive's three values in its first lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ldsdir {
    pub attribute: u8,
    pub channel: u8,
    /// How many vector ALU instructions may stay outstanding.
    pub wait_vdst: u8,
}

/// One of the three values that LDS holds for a channel of a primitive's attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Parameter {
    /// The second vertex less the first.
    #[default]
    P10,
    /// The third vertex less the first.
    P20,
    /// The first vertex.
    P0,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interp {
    pub attribute: u8,
    pub channel: u8,
    /// What `v_interp_mov_f32` reads.
    pub parameter: Parameter,
    /// A 16-bit interpolation reads the attribute's high half.
    pub high: bool,
    /// Selects the VOP3 form, which is the only one of 16-bit interpolation.
    pub vop3: Option<Vop3>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ds {
    /// Bytes; for the paired forms, `offset0` in the low byte and `offset1` in the high one.
    pub offset: u16,
    pub gds: bool,
}

/// MUBUF and MTBUF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// In bytes: 12 bits.
    pub offset: u16,
    /// The address registers hold a byte offset, after the index if there is one.
    pub offen: bool,
    pub idxen: bool,
    /// Returns one more register, which is nonzero if the memory was not resident.
    pub tfe: bool,
    /// MTBUF's replacement for the descriptor's format.
    pub format: u8,
    pub cache: Cache,
}

/// FLAT, GLOBAL and SCRATCH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flat {
    /// In bytes, within [`Features::global_offsets`](crate::Features::global_offsets), and not negative for FLAT.
    pub offset: i16,
    pub cache: Cache,
}

/// The kind of address that an image instruction supplies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dim {
    #[default]
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dim {
    pub const ALL: [Dim; 8] = {
        use Dim::*;
        [D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray]
    };

    /// Coordinates, counting the face or slice and the sample.
    #[inline]
    pub const fn coordinates(self) -> u32 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// The coordinates that have derivatives.
    #[inline]
    pub const fn gradients(self) -> u32 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Image {
    /// The channels moved; for a gather, the one channel gathered.
    pub dmask: u8,
    pub dim: Dim,
    pub unorm: bool,
    /// The descriptor is 128 bits long.
    pub r128: bool,
    /// Coordinates are 16 bits wide.
    pub a16: bool,
    /// Data are 16 bits wide.
    pub d16: bool,
    pub tfe: bool,
    pub lwe: bool,
    pub cache: Cache,
    /// For a non-sequential address, the numbers of the VGPRs after the first; the rest are 0.
    pub nsa: Option<[u8; 12]>,
}

impl Image {
    /// What an instruction that intersects a ray must have. Only `a16` and `nsa` are free.
    pub const RAY: Image = Image {
        dmask: 0xf,
        dim: Dim::ALL[0],
        unorm: true,
        r128: true,
        a16: false,
        d16: false,
        tfe: false,
        lwe: false,
        cache: Cache { glc: false, slc: false, dlc: false },
        nsa: None,
    };
}

/// Where an export goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExportTarget {
    Color(u8),
    /// Depth, stencil and sample mask.
    Depth,
    Null,
    Position(u8),
    Primitive,
    /// One of the two exports of dual-source blending, between which odd and even lanes have been exchanged.
    DualSource(u8),
    Parameter(u8),
}

impl ExportTarget {
    #[inline]
    pub const fn code(self) -> u32 {
        match self {
            Self::Color(index) => index as u32,
            Self::Depth => 8,
            Self::Null => 9,
            Self::Position(index) => 12 + index as u32,
            Self::Primitive => 20,
            Self::DualSource(index) => 21 + index as u32,
            Self::Parameter(index) => 32 + index as u32,
        }
    }

    pub fn exists_in(self, isa: crate::Isa) -> bool {
        match self {
            Self::Null | Self::Parameter(_) => isa.features().parameter_exports,
            Self::DualSource(_) => !isa.features().compressed_exports,
            _ => true,
        }
    }

    pub const fn from_code(code: u32) -> Option<ExportTarget> {
        Some(match code {
            0..8 => Self::Color(code as u8),
            8 => Self::Depth,
            9 => Self::Null,
            12..17 => Self::Position(code as u8 - 12),
            20 => Self::Primitive,
            21..23 => Self::DualSource(code as u8 - 21),
            32..64 => Self::Parameter(code as u8 - 32),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    pub target: ExportTarget,
    /// One bit for each channel. A compressed export has two bits for each of its two sources.
    pub enable: u8,
    pub compressed: bool,
    pub done: bool,
    /// `EXEC` is the mask of pixels that are still alive.
    pub valid_mask: bool,
}

impl Export {
    /// Whether the source in this slot is read.
    pub const fn reads(self, slot: usize) -> bool {
        if self.compressed {
            slot < 2 && (self.enable >> (2 * slot)) & 3 != 0
        } else {
            (self.enable >> slot) & 1 != 0
        }
    }
}
