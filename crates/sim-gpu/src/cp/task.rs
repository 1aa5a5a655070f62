//! Task shaders: a compute ring runs them, and the graphics ring of its gang draws what each asks for.
//!
//! The two meet in [memory](scoria_hw::pm4::task). Each task workgroup takes an entry, and one more
//! marks the end of a packet (Mesa's `ac_nir_lower_taskmesh_io_to_mem.c`). Here entries pass from one
//! ring to the other, and back, half a ring at a time, so that both can work at once.

use std::sync::atomic::{Ordering, fence};

use scoria_hw::pm4;
use scoria_hw::pm4::task::{ALIGNMENT, Control, DRAW_ENTRY_BYTES, READY_OFFSET};
use scoria_hw::regs::COMPUTE_DISPATCH_INITIATOR;
use scoria_sim_events::{Client, Event, Operation, Transfer};
use scoria_sim_mem::Fault;

use super::Processor;
use super::draw::require_source;
use crate::state::Dispatch;
use crate::{RingKind, compute};

/// In an entry's last dword.
const READY: u32 = 1;
const PACKET_END: u32 = 2;
/// The first version that is free of `Bugs::no_task_draws_can_hang`.
const MENDED_FIRMWARE: u32 = 100;

/// What a compute ring has last learnt of the entries that are free again.
#[derive(Default)]
pub struct Reuse {
    control: u64,
    free: u64,
}

/// The first entry after this one that starts half a ring.
fn end_of_half(control: &Control, entry: u64) -> u64 {
    (entry + 1).next_multiple_of(control.entries.div_ceil(2).into())
}

