//! What runs before the command buffers of every submission.
//!
//! Another process may have used the ring in between, so nothing is assumed. The values are those of
//! Mesa's `ac_cmdbuf.c` and `radv_queue.c`.

use scoria_hw::chip::Card;
use scoria_hw::pm4::{ClearState, ContextControl, EventControl, EventWriteTo, StateEnables};
use scoria_hw::regs::*;
use scoria_winsys::Error;

use crate::graphics::RENDER_OVERRIDES;
use crate::program::CU_MASK_INDEX;
use crate::rings::TessRings;
use crate::stream::{Emit, Stream, address_registers};
use crate::{Family, Flush, Gpu};

pub(crate) fn emit(
    stream: &mut Stream,
    gpu: &Gpu,
    family: Family,
    tess_rings: Option<&TessRings>,
) -> Result<(), Error> {
    let (card, features) = (&gpu.card, gpu.card.generation().features());
    if family == Family::Graphics {
        let update = StateEnables::ZERO.with_update(true);
        stream.emit(&ContextControl { load: update, shadow: update }.encode());
        if features.clear_state {
            stream.emit(&ClearState::default().encode());
        } else {
            context_defaults(stream, gpu);
        }
        shader_stages(stream, card);
        geometry(stream);
        rasteriser(stream, card);
        render_backends(stream, card);
        if features.attribute_ring {
            attribute_ring(stream, card, gpu.attribute_ring()?);
        }
        tess_rings.inspect(|rings| tessellation(stream, rings, gpu.ring_parts()));
    }
    compute(stream, card);
    // The host may have written code, descriptors and data since the last submission.
    let stale = Flush::INVALIDATE_CODE | Flush::INVALIDATE_SHADER_READS | Flush::INVALIDATE_L2;
    stale.emit(stream, card.chip, family);

    // Draws and dispatches each have their own address for the table of border colours.
    let border_colors = address_registers(gpu.border_colors()?.va);
    if family == Family::Graphics {
        stream.set_from::<TA_BC_BASE_ADDR>(0, &border_colors);
    }
    stream.set_from::<TA_CS_BC_BASE_ADDR>(0, &border_colors);
    Ok(())
}

/// In the place of `CLEAR_STATE`: the context registers that a draw depends on and never writes.
fn context_defaults(stream: &mut Stream, gpu: &Gpu) {
    const AS_CLEARED: &[RegisterInfo] = &[
        DB_RENDER_CONTROL::INFO,
        DB_RENDER_OVERRIDE::INFO,
        PA_SC_WINDOW_OFFSET::INFO,
        PA_SC_WINDOW_SCISSOR_TL::INFO,
        PA_SC_WINDOW_SCISSOR_BR::INFO,
        PA_SC_CLIPRECT_RULE::INFO,
        PA_SU_HARDWARE_SCREEN_OFFSET::INFO,
        PA_SC_GENERIC_SCISSOR_TL::INFO,
        PA_SC_VRS_OVERRIDE_CNTL::INFO,
        PA_SC_VRS_RATE_CACHE_CNTL::INFO,
        CB_COVERAGE_OUT_CONTROL::INFO,
        SPI_BARYC_SSAA_CNTL::INFO,
        SPI_TMPRING_SIZE::INFO,
        SX_BLEND_OPT_EPSILON::INFO,
        SX_MRT_BLEND_OPT::INFO,
        PA_CL_POINT_X_RAD::INFO,
        PA_CL_POINT_Y_RAD::INFO,
        PA_CL_POINT_SIZE::INFO,
        PA_CL_POINT_CULL_RAD::INFO,
        PA_CL_NANINF_CNTL::INFO,
        PA_SU_LINE_STIPPLE_CNTL::INFO,
        PA_SU_PRIM_FILTER_CNTL::INFO,
        PA_SU_OVER_RASTERIZATION_CNTL::INFO,
        PA_STEREO_CNTL::INFO,
        PA_SC_LINE_STIPPLE::INFO,
        VGT_HOS_MIN_TESS_LEVEL::INFO,
        VGT_ENHANCE::INFO,
        VGT_PRIMITIVEID_RESET::INFO,
        DB_SRESULTS_COMPARE_STATE0::INFO,
        DB_SRESULTS_COMPARE_STATE1::INFO,
        DB_PRELOAD_CONTROL::INFO,
        PA_SC_SHADER_CONTROL::INFO,
        PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::INFO,
        PA_SC_BINNER_CNTL_2::INFO,
    ];
    let (card, generation) = (&gpu.card, gpu.card.generation());
    let cleared = |address| clear_state(generation).find(|write| write.address == address);
    let addresses: Vec<_> = AS_CLEARED.iter().flat_map(|info| info.addresses(generation)).collect();
    for run in addresses.chunk_by(|first, second| *second == first + 4) {
        for (value, &address) in
            stream.registers(Space::Context, run[0], run.len()).iter_mut().zip(run)
        {
            *value = cleared(address).map_or(0, |write| write.value);
        }
    }
    stream.set(PA_SC_EDGERULE(0xaaaa_aaaa));
    stream.set(PA_SU_LINE_STIPPLE_SCALE(1f32.to_bits()));
    stream.set(PA_SC_TILE_STEERING_OVERRIDE(gpu.winsys.info().tile_steering));
    let avoids_first_pixel = card.chip.bugs().first_pixel_dcc_is_broken;
    stream.set(CB_FDCC_CONTROL::ZERO.with_disable_constant_encode_single(avoids_first_pixel));
    // Render targets pass through GL2 without pushing out what shaders keep there.
    let (write, read) = (WritePolicy::STREAM, ReadPolicy::NOA);
    stream.set(
        DB_RMI_L2_CACHE_CONTROL::ZERO
            .with_z_wr_policy(generation, write)
            .with_s_wr_policy(generation, write)
            .with_htile_wr_policy(generation, write)
            .with_zpcpsd_wr_policy(generation, write)
            .with_z_rd_policy(generation, read)
            .with_s_rd_policy(generation, read)
            .with_htile_rd_policy(generation, read),
    );
    stream.set(
        CB_RMI_GL2_CACHE_CONTROL::ZERO
            .with_color_wr_policy(generation, write)
            .with_dcc_wr_policy(generation, write)
            .with_color_rd_policy(generation, read)
            .with_dcc_rd_policy(generation, read),
    );
}

