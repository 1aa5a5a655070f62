//! The rules about a draw's registers alone, whatever came before it.

use scoria_hw::chip::Bugs;
use scoria_hw::regs::*;
use scoria_sim_mem::Fault;

use super::check;
use crate::geometry::Topology;
use crate::registers::Registers;
use crate::state::{Limits, written_targets};

pub fn check_draw(registers: &Registers, bugs: Bugs) -> Result<(), Fault> {
    let is_ngg = registers.get::<VGT_SHADER_STAGES_EN>().primgen_en();
    if is_ngg { check_ngg(registers) } else { check_legacy(registers) }?;
    check_late_allocation(registers, is_ngg)?;
    if registers.get::<PA_CL_CLIP_CNTL>().dx_rasterization_kill() {
        return Ok(());
    }
    check(&[
        (
            bugs.blending_needs_rate_override && blends_at_the_intrinsic_rate(registers),
            "intrinsic-rate",
            "blending with one sample needs OVERRIDE_INTRINSIC_RATE in DB_SHADER_CONTROL",
        ),
        (
            lacks_overlap_setting(registers),
            "interlock",
            "ordered pixel shading needs LOAD_COLLISION_WAVEID in both its registers, \
             or on RDNA 3 OVERRIDE_INTRINSIC_RATE",
        ),
        (
            bugs.pixel_lds_needs_an_input && has_lds_and_no_input(registers),
            "param-gen",
            "a pixel shader with LDS and no inputs needs PARAM_GEN",
        ),
    ])
}

fn blends_at_the_intrinsic_rate(registers: &Registers) -> bool {
    let control = registers.get::<DB_SHADER_CONTROL>();
    let is_overridden = control.override_intrinsic_rate_enable(registers.generation);
    !is_overridden
        && registers.get::<PA_SC_AA_CONFIG>().msaa_num_samples() == 0
        && registers.get::<CB_COLOR_CONTROL>().mode(registers.generation) == CbMode::NORMAL
        && written_targets(registers)
            .any(|target| registers.at::<CB_BLEND_CONTROL>(target).enable())
}

fn has_lds_and_no_input(registers: &Registers) -> bool {
    let inputs = registers.get::<SPI_PS_IN_CONTROL>();
    registers.get::<SPI_SHADER_PGM_RSRC2_PS>().extra_lds_size() != 0
        && inputs.num_interp() + inputs.num_prim_interp() == 0
        && !inputs.param_gen(registers.generation)
}

fn check_ngg(registers: &Registers) -> Result<(), Fault> {
    use PrimitiveType as P;
    const UNGROUPED: u32 = 256;
    let stages = registers.get::<VGT_SHADER_STAGES_EN>();
    if stages.gs_fast_launch() != 0 {
        return check_mesh(registers);
    }
    let most_vertices = match registers.get::<VGT_PRIMITIVE_TYPE>().prim_type() {
        P::LINELIST | P::LINESTRIP | P::LINELOOP | P::LINELIST_ADJ | P::LINESTRIP_ADJ => 252,
        P::QUADLIST | P::QUADSTRIP | P::TRISTRIP_ADJ => 251,
        _ => UNGROUPED,
    };
    let limits = Limits::decode(registers);
    check(&[
        (
            limits.primitives == 0 || limits.vertices < vertices_per_primitive(registers),
            "ngg-group",
            "the limits of a subgroup leave no room for one primitive",
        ),
        (
            limits.vertices < registers.generation.features().min_subgroup_vertices as usize,
            "ngg-group",
            "ES_VERTS_PER_SUBGRP is below 29",
        ),
        (
            (most_vertices + 1..UNGROUPED)
                .contains(&registers.get::<GE_CNTL>().vert_grp_size(registers.generation)),
            "ngg-group",
            "VERT_GRP_SIZE is above 252 for lines, or 251 for quads and strips with adjacency",
        ),
        (
            stages.hs_en()
                && registers.generation.features().legacy_geometry
                && registers.get::<VGT_GS_INSTANCE_CNT>().en_max_vert_out_per_gs_instance(),
            "ngg-group",
            "with tessellation, a geometry shader that emits over 256 vertices needs the legacy path",
        ),
        (
            registers.get::<SPI_SHADER_PGM_RSRC1_GS>().wgp_mode(),
            "ngg-group",
            "NGG runs in WGP mode",
        ),
    ])
}

