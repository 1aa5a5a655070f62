//! One program, as different front ends and their options write it, always gives the same words.

use std::process::Command;

use scoria_ir::Stage;
use scoria_spirv::Options;

use crate::{run, run_tool, run_with};

const GLSL: &str = "#version 450
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer Data { uint data[]; };
    layout(binding = 1) readonly buffer Other { layout(row_major) mat2 m; };
    struct Walk { uint steps; uint seen[4]; };
    uint advance(uint n, inout Walk walk) {
        walk.seen[n % 4u] += 1u;
        switch (n % 2u) { case 0u: return n / 2u; default: walk.steps += 2u; }
        return 3u * n + 1u;
    }
    void main() {
        uint lane = gl_LocalInvocationIndex;
        Walk walk = Walk(0u, uint[](0u, 0u, 0u, 0u));
        for (uint n = data[4u + lane]; n != 1u; n = advance(n, walk)) if (walk.steps > 30u) return;
        data[4u + lane] = walk.steps + 100u * walk.seen[lane] + 1000u * uint((m * vec2(lane, 1)).y);
    }";

const HLSL: &str = "
    [[vk::binding(0)]] RWByteAddressBuffer data;
    [[vk::binding(1)]] cbuffer Other { float4 m; };
    struct Walk { uint steps; uint seen[4]; };
    uint advance(uint n, inout Walk walk) {
        walk.seen[n % 4] += 1;
        switch (n % 2) { case 0: return n / 2; default: walk.steps += 2; break; }
        return 3 * n + 1;
    }
    [numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {
        Walk walk = (Walk)0;
        for (uint n = data.Load(16 + 4 * lane); n != 1; n = advance(n, walk)) if (walk.steps > 30) return;
        float2 product = mul(float2x2(m.xy, m.zw), float2(lane, 1));
        data.Store(16 + 4 * lane, walk.steps + 100 * walk.seen[lane] + 1000 * uint(product.y));
    }";

fn glslang(source: &str, options: &[&str]) -> Vec<u32> {
    run_tool(Command::new("glslangValidator").args(["-V", "-S", "comp"]).args(options), source)
}

fn optimized(module: &[u32], level: &str) -> Vec<u32> {
    let bytes: Vec<u8> = module.iter().flat_map(|word| word.to_le_bytes()).collect();
    run_tool(Command::new("spirv-opt").arg(level), bytes)
}

fn assert_right(name: &str, module: &[u32]) {
    let matrix = [1f32, 2.0, 3.0, 4.0].map(f32::to_bits);

    let result = run(module, &[matrix, [6, 7, 27, 1]].concat());
    assert_eq!(result[4..], [4304, 7310, 27, 13000], "{name}");
}

#[test]
fn debug_information_versions_and_optimisation_change_no_result() {
    let variants: [(&str, &[&str]); 6] = [
        (GLSL, &[]),
        (GLSL, &["-g"]),
        (GLSL, &["-gVS"]),
        (GLSL, &["--target-env", "vulkan1.3"]),
        (HLSL, &["-D", "-e", "main"]),
        (HLSL, &["-D", "-e", "main", "-Od", "-gV"]),
    ];
    for (source, options) in variants {
        let module = glslang(source, options);
        assert_right(&format!("{options:?}"), &module);
        for level in ["-O", "-Os"] {
            assert_right(&format!("{options:?} {level}"), &optimized(&module, level));
        }
    }
}

#[test]
fn each_entry_point_of_a_module_is_its_own() {
    let entry = |name: &str, number: u32| {
        format!(
            "%{name} = OpFunction %void None %procedure
             %{name}_start = OpLabel
             %{name}_word = OpAccessChain %word_pointer %data %c0
             OpStore %{name}_word %c{number}
             OpReturn
             OpFunctionEnd"
        )
    };
    let source = format!(
        r#"OpCapability Shader
           OpMemoryModel Logical GLSL450
           OpEntryPoint Vertex %vertex "main"
           OpEntryPoint GLCompute %first "main"
           OpEntryPoint GLCompute %second "second"
           OpExecutionMode %first LocalSize 1 1 1
           OpExecutionMode %second LocalSize 2 1 1
           OpDecorate %block Block
           OpMemberDecorate %block 0 Offset 0
           OpDecorate %data DescriptorSet 0
           OpDecorate %data Binding 0
           %void = OpTypeVoid
           %procedure = OpTypeFunction %void
           %uint = OpTypeInt 32 0
           %block = OpTypeStruct %uint
           %block_pointer = OpTypePointer StorageBuffer %block
           %word_pointer = OpTypePointer StorageBuffer %uint
           %data = OpVariable %block_pointer StorageBuffer
           %c0 = OpConstant %uint 0
           %c1 = OpConstant %uint 1
           %c2 = OpConstant %uint 2
           {}"#,
        [entry("vertex", 0), entry("first", 1), entry("second", 2)].join("\n")
    );
    let module = run_tool(Command::new("spirv-as").args(["--target-env", "vulkan1.1"]), source);
    for (entry_point, number) in [("main", 1), ("second", 2)] {
        let options = Options { entry_point, ..Options::main(Stage::Compute) };
        assert_eq!(run_with(&module, &options, &[9]), [number]);
        assert_eq!(scoria_spirv::read(&module, &options).unwrap().workgroup_size, [number, 1, 1]);
    }
}
