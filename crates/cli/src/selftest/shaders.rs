//! The ladder's shaders. They are built as SPIR-V, so that the tool needs no shader compiler.

use ash::vk::ShaderStageFlags as Stage;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Builder, Operand};
use scoria_harness::Shader;
use spirv::StorageClass::{self, Input, Output, Uniform, UniformConstant, Workgroup};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, Dim, ExecutionMode, ExecutionModel,
    FunctionControl, ImageFormat, MemoryModel, MemorySemantics, Scope, Word as Id,
};

type Result<T> = std::result::Result<T, dr::Error>;

/// Several waves, of either size.
pub const WORKGROUP: u32 = 256;
const FIRST_BINDING: &[(Decoration, Operand)] = &[
    (Decoration::DescriptorSet, Operand::LiteralBit32(0)),
    (Decoration::Binding, Operand::LiteralBit32(0)),
];

/// A SPIR-V 1.0 module of one block. `body` fills the block, and gives the inputs and outputs.
fn shader(stage: Stage, body: impl FnOnce(&mut Builder) -> Result<Vec<Id>>) -> Shader {
    let words = module(stage, body).expect("every instruction is built inside the block");
    Shader { stage, words, constants: Vec::new() }
}

fn module(stage: Stage, body: impl FnOnce(&mut Builder) -> Result<Vec<Id>>) -> Result<Vec<u32>> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    b.capability(Capability::Shader);
    b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let void = b.type_void();
    let signature = b.type_function(void, []);
    let main = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    b.begin_block(None)?;
    let interface = body(&mut b)?;
    b.ret()?;
    b.end_function()?;
    let model = match stage {
        Stage::VERTEX => ExecutionModel::Vertex,
        Stage::FRAGMENT => {
            b.execution_mode(main, ExecutionMode::OriginUpperLeft, []);
            ExecutionModel::Fragment
        }
        _ => {
            b.execution_mode(main, ExecutionMode::LocalSize, [WORKGROUP, 1, 1]);
            ExecutionModel::GLCompute
        }
    };
    b.entry_point(model, main, "main", interface);
    Ok(b.module().assemble())
}

fn global(
    b: &mut Builder,
    class: StorageClass,
    ty: Id,
    decorations: &[(Decoration, Operand)],
) -> Result<Id> {
    // The builder puts a variable in the selected block, if there is one.
    let (pointer, block) = (b.type_pointer(None, class, ty), b.selected_block());
    b.select_block(None)?;
    let variable = b.variable(pointer, None, class, None);
    b.select_block(block)?;
    for (decoration, value) in decorations {
        b.decorate(variable, *decoration, [value.clone()]);
    }
    Ok(variable)
}

/// A pointer to a `uint` inside a variable.
fn element(b: &mut Builder, class: StorageClass, variable: Id, path: &[Id]) -> Result<Id> {
    let uint = b.type_int(32, 0);
    let pointer = b.type_pointer(None, class, uint);
    b.access_chain(pointer, None, variable, path.iter().copied())
}

fn floats(b: &mut Builder, count: u32) -> Id {
    let float = b.type_float(32, None);
    if count == 1 { float } else { b.type_vector(float, count) }
}

/// `data[index] = change(data[index], index)`, where `index` is `gl_GlobalInvocationID.x`.
fn compute(change: impl FnOnce(&mut Builder, Id, Id) -> Result<Id>) -> Shader {
    shader(Stage::COMPUTE, |b| {
        let uint = b.type_int(32, 0);
        let (uvec3, array) = (b.type_vector(uint, 3), b.type_runtime_array(uint));
        let block = b.type_struct([array]);
        b.decorate(array, Decoration::ArrayStride, [4u32.into()]);
        b.decorate(block, Decoration::BufferBlock, []);
        b.member_decorate(block, 0, Decoration::Offset, [0u32.into()]);
        let data = global(b, Uniform, block, FIRST_BINDING)?;
        let ids =
            global(b, Input, uvec3, &[(Decoration::BuiltIn, BuiltIn::GlobalInvocationId.into())])?;
        let zero = b.constant_bit32(uint, 0);
        let index = element(b, Input, ids, &[zero])?;
        let index = b.load(uint, None, index, None, [])?;
        let place = element(b, Uniform, data, &[zero, index])?;
        let old = b.load(uint, None, place, None, [])?;
        let new = change(b, old, index)?;
        b.store(place, new, None, [])?;
        Ok(vec![ids])
    })
}

