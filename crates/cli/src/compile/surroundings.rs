//! Makes up what an application would put around some shaders.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scoria_hw::format::{Format, NumberType};
use scoria_ir::{
    Builder, Interpolation, Io, NumberKind, Op, ResourceKind, Shader, Slot, Stage, Type,
};
use scoria_pipeline::{
    BindingDesc, ColorFlags, ColorOutput, DescriptorKind, MAX_PUSH_CONSTANT_BYTES, MAX_SETS,
    PipelineLayout, PsEpilogKey, SetLayout, StateKey, VertexAttribute, VertexFormat, VertexRate,
    VsPrologKey,
};
use scoria_spirv::BoundShader;
use scoria_spirv::reflect::{Binding, Location, Reflection, merged_bindings};
use spirv::{BuiltIn, ExecutionModel};

const MAX_ATTRIBUTES: u32 = 32;
const MAX_TARGETS: usize = 8;

pub fn state(shaders: &[Reflection], patch_control_points: u8) -> Result<StateKey> {
    let of_model = |model| shaders.iter().find(|shader| shader.entry.model == model);
    for shader in shaders {
        let (used, what, limit) = match shader.entry.model {
            ExecutionModel::Vertex => (&shader.inputs, "vertex attributes", MAX_ATTRIBUTES),
            ExecutionModel::Fragment => (&shader.outputs, "colour targets", MAX_TARGETS as u32),
            _ => continue,
        };
        let last = used.last().map_or(0, |last| last.location);
        ensure!(last < limit, "a shader uses location {last}, but there are only {limit} {what}");
    }
    check_bindings_agree(shaders)?;
    Ok(StateKey {
        layout: layout(shaders)?,
        vs_prolog: of_model(ExecutionModel::Vertex)
            .map(|shader| attributes(&shader.inputs))
            .unwrap_or_default(),
        ps_epilog: of_model(ExecutionModel::Fragment).map(targets).unwrap_or_default(),
        multiview: shaders.iter().any(|shader| shader.uses(BuiltIn::ViewIndex)),
        patch_control_points,
        ..StateKey::default()
    })
}

/// One shader may declare a binding in several ways, but two shaders must have one in common.
fn check_bindings_agree(shaders: &[Reflection]) -> Result<()> {
    use ResourceKind::{CombinedImageSampler, SampledImage, Sampler};
    let is_combinable = |kind| matches!(kind, Sampler | SampledImage | CombinedImageSampler);
    let agree = |a, b| a == b || is_combinable(a) && is_combinable(b);
    for Binding { set, binding, .. } in merged_bindings(shaders) {
        let kinds_in = |shader: &Reflection| {
            let here = shader.bindings.iter().filter(|it| (it.set, it.binding) == (set, binding));
            here.map(|it| it.kind).collect::<Vec<_>>()
        };
        let kinds: Vec<_> = shaders.iter().map(kinds_in).filter(|it| !it.is_empty()).collect();
        for [first, second] in kinds.array_windows() {
            ensure!(
                first.iter().any(|&a| second.iter().any(|&b| agree(a, b))),
                "set {set}, binding {binding} is a {:?} in one shader and a {:?} in another",
                first[0],
                second[0]
            );
        }
    }
    Ok(())
}

fn layout(shaders: &[Reflection]) -> Result<PipelineLayout> {
    let mut sets = vec![None; MAX_SETS];
    for bindings in merged_bindings(shaders).chunk_by(|a, b| a.set == b.set) {
        let set = bindings[0].set as usize;
        ensure!(
            set < MAX_SETS,
            "a shader uses descriptor set {set}, but there are only {MAX_SETS}"
        );
        let descs = bindings
            .iter()
            .map(|binding| BindingDesc::new(binding.binding, kind(binding.kind), binding.count));
        sets[set] = Some(Arc::new(SetLayout::new(descs.collect())?));
    }
    Ok(PipelineLayout { sets, push_constant_bytes: MAX_PUSH_CONSTANT_BYTES })
}