fn attribute_ring(stream: &mut Stream, card: &Card, va: u64) {
    // The ring may change only while nothing uses it.
    Flush::WAIT_EVENTS.emit(stream, card.chip, Family::Graphics);
    // How readily geometry waves yield to pixel waves. Nothing published explains the numbers.
    stream.set_from::<SPI_GS_THROTTLE_CNTL1>(0, &[0x1235_5123, 0x1_544d]);
    const UNIT_SHIFT: u32 = 16;
    stream.set(SPI_ATTRIBUTE_RING_BASE((va >> UNIT_SHIFT) as u32));
    stream.set(
        SPI_ATTRIBUTE_RING_SIZE::ZERO
            .with_mem_size((card.attribute_ring_bytes_per_engine() >> UNIT_SHIFT) - 1)
            .with_l1_policy(1),
    );
    // Every NGG wave finds these two in s0 and s1.
    stream.set_from::<SPI_SHADER_USER_DATA_ADDR_LO_GS>(0, &[va as u32, (va >> 32) as u16 as u32]);
}

fn compute(stream: &mut Stream, card: &Card) {
    let units = |engine| if engine < card.topology.shader_engines { u32::MAX } else { 0 };
    stream.set_from::<COMPUTE_STATIC_THREAD_MGMT_SE0>(0, &[units(0), units(1)]);
    stream.set_from::<COMPUTE_STATIC_THREAD_MGMT_SE2>(0, &[units(2), units(3)]);
    stream.set_from::<COMPUTE_STATIC_THREAD_MGMT_SE4>(0, &[4, 5, 6, 7].map(units));
    // This many invocations go to one shader engine before the next has its turn.
    stream.set(COMPUTE_DISPATCH_INTERLEAVE::ZERO.with_interleave(64));
    stream.set_from::<COMPUTE_START_X>(0, &[0; 3]);
    stream.set_from::<COMPUTE_USER_ACCUM>(0, &[0; 4]);
    stream.set(COMPUTE_TMPRING_SIZE::ZERO);
    stream.set(COMPUTE_DISPATCH_TUNNEL::ZERO);
    stream.set(CP_COHER_START_DELAY::ZERO.with_start_delay_count(0x20));
}

/// Each shader array gets as many pixel waves as the others, so spare units would only idle.
pub(crate) fn pixel_units(card: &Card) -> u32 {
    (1 << card.topology.min_compute_units_per_array) - 1
}

