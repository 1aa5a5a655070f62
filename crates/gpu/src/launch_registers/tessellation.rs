//! The hull stage and the tessellator.

use scoria_binary::Binary;
use scoria_compiler::{Domain, HullLaunch, SystemValues};
use scoria_hw::regs::*;
use scoria_ir::Spacing;

use super::{ALL_COMPUTE_UNITS, HEEDS_WAITS, Registers, lds_blocks, reads};
use crate::stream::Emit;

/// RADV and radeonsi always let the firmware see `VGT_LS_HS_CONFIG`, by this index.
pub(crate) const LS_HS_CONFIG_INDEX: u32 = 2;

/// A program that leaves the size of its patches to each draw.
#[derive(Clone, Copy)]
pub(crate) struct DynamicPatches {
    pub launch: HullLaunch,
    /// In the legacy stages, whose groups are the patches of one hull workgroup.
    pub groups: Option<GE_CNTL>,
}

impl DynamicPatches {
    pub fn emit(&self, stream: &mut impl Emit, input_vertices: u32) {
        stream.set_indexed(LS_HS_CONFIG_INDEX, patch_registers(&self.launch, input_vertices));
        if let Some(groups) = self.groups {
            let patches = self.launch.patches_of(input_vertices);
            stream.set(groups.with_prim_grp_size(stream.generation(), patches));
        }
    }
}

fn patch_registers(launch: &HullLaunch, input_vertices: u32) -> VGT_LS_HS_CONFIG {
    VGT_LS_HS_CONFIG::ZERO
        .with_num_patches(launch.patches_of(input_vertices))
        .with_hs_num_input_cp(input_vertices)
        .with_hs_num_output_cp(launch.output_vertices)
}

impl Registers<'_> {
    pub(super) fn hull(&mut self, shader: &Binary, launch: &HullLaunch) {
        self.set(rsrc2!(SPI_SHADER_PGM_RSRC2_HS, shader).with_lds_size(lds_blocks(shader)));
        let usual = SPI_SHADER_PGM_RSRC4_HS::ZERO.with_cu_en(ALL_COMPUTE_UNITS);
        let own = usual.with_inst_pref_size(self.generation, self.prefetch_lines);
        self.set_unless(usual, own.with_image_op(self.generation, HEEDS_WAITS));
        self.stages = (self.stages.with_ls_en(LsStage::ON))
            .with_hs_en(true)
            .with_dynamic_hs(true)
            .with_hs_w32_en(shader.wave_size == 32);
        if !launch.has_dynamic_input {
            self.set(patch_registers(launch, launch.input_vertices));
        }
        self.tessellator(launch);
    }

    /// The vertex shader's VGPRs are its vertex, that vertex's place in the group, an unused one,
    /// and the instance.
    pub(super) fn last_hull_vertex_vgpr(&self, shader: &Binary) -> u32 {
        match reads(shader, SystemValues::INSTANCE) {
            true => 3,
            false => (!self.generation.features().hull_wave_ids).into(),
        }
    }

    fn tessellator(&mut self, launch: &HullLaunch) {
        let kind = match launch.domain {
            Domain::Isolines => TessType::ISOLINE,
            Domain::Triangles => TessType::TRIANGLE,
            Domain::Quads => TessType::QUAD,
        };
        let partitioning = match launch.spacing {
            Spacing::Equal => TessPartition::INTEGER,
            Spacing::FractionalEven => TessPartition::FRAC_EVEN,
            Spacing::FractionalOdd => TessPartition::FRAC_ODD,
        };
        let topology = match launch.domain {
            _ if launch.point_mode => TessTopology::POINT,
            Domain::Isolines => TessTopology::LINE,
            _ if launch.clockwise => TessTopology::TRIANGLE_CW,
            _ => TessTopology::TRIANGLE_CCW,
        };
        let distribution = if self.card.topology.shader_engines > 1 {
            TessDistribution::TRAPEZOIDS
        } else {
            TessDistribution::NO_DIST
        };
        self.set(
            VGT_TF_PARAM::ZERO
                .with_kind(kind)
                .with_partitioning(partitioning)
                .with_topology(topology)
                .with_distribution_mode(distribution),
        );
    }
}