/// From RADV's `gather_shader_info_mesh`.
fn check_mesh(registers: &Registers) -> Result<(), Fault> {
    let stages = registers.get::<VGT_SHADER_STAGES_EN>();
    check(&[
        (
            !stages.gs_en(),
            "mesh-launch",
            "without GS_EN a mesh shader gets no room for its outputs",
        ),
        (
            stages.gs_fast_launch() == 1
                && registers.get::<VGT_GS_MAX_VERT_OUT>().max_vert_out() == 0,
            "mesh-launch",
            "a mesh shader hangs unless VGT_GS_MAX_VERT_OUT is set",
        ),
    ])
}

/// Whether ordered pixel shading lacks the setting that goes with it.
fn lacks_overlap_setting(registers: &Registers) -> bool {
    let (generation, control) = (registers.generation, registers.get::<DB_SHADER_CONTROL>());
    let is_set = match generation.features().ordered_pixels_wait_for_event {
        true => control.override_intrinsic_rate_enable(generation),
        false => {
            registers.get::<PA_SC_SHADER_CONTROL>().load_collision_waveid()
                && registers.get::<SPI_SHADER_PGM_RSRC2_PS>().load_collision_waveid()
        }
    };
    control.primitive_ordered_pixel_shader() && !is_set
}

/// Only a geometry shader is given adjacent vertices. A patch counts as one, which is the least that
/// the tessellator makes.
fn vertices_per_primitive(registers: &Registers) -> usize {
    let has_geometry_shader = registers.get::<VGT_SHADER_STAGES_EN>().gs_en();
    let topology = Topology::new(registers.get::<VGT_PRIMITIVE_TYPE>().prim_type(), false);
    topology.map_or(1, |topology| topology.shown(has_geometry_shader)[2])
}

fn check_legacy(registers: &Registers) -> Result<(), Fault> {
    let stages = registers.get::<VGT_SHADER_STAGES_EN>();
    check(&[
        (
            stages.hs_en() && stages.gs_en() && !registers.get::<VGT_REUSE_OFF>().reuse_off(),
            "legacy-tessellation",
            "legacy tessellation with a geometry shader needs VGT_REUSE_OFF",
        ),
        (
            stages.hs_en() && registers.get::<VGT_GS_ONCHIP_CNTL>().0 == 0,
            "legacy-tessellation",
            "legacy tessellation needs VGT_GS_ONCHIP_CNTL, even with no geometry shader",
        ),
    ])
}

/// Waves that start before their exports have room must leave a compute unit to pixel waves.
fn check_late_allocation(registers: &Registers, is_ngg: bool) -> Result<(), Fault> {
    let (waves, units, has_scratch) = match is_ngg {
        true => (
            registers.get::<SPI_SHADER_PGM_RSRC4_GS>().spi_shader_late_alloc_gs(),
            registers.get::<SPI_SHADER_PGM_RSRC3_GS>().cu_en(),
            registers.get::<SPI_SHADER_PGM_RSRC2_GS>().scratch_en(),
        ),
        false => (
            registers.get::<SPI_SHADER_LATE_ALLOC_VS>().limit(),
            registers.get::<SPI_SHADER_PGM_RSRC3_VS>().cu_en(),
            registers.get::<SPI_SHADER_PGM_RSRC2_VS>().scratch_en(),
        ),
    };
    check(&[
        (
            waves != 0 && units & 2 != 0,
            "late-alloc",
            "late allocation is on, and CU1 is not masked",
        ),
        (waves != 0 && has_scratch, "late-alloc", "late allocation is on in a stage with scratch"),
    ])
}
