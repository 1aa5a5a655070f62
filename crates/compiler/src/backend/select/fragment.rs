//! Pixel shaders: helper lanes, discards and inputs.
//!
//! A shader that needs derivatives starts in whole-quad mode, with the lanes that really cover pixels
//! in [`Reg::LIVE`], and leaves it for good at the first top-level point after the last such need.
//! Until then, writes to memory run in the live lanes only. Afterwards there are no helpers, so
//! demoting a lane is the same as terminating it. Exports never have helpers in EXEC, as in
//! ACO (`needs_exact` in Mesa 25.0.7's `aco_insert_exec_mask.cpp`; Mesa 26 no longer insists).
//! A shader that only exports keeps them until it does, since no load is scheduled across the change.

use scoria_ir::{Op as IrOp, Value};
use scoria_isa::{ExportTarget, Opcode::*};

use super::super::mir::{Condition, Marks, Operand, Reg, pack};
use super::boolean::{AND, AND_NOT};
use super::{Dwords, Selector};
use crate::abi::File;
use crate::amd::{Attribute, ExportFields};

#[derive(Default)]
pub(super) struct Helpers {
    /// While helpers are active, the last instruction that needs them.
    needed_until: Option<Value>,
}

impl Selector<'_> {
    pub(super) fn start_helpers(&mut self) {
        if self.usage.discards_in_loop {
            self.set_mask(Reg::RUNNING, Operand::ONES);
        }
        self.helpers.needed_until = self.options.pixel_inputs.and(self.usage.last_quad_op);
        if self.helpers.needed_until.is_some() {
            let exec = self.program.exec();
            self.set_mask(Reg::LIVE, exec);
            if !self.usage.sees_helpers {
                self.helpers.needed_until = Some(Value::new(self.body.value_count()));
            }
            self.update_mask(Reg::EXEC, [SWqmB32, SWqmB64], &[exec]);
        }
    }

    pub(super) fn drop_helpers_before(&mut self, value: Value) {
        if self.helpers.needed_until.is_some_and(|last| value > last) && self.flow.depth() == 0 {
            self.drop_helpers();
        }
    }

    pub(super) fn drop_helpers(&mut self) {
        if self.helpers.needed_until.take().is_some() {
            self.update_mask(Reg::EXEC, AND, &[self.program.exec(), self.program.mask(Reg::LIVE)]);
        }
    }

    /// Runs something that helpers must not.
    pub(super) fn without_helpers(&mut self, body: impl FnOnce(&mut Self) -> Dwords) -> Dwords {
        match self.helpers.needed_until {
            Some(_) => self.only_in(self.program.mask(Reg::LIVE), body),
            None => body(self),
        }
    }

    pub(super) fn is_helper(&mut self, value: Value) {
        let mask = match self.helpers.needed_until {
            Some(_) => self.mask_op([SNotB32, SNotB64], &[self.program.mask(Reg::LIVE)]),
            None => Operand::ZERO,
        };
        self.set(value, mask);
    }

    pub(super) fn discard(&mut self, value: Value, condition: Value) {
        let exec = self.program.exec();
        let has_helpers = self.helpers.needed_until.is_some();
        // Derivatives after GLSL's `discard` are undefined, but programs count on them, as RADV lets them.
        let lingers = self.body[value].imm != 0
            && value > self.usage.last_barred_to_helpers
            && Some(value) < self.helpers.needed_until;
        let terminates = (self.body[value].op == IrOp::Terminate && !lingers) || !has_helpers;
        let (mask, inverted) = self.condition(condition);
        let remove = |this: &mut Self, reg: Reg| {
            let lanes = this.mask_op(if inverted { AND_NOT } else { AND }, &[exec, mask]);
            this.update_mask(reg, AND_NOT, &[this.program.mask(reg), lanes]);
        };
        if has_helpers {
            if self.flow.in_region() {
                remove(self, Reg::LIVE);
            } else {
                self.update_mask(
                    Reg::LIVE,
                    if inverted { AND } else { AND_NOT },
                    &[self.program.mask(Reg::LIVE), mask],
                );
            }
            let all_discarded = self.flow.discard_label();
            self.skip_if(Condition::SccClear, all_discarded);
        }
        if terminates {
            if self.flow.in_loop() {
                remove(self, Reg::RUNNING);
            }
            self.update_mask(Reg::EXEC, if inverted { AND } else { AND_NOT }, &[exec, mask]);
            self.flow.note_termination();
            // Outside every region the live lanes are all active, and some were just found.
            if !has_helpers || self.flow.in_region() {
                self.skip_region_if_empty();
            }
        }
    }

    /// A wave must export before it ends, even with no pixel left.
    pub(super) fn export_no_pixels(&mut self) {
        if self.options.pixel_inputs.is_none() {
            return;
        }
        if self.usage.last_quad_op.is_some() {
            self.set_mask(Reg::EXEC, Operand::ZERO);
        }
        let target = ExportTarget::Null.code() as u8;
        self.export(
            ExportFields { target, done: true, valid_mask: true, ..ExportFields::default() },
            &[],
        );
    }

    pub(super) fn interpolate(&mut self, value: Value, args: &[Value]) {
        let imm = pack(Attribute::from(self.body[value].imm));
        let primitives = self.in_sgpr(self.get(args[args.len() - 1])).with(Marks::M0);
        let result = self.temp(File::Vgpr, 1);
        if let &[i, j, _] = args {
            let [i, j] = [i, j].map(|weight| self.in_vgpr(self.get(weight)));
            let partial = self.temp(File::Vgpr, 1);
            self.emit(VInterpP1F32, &[partial], &[i, primitives]).imm = imm;
            self.emit(VInterpP2F32, &[result], &[j, partial.with(Marks::TIED), primitives]).imm =
                imm;
        } else {
            self.emit(VInterpMovF32, &[result], &[primitives]).imm = imm;
        }
        self.set(value, result);
    }
}
