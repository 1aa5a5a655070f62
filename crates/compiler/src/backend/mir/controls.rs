//! What an instruction's `imm` holds, where that is more than one number.

use scoria_ir::{immediate, named_enum};
use scoria_isa::{Dpp16, DppControl};

pub fn pack(controls: impl Into<u64>) -> u32 {
    controls.into() as u32
}

pub fn unpack<T: From<u64>>(imm: u32) -> T {
    u64::from(imm).into()
}

immediate! {
    pub struct BufferControl { pub offset: u16, pub format: u8 }
}

immediate! {
    pub struct ImageControl { pub dim: u8, pub dmask: u8, pub d16: bool }
}

immediate! {
    /// How the upper half of a packed result reads its sources, with a bit for each. Their marks speak
    /// for the lower half.
    pub struct Packed { pub high: u8, pub negated: u8 }
}

immediate! {
    /// The [`Select`](scoria_isa::Select) of each source, and a bit for each that is signed.
    pub struct Sdwa { pub first: u8, pub second: u8, pub sign_extend: u8 }
}

named_enum! {
    pub enum LanePattern { Quad, ShiftUp, Xor }
}

immediate! {
    /// Which lane of its row each lane reads. One that would read outside its row is not written.
    pub struct Dpp { pub pattern: LanePattern, pub parameter: u8 }
}

impl Dpp {
    pub fn quad(lanes: [u8; 4]) -> Dpp {
        let parameter = lanes.iter().rev().fold(0, |bits, lane| bits << 2 | lane);
        Dpp { pattern: LanePattern::Quad, parameter }
    }

    pub fn xor(mask: u8) -> Dpp {
        Dpp { pattern: LanePattern::Xor, parameter: mask }
    }

    pub fn fields(self) -> Dpp16 {
        let control = match self.pattern {
            LanePattern::Quad => DppControl::QuadPerm(self.parameter),
            LanePattern::ShiftUp => DppControl::RowShr(self.parameter),
            LanePattern::Xor => DppControl::RowXmask(self.parameter),
        };
        let bound_control = self.pattern != LanePattern::ShiftUp;
        Dpp16 { bound_control, fetch_inactive: true, ..Dpp16::new(control) }
    }
}

named_enum! {
    pub enum ScanKind { Reduce, Inclusive, Exclusive }
}

immediate! {
    pub struct Scan {
        /// The vector instruction that combines two values.
        pub opcode: u16,
        pub kind: ScanKind,
        /// How many lanes are combined.
        pub cluster: u8,
    }
}

immediate! {
    pub struct Fence {
        pub vector_loads: bool,
        pub vector_stores: bool,
        /// LDS.
        pub shared: bool,
        /// Every register that an operation in flight will write or read.
        pub registers: bool,
    }
}
