//! What a module declares, also when Scoria cannot compile it.

use scoria_ir::{NumberKind, ResourceKind};
use scoria_spirv::Options;
use scoria_spirv::reflect::{ConstantType, Reflection, reflect_file};

use crate::{assembly, glsl};

fn reflect(words: &[u32]) -> Reflection {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    reflect_file(&bytes, &[]).unwrap().remove(0)
}

fn bindings(shader: &Reflection) -> Vec<(u32, ResourceKind, u32)> {
    let mut found: Vec<_> =
        shader.bindings.iter().map(|it| (it.binding, it.kind, it.count)).collect();
    found.sort_by_key(|binding| binding.0);
    found
}

#[test]
fn a_shader_gives_its_descriptors_locations_and_constants() {
    let shader = reflect(&glsl(
        "vert",
        "#extension GL_EXT_nonuniform_qualifier : require
        layout(constant_id = 4) const int COUNT = 3;
        layout(constant_id = 6) const bool FLAG = true;
        layout(binding = 0) uniform sampler2D pictures[COUNT * 2];
        layout(binding = 1) uniform textureBuffer texels[];
        layout(binding = 2) buffer Data { int data; };
        layout(location = 1) in dmat2x3 wide;
        layout(location = 0, component = 1) in ivec2 pair;
        void main() { if (FLAG) data = texelFetch(texels[pair.x], 0).x > wide[1].z ? 1 : 0; }",
    ));
    use ResourceKind::*;
    let expected =
        [(0, CombinedImageSampler, 6), (1, UniformTexelBuffer, 1024), (2, StorageBuffer, 1)];
    assert_eq!(bindings(&shader), expected);
    let inputs = shader.inputs.iter().map(|it| (it.location, it.number, it.components));
    let expected =
        [(0, NumberKind::Signed, 3), (1, NumberKind::Float, 3), (3, NumberKind::Float, 3)];
    assert_eq!(Vec::from_iter(inputs), expected);
    assert_eq!(shader.constants, [(4, ConstantType::Integer(32)), (6, ConstantType::Bool)].into());
}

#[test]
fn a_shader_that_scoria_refuses_is_still_reflected() {
    let declarations = "OpDecorate %strange_data Binding 2
        %query = OpTypeRayQueryKHR
        %strange = OpTypeInt 24 0
        %strange_pair = OpTypeVector %strange 2
        %strange_block = OpTypeStruct %strange_pair
        %strange_pointer = OpTypePointer StorageBuffer %strange_block
        %strange_data = OpVariable %strange_pointer StorageBuffer";
    let mut module = assembly(declarations, "OpReturn");
    // An opcode from a later version of SPIR-V.
    module.insert(5, 0x1_fff0);
    let shader = reflect(&module);
    assert!(scoria_spirv::read(&module, &Options::main(shader.entry.stage().unwrap())).is_err());
    assert_eq!(bindings(&shader), [0, 1, 2].map(|at| (at, ResourceKind::StorageBuffer, 1)));
}
