//! From create infos to the keys that the compiler is asked for.

use std::ffi::CStr;

use ash::vk;
use scoria_gpu::state::{GraphicsState, Items, LineMode, PolygonMode, Topology};
use scoria_host::settings::DebugFlags;
use scoria_pipeline::{
    ColorFlags, ColorOutput, Half, Module, PipelineKey, PsEpilogKey, Robustness, Separate, Stage,
    StageKey, StateKey, VertexAttribute, VertexRate, VsPrologKey,
};
use scoria_runtime::rendering::{AttachmentFormats, MAX_COLOR_ATTACHMENTS};
use scoria_runtime::{In, PipelineInfo, newer};

use crate::descriptor::layout::PipelineLayout;
use crate::descriptor::mapping::mappings;
use crate::device::DeviceState;
use crate::error::Result;
use crate::format;

pub const STAGES: [(Stage, vk::ShaderStageFlags); 14] = [
    (Stage::Vertex, vk::ShaderStageFlags::VERTEX),
    (Stage::TessControl, vk::ShaderStageFlags::TESSELLATION_CONTROL),
    (Stage::TessEval, vk::ShaderStageFlags::TESSELLATION_EVALUATION),
    (Stage::Geometry, vk::ShaderStageFlags::GEOMETRY),
    (Stage::Task, vk::ShaderStageFlags::TASK_EXT),
    (Stage::Mesh, vk::ShaderStageFlags::MESH_EXT),
    (Stage::Fragment, vk::ShaderStageFlags::FRAGMENT),
    (Stage::Compute, vk::ShaderStageFlags::COMPUTE),
    (Stage::RayGeneration, vk::ShaderStageFlags::RAYGEN_KHR),
    (Stage::Intersection, vk::ShaderStageFlags::INTERSECTION_KHR),
    (Stage::AnyHit, vk::ShaderStageFlags::ANY_HIT_KHR),
    (Stage::ClosestHit, vk::ShaderStageFlags::CLOSEST_HIT_KHR),
    (Stage::Miss, vk::ShaderStageFlags::MISS_KHR),
    (Stage::Callable, vk::ShaderStageFlags::CALLABLE_KHR),
];

fn specialization(info: &In<vk::SpecializationInfo>) -> Vec<(u32, u64)> {
    let mut constants = Vec::with_capacity(info.map_entries().len());
    for entry in info.map_entries() {
        let bytes = info.data().get(entry.offset as usize..).and_then(|it| it.get(..entry.size));
        constants.extend(bytes.unwrap_or_default().chunks(8).map(|bytes| {
            let mut bits = [0; 8];
            bits[..bytes.len()].copy_from_slice(bytes);
            (entry.constant_id, u64::from_le_bytes(bits))
        }));
    }
    constants
}

pub(super) fn kind_of(stage: vk::ShaderStageFlags) -> Stage {
    STAGES.into_iter().find(|&(_, bit)| bit == stage).expect("a stage that the device has").0
}

/// `info` describes a pipeline's stage or a shader object.
pub(super) fn stage(
    info: &In<impl vk::TaggedStructure>,
    kind: Stage,
    module: Module,
    entry_point: &CStr,
    constants: Option<&In<vk::SpecializationInfo>>,
) -> StageKey {
    StageKey {
        subgroup_size: (info.find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>())
            .map(|required| required.required_subgroup_size as u8),
        specialization: constants.map(specialization).unwrap_or_default(),
        ..StageKey::new(kind, module, &entry_point.to_string_lossy())
    }
}

fn pipeline_stage(
    device: &DeviceState,
    pipeline: &In<impl PipelineInfo>,
    info: &In<vk::PipelineShaderStageCreateInfo>,
) -> StageKey {
    let has_source = pipeline.binaries().is_empty();
    let module = if has_source { super::module::of_stage(info) } else { Module::named([0; _]) };
    let has_heaps =
        pipeline.wide_flags().contains(newer::PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT);
    StageKey {
        mappings: if has_source && has_heaps { mappings(device, info) } else { Vec::new() },
        robustness: super::robustness::of_stage(device, info.find().or(pipeline.find())),
        ..stage(info, kind_of(info.stage), module, info.entry_point(), info.specialization())
    }
}

