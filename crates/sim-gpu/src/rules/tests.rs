use scoria_hw::chip::Generation::{Gfx10_3, Gfx11};
use scoria_sim_mem::FaultKind;

use super::*;

const NGG: VGT_SHADER_STAGES_EN = VGT_SHADER_STAGES_EN::ZERO.with_primgen_en(true);
const LIMITS: VGT_GS_ONCHIP_CNTL =
    VGT_GS_ONCHIP_CNTL::ZERO.with_es_verts_per_subgrp(29).with_gs_prims_per_subgrp(1);
const NEWER_LIMITS: GE_CNTL =
    GE_CNTL::ZERO.with_verts_per_subgrp(Gfx11, 3).with_prims_per_subgrp(Gfx11, 1);

fn counted(event: Event) -> Signal {
    Signal { is_counted: true, ..Signal::plain(event) }
}

fn wait_for(event: Event) -> Wait {
    Wait::Counted { stage: PwsStage::ME, counter: counted(event).counter().unwrap(), later: 0 }
}

/// A job with sound state for NGG.
struct Job {
    rules: Rules,
    registers: Registers,
}

impl Job {
    fn new() -> Job {
        let mut job = Job::on(Chip::Navi21);
        job.rules.has_clear_state = true;
        job.with(LIMITS)
    }

    fn on(chip: Chip) -> Job {
        let rules = Rules { has_context_control: true, ..Rules::new(chip, true, true) };
        let registers = Registers::new(chip.generation());
        Job { rules, registers }.with(NGG).with(NEWER_LIMITS)
    }

    fn with(mut self, value: impl Register) -> Job {
        self.registers.set(value);
        self
    }

    fn after(mut self, events: &[Event]) -> Job {
        events.iter().for_each(|&event| self.rules.event(event).unwrap());
        self
    }

    fn try_draw(&mut self) -> Result<(), Fault> {
        self.rules.draw(&self.registers, &Metadata::decode(&self.registers))
    }

    #[track_caller]
    fn draw(mut self) -> Job {
        self.try_draw().unwrap();
        self
    }

    #[track_caller]
    fn breaks(mut self, rule: &'static str) {
        assert_eq!(self.try_draw().unwrap_err().kind(), FaultKind::Strict(rule));
    }
}

#[test]
fn ngg_groups_keep_within_their_limits() {
    let job = || Job::new().draw();
    job().with(LIMITS.with_es_verts_per_subgrp(28)).breaks("ngg-group");
    job().with(SPI_SHADER_PGM_RSRC1_GS::ZERO.with_wgp_mode(true)).breaks("ngg-group");
    let mesh = job().with(NGG.with_gs_fast_launch(1).with_gs_en(true)).with(VGT_GS_MAX_VERT_OUT(3));
    mesh.with(VGT_GS_ONCHIP_CNTL::ZERO).draw();
    let large = VGT_GS_INSTANCE_CNT::ZERO.with_en_max_vert_out_per_gs_instance(true);
    job().with(large).draw().with(NGG.with_hs_en(true)).breaks("ngg-group");
    for (kind, most) in [(PrimitiveType::LINESTRIP, 252), (PrimitiveType::TRISTRIP_ADJ, 251)] {
        let size = |vertices| GE_CNTL::ZERO.with_vert_grp_size(Gfx10_3, vertices);
        let job = job().with(VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(kind));
        job.with(size(most)).draw().with(size(most + 1)).breaks("ngg-group");
    }
}

#[test]
fn a_subgroup_has_room_for_one_primitive() {
    let adjacent = VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(PrimitiveType::TRILIST_ADJ);
    let job = || Job::on(Chip::Navi31).with(adjacent).draw();
    job().with(NEWER_LIMITS.with_prims_per_subgrp(Gfx11, 0)).breaks("ngg-group");
    job().with(NEWER_LIMITS.with_verts_per_subgrp(Gfx11, 2)).breaks("ngg-group");
    job().with(NGG.with_gs_en(true)).breaks("ngg-group");
}

#[test]
fn legacy_geometry_follows_ngg_after_a_flush() {
    let legacy = || Job::new().draw().with(VGT_SHADER_STAGES_EN::ZERO);
    legacy().after(&[Event::VGT_FLUSH]).draw();
    legacy().breaks("vgt-flush");
}

