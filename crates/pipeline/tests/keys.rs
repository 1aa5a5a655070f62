//! A key stands for its code: equal keys compile alike, and what changes the code changes the key.

use scoria_binary::Digest;
use scoria_hw::chip::Card;
use scoria_hw::format::{Format, NumberType};
use scoria_ir::{Builder, Io, Memory, Resource, ResourceKind, Shader, Slot, Stage, Type, Value};
use scoria_pipeline::{
    BindingDesc, Capture, ColorFlags, ColorOutput, Compiler, DescriptorKind, Pipeline, PipelineKey,
    PipelineLayout, PsEpilogKey, SetLayout, StageKey, StateKey, VertexAttribute, VertexFormat,
    VertexRate, VsPrologKey,
};
use scoria_spirv::BoundShader;

const BINDING: u32 = 5;

/// An application's state, as a choice for each field.
type Choices = [usize; CHOICES.len()];
const CHOICES: [usize; 26] =
    [4, 3, 3, 2, 3, 2, 2, 7, 2, 2, 2, 7, 3, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2];
/// The order of the attributes, and state for stages that these pipelines lack.
const INERT: [usize; 3] = [6, 23, 25];

fn state(choices: Choices) -> StateKey {
    let [
        count,
        bits,
        number,
        binding,
        rate,
        offset,
        reversed,
        format,
        written,
        blend,
        blend_alpha,
        second_format,
        moved,
        bindings_before,
        rest @ ..,
    ] = choices;
    let [
        dual_source,
        alpha_to_coverage,
        alpha_to_one,
        robust_buffers,
        multiview,
        sample_shading,
        never_points,
        vs_prolog,
        ps_epilog,
        has_patches,
        smooth_lines,
        primitive_id,
    ] = rest.map(|choice| choice == 1);
    let bits = [8, 16, 32][bits];
    let number = [
        NumberType::Uint,
        NumberType::Sint,
        if bits == 32 { NumberType::Float } else { NumberType::Unorm },
    ][number];
    let rate = [
        VertexRate::Vertex,
        VertexRate::Instance { divisor: 0 },
        VertexRate::Instance { divisor: 3 },
    ][rate];
    let position = VertexFormat::array(4, 32, NumberType::Float);
    let mut attributes = vec![
        VertexAttribute {
            location: 0,
            binding: 0,
            offset: 0,
            format: position,
            rate: VertexRate::Vertex,
        },
        VertexAttribute {
            location: 1,
            binding: binding as u32,
            offset: 16 + 4 * offset as u32,
            format: VertexFormat::array(count as u8 + 1, bits, number),
            rate,
        },
    ];
    attributes.rotate_left(reversed);
    let formats = [
        Format::F8_8_8_8_UNORM,
        Format::F5_6_5_UNORM,
        Format::F8_UINT,
        Format::F16_UINT,
        Format::F16_16_UNORM,
        Format::F32_FLOAT,
        Format::F32_UINT,
    ];
    let first = ColorOutput {
        format: formats[format],
        written: written == 1,
        blend: blend == 1,
        blend_reads_alpha: blend_alpha == 1,
    };
    let mut state = StateKey {
        vs_prolog: VsPrologKey::new(attributes),
        ps_epilog: PsEpilogKey::new(
            &[Some(first), Some(ColorOutput::new(formats[second_format]))],
            ColorFlags { dual_source, alpha_to_coverage, alpha_to_one },
        )
        .with_locations(std::array::from_fn(|target| {
            [None, Some(0), Some(u8::MAX)][if target == 1 { moved } else { 0 }]
        })),
        layout: layout(bindings_before as u32),
        patch_control_points: 3 * u8::from(has_patches),
        smooth_lines,
        robust_buffers,
        multiview,
        sample_shading,
        never_points,
        ..StateKey::default()
    };
    (state.separate.vs_prolog, state.separate.ps_epilog) = (vs_prolog, ps_epilog);
    state.separate.primitive_id = primitive_id;
    state
}

/// The buffer that the vertex shader writes, behind some that it does not.
fn layout(before: u32) -> PipelineLayout {
    let buffers = (0..before)
        .chain([BINDING])
        .map(|binding| BindingDesc::new(binding, DescriptorKind::StorageBuffer, 1));
    PipelineLayout {
        sets: [Some(SetLayout::new(buffers.collect()).unwrap().into())].into_iter().collect(),
        ..Default::default()
    }
}

fn key(choices: Choices) -> PipelineKey {
    let stages =
        [Stage::Vertex, Stage::Fragment].map(|stage| StageKey::new(stage, [].into(), "main"));
    PipelineKey::new(stages.to_vec(), state(choices))
}

/// Compiles from the state as the application gave it, not from the key.
fn compile(choices: Choices) -> Pipeline {
    let (mut vertex, mut fragment) = (Builder::new(), Builder::new());
    for component in 0..4 {
        let [position, color] =
            [0, 1].map(|location| vertex.input(Type::B32, Io::generic(location, component)));
        vertex.output(Io::built_in(Slot::Position, component), position);
        vertex.output(Io::generic(0, component), color);
        let color = fragment.input(Type::B32, Io::generic(0, component));
        let outputs = [
            Io::generic(0, component),
            Io::generic(1, component),
            Io::built_in(Slot::SecondSource, component),
        ];
        outputs.into_iter().for_each(|io| fragment.output(io, color));
    }
    let size = vertex.f32(1.0);
    vertex.output(Io::built_in(Slot::PointSize, 0), size);
    let zero = vertex.u32(0);
    vertex.store(Memory::buffer(0), Value::NONE, zero, size);
    let mut shaders = vec![
        Shader::new(Stage::Vertex, vertex.finish()),
        Shader::new(Stage::Fragment, fragment.finish()),
    ];
    shaders[0].resources = vec![Resource::new(ResourceKind::StorageBuffer)];
    let mut shaders: Vec<BoundShader> = shaders.into_iter().map(Into::into).collect();
    shaders[0].bindings[0].binding = BINDING;

    Compiler::new(Card::NAVI21).compile_ir(shaders, &state(choices), Capture::default()).unwrap()
}

#[test]
fn a_change_of_any_field_changes_the_code_only_if_it_changes_the_key() {
    let mut random = fastrand::Rng::with_seed(4);
    let (mut shared, mut mattered) = (0, [false; CHOICES.len()]);
    for _ in 0..30 {
        let before = CHOICES.map(|count| random.usize(..count));
        let code = compile(before);
        for (field, count) in CHOICES.into_iter().enumerate() {
            let mut after = before;
            after[field] = (before[field] + random.usize(1..count)) % count;
            let (same_key, same_code) = (key(before) == key(after), compile(after) == code);
            assert!(
                same_code || !same_key,
                "field {field} of {before:?} changes the code but not the key"
            );
            let digests = [before, after].map(|choices| Digest::of(Card::NAVI21, &key(choices)));
            assert_eq!(digests[0] == digests[1], same_key, "field {field} of {before:?}");
            shared += usize::from(same_key);
            mattered[field] |= !same_code;
        }
    }
    assert!(shared > 100, "only {shared} changes kept their key");
    let inert: Vec<_> = (0..CHOICES.len()).filter(|&field| !mattered[field]).collect();
    assert_eq!(inert, INERT);
}
