//! The structured immediates of SOPK and SOPP instructions.

use crate::layout::Field;

/// The immediate of `s_waitcnt`: how many operations may stay outstanding on each counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WaitCounts {
    /// Vector memory loads.
    pub vm: u8,
    pub exp: u8,
    /// LDS, GDS, scalar memory and messages.
    pub lgkm: u8,
}

impl WaitCounts {
    /// Each counter's limit, so waiting for nothing.
    pub const NONE: WaitCounts = WaitCounts { vm: 63, exp: 7, lgkm: 63 };

    const VM_LOW: Field = Field(0, 4);
    const EXP: Field = Field(4, 3);
    const LGKM: Field = Field(8, 6);
    const VM_HIGH: Field = Field(14, 2);

    pub fn immediate(self) -> u16 {
        (Self::VM_LOW.put(self.vm)
            | Self::VM_HIGH.put(self.vm >> 4)
            | Self::EXP.put(self.exp)
            | Self::LGKM.put(self.lgkm)) as u16
    }

    #[inline]
    pub fn from_immediate(immediate: u16) -> WaitCounts {
        let bits = immediate.into();
        WaitCounts {
            vm: Self::VM_LOW.byte(bits) | Self::VM_HIGH.byte(bits) << 4,
            exp: Self::EXP.byte(bits),
            lgkm: Self::LGKM.byte(bits),
        }
    }
}

/// The immediate of `s_sendmsg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    /// A legacy geometry shader emits a vertex, ends a strip, or both.
    Gs { emit: bool, cut: bool, stream: u8 },
    /// A legacy geometry shader has finished.
    GsDone,
    /// An NGG group asks for export space: `M0` has vertices in bits 10:0, primitives in 22:12.
    GsAllocReq,
    /// A pixel wave leaves its ordered section.
    OrderedPsDone,
}

impl Message {
    const KIND: Field = Field(0, 4);
    const CUT: Field = Field(4, 1);
    const EMIT: Field = Field(5, 1);
    const STREAM: Field = Field(8, 2);

    pub fn immediate(self) -> u16 {
        match self {
            Message::Gs { emit, cut, stream } => {
                (2 | Self::CUT.put(cut) | Self::EMIT.put(emit) | Self::STREAM.put(stream)) as u16
            }
            Message::GsDone => 3,
            Message::OrderedPsDone => 7,
            Message::GsAllocReq => 9,
        }
    }

    #[inline]
    pub fn from_immediate(immediate: u16) -> Option<Message> {
        let bits = immediate.into();
        let message = match Self::KIND.get(bits) {
            2 => Message::Gs {
                emit: Self::EMIT.flag(bits),
                cut: Self::CUT.flag(bits),
                stream: Self::STREAM.byte(bits),
            },
            3 => Message::GsDone,
            7 => Message::OrderedPsDone,
            9 => Message::GsAllocReq,
            _ => return None,
        };
        (message.immediate() == immediate).then_some(message)
    }
}

/// The immediate of `s_getreg_b32` and `s_setreg_b32`: a run of bits in a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HardwareRegister {
    pub id: u8,
    pub first_bit: u8,
    pub bits: u8,
}

impl HardwareRegister {
    pub const MODE: u8 = 1;
    pub const STATUS: u8 = 2;
    pub const FLAT_SCRATCH_LO: u8 = 20;
    pub const FLAT_SCRATCH_HI: u8 = 21;
    pub const HW_ID1: u8 = 23;
    pub const HW_ID2: u8 = 24;
    pub const POPS_PACKER: u8 = 25;
    pub const SHADER_CYCLES: u8 = 29;

    const ID: Field = Field(0, 6);
    const FIRST_BIT: Field = Field(6, 5);
    const LAST_BIT: Field = Field(11, 5);

    pub const fn whole(id: u8) -> HardwareRegister {
        HardwareRegister { id, first_bit: 0, bits: 32 }
    }

    pub fn immediate(self) -> u16 {
        (Self::ID.put(self.id)
            | Self::FIRST_BIT.put(self.first_bit)
            | Self::LAST_BIT.put(self.bits - 1)) as u16
    }

    #[inline]
    pub fn from_immediate(immediate: u16) -> HardwareRegister {
        let bits = immediate.into();
        HardwareRegister {
            id: Self::ID.byte(bits),
            first_bit: Self::FIRST_BIT.byte(bits),
            bits: Self::LAST_BIT.byte(bits) + 1,
        }
    }
}
