//! Pipeline binaries and the binaries of shader objects, which hold machine code.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, TaggedStructure};
use scoria_runtime::newer::{self, PipelineBinaryKHR as Binary};
use scoria_tests::{
    Binding, Driver, Gpu, GraphicsState, Image, Pipeline, Setup, Shader, capture_errors,
    compute_shader, fragment_shader, glsl, on, vertex_shader,
};

use crate::generated::{command, new};

/// With no cache to answer instead, and a log of what is compiled.
fn on_scoria(body: impl FnOnce(&Gpu)) {
    let variables = [("XDG_CACHE_HOME", "/dev/null"), ("SCORIA_LOG", "scoria_pipeline=debug")];
    on(&[Setup(Driver::Scoria, &variables)], |_| body(&open()));
}

fn open() -> Gpu {
    let extensions = [newer::pipeline_binary::NAME, ash::khr::maintenance5::NAME];
    Gpu::open_extended(
        &extensions,
        &[newer::PhysicalDevicePipelineBinaryFeaturesKHR::STRUCTURE_TYPE],
    )
}

fn compiles(body: impl FnOnce()) -> bool {
    capture_errors(body).contains("compiling")
}

fn create(gpu: &Gpu, info: &newer::PipelineBinaryCreateInfoKHR) -> Result<Vec<Binary>, vk::Result> {
    let mut handles = new!(PipelineBinaryHandlesInfoKHR {});
    // SAFETY: the second call has room for what the first counted, and the binaries go before their device.
    unsafe {
        let create: newer::PFN_vkCreatePipelineBinariesKHR =
            command(gpu, c"vkCreatePipelineBinariesKHR");
        let destroy: newer::PFN_vkDestroyPipelineBinaryKHR =
            command(gpu, c"vkDestroyPipelineBinaryKHR");
        create(gpu.device.handle(), info, null(), &mut handles).result()?;
        let mut binaries = vec![Binary::default(); handles.pipeline_binary_count as usize];
        handles.p_pipeline_binaries = binaries.as_mut_ptr();
        let result = create(gpu.device.handle(), info, null(), &mut handles);
        let owned = binaries.clone();
        gpu.defer(move |device| {
            owned.into_iter().for_each(|it| destroy(device.handle(), it, null()))
        });
        result.result_with_success(binaries)
    }
}

fn save(gpu: &Gpu, pipeline: Pipeline) -> Vec<Vec<u8>> {
    let bytes_of = |binary| {
        let (info, mut size) = (new!(PipelineBinaryDataInfoKHR { pipeline_binary: binary }), 0);
        let mut key = new!(PipelineBinaryKeyKHR {});
        // SAFETY: the second call has the room that the first asked for.
        unsafe {
            let get: newer::PFN_vkGetPipelineBinaryDataKHR =
                command(gpu, c"vkGetPipelineBinaryDataKHR");
            get(gpu.device.handle(), &info, &mut key, &mut size, null_mut()).result().unwrap();
            let mut bytes = vec![0u8; size];
            get(gpu.device.handle(), &info, &mut key, &mut size, bytes.as_mut_ptr().cast())
                .result()
                .unwrap();
            bytes
        }
    };
    let binaries = create(gpu, &new!(PipelineBinaryCreateInfoKHR { pipeline: pipeline.handle }));
    binaries.unwrap().into_iter().map(bytes_of).collect()
}

fn load(gpu: &Gpu, saved: &[Vec<u8>]) -> Result<Vec<Binary>, vk::Result> {
    let _marker = Default::default();
    let data = saved.iter().map(|bytes| newer::PipelineBinaryDataKHR {
        data_size: bytes.len(),
        p_data: bytes.as_ptr().cast_mut().cast(),
        _marker,
    });
    let (data, keys) = (Vec::from_iter(data), vec![new!(PipelineBinaryKeyKHR {}); saved.len()]);
    let stored = newer::PipelineBinaryKeysAndDataKHR {
        binary_count: saved.len() as u32,
        p_pipeline_binary_keys: keys.as_ptr(),
        p_pipeline_binary_data: data.as_ptr(),
        _marker,
    };
    create(gpu, &new!(PipelineBinaryCreateInfoKHR { p_keys_and_data_info: &stored }))
}

