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
        (
            "NV_shader_texture_footprint",
            "layout(binding = 0) uniform sampler2D image;",
            "gl_TextureFootprint2DNV print; color.x = float(textureFootprintNV(image, vec2(0), 1, false, print));",
        ),
        ("EXT_fragment_invocation_density", "", "color.xy = gl_FragSizeEXT;"),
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
        OpImageSampleFootprintNV is not supported; it belongs to the capability ImageFootprintNV of SPV_NV_shader_image_footprint
        the built-in FragSizeEXT is not supported; it belongs to the capability FragmentDensityEXT of SPV_EXT_fragment_invocation_density
        the group operation PartitionedReduceEXT is not supported; it belongs to the capability GroupNonUniformPartitionedEXT of SPV_NV_shader_subgroup_partitioned
    "#]].assert_eq(&lines.concat());
}

/// A module that asks GLSL's set for an instruction that it has only by name.
fn with_withdrawn_instruction() -> Vec<u32> {
    assembly(
        "%set = OpExtInstImport \"GLSL.std.450\"",
        "%mixed = OpExtInst %uint %set IMix %c1 %c1 %c1\nOpReturn",
    )
}

#[test]
fn other_refusals_name_the_instruction_or_say_that_it_is_unknown() {
    let refused = |declarations, blocks| refusal(&assembly(declarations, blocks), Stage::Compute);
    let payload = "%pointer = OpTypePointer HitObjectAttributeNV %uint
        %payload = OpVariable %pointer HitObjectAttributeNV";
    let lines = [
        refused(payload, "OpStore %payload %c1\nOpReturn"),
        refused("%hit = OpTypeHitObjectNV", "OpReturn"),
        refusal(&with_withdrawn_instruction(), Stage::Compute),
        refused("", "%sum = OpIAdd %bool %lane %c1\nOpReturn"),
        refusal(&[&assembly("", "OpReturn")[..], &[0x1_fff0]].concat(), Stage::Compute),
    ];
    expect![[r#"
        the storage class HitObjectAttributeNV is not supported; it belongs to the capability ShaderInvocationReorderNV of SPV_NV_shader_invocation_reorder
        OpTypeHitObjectNV is not supported; it belongs to the capability ShaderInvocationReorderNV of SPV_NV_shader_invocation_reorder
        IMix of GLSL.std.450 is not supported
        OpIAdd: an operand or the result has the wrong type
        opcode 65520 is not in the SPIR-V grammar that Scoria knows"#]].assert_eq(&lines.join("\n"));
}