/// A half knows nothing of the vertex input, the topology or the attachments.
pub(super) fn half(
    stages: Vec<StageKey>,
    state: StateKey,
    half: Half,
    primitive_id: bool,
) -> PipelineKey {
    let separate = Separate { half, vs_prolog: true, ps_epilog: true, primitive_id };
    PipelineKey::new(stages, StateKey { separate, never_points: false, ..state })
}

/// A pipeline whose descriptors are in heaps has no layout.
fn common_state(device: &DeviceState, layout: Option<&PipelineLayout>) -> StateKey {
    device_state(device, layout.map(|layout| layout.0.clone()).unwrap_or_default())
}

pub(super) fn device_state(
    device: &DeviceState,
    layout: scoria_pipeline::PipelineLayout,
) -> StateKey {
    StateKey {
        layout,
        robust_buffers: device.features.robust_buffer_access != 0,
        sparse_buffers: device.features.sparse_residency_buffer != 0,
        sites: device.gpu.site_level(),
        coarse_pixels: device.extensions.contains("VK_KHR_fragment_shading_rate"),
        smooth_lines: device.drawing.smooth_lines,
        has_small_subgroups: device.physical.debug.contains(DebugFlags::SUBGROUP32),
        ..StateKey::default()
    }
}

pub fn compute(device: &DeviceState, info: &In<vk::ComputePipelineCreateInfo>) -> PipelineKey {
    let state = common_state(device, info.optional(|info| &info.layout));
    let forced = [(DebugFlags::WAVE32, 32), (DebugFlags::WAVE64, 64)];
    let forced = forced.into_iter().find(|&(flag, _)| device.physical.debug.contains(flag));
    let mut stage = pipeline_stage(device, info, info.field(|info| &info.stage));
    stage.subgroup_size = stage.subgroup_size.or(forced.map(|(_, size)| size));
    PipelineKey::new(vec![stage], state)
}

/// One shader of a ray-tracing pipeline.
pub fn ray_stage(
    device: &DeviceState,
    info: &In<vk::RayTracingPipelineCreateInfoKHR>,
    stage: &In<vk::PipelineShaderStageCreateInfo>,
) -> PipelineKey {
    let state = common_state(device, info.optional(|info| &info.layout));
    PipelineKey::new(vec![pipeline_stage(device, info, stage)], state)
}

pub fn graphics(
    device: &DeviceState,
    info: &In<vk::GraphicsPipelineCreateInfo>,
    parts: vk::GraphicsPipelineLibraryFlagsEXT,
    state: &GraphicsState,
    dynamic: Items,
    formats: &AttachmentFormats,
) -> Result<PipelineKey> {
    let runs = |info: &&In<vk::PipelineShaderStageCreateInfo>| {
        !state.rasterizer_discard || info.stage != vk::ShaderStageFlags::FRAGMENT
    };
    let key = StateKey {
        vs_prolog: vs_prolog(device, state)?,
        ps_epilog: ps_epilog(state, formats),
        multiview: formats.view_mask != 0,
        sample_shading: state.shades_samples()
            || (dynamic.contains(Items::SAMPLES) && state.min_sample_shading > 0.0),
        never_points: state.topology != Topology::Points
            && state.polygon_mode != PolygonMode::Point
            && !dynamic.contains(Items::POLYGON_MODE),
        patch_control_points: match dynamic.contains(Items::PATCH_CONTROL_POINTS) {
            true => 0,
            false => state.patch_control_points as u8,
        },
        coarse_pixels: dynamic.contains(Items::SHADING_RATE)
            || state.shading_rate != Default::default(),
        ..common_state(device, info.optional(|info| &info.layout))
    };
    let view_is_device =
        info.create_flags().contains(vk::PipelineCreateFlags::VIEW_INDEX_FROM_DEVICE_INDEX);
    let granted = match parts.contains(vk::GraphicsPipelineLibraryFlagsEXT::VERTEX_INPUT_INTERFACE)
    {
        true => Robustness::empty(),
        false => super::robustness::of_unknown_vertex_input(device),
    };
    let stages = info.stages().iter().filter(runs).map(|stage| {
        let key = pipeline_stage(device, info, stage);
        StageKey { view_is_device, robustness: key.robustness | granted, ..key }
    });
    Ok(PipelineKey::new(stages.collect(), key))
}