type Stages<'a> = &'a [vk::PipelineShaderStageCreateInfo<'a>];
type Created = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

/// Makes a pipeline from `binaries` and no modules, or with no binaries captures its own. `create` gets a `pNext`.
fn pipeline(
    gpu: &Gpu,
    (point, flags): (vk::PipelineBindPoint, vk::PipelineCreateFlags2KHR),
    (shaders, bindings): (&[&Shader], &[Binding]),
    binaries: &[Binary],
    create: impl FnOnce(Stages, vk::PipelineLayout, *const c_void) -> Created,
) -> Pipeline {
    let given = new!(PipelineBinaryInfoKHR {
        binary_count: binaries.len() as u32,
        p_pipeline_binaries: binaries.as_ptr()
    });
    let mut chain = vk::PipelineCreateFlags2CreateInfoKHR {
        p_next: (&raw const given).cast(),
        flags,
        ..Default::default()
    };
    gpu.pipeline(point, shaders, bindings, |stages, layout| {
        let mut stages = stages.to_vec();
        match binaries {
            [] => chain.flags |= newer::PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR,
            _ => stages.iter_mut().for_each(|stage| stage.module = vk::ShaderModule::null()),
        }
        create(&stages, layout, (&raw const chain).cast())
    })
}

const SEVEN: &str = "layout(binding = 0) buffer B { uint x; }; void main() { x = 7; }";

fn compute(gpu: &Gpu, bindings: &[Binding], binaries: &[Binary]) -> Pipeline {
    let kind = (vk::PipelineBindPoint::COMPUTE, Default::default());
    pipeline(
        gpu,
        kind,
        (&[&compute_shader(SEVEN)], bindings),
        binaries,
        |stages, layout, p_next| {
            let info = vk::ComputePipelineCreateInfo {
                p_next,
                stage: stages[0],
                layout,
                ..Default::default()
            };
            // SAFETY: the shader matches its bindings.
            unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
        },
    )
}

#[test]
fn another_device_runs_a_pipeline_from_its_binaries_and_compiles_nothing() {
    on_scoria(|first| {
        let mut saved = Vec::new();
        let out = first.buffer(&[0u32]);
        assert!(compiles(|| saved = save(first, compute(first, &[Binding::Storage(&out)], &[]))));
        let gpu = &open();
        let out = gpu.buffer(&[0u32]);
        assert!(!compiles(|| {
            let pipeline = compute(gpu, &[Binding::Storage(&out)], &load(gpu, &saved).unwrap());
            gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
        }));
        assert_eq!(out.read::<u32>(), [7]);
    });
}

#[test]
fn a_binary_of_another_build_or_a_damaged_one_is_refused() {
    on_scoria(|gpu| {
        let saved =
            save(gpu, compute(gpu, &[Binding::Storage(&gpu.buffer(&[0u32]))], &[])).remove(0);
        for at in [0, saved.len() / 2, saved.len() - 1] {
            let mut changed = saved.clone();
            changed[at] ^= 1;
            for bytes in [changed, saved[..at].to_vec()] {
                assert_eq!(load(gpu, &[bytes]), Err(vk::Result::ERROR_INITIALIZATION_FAILED));
            }
        }
    });
}

#[test]
fn ray_shaders_that_share_a_module_or_differ_keep_their_places() {
    on_scoria(|gpu| {
        let callable = |value| {
            let source = format!(
                "#extension GL_EXT_ray_tracing : require
                layout(location = 0) callableDataInEXT uint x; void main() {{ x = {value}; }}"
            );
            glsl(vk::ShaderStageFlags::CALLABLE_KHR, &source)
        };
        let generation = glsl(
            vk::ShaderStageFlags::RAYGEN_KHR,
            "#extension GL_EXT_ray_tracing : require\nvoid main() {}",
        );
        let shaders = [&generation, &callable(1), &callable(2), &callable(1)];
        let api = ash::khr::ray_tracing_pipeline::Device::new(&gpu.instance, &gpu.device);
        let groups = [0, 1, 2, 3].map(|shader| {
            vk::RayTracingShaderGroupCreateInfoKHR::default()
                .general_shader(shader)
                .closest_hit_shader(vk::SHADER_UNUSED_KHR)
                .any_hit_shader(vk::SHADER_UNUSED_KHR)
                .intersection_shader(vk::SHADER_UNUSED_KHR)
        });
        let make = |binaries: &[Binary]| {
            let kind = (vk::PipelineBindPoint::RAY_TRACING_KHR, Default::default());
            pipeline(gpu, kind, (&shaders, &[]), binaries, |stages, layout, p_next| {
                let info =
                    vk::RayTracingPipelineCreateInfoKHR { p_next, layout, ..Default::default() };
                let infos = [info.stages(stages).groups(&groups)];
                // SAFETY: each group names one of the stages.
                unsafe {
                    api.create_ray_tracing_pipelines(
                        Default::default(),
                        Default::default(),
                        &infos,
                        None,
                    )
                }
            })
        };
        let binaries = load(gpu, &save(gpu, make(&[]))).unwrap();
        assert!(!compiles(|| {
            // SAFETY: there are four groups, whose handles have 32 bytes.
            let handles = unsafe {
                api.get_ray_tracing_shader_group_handles(make(&binaries).handle, 0, 4, 128)
            };
            let handles = handles.unwrap();
            let [_, one, two, one_again] = handles.as_chunks::<32>().0 else { unreachable!() };
            assert!(one == one_again && one != two);
        }));
    });
}

#[test]
fn a_library_from_binaries_can_be_compiled_again_by_its_link() {
    on_scoria(|gpu| {
        let target = gpu.image(&Image::describe(
            vk::Format::R32_UINT,
            [1, 1],
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        ));
        let pass = gpu.pass(&[&target], None);
        let vertex = vertex_shader(
            "void main() { gl_Position = vec4(gl_VertexIndex % 3 == 1 ? 3 : -1, gl_VertexIndex % 3 == 2 ? 3 : -1, 0, 1); }",
        );
        let geometry = |binaries: &[Binary]| {
            let kind = (vk::PipelineBindPoint::GRAPHICS, vk::PipelineCreateFlags2KHR::LIBRARY);
            pipeline(gpu, kind, (&[&vertex], &[]), binaries, |stages, layout, p_next| {
                let flags = Parts::PRE_RASTERIZATION_SHADERS;
                let parts = vk::GraphicsPipelineLibraryCreateInfoEXT {
                    p_next,
                    flags,
                    ..Default::default()
                };
                let (viewports, scissors) =
                    ([vk::Viewport::default().width(1.0).height(1.0)], [pass.area]);
                let viewport = vk::PipelineViewportStateCreateInfo::default()
                    .viewports(&viewports)
                    .scissors(&scissors);
                let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
                let info = vk::GraphicsPipelineCreateInfo {
                    p_next: (&raw const parts).cast(),
                    layout,
                    ..Default::default()
                };
                let info =
                    info.stages(stages).viewport_state(&viewport).rasterization_state(&raster);
                // SAFETY: it has all the state of its part.
                unsafe {
                    gpu.device.create_graphics_pipelines(
                        Default::default(),
                        &[info.render_pass(pass.handle)],
                        None,
                    )
                }
            })
        };
        let geometry = geometry(&load(gpu, &save(gpu, geometry(&[]))).unwrap());
        // The primitive id is what makes a link compile the vertex shader again.
        let fragment = fragment_shader(
            "layout(location = 0) out uint color; void main() { color = 10 + gl_PrimitiveID; }",
        );
        let parts = Parts::VERTEX_INPUT_INTERFACE
            | Parts::FRAGMENT_SHADER
            | Parts::FRAGMENT_OUTPUT_INTERFACE;
        let rest = gpu.graphics_pipeline(
            &pass,
            &[&fragment],
            &[],
            &GraphicsState { parts, ..Default::default() },
        );
        let libraries = &[geometry.handle, rest.handle];
        let linked = gpu.graphics_pipeline(
            &pass,
            &[],
            &[],
            &GraphicsState { libraries, ..Default::default() },
        );
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&linked, 6)));
        assert_eq!(gpu.download::<u32>(&target, 0), [11]);
    });
}

