//! Mesh shaders: NGG, launched with no vertices.

use scoria_binary::Binary;
use scoria_compiler::{Amplification, Group, MeshLaunch};
use scoria_hw::regs::*;

use super::Registers;

impl Registers<'_> {
    /// To the geometry engine, each workgroup is one point, which a geometry shader amplifies
    /// (RADV's `gather_shader_info_mesh`).
    pub(super) fn mesh(&mut self, shader: &Binary, launch: &MeshLaunch) {
        let has_grids = self.generation.features().mesh_grids;
        // Without grids, this is what decides how many threads are launched.
        let vertices = if has_grids { launch.vertices } else { launch.threads };
        let group = Group {
            input_vertices: 1,
            input_primitives: 1,
            output_vertices: launch.vertices,
            geometry: Some(Amplification { invocations: 1, vertices, split: false }),
        };
        self.stages = self
            .stages
            .with_gs_fast_launch(if has_grids { 2 } else { 1 })
            .with_ngg_wave_id_en(launch.uses_output_ring);
        self.primitive_shader(shader, group, launch.primitives, launch.exports);
        self.stages = self.stages.with_es_en(EsStage::OFF);
        // The shader lays its invocations out on a row of threads by itself.
        let last = launch.threads - 1;
        self.set(
            SPI_SHADER_GS_MESHLET_DIM::ZERO
                .with_meshlet_num_thread_x(last)
                .with_meshlet_threadgroup_size(last),
        );
        self.set(
            SPI_SHADER_GS_MESHLET_EXP_ALLOC::ZERO
                .with_max_exp_verts(launch.vertices)
                .with_max_exp_prims(launch.primitives),
        );
    }
}