fn kind(descriptor: ResourceKind) -> DescriptorKind {
    match descriptor {
        ResourceKind::Sampler => DescriptorKind::Sampler,
        ResourceKind::CombinedImageSampler => DescriptorKind::CombinedImageSampler,
        ResourceKind::SampledImage => DescriptorKind::SampledImage,
        ResourceKind::StorageImage => DescriptorKind::StorageImage,
        ResourceKind::UniformTexelBuffer => DescriptorKind::UniformTexelBuffer,
        ResourceKind::StorageTexelBuffer => DescriptorKind::StorageTexelBuffer,
        ResourceKind::UniformBuffer => DescriptorKind::UniformBuffer,
        ResourceKind::StorageBuffer => DescriptorKind::StorageBuffer,
        ResourceKind::AccelerationStructure => DescriptorKind::AccelerationStructure,
        ResourceKind::InputAttachment => DescriptorKind::InputAttachment,
    }
}

/// The attributes lie side by side in one buffer.
fn attributes(inputs: &[Location]) -> VsPrologKey {
    let mut end = 0;
    let attribute = |input: &Location| {
        let number = match input.number {
            NumberKind::Float => NumberType::Float,
            NumberKind::Signed => NumberType::Sint,
            NumberKind::Unsigned => NumberType::Uint,
        };
        let bits = if input.is_64_bit { 64 } else { 32 };
        let (format, offset) = (VertexFormat::array(input.components as u8, bits, number), end);
        end += format.bytes();
        VertexAttribute {
            location: input.location,
            binding: 0,
            offset,
            format,
            rate: VertexRate::Vertex,
        }
    };
    VsPrologKey::new(inputs.iter().map(attribute))
}

fn targets(fragment: &Reflection) -> PsEpilogKey {
    let target = |location| {
        let output = fragment.outputs.iter().find(|output| output.location == location)?;
        Some(ColorOutput::new(match output.number {
            NumberKind::Float => Format::F8_8_8_8_UNORM,
            NumberKind::Signed => Format::F32_32_32_32_SINT,
            NumberKind::Unsigned => Format::F32_32_32_32_UINT,
        }))
    };
    let targets: [_; MAX_TARGETS] = std::array::from_fn(|location| target(location as u32));
    PsEpilogKey::new(
        &targets,
        ColorFlags { dual_source: fragment.dual_source, ..ColorFlags::default() },
    )
}

/// Completes a graphics pipeline, in such a way that linking takes nothing from its shaders.
pub fn add_neighbours(shaders: &mut Vec<BoundShader>) {
    if !matches!(
        shaders[0].shader.stage,
        Stage::Compute | Stage::Vertex | Stage::Task | Stage::Mesh
    ) {
        shaders.insert(0, producer(&shaders[0].shader).into());
    }
    if shaders[0].shader.stage == Stage::Task
        && shaders.get(1).is_none_or(|it| it.shader.stage != Stage::Mesh)
    {
        shaders.insert(1, Shader::new(Stage::Mesh, Default::default()).into());
    }
    let last = &shaders[shaders.len() - 1].shader;
    if !matches!(last.stage, Stage::Compute | Stage::Fragment) {
        shaders.push(consumer(last).into());
    }
}

/// A vertex shader that gives each input of `next` a value of its own.
fn producer(next: &Shader) -> Shader {
    let mut b = Builder::new();
    let vertex = b.built_in(Slot::VertexIndex, 0);
    let is_varying = |io: &Io| {
        matches!(
            io.slot,
            Slot::Generic
                | Slot::Position
                | Slot::PointSize
                | Slot::ClipDistance
                | Slot::CullDistance
                | Slot::ViewportIndex
        )
    };
    for (number, io) in (0..).zip(next.inputs().into_iter().filter(is_varying)) {
        let value = b.iadd_imm(vertex, number);
        b.output(io, value);
    }
    Shader::new(Stage::Vertex, b.finish())
}

/// A fragment shader whose depth depends on every varying of `previous`.
fn consumer(previous: &Shader) -> Shader {
    let mut b = Builder::new();
    let mut depth = b.built_in(Slot::FragCoord, 2);
    for io in previous.outputs().into_iter().filter(|io| io.slot == Slot::Generic) {
        let interpolation =
            if io.kind == NumberKind::Float { Interpolation::Smooth } else { Interpolation::Flat };
        let input = b.input(Type::B32, Io { interpolation, ..io });
        depth = b.alu(Op::FAdd, &[depth, input]);
    }
    b.output(Io::built_in(Slot::FragDepth, 0), depth);
    Shader::new(Stage::Fragment, b.finish())
}
