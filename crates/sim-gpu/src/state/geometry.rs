//! A draw, from its indices to the launch of its last geometry stage.

use std::ops::Range;

use scoria_hw::chip::Card;
use scoria_hw::regs::*;
use scoria_sim_mem::Fault;

use super::{Legacy, Mesh, Pipeline, Shader, Slots};
use crate::geometry::{AttributeRing, MAX_THREADS, Tessellator};
use crate::raster::Kind;
use crate::registers::Registers;

pub struct Geometry<'a> {
    pub primitive: PrimitiveType,
    pub provoking_last: bool,
    /// Each index has the offset added, and is then clamped to the least and the most.
    pub index_offset: u32,
    pub index_bounds: [u32; 2],
    pub first_instance: u32,
    pub tessellation: Option<Tessellation<'a>>,
    pub has_geometry_shader: bool,
    pub path: Path<'a>,
    pub mesh: Option<Mesh>,
    /// `None` when no pixel shader runs.
    pub pixel: Option<Shader<'a>>,
    pub is_stippled: bool,
}

#[allow(clippy::large_enum_variant)] // There is one for each draw, on the stack.
pub enum Path<'a> {
    Ngg(Ngg<'a>),
    Legacy(Legacy<'a>),
}

#[derive(Clone, Copy)]
pub struct IndexFormat {
    pub bytes: u32,
    pub restart: Option<u32>,
}

pub struct Tessellation<'a> {
    pub hull: Shader<'a>,
    /// What s0 and s1 hold.
    pub user_address: [u32; 2],
    pub vertex_vgprs: usize,
    /// A wave is told its place in the group. Otherwise each thread of the first half is told its own.
    pub numbers_waves: bool,
    pub patches_per_group: usize,
    /// Control points in a patch: those of the draw, and those of the hull shader.
    pub points: [usize; 2],
    pub tessellator: Tessellator,
    pub factor_ring: u64,
    /// The places of groups in the factor ring, and in the off-chip ring.
    pub factor_slots: Slots,
    pub offchip_slots: Slots,
}

/// What one subgroup may hold.
#[derive(Clone, Copy)]
pub struct Limits {
    pub vertices: usize,
    pub primitives: usize,
    pub reuses_vertices: bool,
}

/// The merged ES-GS stage, of NGG or of a legacy geometry shader.
pub struct Merged<'a> {
    pub shader: Shader<'a>,
    pub limits: Limits,
    /// What s0 and s1 hold.
    pub user_address: [u32; 2],
    /// How many VGPRs the primitive's half and the vertex's half ask for.
    pub primitive_vgprs: usize,
    pub vertex_vgprs: usize,
    /// Vertex indices are multiplied by this.
    pub item_size: u32,
    /// v0 holds the primitive as it is to be exported.
    pub is_passthrough: bool,
    /// How many times a geometry shader runs for each primitive.
    pub instances: usize,
    /// The kind of primitive that it makes.
    pub kind: Kind,
}

pub struct Ngg<'a> {
    pub merged: Merged<'a>,
    /// Each instance of a primitive has a workgroup to itself.
    pub splits_instances: bool,
    /// Threads launched for each primitive thread, so that there is one for each output vertex.
    pub amplification: usize,
    pub max_vertices: usize,
    /// The shader sends `GS_ALLOC_REQ`. Otherwise it exports just what it is given.
    pub asks_for_space: bool,
    /// Groups are numbered, so that they can take turns at stream output.
    pub is_ordered: bool,
    /// The primitives of a geometry shader count in the pipeline statistics.
    pub counts_primitives: bool,
    /// `None` where parameters are exported, or there are none.
    pub attribute_ring: Option<AttributeRing>,
}

impl<'a> Geometry<'a> {
    pub fn decode(
        registers: &'a Registers,
        card: &Card,
        pipeline: &Pipeline,
    ) -> Result<Self, Fault> {
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        let primitive = registers.get::<VGT_PRIMITIVE_TYPE>().prim_type();
        let payload = registers.get::<VGT_DRAW_PAYLOAD_CNTL>();
        crate::refuse(&[
            (registers.get::<GE_STEREO_CNTL>().en_stereo(), "stereo rendering"),
            (
                registers.get::<VGT_PRIMITIVEID_RESET>().0 != 0,
                "primitive ids that do not start at 0",
            ),
            (registers.get::<VGT_VTX_CNT_EN>().vtx_cnt_en(), "vertex counting"),
            (registers.get::<GE_USER_VGPR_EN>().0 != 0, "user VGPRs"),
            (
                payload.with_en_vrs_rate(false).with_en_prim_payload(false).0 != 0,
                "a layer or a viewport from the draw",
            ),
        ])?;
        if stages.hs_en() != (primitive == PrimitiveType::PATCH) {
            return Err(Fault::hang("patches and the hull stage only work together"));
        }
        let runs_shader =
            pipeline.raster.as_ref().is_some_and(|(_, backend)| backend.runs_shader());
        Ok(Geometry {
            primitive,
            provoking_last: registers.get::<PA_SU_SC_MODE_CNTL>().provoking_vtx_last(),
            index_offset: registers.get::<GE_INDX_OFFSET>().0,
            index_bounds: [
                registers.get::<GE_MIN_VTX_INDX>().0,
                registers.get::<GE_MAX_VTX_INDX>().0,
            ],
            first_instance: registers.get::<VGT_INSTANCE_BASE_ID>().0,
            tessellation: stages
                .hs_en()
                .then(|| Tessellation::decode(registers, card))
                .transpose()?,
            has_geometry_shader: stages.gs_en(),
            mesh: Mesh::decode(registers)?,
            path: match stages.primgen_en() {
                true => Path::Ngg(Ngg::decode(registers, card)?),
                false => Path::Legacy(Legacy::decode(registers, card)?),
            },
            pixel: runs_shader.then(|| Shader::pixel(registers, card)).transpose()?,
            is_stippled: registers.get::<PA_SC_MODE_CNTL_0>().line_stipple_enable(),
        })
    }
}

