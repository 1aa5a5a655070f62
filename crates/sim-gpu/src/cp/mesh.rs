//! The packets that launch mesh shaders with no task shader before them.

use scoria_hw::pm4;
use scoria_hw::regs::VGT_NUM_INSTANCES;
use scoria_sim_mem::Fault;

use super::Processor;
use super::draw::require_source;
use crate::geometry::{Draw, Request};

/// What the firmware does with a size that it has read from memory.
#[derive(Clone, Copy)]
pub(super) struct MeshLaunch {
    /// The SH register offset of the first of three that get the size, or 0.
    size_location: u32,
    /// It draws one vertex for each workgroup, instead of launching a grid.
    draws_vertices: bool,
}

impl Processor<'_> {
    /// The flags are those of the packet, which has them only where there are grids.
    pub(super) fn mesh_launch(
        &self,
        location: u32,
        gets_size: bool,
        is_mode_1: bool,
    ) -> MeshLaunch {
        let has_grids = self.gpu.card.generation().features().mesh_grids;
        MeshLaunch {
            size_location: if gets_size || !has_grids { location } else { 0 },
            draws_vertices: is_mode_1 || !has_grids,
        }
    }

    /// Location 0 stands for a size that the shader does not want.
    pub(super) fn set_size(&mut self, location: u32, size: [u32; 3]) -> Result<(), Fault> {
        let mut places = (location..).zip(size).filter(|_| location & 0xffff != 0);
        places.try_for_each(|(location, side)| self.set_user_data(location, side))
    }

    /// `None` if there are no workgroups.
    pub(super) fn request_meshes(
        &mut self,
        launch: MeshLaunch,
        size: [u32; 3],
    ) -> Result<Option<Request>, Fault> {
        self.stats.draws += 1;
        self.set_size(launch.size_location, size)?;
        self.ring.registers.set(VGT_NUM_INSTANCES(1));
        let count = size.into_iter().fold(1, u32::wrapping_mul);
        Ok((!size.contains(&0)).then_some(match launch.draws_vertices {
            true => Request::Vertices(Draw { count, instances: 1, indices: None }),
            false => Request::Grid(size),
        }))
    }

    pub(super) fn draw_meshes(&mut self, packet: pm4::DispatchMeshDirect) -> Result<(), Fault> {
        let pm4::DispatchMeshDirect { x, y, z, initiator } = packet;
        if !self.gpu.card.generation().features().mesh_grids {
            return Err(Fault::illegal("this chip's firmware does not have this packet"));
        }
        require_source(initiator, false)?;
        self.draw_size(self.mesh_launch(0, false, false), [x, y, z])
    }

    pub(super) fn draw_meshes_indirect(
        &mut self,
        packet: pm4::DispatchMeshIndirectMulti,
    ) -> Result<(), Fault> {
        let pm4::DispatchMeshIndirectMulti { locations, control, mut count, .. } = packet;
        require_source(packet.initiator, false)?;
        let generation = self.gpu.card.generation();
        let (gets_size, is_mode_1) =
            (control.xyz_dim_enable(generation), control.mode1_enable(generation));
        let launch = self.mesh_launch(locations.xyz_dim(), gets_size, is_mode_1);
        if control.count_indirect_enable() {
            count = count.min(self.prefetch(packet.count_address)?);
        }
        for index in 0..count {
            self.job.check_cancel()?;
            let offset =
                u64::from(packet.data_offset) + u64::from(index) * u64::from(packet.stride);
            let size = self.prefetch(self.draws.indirect_base.wrapping_add(offset))?;
            if control.draw_index_enable() {
                self.set_user_data(locations.draw_index(), index)?;
            }
            self.draw_size(launch, size)?;
        }
        Ok(())
    }

    fn draw_size(&mut self, launch: MeshLaunch, size: [u32; 3]) -> Result<(), Fault> {
        if let Some(request) = self.request_meshes(launch, size)? {
            self.begin_draw()?;
            self.run_draw(&request)?;
            self.end_work();
        }
        Ok(())
    }
}