#[test]
fn legacy_tessellation_with_a_geometry_shader_reuses_no_vertices() {
    let job = Job::new().with(VGT_SHADER_STAGES_EN::ZERO.with_hs_en(true).with_gs_en(true));
    job.with(VGT_REUSE_OFF(1)).draw().with(VGT_REUSE_OFF(0)).breaks("legacy-tessellation");
}

#[test]
fn legacy_tessellation_sizes_its_subgroups() {
    let job = Job::new().with(VGT_SHADER_STAGES_EN::ZERO.with_hs_en(true)).draw();
    job.with(VGT_GS_ONCHIP_CNTL::ZERO).breaks("legacy-tessellation");
}

#[test]
fn rings_change_only_once_geometry_is_idle_and_flushed() {
    let change = |events: &[Event]| {
        let mut job = Job::new().draw().after(events);
        job.rules.write(VGT_TF_MEMORY_BASE::ADDRESS, 0, true).map_err(|fault| fault.kind())
    };
    assert_eq!(change(&[Event::VS_PARTIAL_FLUSH, Event::VGT_FLUSH]), Ok(()));
    assert_eq!(change(&[Event::VS_PARTIAL_FLUSH]), Err(FaultKind::Strict("vgt-flush")));
    assert_eq!(change(&[Event::VGT_FLUSH]), Err(FaultKind::Strict("vgt-flush")));
}

#[test]
fn statistics_count_instances_with_adjacency_only_unpacked() {
    use Event as E;
    let sample_after = |events: &[Event], instances, is_unpacked| {
        let job = Job::new()
            .with(VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(PrimitiveType::TRILIST_ADJ))
            .with(VGT_NUM_INSTANCES(instances))
            .with(VGT_INDEX_TYPE::ZERO.with_disable_instance_packing(is_unpacked));
        let sampled = job.after(events).draw().rules.event(E::SAMPLE_PIPELINESTAT);
        sampled.map_err(|fault| fault.kind())
    };
    let begun = [E::PIPELINESTAT_START, E::SAMPLE_PIPELINESTAT];
    assert_eq!(sample_after(&begun, 2, false), Err(FaultKind::Strict("instance-packing")));
    assert_eq!(sample_after(&begun, 2, true), Ok(()));
    assert_eq!(sample_after(&begun, 1, false), Ok(()));
    assert_eq!(sample_after(&[E::PIPELINESTAT_START], 2, false), Ok(()));
    assert_eq!(sample_after(&[E::SAMPLE_PIPELINESTAT, E::PIPELINESTAT_STOP], 2, false), Ok(()));
}

#[test]
fn the_index_type_goes_through_the_firmware() {
    let write =
        |index| Rules::new(Chip::Navi21, false, true).write(VGT_INDEX_TYPE::ADDRESS, index, true);
    assert_eq!(write(2), Ok(()));
    assert_eq!(write(0).unwrap_err().kind(), FaultKind::Strict("register-index"));
}

#[test]
fn late_allocation_leaves_a_unit_free_and_has_no_scratch() {
    let late = SPI_SHADER_PGM_RSRC4_GS::ZERO.with_spi_shader_late_alloc_gs(8);
    let job = || Job::new().with(late).with(SPI_SHADER_PGM_RSRC3_GS(0xfffd)).draw();
    job().with(SPI_SHADER_PGM_RSRC3_GS(0xffff)).breaks("late-alloc");
    job().with(SPI_SHADER_PGM_RSRC2_GS::ZERO.with_scratch_en(true)).breaks("late-alloc");
}

#[test]
fn a_target_with_dcc_changes_level_after_a_flush() {
    let job = || {
        let job = Job::new().with(CB_TARGET_MASK(0xf));
        let job = job.with(CB_COLOR_INFO::ZERO.with_dcc_enable(Gfx10_3, true)).draw();
        job.with(CB_COLOR_VIEW::ZERO.with_mip_level(1))
    };
    job().breaks("level-change");
    let mut flushed = job();
    flushed.rules.send(counted(Event::FLUSH_AND_INV_CB_DATA_TS));
    flushed.rules.wait(wait_for(Event::FLUSH_AND_INV_CB_DATA_TS));
    flushed.draw();
}