fn shader_stages(stream: &mut Stream, card: &Card) {
    const ANY_WAVES: u32 = 0x3f;
    let pixel_units = pixel_units(card);
    let pixels = SPI_SHADER_PGM_RSRC3_PS::ZERO
        .with_cu_en(pixel_units)
        .with_wave_limit(ANY_WAVES)
        .with_lds_group_size(card.generation(), 1);
    stream.set_indexed(CU_MASK_INDEX, pixels);
    stream.set_indexed(CU_MASK_INDEX, SPI_SHADER_PGM_RSRC4_PS::ZERO.with_cu_en(pixel_units >> 16));
    stream.set_indexed(
        CU_MASK_INDEX,
        SPI_SHADER_PGM_RSRC3_HS::ZERO.with_cu_en(0xffff).with_wave_limit(ANY_WAVES),
    );
    stream.set_indexed(CU_MASK_INDEX, SPI_SHADER_PGM_RSRC4_HS::ZERO.with_cu_en(0xffff));
    stream.set_indexed(CU_MASK_INDEX, SPI_SHADER_PGM_RSRC4_VS::ZERO.with_cu_en(0xffff));
    stream.set(
        SPI_SHADER_REQ_CTRL_PS::ZERO.with_soft_grouping_en(true).with_number_of_requests_per_cu(3),
    );
    stream.set(SPI_SHADER_REQ_CTRL_VS::ZERO);
    stream.set_from::<SPI_SHADER_USER_ACCUM_PS>(0, &[0; 4]);
    stream.set_from::<SPI_SHADER_USER_ACCUM_VS>(0, &[0; 4]);
    stream.set_from::<SPI_SHADER_USER_ACCUM_ESGS>(0, &[0; 4]);
    stream.set_from::<SPI_SHADER_USER_ACCUM_LSHS>(0, &[0; 4]);
}

fn geometry(stream: &mut Stream) {
    stream.set(GE_MIN_VTX_INDX(0));
    stream.set(GE_MAX_VTX_INDX(u32::MAX));
    stream.set(GE_INDX_OFFSET(0));
    stream.set(VGT_INSTANCE_BASE_ID(0));
    stream.set(GE_STEREO_CNTL::ZERO);
    stream.set(GE_USER_VGPR_EN::ZERO);
    stream.set(GE_VRS_RATE::ZERO);
    // Only as many bits as an index has are compared.
    stream.set(VGT_MULTI_PRIM_IB_RESET_INDX(u32::MAX));
    stream.set(VGT_ESGS_RING_ITEMSIZE::ZERO.with_itemsize(1));
    stream.set(VGT_VERTEX_REUSE_BLOCK_CNTL::ZERO.with_vtx_reuse_depth(14));
    stream.set(PA_CL_NGG_CNTL::ZERO.with_vertex_reuse_depth(30));
    stream.set(VGT_HOS_MAX_TESS_LEVEL::from_f32(64.0));
    let [isolines, triangles, quads] = stream.generation().features().tess_accumulators;
    stream.set(
        VGT_TESS_DISTRIBUTION::ZERO
            .with_accum_isoline(isolines)
            .with_accum_tri(triangles)
            .with_accum_quad(quads)
            .with_donut_split(24)
            .with_trap_split(6),
    );
}

fn tessellation(stream: &mut Stream, rings: &TessRings, parts: u32) {
    // The rings may change only while the geometry engine is idle.
    stream.event(Event::VS_PARTIAL_FLUSH);
    stream.event(Event::VGT_FLUSH);
    stream.set(VGT_ESGS_RING_SIZE(0));
    stream.set(VGT_GSVS_RING_SIZE(rings.geometry_bytes >> 8));
    stream
        .set(VGT_TF_RING_SIZE::ZERO.with_size(stream.generation(), rings.factor_bytes / parts / 4));
    let [low, high] = address_registers(rings.factor_va());
    stream.set(VGT_TF_MEMORY_BASE(low));
    stream.set(VGT_TF_MEMORY_BASE_HI(high));
    stream.set(
        VGT_HS_OFFCHIP_PARAM::ZERO
            .with_offchip_buffering(rings.offchip_buffers / parts - 1)
            .with_offchip_granularity(OffchipGranularity::X_8K_DWORDS),
    );
}

