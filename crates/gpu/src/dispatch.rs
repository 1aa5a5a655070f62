//! Compute dispatches.

use scoria_hw::pm4::{
    BaseIndex, DispatchDirect, DispatchIndirect, DispatchIndirectAt, Header, LoadOffset,
    LoadShRegIndex, SetBase,
};
use scoria_hw::regs::*;

use crate::stream::Emit;
use crate::{BindPoint, Family, Flush, Program, Recorder};

const NO_PROGRAM: &str = "a dispatch needs a compute pipeline";

pub(crate) fn initiator(program: &Program) -> COMPUTE_DISPATCH_INITIATOR {
    initiator_for(program.is_wave32)
}

pub(crate) fn initiator_for(is_wave32: bool) -> COMPUTE_DISPATCH_INITIATOR {
    COMPUTE_DISPATCH_INITIATOR::ZERO
        .with_compute_shader_en(true)
        // Waves may launch out of order.
        .with_order_mode(true)
        .with_cs_w32_en(is_wave32)
        .with_force_start_at_000(true)
}

impl Recorder {
    /// Runs `count` workgroups, whose ids start at `base`.
    pub fn dispatch(&mut self, base: [u32; 3], count: [u32; 3]) {
        self.with_compute_program(|recorder, program| {
            let mut initiator = initiator(program);
            if base != [0; 3] {
                recorder.stream.set_from::<COMPUTE_START_X>(0, &base);
                initiator = initiator.with_force_start_at_000(false);
            }
            recorder.dispatch_direct(program, base, count, initiator);
        });
    }

    /// Runs exactly `threads` invocations along each axis: the last workgroups are cut short.
    pub fn dispatch_threads(&mut self, threads: [u32; 3]) {
        self.with_compute_program(|recorder, program| {
            let size = program.workgroup_size.expect("only a launch gives a size");
            let count = recorder.emit_partial_groups(threads, size);
            recorder.dispatch_direct(
                program,
                [0; 3],
                count,
                initiator(program).with_partial_tg_en(true),
            );
        });
    }

    /// Sets the extents of whole workgroups and of the last ones, and gives how many there are.
    pub(crate) fn emit_partial_groups(&mut self, threads: [u32; 3], size: [u32; 3]) -> [u32; 3] {
        let sizes: [_; 3] = std::array::from_fn(|axis| {
            let last = threads[axis].saturating_sub(1) % size[axis] + 1;
            COMPUTE_NUM_THREAD_X::ZERO
                .with_num_thread_full(size[axis])
                .with_num_thread_partial(last)
                .0
        });
        self.stream.set_from::<COMPUTE_NUM_THREAD_X>(0, &sizes);
        std::array::from_fn(|axis| threads[axis].div_ceil(size[axis]))
    }

    /// Runs as many workgroups as the three dwords at `address` say.
    pub fn dispatch_indirect(&mut self, address: u64) {
        self.with_compute_program(|recorder, program| {
            recorder.emit_indirect_dispatch(program, address, initiator(program))
        });
    }

    pub(crate) fn emit_indirect_dispatch(
        &mut self,
        program: &Program,
        address: u64,
        initiator: COMPUTE_DISPATCH_INITIATOR,
    ) {
        if let Some(register) = program.parameters.workgroup_count {
            let offset = LoadOffset::ZERO.with_offset(Space::Sh.offset(register));
            self.stream.emit(&LoadShRegIndex { address, offset, count: 3 }.encode());
        }
        if self.family == Family::Compute {
            return self.emit_compute(DispatchIndirectAt { address, initiator }.encode());
        }
        self.emit_compute(SetBase { index: BaseIndex::INDIRECT_ARGUMENTS, address }.encode());
        self.emit_compute(DispatchIndirect { data_offset: 0, initiator }.encode());
    }

    pub(crate) fn dispatch_direct(
        &mut self,
        program: &Program,
        base: [u32; 3],
        count: [u32; 3],
        initiator: COMPUTE_DISPATCH_INITIATOR,
    ) {
        if count.contains(&0) {
            return;
        }
        if let Some(register) = program.parameters.workgroup_count {
            self.stream.registers(Space::Sh, register, 3).copy_from_slice(&count);
        }
        // The packet takes the end of the range of ids, not their number.
        let [x, y, z] = std::array::from_fn(|axis| base[axis] + count[axis]);
        self.emit_compute(DispatchDirect { x, y, z, initiator }.encode());
    }

    pub(crate) fn with_compute_program(&mut self, launch: impl FnOnce(&mut Recorder, &Program)) {
        self.settle_keys();
        // Taking the program out lets it be borrowed beside the recorder, with no atomic operation.
        let program = self.bindings[BindPoint::Compute as usize].program.take().expect(NO_PROGRAM);
        self.emit_bindings(BindPoint::Compute, &program);
        self.emit_pending_flush();
        launch(self, &program);
        self.unsettled |= Flush::WAIT_COMPUTE;
        self.bindings[BindPoint::Compute as usize].put_back(program);
    }

    pub(crate) fn emit_compute<const N: usize>(&mut self, mut packet: [u32; N]) {
        packet[0] = Header(packet[0]).with_compute(true).0;
        self.emit_work(&packet);
    }
}
