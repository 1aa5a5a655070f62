//! Draws of mesh shaders, with or without a task shader before them.

use scoria_hw::chip::Generation;
use scoria_hw::pm4::{
    BaseIndex, CondExec, DispatchMeshDirect, DispatchMeshIndirectMulti, DispatchTaskMeshDirectAce,
    DispatchTaskMeshGfx, DispatchTaskMeshIndirectMultiAce, DrawIndexAuto, Header, MeshDrawControl,
    MeshLocations, SetBase, TaskDrawControl, TaskMeshControl, TaskMeshLocations,
};
use scoria_hw::regs::*;

use super::draw::{Draw, IndirectDraw, initiator, location};
use crate::stream::Emit;
use crate::{BindPoint, Program, Recorder};

/// How many workgroups a draw has.
#[derive(Clone, Copy, Debug)]
pub enum MeshDraw {
    Direct([u32; 3]),
    Indirect(IndirectDraw),
}

/// The firmware writes registers for these packets, and so must forget what it knew of their values.
fn resetting_filter<const N: usize>(mut packet: [u32; N]) -> [u32; N] {
    packet[0] = Header(packet[0]).with_reset_filter_cam(true).0;
    packet
}

pub(crate) fn for_compute<const N: usize>(mut packet: [u32; N]) -> [u32; N] {
    packet[0] = Header(packet[0]).with_compute(true).0;
    packet
}

fn task_initiator(task: &Program) -> COMPUTE_DISPATCH_INITIATOR {
    let initiator = crate::dispatch::initiator(task).with_force_start_at_000(false);
    initiator.with_disable_disp_prempt_en(true)
}

fn direct_tasks(task: &Program, [x, y, z]: [u32; 3]) -> [u32; DispatchTaskMeshDirectAce::DWORDS] {
    let (initiator, ring_entry_location) =
        (task_initiator(task), location(task.parameters.task_entry));
    for_compute(DispatchTaskMeshDirectAce { x, y, z, initiator, ring_entry_location }.encode())
}

pub(crate) fn indirect_tasks(
    task: &Program,
    draw: &IndirectDraw,
) -> [u32; DispatchTaskMeshIndirectMultiAce::DWORDS] {
    let registers = &task.parameters;
    let packet = DispatchTaskMeshIndirectMultiAce {
        address: draw.address,
        ring_entry_location: location(registers.task_entry),
        control: TaskDrawControl::ZERO
            .with_count_indirect_enable(draw.count_address.is_some())
            .with_draw_index_enable(registers.draw_id.is_some())
            .with_draw_index(location(registers.draw_id))
            .with_xyz_dim_enable(true),
        xyz_dim_location: location(registers.workgroup_count),
        count: draw.count,
        count_address: draw.count_address.unwrap_or(0),
        stride: draw.stride,
        initiator: task_initiator(task),
    };
    for_compute(packet.encode())
}

/// The graphics ring's half of a draw with a task shader.
pub(crate) fn meshes_of_tasks(
    generation: Generation,
    program: &Program,
) -> [u32; DispatchTaskMeshGfx::DWORDS] {
    let registers = &program.parameters;
    let packet = DispatchTaskMeshGfx {
        locations: TaskMeshLocations::ZERO
            .with_xyz_dim(location(registers.workgroup_count))
            .with_ring_entry(location(registers.task_entry)),
        control: TaskMeshControl::ZERO
            .with_xyz_dim_enable(generation, registers.workgroup_count.is_some()),
        initiator: initiator(false),
    };
    resetting_filter(packet.encode())
}

/// It follows a packet that sets the base of the arguments.
pub(crate) fn indirect_meshes(
    generation: Generation,
    program: &Program,
    draw: &IndirectDraw,
) -> [u32; DispatchMeshIndirectMulti::DWORDS] {
    let registers = &program.parameters;
    let packet = DispatchMeshIndirectMulti {
        data_offset: 0,
        locations: MeshLocations::ZERO
            .with_xyz_dim(location(registers.workgroup_count))
            .with_draw_index(location(registers.draw_id)),
        control: MeshDrawControl::ZERO
            .with_xyz_dim_enable(generation, registers.workgroup_count.is_some())
            .with_draw_index_enable(registers.draw_id.is_some())
            .with_count_indirect_enable(draw.count_address.is_some()),
        count: draw.count,
        count_address: draw.count_address.unwrap_or(0),
        stride: draw.stride,
        initiator: initiator(false),
    };
    resetting_filter(packet.encode())
}

