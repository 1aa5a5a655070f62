//! NGG, and what the legacy stages share with it.

use scoria_binary::{Binary, HwStage};
use scoria_compiler::{Amplification, Group, Launch, NggLaunch, SystemValues, VertexExports};
use scoria_hw::regs::*;

use super::{ALL_COMPUTE_UNITS, ANY_WAVES, HEEDS_WAITS, Registers, lds_blocks, reads};

/// A primitive's VGPRs are two pairs of vertices, its id, and the invocation. One that passes
/// through is all in the first.
pub(super) fn last_primitive_vgpr(shader: &Binary) -> u32 {
    match shader.description.launch {
        Launch::Ngg(NggLaunch { passes_through: true, .. }) => 0,
        Launch::Mesh(_) => 0,
        _ if reads(shader, SystemValues::INVOCATION) => 3,
        _ if reads(shader, SystemValues::PRIMITIVE_ID) => 2,
        _ => 1,
    }
}

impl Registers<'_> {
    pub(super) fn ngg(&mut self, shader: &Binary, launch: &NggLaunch) {
        self.stages = self
            .stages
            .with_primgen_passthru_en(launch.passes_through)
            .with_primgen_passthru_no_msg(!launch.requests_output)
            .with_ngg_wave_id_en(launch.takes_turns);
        let amplification = launch.group.geometry.map_or(1, |geometry| geometry.vertices);
        self.primitive_shader(shader, launch.group, amplification, launch.exports);
    }

    /// `amplification` is the most primitives that one becomes.
    pub(super) fn primitive_shader(
        &mut self,
        shader: &Binary,
        group: Group,
        amplification: u32,
        exports: VertexExports,
    ) {
        let generation = self.generation;
        self.stages = self.stages.with_primgen_en(true);
        self.geometry_engine(shader, group);
        self.subgroups(shader, group);
        self.set(
            GE_MAX_OUTPUT_PER_SUBGROUP::ZERO.with_max_verts_per_subgroup(group.output_vertices),
        );
        self.set(GE_NGG_SUBGRP_CNTL::ZERO.with_prim_amp_factor(amplification));
        self.set(VGT_GS_MODE::ZERO);
        self.set(VGT_REUSE_OFF::ZERO);
        let (waves, units) = self.late_allocation(shader);
        self.set(SPI_SHADER_PGM_RSRC3_GS::ZERO.with_cu_en(units).with_wave_limit(ANY_WAVES));
        let upper_units = SPI_SHADER_PGM_RSRC4_GS(u32::MAX).cu_en(generation);
        self.set(
            SPI_SHADER_PGM_RSRC4_GS::ZERO
                .with_cu_en(generation, upper_units)
                .with_inst_pref_size(generation, self.prefetch_lines)
                .with_image_op(generation, HEEDS_WAITS)
                .with_spi_shader_late_alloc_gs(waves),
        );
        self.vertex_exports(exports);
    }

    fn subgroups(&mut self, shader: &Binary, group: Group) {
        /// The most that is not slower, in vertices that come out (radeonsi's `gfx10_shader_ngg`).
        const ENGINE_SHARE: u32 = 252;
        let (generation, breaks) = (self.generation, self.breaks_at_instances(shader));
        // With the legacy stages, one size is both a group's and what a shader engine gets in a row.
        let in_a_row = match generation.features().legacy_geometry {
            true => group.input_primitives,
            false if shader.stage == HwStage::Mesh => ENGINE_SHARE,
            false => (ENGINE_SHARE / group.geometry.map_or(1, |geometry| geometry.vertices)).max(1),
        };
        self.set(
            GE_CNTL::ZERO
                .with_prim_grp_size(generation, in_a_row)
                .with_prims_per_subgrp(generation, group.input_primitives)
                .with_vert_grp_size(generation, group.input_vertices)
                .with_verts_per_subgrp(generation, group.input_vertices)
                .with_break_wave_at_eoi(generation, breaks)
                .with_break_primgrp_at_eoi(generation, breaks),
        );
    }

    /// A group that ran on into the next instance would number its patches wrongly.
    pub(super) fn breaks_at_instances(&self, shader: &Binary) -> bool {
        self.tessellation.is_some()
            && reads(shader, SystemValues::PATCH_ID | SystemValues::PRIMITIVE_ID)
    }

    /// What NGG and the legacy geometry stage have in common.
    pub(super) fn geometry_engine(&mut self, shader: &Binary, group: Group) {
        let is_tessellated = self.tessellation.is_some();
        // An evaluation shader has u, v, the patch in its group and the patch's id. A vertex shader
        // has its vertex first and the instance last.
        let last_vertex_vgpr = match reads(shader, SystemValues::PATCH_ID | SystemValues::INSTANCE)
        {
            true => 3,
            false if is_tessellated => 2,
            false => 0,
        };
        self.set(
            rsrc2!(SPI_SHADER_PGM_RSRC2_GS, shader)
                .with_es_vgpr_comp_cnt(last_vertex_vgpr)
                .with_oc_lds_en(is_tessellated)
                .with_lds_size(lds_blocks(shader)),
        );
        self.stages = (self.stages)
            .with_es_en(if is_tessellated { EsStage::DS } else { EsStage::REAL })
            .with_gs_en(group.geometry.is_some())
            .with_max_primgrp_in_wave(2)
            .with_gs_w32_en(shader.wave_size == 32);
        let needs_id = reads(shader, SystemValues::PATCH_ID)
            || reads(shader, SystemValues::PRIMITIVE_ID) && group.geometry.is_none();
        self.set(
            VGT_PRIMITIVEID_EN::ZERO.with_primitiveid_en(needs_id && self.stages.primgen_en()),
        );

        let Amplification { invocations, vertices, split } =
            group.geometry.unwrap_or(Amplification { invocations: 1, vertices: 0, split: false });
        self.set(
            VGT_GS_ONCHIP_CNTL::ZERO
                .with_es_verts_per_subgrp(group.input_vertices)
                .with_gs_prims_per_subgrp(group.input_primitives)
                .with_gs_inst_prims_in_subgrp(group.input_primitives * invocations),
        );
        self.set(
            VGT_GS_INSTANCE_CNT::ZERO
                .with_enable(invocations > 1)
                .with_cnt(invocations)
                .with_en_max_vert_out_per_gs_instance(split),
        );
        self.set(VGT_GS_MAX_VERT_OUT::ZERO.with_max_vert_out(vertices));
    }

    /// How many waves may start before there is room for their parameters, and on which compute
    /// units. That can deadlock unless one unit of each array is kept free of them, and can with
    /// scratch whatever is done (Mesa's `ac_compute_late_alloc`).
    pub(super) fn late_allocation(&mut self, shader: &Binary) -> (u32, u32) {
        let units = self.card.topology.min_compute_units_per_array;
        let is_safe = units > 2 && shader.scratch_bytes_per_wave == 0;
        // Groups that cull need less room, so more of them may count on it (RADV's `radv_shader.c`).
        let (quarters, waves) = match shader.description.launch {
            Launch::Ngg(NggLaunch { culls: true, exports, .. }) => {
                (exports.vertex_parameters.div_ceil(2).clamp(1, 3) + 1, 10 * units)
            }
            _ if self.generation.features().attribute_ring => (1, 63),
            _ => (1, 4 * units),
        };
        let extra_lines = self.card.chip.parameter_cache_lines() / 4 * quarters;
        self.set(GE_PC_ALLOC::ZERO.with_oversub_en(is_safe).with_num_pc_lines(extra_lines - 1));
        if is_safe { (waves, ALL_COMPUTE_UNITS & !0b10) } else { (0, ALL_COMPUTE_UNITS) }
    }

    pub(super) fn vertex_exports(&mut self, exports: VertexExports) {
        self.set(
            SPI_VS_OUT_CONFIG::ZERO
                .with_vs_export_count(exports.vertex_parameters.saturating_sub(1))
                .with_prim_export_count(exports.primitive_parameters)
                .with_no_pc_export(exports.vertex_parameters + exports.primitive_parameters == 0),
        );
        self.set(SPI_SHADER_IDX_FORMAT::ZERO.with_idx0_export_format(
            match exports.primitive_targets {
                true => PositionFormat::SPI_SHADER_2COMP,
                false => PositionFormat::SPI_SHADER_1COMP,
            },
        ));
        let formats =
            (0..exports.positions).map(|index| PositionFormat::SPI_SHADER_4COMP.0 << (4 * index));
        self.set(SPI_SHADER_POS_FORMAT(formats.sum()));
        // A clip distance culls too: a primitive that is wholly outside need not be clipped.
        let mask = |count: u32| (1 << count) - 1;
        self.set(
            PA_CL_VS_OUT_CNTL(mask(exports.distances) << 8 | mask(exports.clip_distances))
                .with_use_vtx_point_size(exports.point_size)
                .with_use_vtx_render_target_indx(exports.layer)
                .with_use_vtx_viewport_indx(exports.viewport)
                .with_use_vtx_vrs_rate(exports.shading_rate)
                .with_vs_out_misc_vec_ena(
                    exports.point_size || exports.layer || exports.viewport || exports.shading_rate,
                )
                .with_vs_out_misc_side_bus_ena(exports.positions > 1)
                .with_vs_out_ccdist0_vec_ena(exports.distances > 0)
                .with_vs_out_ccdist1_vec_ena(exports.distances > 4),
        );
    }
}
