//! Shaders from text, by way of Khronos's tools.

use std::process::Command;
use std::sync::LazyLock;

use ash::vk;
use scoria_harness::Shader;

use crate::run_to_end;

/// glslang's own limits, and then those that a Radeon passes. The last value of each counts.
static GLSL_LIMITS: LazyLock<String> = LazyLock::new(|| {
    run_to_end(Command::new("glslangValidator").arg("-c").env_remove("LD_PRELOAD")).unwrap()
        + "MinProgramTexelOffset -32 MaxProgramTexelOffset 31 MaxComputeWorkGroupSizeZ 1024
           MaxTransformFeedbackInterleavedComponents 512
           MaxMeshWorkGroupSizeX_EXT 256 MaxMeshWorkGroupSizeY_EXT 256 MaxMeshWorkGroupSizeZ_EXT 256
           MaxTaskWorkGroupSizeX_EXT 1024 MaxTaskWorkGroupSizeY_EXT 1024 MaxTaskWorkGroupSizeZ_EXT 1024\n"
});

/// Compiles GLSL 4.50, or 4.60 for rays, given without its `#version` line, to SPIR-V 1.0, or as much later as it needs.
pub fn glsl(stage: vk::ShaderStageFlags, source: &str) -> Shader {
    let name = [
        "vert", "tesc", "tese", "geom", "frag", "comp", "task", "mesh", "rgen", "rahit", "rchit",
        "rmiss", "rint", "rcall",
    ][stage.as_raw().trailing_zeros() as usize];
    let has_rays = source.contains("GL_EXT_ray_");
    let target = if has_rays || source.contains("GL_EXT_mesh_shader") {
        "spirv1.4"
    } else if source.contains("GL_KHR_shader_subgroup") {
        "vulkan1.1"
    } else {
        "vulkan1.0"
    };
    let arguments = ["-V", "--target-env", target, "-S", name];
    let limits = tempfile::Builder::new().suffix(".conf").tempfile().unwrap();
    std::fs::write(&limits, &*GLSL_LIMITS).unwrap();
    translate(
        stage,
        Command::new("glslangValidator").args(arguments).arg(limits.path()),
        &format!("#version {}\n{source}\n", if has_rays { 460 } else { 450 }),
    )
}

pub fn vertex_shader(source: &str) -> Shader {
    glsl(vk::ShaderStageFlags::VERTEX, source)
}

pub fn fragment_shader(source: &str) -> Shader {
    glsl(vk::ShaderStageFlags::FRAGMENT, source)
}

pub fn compute_shader(source: &str) -> Shader {
    glsl(vk::ShaderStageFlags::COMPUTE, source)
}

/// Assembles the text form of SPIR-V 1.0.
pub fn assemble(stage: vk::ShaderStageFlags, source: &str) -> Shader {
    translate(stage, Command::new("spirv-as").args(["--target-env", "vulkan1.0"]), source)
}

fn translate(stage: vk::ShaderStageFlags, tool: &mut Command, source: &str) -> Shader {
    let directory = tempfile::tempdir().unwrap();
    let (input, output) = (directory.path().join("source"), directory.path().join("shader.spv"));
    std::fs::write(&input, source).unwrap();
    if let Err(errors) =
        run_to_end(tool.env_remove("LD_PRELOAD").arg("-o").arg(&output).arg(&input))
    {
        panic!("{errors}\n{source}");
    }
    Shader {
        stage,
        words: bytemuck::pod_collect_to_vec(&std::fs::read(output).unwrap()),
        constants: Vec::new(),
    }
}
