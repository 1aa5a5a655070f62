//! A refusal names the feature that is missing.

use expect_test::expect;
use scoria_ir::Stage;
use scoria_spirv::Options;

use crate::{assembly, glsl_for};

/// The message without the word's number, which changes with glslang's version.
fn refusal(words: &[u32], stage: Stage) -> String {
    let error = scoria_spirv::read(words, &Options::main(stage)).map(drop).unwrap_err();
    let message = error.to_string();
    message.trim_start_matches(&format!("SPIR-V word {}: ", error.word)).to_owned()
}

#[test]
fn what_an_extension_adds_is_named_with_its_capability() {
    let shaders = [
        ("ARB_shader_clock", "", "color.x = clock2x32ARB().x;"),
        ("EXT_fragment_shader_barycentric", "", "color.xyz = gl_BaryCoordEXT;"),
        (
            "EXT_fragment_shader_barycentric",
            "layout(location = 0) pervertexEXT in vec4 corners[];",
            "color = corners[1];",
        ),
        (
            "ARB_sparse_texture2",
            "layout(binding = 0) uniform sampler2D t;",
            "sparseTextureARB(t, vec2(0), color);",
        ),
        ("ARB_fragment_shader_interlock", "layout(pixel_interlock_ordered) in;", ""),
        ("AMD_shader_trinary_minmax", "", "color = mid3(color, color.yzwx, gl_FragCoord);"),
        (
            "NV_shader_subgroup_partitioned",
            "",
            "color = subgroupPartitionedAddNV(color, uvec4(1));",
        ),
    ];
    let lines = shaders.map(|(extension, declarations, body)| {
        let source = format!(
            "#extension GL_{extension} : require
            layout(location = 0) out vec4 color; {declarations} void main() {{ {body} }}"
        );
        refusal(&glsl_for("vulkan1.2", "frag", &source), Stage::Fragment) + "\n"
    });
    expect![[r#"
        OpReadClockKHR is not supported; it belongs to the capability ShaderClockKHR of SPV_KHR_shader_clock
        the built-in BaryCoordKHR is not supported; it belongs to the capability FragmentBarycentricKHR of SPV_KHR_fragment_shader_barycentric
        the decoration PerVertexKHR is not supported; it belongs to the capability FragmentBarycentricKHR of SPV_KHR_fragment_shader_barycentric
        OpImageSparseSampleImplicitLod is not supported; it belongs to the capability SparseResidency
        the execution mode PixelInterlockOrderedEXT is not supported; it belongs to the capability FragmentShaderPixelInterlockEXT of SPV_EXT_fragment_shader_interlock
        FMid3AMD of SPV_AMD_shader_trinary_minmax is not supported
        the group operation PartitionedReduceEXT is not supported; it belongs to the capability GroupNonUniformPartitionedEXT of SPV_NV_shader_subgroup_partitioned
    "#]].assert_eq(&lines.concat());
}

#[test]
fn other_refusals_name_the_instruction_or_say_that_it_is_unknown() {
    let refused = |declarations, blocks| refusal(&assembly(declarations, blocks), Stage::Compute);
    let payload = "%pointer = OpTypePointer TaskPayloadWorkgroupEXT %uint
        %payload = OpVariable %pointer TaskPayloadWorkgroupEXT";
    let lines = [
        refused(payload, "OpStore %payload %c1\nOpReturn"),
        refused("OpCapability RayQueryKHR\n%scene = OpTypeAccelerationStructureKHR", "OpReturn"),
        refused("", "%sum = OpIAdd %bool %lane %c1\nOpReturn"),
        refusal(&[&assembly("", "OpReturn")[..], &[0x1_fff0]].concat(), Stage::Compute),
    ];
    expect![[r#"
        the storage class TaskPayloadWorkgroupEXT is not supported; it belongs to the capability MeshShadingEXT of SPV_EXT_mesh_shader
        OpTypeAccelerationStructureKHR is not supported; it belongs to the capability RayQueryKHR of SPV_KHR_ray_query
        OpIAdd: an operand or the result has the wrong type
        opcode 65520 is not in the SPIR-V grammar that Scoria knows"#]].assert_eq(&lines.join("\n"));
}