impl Recorder {
    pub fn draw_meshes(&mut self, draw: &MeshDraw) {
        if matches!(draw, MeshDraw::Direct(count) if count.contains(&0))
            || matches!(draw, MeshDraw::Indirect(IndirectDraw { count: 0, .. }))
        {
            return;
        }
        self.with_mesh_program(|recorder, program| match (&program.task, draw) {
            (Some(task), _) => {
                recorder.on_follower(|follower| follower.dispatch_tasks(task, draw));
                recorder
                    .emit_for_each_view(program, &meshes_of_tasks(recorder.generation(), program));
            }
            (None, &MeshDraw::Direct(count)) => recorder.draw_direct_meshes(program, count),
            (None, MeshDraw::Indirect(draw)) => recorder.draw_indirect_meshes(program, draw),
        });
    }

    /// Makes the graphics ring ready for meshes, and the follower too if there is a task shader.
    pub(crate) fn with_mesh_program(&mut self, launch: impl FnOnce(&mut Recorder, &Program)) {
        let dirty = self.bindings[BindPoint::Graphics as usize].dirty;
        self.with_graphics_program(false, |recorder, program| {
            recorder.emit_parameters(program, &Draw { instances: 1, ..Draw::default() }, 0);
            let Some(task) = &program.task else { return launch(recorder, program) };
            let outer = recorder.hold_condition();
            recorder.prepare_follower(task, dirty);
            launch(recorder, program);
            recorder.condition = outer;
        });
    }

    fn emit_workgroup_count(&mut self, program: &Program, count: [u32; 3]) {
        if let Some(register) = program.parameters.workgroup_count {
            self.stream.registers(Space::Sh, register, 3).copy_from_slice(&count);
        }
    }

    fn draw_direct_meshes(&mut self, program: &Program, count @ [x, y, z]: [u32; 3]) {
        self.emit_workgroup_count(program, count);
        let initiator = initiator(false);
        if self.generation().features().mesh_grids {
            self.emit_for_each_view(program, &DispatchMeshDirect { x, y, z, initiator }.encode());
        } else {
            let count = x.saturating_mul(y).saturating_mul(z);
            self.emit_for_each_view(program, &DrawIndexAuto { count, initiator }.encode());
        }
    }

    fn draw_indirect_meshes(&mut self, program: &Program, draw: &IndirectDraw) {
        self.stream.emit(
            &SetBase { index: BaseIndex::INDIRECT_ARGUMENTS, address: draw.address }.encode(),
        );
        self.emit_for_each_view(program, &indirect_meshes(self.generation(), program, draw));
        (self.emitted.parameters, self.emitted.instances) = Default::default();
    }

    /// The follower's half of a draw with a task shader.
    fn dispatch_tasks(&mut self, task: &Program, draw: &MeshDraw) {
        let registers = &task.parameters;
        let draw = match *draw {
            MeshDraw::Indirect(draw) => draw,
            MeshDraw::Direct(count) => {
                self.emit_workgroup_count(task, count);
                if let Some(register) = registers.draw_id {
                    self.stream.registers(Space::Sh, register, 1)[0] = 0;
                }
                return self.emit_for_each_view(task, &direct_tasks(task, count));
            }
        };
        let packet = indirect_tasks(task, &draw);
        match draw.count_address.filter(|_| self.gpu.card.chip.bugs().no_task_draws_can_hang) {
            Some(count) => self.dispatch_tasks_unless_none(task, count, &packet),
            None => self.emit_for_each_view(task, &packet),
        }
    }

    /// The graphics ring still expects a dispatch, so an empty one stands in.
    fn dispatch_tasks_unless_none(&mut self, task: &Program, count: u64, packet: &[u32]) {
        let is_none = self.invert(count);
        let unless_zero = |address, packet: &[u32]| {
            [&CondExec { address, cache_policy: 0, dwords: packet.len() as u32 }.encode(), packet]
                .concat()
        };
        let either =
            [unless_zero(count, packet), unless_zero(is_none, &direct_tasks(task, [0; 3]))];
        self.emit_for_each_view(task, &either.concat());
    }
}
