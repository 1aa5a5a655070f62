//! Exports, messages, barriers, and the ways in which a program ends.

use scoria_ir::{Barrier, Effect, Op as IrOp, Scope, Value};
use scoria_isa::{Export, Opcode::*};

use super::super::mir::{Exit, Fence, Flags, Marks, Op, Operand, Reg, pack};
use super::Selector;
use crate::abi::File;
use crate::amd::{ExportFields, Intrinsic};

impl Selector<'_> {
    pub(super) fn export(&mut self, mut fields: ExportFields, values: &[Value]) {
        self.drop_helpers();
        let export = Export::from(fields);
        let mut sources = [Operand::UNDEFINED; 4];
        for (slot, &value) in values.iter().enumerate().filter(|&(slot, _)| export.reads(slot)) {
            if self.body[value].op == IrOp::Undef
                && !export.compressed
                && fields.enable != 1 << slot
            {
                fields.enable &= !(1 << slot);
            } else {
                sources[slot] = self.in_vgpr(self.get(value));
            }
        }
        self.exports.push((pack(fields), sources));
    }

    /// An export reads its registers late, so reusing one needs a wait. Exports in a row avoid that.
    pub(super) fn flush_exports_before(&mut self, value: Value) {
        let inst = &self.body[value];
        if !self.exports.is_empty()
            && self.body.effect(inst) >= Effect::Write
            && Intrinsic::of(inst) != Some(Intrinsic::Export)
        {
            self.flush_exports();
        }
    }

    fn flush_exports(&mut self) {
        for (fields, sources) in std::mem::take(&mut self.exports) {
            self.emit(Exp, &[], &sources).set(Flags::VOLATILE, fields);
        }
    }

    pub(super) fn send_message(&mut self, message: u32, m0: Value) {
        let m0 = self.in_sgpr(self.get(m0)).with(Marks::M0);
        self.emit(SSendmsg, &[], &[m0]).set(Flags::VOLATILE, message);
    }

    fn fence(&mut self, fence: Fence) {
        self.push(Op::Fence, &[], &[]).imm = pack(fence);
    }

    pub(super) fn barrier(&mut self, barrier: Barrier) {
        let one_wave = self.options.workgroup_size <= self.options.wave_size.lanes();
        let reaches_other_waves =
            |scope: Scope| scope == Scope::Device || (scope == Scope::Workgroup && !one_wave);
        let orders_memory = reaches_other_waves(barrier.memory);
        // The outputs of a tessellation control shader are in LDS or in a ring.
        let vector = orders_memory && (barrier.buffers || barrier.images || barrier.outputs);
        self.fence(Fence {
            vector_loads: vector,
            vector_stores: vector,
            shared: orders_memory && !one_wave && (barrier.shared || barrier.outputs),
            registers: false,
        });
        if barrier.execution >= Scope::Workgroup && !one_wave {
            self.emit(SBarrier, &[], &[]).flags = Flags::VOLATILE;
        }
        // A compute unit has its own L0 cache, and a shader array its own L1.
        if vector && barrier.acquire {
            if barrier.memory == Scope::Device {
                self.emit(BufferGl1Inv, &[], &[]).flags = Flags::VOLATILE;
            }
            if barrier.memory == Scope::Device || self.options.wgp_mode {
                self.emit(BufferGl0Inv, &[], &[]).flags = Flags::VOLATILE;
            }
        }
    }

    pub(super) fn constant_data(&mut self, value: Value) {
        let address = self.temp(File::Sgpr, 2);
        self.push(Op::DataAddress, &[address], &[]);
        self.set_split(value, address);
    }

    pub(super) fn pass_on(&mut self, reg: Reg, value: Value) {
        if self.body[value].op != IrOp::Undef {
            let source = self.get(value);
            let source = if reg.file() == File::Sgpr { self.in_sgpr(source) } else { source };
            self.passed_on.push((Operand::fixed(reg, 1), source));
        }
    }

    pub(super) fn jump_to_part(&mut self, address: Value) {
        self.drop_helpers();
        let (mut registers, mut sources): (Vec<Operand>, Vec<Operand>) =
            self.passed_on.drain(..).unzip();
        let target = Operand::fixed(Reg::VCC, 2);
        registers.push(target);
        sources.push(self.scalar_tuple(address));
        self.push(Op::Copy, &registers, &sources);
        self.fence(Fence { registers: true, vector_stores: true, ..Fence::default() });
        self.emit(SSetpcB64, &[], &[target]).flags = Flags::VOLATILE;
        self.close(Exit::End, [None; 2]);
    }

    pub(super) fn end_program(&mut self) {
        self.flush_exports();
        self.emit(SEndpgm, &[], &[]).flags = Flags::VOLATILE;
        self.close(Exit::End, [None; 2]);
    }
}