fn rasteriser(stream: &mut Stream, card: &Card) {
    stream.set(
        PA_CL_VTE_CNTL::ZERO
            .with_vport_x_scale_ena(true)
            .with_vport_x_offset_ena(true)
            .with_vport_y_scale_ena(true)
            .with_vport_y_offset_ena(true)
            .with_vport_z_scale_ena(true)
            .with_vport_z_offset_ena(true)
            .with_vtx_w0_fmt(true),
    );
    stream.set(
        PA_SU_VTX_CNTL::ZERO
            .with_pix_center(true)
            .with_round_mode(RoundMode::ROUND_TO_EVEN)
            .with_quant_mode(QuantMode::X_16_8_FIXED_POINT_1_256TH),
    );
    // Point sizes count eighths of a pixel.
    stream.set(PA_SU_POINT_SIZE::ZERO.with_width(8).with_height(8));
    stream.set(PA_SU_POINT_MINMAX::ZERO.with_max_size(0xffff));
    stream.set(
        SPI_INTERP_CONTROL_0::ZERO
            .with_flat_shade_ena(true)
            .with_pnt_sprite_ena(true)
            .with_pnt_sprite_ovrd_x(SpriteSelect::SEL_S)
            .with_pnt_sprite_ovrd_y(SpriteSelect::SEL_T)
            .with_pnt_sprite_ovrd_z(SpriteSelect::SEL_0)
            .with_pnt_sprite_ovrd_w(SpriteSelect::SEL_1),
    );
    stream.set(PA_SC_LINE_CNTL::ZERO);
    stream.set_from::<PA_SU_LINE_STIPPLE_VALUE>(0, &[0; 2]);
    stream.set(PA_SU_SMALL_PRIM_FILTER_CNTL::ZERO.with_small_prim_filter_enable(true));
    // Without this, the shading rate of one invocation a pixel would win over sample shading.
    stream.set(PA_CL_VRS_CNTL::ZERO.with_sample_iter_combiner_mode(VrsCombiner::OVERRIDE));
    // A pixel wave that held more than half the parameter cache could deadlock the front end. And a
    // batch is limited to a third of it, counting from 1.
    let (held_by_wave, held_by_batch) = match card.generation().features().attribute_ring {
        false => (512, card.chip.parameter_cache_lines() / 3 - 1),
        // With the ring in its place, Mesa gives both as 16.
        true => (16, 16),
    };
    stream.set(PA_SC_NGG_MODE_CNTL::ZERO.with_max_deallocs_in_wave(held_by_wave));
    stream.set(
        PA_SC_BINNER_CNTL_1::ZERO.with_max_alloc_count(held_by_batch).with_max_prim_per_batch(1023),
    );
}

fn render_backends(stream: &mut Stream, card: &Card) {
    stream.set(DB_DFSM_CONTROL::ZERO.with_punchout_mode(PunchoutMode::FORCE_OFF));
    stream.set(RENDER_OVERRIDES);
    stream.set(DB_HTILE_SURFACE::ZERO.with_full_cache(true).with_pipe_aligned(true));
    stream.set(DB_STENCIL_CLEAR::ZERO);
    // No tile is ever cleared to a colour in registers, which texture units could not see.
    stream.set(
        CB_DCC_CONTROL::ZERO
            .with_overwrite_combiner_watermark(6)
            .with_disable_constant_encode_reg(true),
    );
    // RADV and radeonsi set this with every depth target, under the register's older name of
    // `DB_DEPTH_INFO`. Nothing published says what it does.
    stream.set(DB_RESERVED_REG_2::ZERO.with_resource_level(stream.generation(), 1));
    // `SX_MRT_BLEND_OPT` stays clear, so no value of a pixel is a reason to skip its blending.
    stream.set(SX_PS_DOWNCONVERT_CONTROL(0xff));
    stream.set(SX_BLEND_OPT_CONTROL::ZERO);
    if !card.generation().features().zpass_done_event {
        // What a dump of the occlusion counters holds: counter 0 of each back end, 16 bytes apart.
        const STRIDE_128_BITS: u64 = 2 << 9;
        const FIRST_BACKEND_BIT: u32 = 11;
        let backends = (1 << card.topology.render_backends) - 1;
        let event = EventControl::new(Event::PIXEL_PIPE_STAT_CONTROL);
        let address = STRIDE_128_BITS | backends << FIRST_BACKEND_BIT;
        stream.emit(&EventWriteTo { event, address }.encode());
    }
}