/// Whether a pipeline may fill triangles in three dimensions. One that neither culls faces nor
/// tests depth draws in two, and has little to cull.
pub(super) fn culls_triangles(state: &GraphicsState, dynamic: Items) -> bool {
    use Topology::*;
    let may = |item, is_so: bool| is_so || dynamic.contains(item);
    // A dynamic topology stays in the class of the pipeline's.
    !matches!(
        state.topology,
        Points | Lines | LineStrip | LinesWithAdjacency | LineStripWithAdjacency
    ) && may(Items::POLYGON_MODE, state.polygon_mode == PolygonMode::Fill)
        && may(Items::RASTERIZER_DISCARD, !state.rasterizer_discard)
        && (may(Items::CULLED, state.culled != [false; 2])
            || may(Items::DEPTH_TEST, state.depth_test))
}

/// Whether a pipeline whose state is all known may draw smooth lines.
pub(super) fn smooths_lines(device: &DeviceState, state: &GraphicsState, dynamic: Items) -> bool {
    device.drawing.smooth_lines
        && (state.line_mode == LineMode::Smooth || dynamic.contains(Items::LINE_MODE))
}

pub(super) fn vs_prolog(device: &DeviceState, state: &GraphicsState) -> Result<VsPrologKey> {
    let used = (0..).zip(&state.vertex_attributes).filter(|(_, used)| used.format != 0);
    let attributes = used.map(|(location, attribute)| {
        let format = vk::Format::from_raw(attribute.format.into());
        let unsupported = || device.refuse(format_args!("{format:?} is no vertex format"));
        Ok(VertexAttribute {
            location,
            binding: attribute.binding.into(),
            offset: attribute.offset,
            format: format::vertex(format).ok_or_else(unsupported)?,
            rate: match attribute.per_instance {
                true => VertexRate::Instance { divisor: attribute.divisor },
                false => VertexRate::Vertex,
            },
        })
    });
    let key = VsPrologKey::new(attributes.collect::<Result<smallvec::SmallVec<[_; 8]>>>()?);
    Ok(match device.drawing.unaligned_attributes {
        true => key.with_unaligned(state.unaligned_bindings),
        false => key,
    })
}

pub(super) fn ps_epilog(state: &GraphicsState, formats: &AttachmentFormats) -> PsEpilogKey {
    let targets: [_; MAX_COLOR_ATTACHMENTS] = std::array::from_fn(|slot| {
        Some(ColorOutput {
            format: Some(formats.colors[slot])
                .filter(|&format| format != vk::Format::UNDEFINED)
                .and_then(format::color)?,
            written: state.color_write_masks[slot] != 0,
            blend: state.blend(slot).is_some(),
            blend_reads_alpha: state.blend(slot).is_some_and(|blend| blend.reads_source_alpha()),
        })
    });
    let flags = ColorFlags {
        dual_source: state.blend(0).is_some_and(|blend| blend.is_dual_source()),
        alpha_to_coverage: state.alpha_to_coverage,
        alpha_to_one: state.alpha_to_one,
    };
    PsEpilogKey::new(&targets, flags).with_locations(state.color_locations)
}