impl Processor<'_> {
    pub(super) fn set_task_control(
        &mut self,
        packet: pm4::DispatchTaskStateInit,
    ) -> Result<(), Fault> {
        if !packet.address.is_multiple_of(ALIGNMENT) {
            return Err(Fault::illegal("the control block of the task rings is not aligned"));
        }
        self.task_control = Some(packet.address);
        Ok(())
    }

    /// The block and its address. Of its pointers, only those that this ring moves are sure.
    fn read_task_control(&mut self) -> Result<(u64, Control), Fault> {
        let Some(address) = self.task_control else {
            return Err(Fault::hang("no DISPATCH_TASK_STATE_INIT has come first on this ring"));
        };
        self.port.show(Client::Processor, Transfer::Read, &[address], 4 * Control::DWORDS);
        let control = Control::decode(self.port.load(address)?);
        let is_aligned = control.draw_ring.is_multiple_of(ALIGNMENT);
        if !control.entries.is_power_of_two()
            || !is_aligned
            || control.write.max(control.read) >> 63 != 0
        {
            return Err(Fault::illegal(format!("the task rings' control block is {control:x?}")));
        }
        Ok((address, control))
    }

    /// Waits until the other ring has moved a pointer to `least` or further, and gives its value.
    fn await_pointer(&mut self, address: u64, least: u64) -> Result<u64, Fault> {
        let mut pointer = 0;
        self.poll(address, |this| {
            pointer = this.port.load(address)?;
            Ok(pointer >= least)
        })?;
        fence(Ordering::Acquire);
        self.port.tell(|| Event::Handover);
        Ok(pointer)
    }

    fn move_pointer(&mut self, address: u64, entry: u64) -> Result<(), Fault> {
        self.hand_in_accesses();
        fence(Ordering::Release);
        self.port.store(address, entry)
    }

    /// Waits until the entries before `end` can be written.
    fn await_room(&mut self, (address, control): (u64, Control), end: u64) -> Result<(), Fault> {
        let known = &mut self.ring.task_reuse;
        if known.control != address || known.free > control.write {
            *known = Reuse { control: address, free: control.free.min(control.write) };
        }
        let least = end.saturating_sub(control.entries.into());
        if known.free < least {
            self.ring.task_reuse.free =
                self.await_pointer(address + Control::FREE_OFFSET, least)?;
        }
        Ok(())
    }

    fn require_compute_ring(&self) -> Result<(), Fault> {
        match self.ring.kind {
            RingKind::Compute => Ok(()),
            _ => Err(Fault::illegal("task shaders run on a compute ring")),
        }
    }

    pub(super) fn dispatch_tasks(
        &mut self,
        packet: pm4::DispatchTaskMeshDirectAce,
    ) -> Result<(), Fault> {
        let pm4::DispatchTaskMeshDirectAce { x, y, z, initiator, ring_entry_location } = packet;
        self.require_compute_ring()?;
        self.run_tasks([x, y, z], initiator, ring_entry_location)?;
        self.end_task_packet()
    }

    pub(super) fn dispatch_tasks_indirect(
        &mut self,
        packet: pm4::DispatchTaskMeshIndirectMultiAce,
    ) -> Result<(), Fault> {
        let pm4::DispatchTaskMeshIndirectMultiAce { control, mut count, stride, .. } = packet;
        self.require_compute_ring()?;
        if control.count_indirect_enable() {
            let stored = self.prefetch(packet.count_address)?;
            if stored == 0
                && self.gpu.card.chip.bugs().no_task_draws_can_hang
                && self.gpu.options.compute_firmware < MENDED_FIRMWARE
            {
                return Err(Fault::hang("this firmware cannot take a count of no task draws"));
            }
            count = count.min(stored);
        }
        for index in 0..count {
            self.job.check_cancel()?;
            let size =
                self.prefetch(packet.address.wrapping_add(u64::from(index) * u64::from(stride)))?;
            if control.xyz_dim_enable() {
                self.set_size(packet.xyz_dim_location, size)?;
            }
            if control.draw_index_enable() {
                self.set_user_data(control.draw_index(), index)?;
            }
            self.run_tasks(size, packet.initiator, packet.ring_entry_location)?;
        }
        self.end_task_packet()
    }

    fn run_tasks(
        &mut self,
        size: [u32; 3],
        initiator: COMPUTE_DISPATCH_INITIATOR,
        entry_location: u32,
    ) -> Result<(), Fault> {
        self.stats.dispatches += 1;
        let (address, control) = self.read_task_control()?;
        self.set_user_data(entry_location, control.write as u32)?;
        self.begin_work(false)?;
        let card = &self.gpu.card;
        let groups =
            Dispatch::of_tasks(&self.ring.registers, card, size, initiator)?.map(|it| it.groups());
        let Some(groups) = groups else { return Ok(()) };
        self.port.announce(|| Event::Begin(Operation::Dispatch));
        let (mut next, last) = (control.write, control.write.saturating_add(groups));
        while next < last {
            let end = end_of_half(&control, next).min(last);
            self.await_room((address, Control { write: next, ..control }), end)?;
            let state = Dispatch::of_tasks(&self.ring.registers, card, size, initiator)?;
            let state = state.expect("it has groups");
            compute::dispatch(&mut self.engine, &state, next - control.write..end - control.write)?;
            self.move_pointer(address + Control::WRITE_OFFSET, end)?;
            next = end;
        }
        self.end_work();
        Ok(())
    }

    fn end_task_packet(&mut self) -> Result<(), Fault> {
        let (address, control) = self.read_task_control()?;
        let entry = control.write;
        self.await_room((address, control), entry + 1)?;
        let flags = PACKET_END | u32::from(control.ready_bit(entry));
        self.port.store(control.entry_address(entry) + READY_OFFSET, flags)?;
        self.move_pointer(address + Control::WRITE_OFFSET, entry + 1)
    }

    pub(super) fn draw_meshes_of_tasks(
        &mut self,
        packet: pm4::DispatchTaskMeshGfx,
    ) -> Result<(), Fault> {
        let pm4::DispatchTaskMeshGfx { locations, control: flags, initiator } = packet;
        require_source(initiator, false)?;
        let generation = self.gpu.card.generation();
        let (gets_size, is_mode_1) =
            (flags.xyz_dim_enable(generation), flags.mode1_enable(generation));
        let launch = self.mesh_launch(locations.xyz_dim(), gets_size, is_mode_1);
        let (address, control) = self.read_task_control()?;
        let (mut written, mut has_begun) = (0, false);
        for entry in control.read.. {
            if entry >= written {
                written = self.await_pointer(address + Control::WRITE_OFFSET, entry + 1)?;
            }
            let size = self.read_task_entry(&control, entry)?;
            if let Some(size) = size {
                if flags.linear_dispatch_enable(generation) && size[1].max(size[2]) > 1 {
                    return Err(Fault::illegal(format!(
                        "a linear dispatch of {size:?} workgroups"
                    )));
                }
                self.set_user_data(locations.ring_entry(), entry as u32)?;
                self.port.emit(|| Event::TaskEntry);
                if let Some(request) = self.request_meshes(launch, size)? {
                    if !std::mem::replace(&mut has_begun, true) {
                        self.begin_draw()?;
                    }
                    self.run_draw(&request)?;
                }
            }
            if size.is_none() || entry + 1 == end_of_half(&control, entry) {
                self.move_pointer(address + Control::READ_OFFSET, entry + 1)?;
                self.move_pointer(address + Control::FREE_OFFSET, entry + 1)?;
            }
            if size.is_none() {
                break;
            }
        }
        if has_begun {
            self.end_work();
        }
        Ok(())
    }

    /// The size in an entry whose workgroup has ended. `None` at the end of a packet.
    fn read_task_entry(
        &mut self,
        control: &Control,
        entry: u64,
    ) -> Result<Option<[u32; 3]>, Fault> {
        self.job.check_cancel()?;
        let address = control.entry_address(entry);
        self.port.show(Client::Stream, Transfer::Read, &[address], DRAW_ENTRY_BYTES as usize);
        let [x, y, z, flags]: [u32; 4] = self.port.load(address)?;
        if (flags & READY != 0) != control.ready_bit(entry) {
            let message = format!(
                "a task workgroup has ended without flipping the ready bit at {address:#x}"
            );
            return Err(Fault::hang(message).about(address));
        }
        Ok((flags & PACKET_END == 0).then_some([x, y, z]))
    }
}
