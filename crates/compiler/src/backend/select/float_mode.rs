//! Changes of the wave's float mode. No later pass moves an instruction across one.

use scoria_isa::Opcode::{self, SDenormMode, SRoundMode};

use super::super::mir::{Flags, Operand};
use super::Selector;
use crate::FloatMode;

pub(super) struct Modes {
    /// The mode of the code that is being selected.
    pub current: FloatMode,
    /// Whether the rounding, and the denormal mode, have been written. The wave may have skipped
    /// that write, so it is not known what they hold when the next change comes.
    written: [bool; 2],
}

impl Modes {
    pub fn new(launch: FloatMode) -> Modes {
        Modes { current: launch, written: [false; 2] }
    }
}

impl Selector<'_> {
    fn write_mode(&mut self, opcode: Opcode, bits: u8) {
        self.emit(opcode, &[], &[]).set(Flags::VOLATILE, bits.into());
    }

    pub(super) fn set_float_mode(&mut self, new: FloatMode) {
        let old = std::mem::replace(&mut self.modes.current, new);
        let fields =
            [(SRoundMode, old.rounding, new.rounding), (SDenormMode, old.denormals, new.denormals)];
        for (field, (opcode, old, new)) in fields.into_iter().enumerate() {
            self.modes.written[field] |= old != new;
            if self.modes.written[field] {
                self.write_mode(opcode, new);
            }
        }
    }

    /// Selects arithmetic that rounds to nearest even, whatever the shader's own mode is.
    pub(super) fn rounding_to_nearest(
        &mut self,
        body: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let (own, nearest) = (self.modes.current.rounding, FloatMode::USUAL.rounding);
        if own == nearest {
            return body(self);
        }
        self.write_mode(SRoundMode, nearest);
        let result = body(self);
        self.write_mode(SRoundMode, own);
        result
    }
}