/// `data[index] = data[index] * 3 + index`
pub fn scale() -> Shader {
    compute(|b, old, index| {
        let uint = b.type_int(32, 0);
        let three = b.constant_bit32(uint, 3);
        let tripled = b.i_mul(uint, None, old, three)?;
        b.i_add(uint, None, tripled, index)
    })
}

/// Reverses each workgroup's values, through shared memory.
pub fn reverse() -> Shader {
    compute(|b, old, index| {
        let uint = b.type_int(32, 0);
        let order = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let [length, last, scope, order] =
            [WORKGROUP, WORKGROUP - 1, Scope::Workgroup as u32, order.bits()]
                .map(|number| b.constant_bit32(uint, number));
        let array = b.type_array(uint, length);
        let shared = global(b, Workgroup, array, &[])?;
        let own = b.u_mod(uint, None, index, length)?;
        let opposite = b.i_sub(uint, None, last, own)?;
        let [own, opposite] = [own, opposite].map(|at| element(b, Workgroup, shared, &[at]));
        b.store(own?, old, None, [])?;
        b.control_barrier(scope, scope, order)?;
        b.load(uint, None, opposite?, None, [])
    })
}

fn location(number: u32) -> (Decoration, Operand) {
    (Decoration::Location, number.into())
}

/// Attribute 0 is the position, and attribute 1 goes on to the fragment shader.
pub fn vertex() -> Shader {
    shader(Stage::VERTEX, |b| {
        let (vec4, mut interface) = (floats(b, 4), Vec::new());
        let outputs = [(Decoration::BuiltIn, BuiltIn::Position.into()), location(0)];
        for (attribute, output) in (0..).zip(outputs) {
            let input = global(b, Input, vec4, &[location(attribute)])?;
            let output = global(b, Output, vec4, &[output])?;
            let value = b.load(vec4, None, input, None, [])?;
            b.store(output, value, None, [])?;
            interface.extend([input, output]);
        }
        Ok(interface)
    })
}

/// `color = shade(input)`
fn fragment(shade: impl FnOnce(&mut Builder, Id) -> Result<Id>) -> Shader {
    shader(Stage::FRAGMENT, |b| {
        let vec4 = floats(b, 4);
        let input = global(b, Input, vec4, &[location(0)])?;
        let output = global(b, Output, vec4, &[location(0)])?;
        let value = b.load(vec4, None, input, None, [])?;
        let color = shade(b, value)?;
        b.store(output, color, None, [])?;
        Ok(vec![input, output])
    })
}

/// `color = input`
pub fn color() -> Shader {
    fragment(|_, value| Ok(value))
}

/// `color = texture(picture, input.xy)`
pub fn texture() -> Shader {
    fragment(|b, value| {
        let [float, vec2, vec4] = [1, 2, 4].map(|count| floats(b, count));
        // Not depth, not an array, one sample, used with a sampler.
        let image = b.type_image(float, Dim::Dim2D, 0, 0, 0, 1, ImageFormat::Unknown, None);
        let combined = b.type_sampled_image(image);
        let picture = global(b, UniformConstant, combined, FIRST_BINDING)?;
        let picture = b.load(combined, None, picture, None, [])?;
        let place = b.vector_shuffle(vec2, None, value, value, [0, 1])?;
        b.image_sample_implicit_lod(vec4, None, picture, place, None, [])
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