#[test]
fn the_newer_dcc_control_counts_for_a_change_of_level_too() {
    let job = Job::on(Chip::Navi31).with(CB_TARGET_MASK(0xf));
    let job = job.with(CB_COLOR_FDCC_CONTROL::ZERO.with_fdcc_enable(true)).draw();
    job.with(CB_COLOR_VIEW::ZERO.with_mip_level(1)).breaks("level-change");
}

#[test]
fn blending_with_one_sample_overrides_the_intrinsic_rate() {
    let blending = |chip: Chip| {
        Job::on(chip)
            .with(CB_TARGET_MASK(0xf))
            .with(CB_COLOR_CONTROL::ZERO.with_mode(chip.generation(), CbMode::NORMAL))
            .draw()
            .with(CB_BLEND_CONTROL::ZERO.with_enable(true))
    };
    blending(Chip::Navi31).breaks("intrinsic-rate");
    let overridden = DB_SHADER_CONTROL::ZERO.with_override_intrinsic_rate_enable(Gfx11, true);
    blending(Chip::Navi31).with(overridden).draw();
    blending(Chip::Navi31).with(PA_SC_AA_CONFIG::ZERO.with_msaa_num_samples(2)).draw();
    blending(Chip::Strix1).draw();
}

#[test]
fn a_pixel_shader_with_lds_has_an_input() {
    let with_lds = |chip| Job::on(chip).with(SPI_SHADER_PGM_RSRC2_PS::ZERO.with_extra_lds_size(1));
    with_lds(Chip::Navi31).breaks("param-gen");
    with_lds(Chip::Navi31).with(SPI_PS_IN_CONTROL::ZERO.with_param_gen(Gfx11, true)).draw();
    with_lds(Chip::Navi31).with(SPI_PS_IN_CONTROL::ZERO.with_num_interp(1)).draw();
    with_lds(Chip::Strix1).draw();
}

#[test]
fn only_a_timestamp_event_flushes_the_depth_block_of_some_chips() {
    let send = |chip, event| Job::on(chip).rules.event(event).map_err(|fault| fault.kind());
    assert_eq!(
        send(Chip::Navi31, Event::FLUSH_AND_INV_DB_META),
        Err(FaultKind::Strict("depth-flush"))
    );
    assert_eq!(send(Chip::Navi31, Event::CACHE_FLUSH_AND_INV_TS_EVENT), Ok(()));
    assert_eq!(send(Chip::Strix1, Event::FLUSH_AND_INV_DB_META), Ok(()));
}

#[test]
fn the_attribute_ring_changes_only_in_an_empty_pipe() {
    let change = |event, draws_after| {
        let mut job = Job::on(Chip::Navi31).draw();
        job.rules.send(counted(event));
        let mut rules = (0..draws_after).fold(job, |job, _| job.draw()).rules;
        rules.wait(wait_for(event));
        rules.write(SPI_ATTRIBUTE_RING_BASE::ADDRESS, 0, true).map_err(|fault| fault.kind())
    };
    assert_eq!(change(Event::BOTTOM_OF_PIPE_TS, 0), Ok(()));
    assert_eq!(change(Event::BOTTOM_OF_PIPE_TS, 1), Err(FaultKind::Strict("attribute-ring")));
    assert_eq!(change(Event::PS_DONE, 0), Err(FaultKind::Strict("attribute-ring")));
}

#[test]
fn stream_output_in_shaders_has_an_oa_buffer_and_is_waited_for() {
    let job = || Job::on(Chip::Navi31).with(NGG.with_ngg_wave_id_en(true));
    let read = |events| job().draw().after(events).rules.read_streamout().map_err(|f| f.kind());
    assert_eq!(read(&[Event::VS_PARTIAL_FLUSH]), Ok(()));
    assert_eq!(read(&[Event::CS_PARTIAL_FLUSH]), Err(FaultKind::Strict("missing-barrier")));
    let mut unlisted = job();
    unlisted.rules.has_ordered_append = false;
    unlisted.breaks("ordered-append");
}