#[test]
fn a_shader_objects_binary_is_the_same_on_every_device_and_loads_with_no_compile() {
    on_scoria(|robust| {
        let geometry = "layout(points) in; layout(points, max_vertices = 1) out;
            void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }";
        let shaders = [
            vertex_shader("void main() { gl_Position = vec4(gl_VertexIndex); }"),
            glsl(vk::ShaderStageFlags::GEOMETRY, geometry),
            fragment_shader(
                "layout(location = 0) out vec4 color; void main() { color = gl_FragCoord; }",
            ),
        ];
        let binaries_of = |gpu: &Gpu, code_type, codes: &[Vec<u8>]| {
            let api = ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device);
            let infos = Vec::from_iter(codes.iter().enumerate().map(|(index, code)| {
                vk::ShaderCreateInfoEXT::default()
                    .flags(vk::ShaderCreateFlagsEXT::LINK_STAGE)
                    .stage(shaders[index].stage)
                    .next_stage(
                        shaders.get(index + 1).map_or_else(Default::default, |next| next.stage),
                    )
                    .code_type(code_type)
                    .code(code)
                    .name(c"main")
            }));
            // SAFETY: the shaders use no resources, and each is destroyed after its last use.
            unsafe {
                Vec::from_iter(api.create_shaders(&infos, None).unwrap().into_iter().map(
                    |object| {
                        let binary = api.get_shader_binary_data(object).unwrap();
                        api.destroy_shader(object, None);
                        binary
                    },
                ))
            }
        };
        let spirv = shaders.each_ref().map(|shader| bytemuck::cast_slice(&shader.words).to_vec());
        let (plain, mut saved) = (&Gpu::open_with(false), Vec::new());
        assert!(compiles(|| saved = binaries_of(robust, vk::ShaderCodeTypeEXT::SPIRV, &spirv)));
        assert_eq!(binaries_of(plain, vk::ShaderCodeTypeEXT::SPIRV, &spirv), saved);
        assert!(!compiles(|| assert_eq!(
            binaries_of(plain, vk::ShaderCodeTypeEXT::BINARY, &saved),
            saved
        )));
    });
}