impl IndexFormat {
    pub fn decode(registers: &Registers) -> Result<IndexFormat, Fault> {
        let bytes = match registers.get::<VGT_INDEX_TYPE>().index_type() {
            IndexType::INDEX_8 => 1,
            IndexType::INDEX_16 => 2,
            IndexType::INDEX_32 => 4,
            other => return Err(Fault::illegal(format!("index type {other:?}"))),
        };
        let reset = registers.get::<GE_MULTI_PRIM_IB_RESET_EN>();
        let compared = if reset.match_all_bits() { u32::MAX } else { u32::MAX >> (32 - 8 * bytes) };
        let restart = registers.get::<VGT_MULTI_PRIM_IB_RESET_INDX>().0 & compared;
        Ok(IndexFormat { bytes, restart: reset.reset_en().then_some(restart) })
    }
}

impl<'a> Tessellation<'a> {
    fn decode(registers: &'a Registers, card: &Card) -> Result<Self, Fault> {
        const THREADS: Range<usize> = 1..MAX_THREADS + 1;
        let config = registers.get::<VGT_LS_HS_CONFIG>();
        let patches_per_group = config.num_patches() as usize;
        let points = [config.hs_num_input_cp(), config.hs_num_output_cp()].map(|n| n as usize);
        if !points.iter().all(|count| THREADS.contains(&(count * patches_per_group))) {
            return Err(Fault::hang(format!("VGT_LS_HS_CONFIG is {config:?}")));
        }
        let min_level = registers.get::<VGT_HOS_MIN_TESS_LEVEL>().to_f32();
        crate::refuse(&[(min_level != 0.0, "a least tessellation level")])?;
        let parameters = registers.get::<VGT_TF_PARAM>();
        let tessellator = Tessellator {
            domain: parameters.kind(),
            spacing: parameters.partitioning(),
            topology: parameters.topology(),
            max_level: registers.get::<VGT_HOS_MAX_TESS_LEVEL>().to_f32(),
        };
        let (outer, inner) = tessellator.level_counts();
        let factor_bytes = (4 * (outer + inner) * patches_per_group) as u32;
        let ring_dwords = registers.get::<VGT_TF_RING_SIZE>().size(card.generation());
        let factor_slots = Slots::new(card, 4 * u64::from(ring_dwords), factor_bytes);
        if factor_slots.count == 0 {
            return Err(Fault::hang("the ring of tessellation factors cannot hold one group"));
        }
        let offchip = registers.get::<VGT_HS_OFFCHIP_PARAM>();
        let offchip_bytes = 32 << 10 >> offchip.offchip_granularity().0;
        let offchip_ring = (offchip.offchip_buffering() + 1) * offchip_bytes;
        Ok(Tessellation {
            hull: Shader::hull(registers, card)?,
            user_address: [
                registers.get::<SPI_SHADER_USER_DATA_ADDR_LO_HS>().0,
                registers.get::<SPI_SHADER_USER_DATA_ADDR_HI_HS>().0,
            ],
            vertex_vgprs: registers.get::<SPI_SHADER_PGM_RSRC1_HS>().ls_vgpr_comp_cnt() as usize
                + 1,
            numbers_waves: card.generation().features().hull_wave_ids,
            patches_per_group,
            points,
            tessellator,
            factor_ring: registers.address::<VGT_TF_MEMORY_BASE, VGT_TF_MEMORY_BASE_HI>(0),
            factor_slots,
            offchip_slots: Slots::new(card, offchip_ring.into(), offchip_bytes),
        })
    }
}

impl Limits {
    /// Where there is no legacy geometry, the limits have moved into `GE_CNTL`.
    pub fn decode(registers: &Registers) -> Limits {
        let generation = registers.generation;
        let (vertices, primitives) = if generation.features().legacy_geometry {
            let limits = registers.get::<VGT_GS_ONCHIP_CNTL>();
            (limits.es_verts_per_subgrp(), limits.gs_prims_per_subgrp())
        } else {
            let limits = registers.get::<GE_CNTL>();
            (limits.verts_per_subgrp(generation), limits.prims_per_subgrp(generation))
        };
        let is_reuse_off = registers.get::<VGT_REUSE_OFF>().reuse_off()
            || registers.get::<VGT_PRIMITIVEID_EN>().ngg_disable_provok_reuse();
        Limits {
            vertices: vertices as usize,
            primitives: primitives as usize,
            reuses_vertices: !is_reuse_off,
        }
    }
}

