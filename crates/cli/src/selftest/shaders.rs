//! The ladder's shaders. They are written out as SPIR-V, so that the tool needs no shader compiler.

use ash::vk::ShaderStageFlags as Stage;
use scoria_harness::Shader;
use spirv::StorageClass::{Input, Output, Uniform, UniformConstant, Workgroup};
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, MemorySemantics, Op, Scope};

use super::spirv_writer::{Id, Writer};

/// Several waves, of either size.
pub const WORKGROUP: u32 = 256;
const FIRST_BINDING: &[(Decoration, u32)] =
    &[(Decoration::DescriptorSet, 0), (Decoration::Binding, 0)];

fn shader(stage: Stage, words: Vec<u32>) -> Shader {
    Shader { stage, words, constants: Vec::new() }
}

/// `data[index] = change(data[index], index)`, where `index` is `gl_GlobalInvocationID.x`.
fn compute(change: impl FnOnce(&mut Writer, Id, Id) -> Id) -> Shader {
    let mut w = Writer::default();
    let uint = w.uint();
    let (uvec3, array) = (w.ty(Op::TypeVector, &[uint, 3]), w.ty(Op::TypeRuntimeArray, &[uint]));
    w.decorate(array, Decoration::ArrayStride, &[4]);
    let block = w.buffer_block(array);
    let data = w.variable(Uniform, block, FIRST_BINDING);
    let ids =
        w.variable(Input, uvec3, &[(Decoration::BuiltIn, BuiltIn::GlobalInvocationId as u32)]);
    let zero = w.constant(0);
    let index = w.element(Input, &[ids, zero]);
    let index = w.value(Op::Load, uint, &[index]);
    let place = w.element(Uniform, &[data, zero, index]);
    let old = w.value(Op::Load, uint, &[place]);
    let new = change(&mut w, old, index);
    w.effect(Op::Store, &[place, new]);
    w.mode(ExecutionMode::LocalSize, &[WORKGROUP, 1, 1]);
    shader(Stage::COMPUTE, w.finish(ExecutionModel::GLCompute))
}

/// `data[index] = data[index] * 3 + index`
pub fn scale() -> Shader {
    compute(|w, old, index| {
        let (uint, three) = (w.uint(), w.constant(3));
        let tripled = w.value(Op::IMul, uint, &[old, three]);
        w.value(Op::IAdd, uint, &[tripled, index])
    })
}

/// Reverses each workgroup's values, through shared memory.
pub fn reverse() -> Shader {
    compute(|w, old, index| {
        let (uint, length, last) = (w.uint(), w.constant(WORKGROUP), w.constant(WORKGROUP - 1));
        let array = w.ty(Op::TypeArray, &[uint, length]);
        let shared = w.variable(Workgroup, array, &[]);
        let own = w.value(Op::UMod, uint, &[index, length]);
        let opposite = w.value(Op::ISub, uint, &[last, own]);
        let [own, opposite] = [own, opposite].map(|at| w.element(Workgroup, &[shared, at]));
        w.effect(Op::Store, &[own, old]);
        let order = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let (scope, order) = (w.constant(Scope::Workgroup as u32), w.constant(order.bits()));
        w.effect(Op::ControlBarrier, &[scope, scope, order]);
        w.value(Op::Load, uint, &[opposite])
    })
}

/// Attribute 0 is the position, and attribute 1 goes on to the fragment shader.
pub fn vertex() -> Shader {
    let mut w = Writer::default();
    let vec4 = w.floats(4);
    let outputs = [(Decoration::BuiltIn, BuiltIn::Position as u32), (Decoration::Location, 0)];
    for (location, output) in (0..).zip(outputs) {
        let input = w.variable(Input, vec4, &[(Decoration::Location, location)]);
        let (output, value) =
            (w.variable(Output, vec4, &[output]), w.value(Op::Load, vec4, &[input]));
        w.effect(Op::Store, &[output, value]);
    }
    shader(Stage::VERTEX, w.finish(ExecutionModel::Vertex))
}

/// `color = shade(input)`
fn fragment(shade: impl FnOnce(&mut Writer, Id) -> Id) -> Shader {
    let mut w = Writer::default();
    let vec4 = w.floats(4);
    let [input, output] =
        [Input, Output].map(|class| w.variable(class, vec4, &[(Decoration::Location, 0)]));
    let value = w.value(Op::Load, vec4, &[input]);
    let color = shade(&mut w, value);
    w.effect(Op::Store, &[output, color]);
    w.mode(ExecutionMode::OriginUpperLeft, &[]);
    shader(Stage::FRAGMENT, w.finish(ExecutionModel::Fragment))
}

/// `color = input`
pub fn color() -> Shader {
    fragment(|_, value| value)
}

/// `color = texture(picture, input.xy)`
pub fn texture() -> Shader {
    fragment(|w, value| {
        let [float, vec2, vec4] = [1, 2, 4].map(|count| w.floats(count));
        // Not depth, not an array, one sample, used with a sampler, of any format.
        let image = w.ty(Op::TypeImage, &[float, spirv::Dim::Dim2D as u32, 0, 0, 0, 1, 0]);
        let combined = w.ty(Op::TypeSampledImage, &[image]);
        let picture = w.variable(UniformConstant, combined, FIRST_BINDING);
        let picture = w.value(Op::Load, combined, &[picture]);
        let place = w.value(Op::VectorShuffle, vec2, &[value, value, 0, 1]);
        w.value(Op::ImageSampleImplicitLod, vec4, &[picture, place])
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn khronos_validator_accepts_each() {
        for shader in [scale(), reverse(), vertex(), color(), texture()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let bytes: Vec<u8> = shader.words.iter().flat_map(|word| word.to_le_bytes()).collect();
            std::fs::write(&file, bytes).unwrap();
            let mut validator = Command::new("spirv-val");
            let output =
                validator.args(["--target-env", "vulkan1.0"]).arg(file.path()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