impl<'a> Merged<'a> {
    pub(super) fn decode(registers: &'a Registers, card: &Card) -> Result<Self, Fault> {
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        let asked = registers.get::<SPI_SHADER_PGM_RSRC1_GS>().gs_vgpr_comp_cnt();
        // The fifth and sixth vertices are in v4, and bring all the VGPRs before it.
        let has_six_vertices = stages.gs_en()
            && matches!(
                registers.get::<VGT_PRIMITIVE_TYPE>().prim_type(),
                PrimitiveType::TRILIST_ADJ | PrimitiveType::TRISTRIP_ADJ
            );
        let instances = registers.get::<VGT_GS_INSTANCE_CNT>();
        let is_instanced = instances.enable() && stages.gs_en();
        Ok(Merged {
            shader: Shader::geometry(registers, card)?,
            limits: Limits::decode(registers),
            user_address: [
                registers.get::<SPI_SHADER_USER_DATA_ADDR_LO_GS>().0,
                registers.get::<SPI_SHADER_USER_DATA_ADDR_HI_GS>().0,
            ],
            primitive_vgprs: if has_six_vertices { 5 } else { asked as usize + 1 },
            vertex_vgprs: registers.get::<SPI_SHADER_PGM_RSRC2_GS>().es_vgpr_comp_cnt() as usize
                + 1,
            item_size: registers.get::<VGT_ESGS_RING_ITEMSIZE>().itemsize(),
            is_passthrough: stages.primgen_en() && stages.primgen_passthru_en(),
            instances: if is_instanced { instances.cnt().max(1) as usize } else { 1 },
            kind: match registers.get::<VGT_GS_OUT_PRIM_TYPE>().outprim_type() {
                OutPrimType::POINTLIST => Kind::Point,
                OutPrimType::LINESTRIP => Kind::Line,
                OutPrimType::TRISTRIP => Kind::Triangle,
                OutPrimType::RECTLIST => Kind::Rectangle,
                other => return Err(Fault::illegal(format!("output primitive type {other:?}"))),
            },
        })
    }
}

impl<'a> Ngg<'a> {
    fn decode(registers: &'a Registers, card: &Card) -> Result<Self, Fault> {
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        let format = registers.get::<SPI_SHADER_IDX_FORMAT>().idx0_export_format();
        if format == PositionFormat::SPI_SHADER_NONE {
            return Err(Fault::hang("SPI_SHADER_IDX_FORMAT leaves no room for primitives"));
        }
        let expected = match registers.get::<VGT_DRAW_PAYLOAD_CNTL>().en_prim_payload() {
            true => PositionFormat::SPI_SHADER_2COMP,
            false => PositionFormat::SPI_SHADER_1COMP,
        };
        if format != expected {
            return Err(Fault::illegal(format!(
                "primitives are exported as {format:?}, and EN_PRIM_PAYLOAD asks for {expected:?}"
            )));
        }
        let is_silent = stages.primgen_passthru_en()
            && stages.primgen_passthru_no_msg()
            && card.chip.passes_through_without_message();
        Ok(Ngg {
            merged: Merged::decode(registers, card)?,
            splits_instances: registers
                .get::<VGT_GS_INSTANCE_CNT>()
                .en_max_vert_out_per_gs_instance(),
            amplification: registers.get::<GE_NGG_SUBGRP_CNTL>().prim_amp_factor().max(1) as usize,
            max_vertices: registers.get::<GE_MAX_OUTPUT_PER_SUBGROUP>().max_verts_per_subgroup()
                as usize,
            asks_for_space: !is_silent,
            is_ordered: stages.ngg_wave_id_en(),
            counts_primitives: stages.gs_en() && card.generation().features().counts_ngg_primitives,
            attribute_ring: attribute_ring(registers, card)?,
        })
    }
}

fn attribute_ring(registers: &Registers, card: &Card) -> Result<Option<AttributeRing>, Fault> {
    let parameters = super::outputs::parameter_count(registers);
    if !card.generation().features().attribute_ring || parameters == 0 {
        return Ok(None);
    }
    let ring_bytes = u64::from(registers.get::<SPI_ATTRIBUTE_RING_SIZE>().mem_size() + 1) << 16;
    let slots = Slots::new(card, ring_bytes, AttributeRing::group_bytes(parameters, MAX_THREADS));
    if slots.count == 0 {
        return Err(Fault::hang("the attribute ring cannot hold one subgroup"));
    }
    let base = u64::from(registers.get::<SPI_ATTRIBUTE_RING_BASE>().0) << 16;
    Ok(Some(AttributeRing { base, slots, parameters }))
}
