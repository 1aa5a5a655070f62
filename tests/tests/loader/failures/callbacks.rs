//! The nth call of the allocation callback fails, for every n, in every command that makes objects.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_void};
use std::os::unix::net::UnixStream;
use std::ptr::null;

use ash::prelude::VkResult;
use ash::vk::{self, TaggedStructure};
use ash::{ext, khr};
use nix::libc;
use scoria_runtime::newer;
use scoria_tests::{
    Gpu, Image, capture_errors, compute_shader, glsl, on, repository, vertex_shader,
};

use super::{LOGGED, log_lines};
use crate::generated::{command, new};
use crate::present::{describe_swapchain, headless_surface, wayland, xvfb};
use crate::process::{Usage, library, open_directly};

type Callbacks<'a> = Option<&'a vk::AllocationCallbacks<'a>>;

/// Allocation callbacks that refuse some of their calls.
#[derive(Default)]
struct Rationed {
    /// The first and the last call to refuse.
    refuses: [u32; 2],
    calls: Cell<u32>,
    refusals: Cell<usize>,
    live: Cell<u32>,
}

impl Rationed {
    unsafe extern "system" fn allocate(
        this: *mut c_void,
        size: usize,
        alignment: usize,
        _: vk::SystemAllocationScope,
    ) -> *mut c_void {
        // SAFETY: the user data is a `Rationed`, and only the test's thread makes calls.
        let this = unsafe { &*this.cast::<Rationed>() };
        this.calls.update(|calls| calls + 1);
        if (this.refuses[0]..=this.refuses[1]).contains(&this.calls.get()) {
            this.refusals.update(|refusals| refusals + 1);
            return std::ptr::null_mut();
        }
        this.live.update(|live| live + 1);
        // SAFETY: Vulkan's alignments are powers of two.
        unsafe { libc::memalign(alignment, size) }
    }

    unsafe extern "system" fn free(this: *mut c_void, memory: *mut c_void) {
        // SAFETY: as above, and the memory is null or came from `allocate`.
        unsafe {
            (*this.cast::<Rationed>()).live.update(|live| live - u32::from(!memory.is_null()));
            libc::free(memory);
        }
    }
}

/// The commands that have been tried.
#[derive(Default)]
struct Trials(RefCell<BTreeSet<String>>);

impl Trials {
    /// Has each allocation fail by itself, and together with all after it.
    fn run(&self, command: &str, create_and_destroy: impl Fn(Callbacks) -> VkResult<()>) {
        let is_refused = |refuses| {
            let rationed = Rationed { refuses, ..Default::default() };
            let callbacks = vk::AllocationCallbacks::default()
                .user_data(std::ptr::from_ref(&rationed).cast_mut().cast())
                .pfn_allocation(Some(Rationed::allocate))
                .pfn_free(Some(Rationed::free));
            let mut outcome = Ok(());
            let errors = capture_errors(|| outcome = create_and_destroy(Some(&callbacks)));
            let refusals = rationed.refusals.get();
            let error = (refusals > 0).then_some(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
            assert_eq!(
                (outcome.err(), rationed.live.get(), log_lines(&errors).len()),
                (error, 0, refusals),
                "{command}, with calls {refuses:?} refused:\n{errors}"
            );
            refusals > 0
        };
        let allocations = (1..).take_while(|&n| is_refused([n, n]) && is_refused([n, u32::MAX]));
        assert!(allocations.count() > 0, "{command} does not use the callbacks");
        self.0.borrow_mut().insert(command.into());
    }
}

/// Tries commands that make one object from one description.
macro_rules! try_each {
    ($trials:ident, $api:expr => $($name:ident $create:ident $destroy:ident $info:expr;)*) => {$(
        $trials.run(stringify!($name), |callbacks| {
            let api = &$api;
            api.$create(&$info, callbacks).map(|made| api.$destroy(made, callbacks))
        });
    )*};
}

fn try_instances(gpu: &Gpu, trials: &Trials) {
    unsafe extern "system" fn listen(
        _: vk::DebugUtilsMessageSeverityFlagsEXT,
        _: vk::DebugUtilsMessageTypeFlagsEXT,
        _: *const vk::DebugUtilsMessengerCallbackDataEXT,
        _: *mut c_void,
    ) -> vk::Bool32 {
        vk::FALSE
    }
    let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
        .pfn_user_callback(Some(listen));
    let queues = [0, 1].map(|family| {
        vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])
    });
    let device = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        // Children that are given no callbacks take their parent's.
        trials.run("vkCreateInstance", |callbacks| {
            let instance = gpu.entry.create_instance(&Default::default(), callbacks)?;
            let created = (instance.enumerate_physical_devices())
                .and_then(|found| instance.create_device(found[0], &device, None));
            let outcome = created.map(|device| device.destroy_device(None));
            instance.destroy_instance(callbacks);
            outcome
        });
        trials.run("vkCreateDevice", |callbacks| {
            let device = gpu.instance.create_device(gpu.physical_device, &device, callbacks)?;
            let fence = device.create_fence(&Default::default(), None);
            let outcome = fence.map(|fence| device.destroy_fence(fence, None));
            device.destroy_device(callbacks);
            outcome
        });
        let api = ext::debug_utils::Instance::new(&gpu.entry, &gpu.instance);
        try_each! { trials, api =>
            vkCreateDebugUtilsMessengerEXT create_debug_utils_messenger destroy_debug_utils_messenger messenger;
        }
    }
}

fn try_plain_objects(gpu: &Gpu, trials: &Trials) {
    let (format, size) = (vk::Format::R8G8B8A8_UNORM, [8, 8]);
    let image = Image::describe(format, size, vk::ImageUsageFlags::COLOR_ATTACHMENT);
    let (target, texels) = (gpu.image(&image), gpu.buffer(&[0u32]));
    let view = vk::ImageViewCreateInfo::default().image(target.handle).format(format);
    let view = view.view_type(vk::ImageViewType::TYPE_2D).subresource_range(target.range);
    let buffer = vk::BufferCreateInfo::default().size(4).usage(vk::BufferUsageFlags::TRANSFER_DST);
    let buffer_view = vk::BufferViewCreateInfo::default().buffer(texels.handle).format(format);
    let views = [target.view];
    let framebuffer = vk::FramebufferCreateInfo::default().width(8).height(8).layers(1);
    let framebuffer =
        framebuffer.render_pass(gpu.pass(&[&target], None).handle).attachments(&views);
    let (subpasses, subpasses2) = ([Default::default()], [Default::default()]);
    let mut color = vk::SamplerCustomBorderColorCreateInfoEXT::default().format(format);
    let sampler = vk::SamplerCreateInfo::default().border_color(vk::BorderColor::FLOAT_CUSTOM_EXT);
    let sampler = sampler.push_next(&mut color);
    let conversion = vk::SamplerYcbcrConversionCreateInfo::default();
    let conversion = conversion.format(vk::Format::G8_B8R8_2PLANE_420_UNORM);
    let (instance, device) = (&gpu.instance, &gpu.device);
    let passes = khr::create_renderpass2::Device::new(instance, device);
    let pass2 = vk::RenderPassCreateInfo2::default().subpasses(&subpasses2);
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        try_each! { trials, device =>
            vkAllocateMemory allocate_memory free_memory vk::MemoryAllocateInfo::default().allocation_size(4096);
            vkCreateBuffer create_buffer destroy_buffer buffer;
            vkCreateBufferView create_buffer_view destroy_buffer_view buffer_view.range(4);
            vkCreateCommandPool create_command_pool destroy_command_pool Default::default();
            vkCreateEvent create_event destroy_event Default::default();
            vkCreateFence create_fence destroy_fence Default::default();
            vkCreateFramebuffer create_framebuffer destroy_framebuffer framebuffer;
            vkCreateImage create_image destroy_image image;
            vkCreateImageView create_image_view destroy_image_view view;
            vkCreateQueryPool create_query_pool destroy_query_pool vk::QueryPoolCreateInfo::default().query_count(1);
            vkCreateRenderPass create_render_pass destroy_render_pass vk::RenderPassCreateInfo::default().subpasses(&subpasses);
            vkCreateSampler create_sampler destroy_sampler sampler;
            vkCreateSamplerYcbcrConversion create_sampler_ycbcr_conversion destroy_sampler_ycbcr_conversion conversion;
            vkCreateSemaphore create_semaphore destroy_semaphore Default::default();
        }
        try_each! { trials, ext::private_data::Device::new(instance, device) =>
            vkCreatePrivateDataSlot create_private_data_slot destroy_private_data_slot Default::default();
        }
        trials.run("vkCreateRenderPass2", |callbacks| {
            let pass = passes.create_render_pass2(&pass2, callbacks);
            pass.map(|pass| device.destroy_render_pass(pass, callbacks))
        });
        trials.run("vkAllocateCommandBuffers", |callbacks| {
            let pool = device.create_command_pool(&Default::default(), callbacks)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            let outcome = device.allocate_command_buffers(&info.command_buffer_count(3));
            device.destroy_command_pool(pool, callbacks);
            outcome.map(drop)
        });
    }
}

fn try_descriptors(gpu: &Gpu, trials: &Trials) {
    let (device, ty) = (&gpu.device, vk::DescriptorType::STORAGE_IMAGE);
    let bindings =
        [vk::DescriptorSetLayoutBinding::default().descriptor_type(ty).descriptor_count(1)];
    let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: 3 }];
    let pool = vk::DescriptorPoolCreateInfo::default().max_sets(3).pool_sizes(&sizes);
    let entries =
        [vk::DescriptorUpdateTemplateEntry::default().descriptor_type(ty).descriptor_count(1)];
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        let created = device.create_descriptor_set_layout(&layout, None);
        let layouts = [gpu.own(created, ash::Device::destroy_descriptor_set_layout); 3];
        let template = vk::DescriptorUpdateTemplateCreateInfo::default();
        let template =
            template.descriptor_update_entries(&entries).descriptor_set_layout(layouts[0]);
        try_each! { trials, device =>
            vkCreateDescriptorPool create_descriptor_pool destroy_descriptor_pool pool;
            vkCreateDescriptorSetLayout create_descriptor_set_layout destroy_descriptor_set_layout layout;
            vkCreateDescriptorUpdateTemplate create_descriptor_update_template destroy_descriptor_update_template template;
            vkCreatePipelineLayout create_pipeline_layout destroy_pipeline_layout vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
        }
        trials.run("vkAllocateDescriptorSets", |callbacks| {
            let pool = device.create_descriptor_pool(&pool, callbacks)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
            let allocate =
                || device.allocate_descriptor_sets(&info.set_layouts(&layouts)).map(drop);
            // The pool has no room to spare, so a second try shows that the first took none.
            let outcome = allocate()
                .inspect_err(|&first| assert_eq!(allocate().err().unwrap_or(first), first));
            device.destroy_descriptor_pool(pool, callbacks);
            outcome
        });
    }
}

/// A command that makes several objects may leave some when it fails.
fn destroy_all<T>(made: Result<Vec<T>, (Vec<T>, vk::Result)>, destroy: impl Fn(T)) -> VkResult<()> {
    let (objects, outcome) =
        made.map_or_else(|(some, error)| (some, Err(error)), |all| (all, Ok(())));
    objects.into_iter().for_each(destroy);
    outcome
}

fn try_shaders(gpu: &Gpu, trials: &Trials) {
    let shaders = [compute_shader("void main() {}"), vertex_shader("void main() {}")];
    let device = &gpu.device;
    let code = shaders.each_ref().map(|it| vk::ShaderModuleCreateInfo::default().code(&it.words));
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        try_each! { trials, device =>
            vkCreatePipelineCache create_pipeline_cache destroy_pipeline_cache Default::default();
            vkCreateShaderModule create_shader_module destroy_shader_module code[0];
        }
        let stages = [0, 1].map(|index| {
            let module = device.create_shader_module(&code[index], None);
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(shaders[index].stage);
            stage.module(gpu.own(module, ash::Device::destroy_shader_module)).name(c"main")
        });
        let layout = device.create_pipeline_layout(&Default::default(), None);
        let layout = gpu.own(layout, ash::Device::destroy_pipeline_layout);
        let compute = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
        let discard = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let discard = discard.rasterizer_discard_enable(true);
        let lines = vk::PipelineInputAssemblyStateCreateInfo::default();
        let (lines, no_input) =
            (lines.topology(vk::PrimitiveTopology::LINE_LIST), Default::default());
        let graphics = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages[1..])
            .vertex_input_state(&no_input)
            .input_assembly_state(&lines)
            .rasterization_state(&discard)
            .layout(layout);
        let no_cache = vk::PipelineCache::null();
        trials.run("vkCreateComputePipelines", |callbacks| {
            let made = device.create_compute_pipelines(no_cache, &[compute; 3], callbacks);
            destroy_all(made, |pipeline| device.destroy_pipeline(pipeline, callbacks))
        });
        trials.run("vkCreateGraphicsPipelines", |callbacks| {
            let made = device.create_graphics_pipelines(no_cache, &[graphics; 3], callbacks);
            destroy_all(made, |pipeline| device.destroy_pipeline(pipeline, callbacks))
        });
        let api = ext::shader_object::Device::new(&gpu.instance, device);
        let objects = shaders.each_ref().map(|shader| {
            let info = vk::ShaderCreateInfoEXT::default().code_type(vk::ShaderCodeTypeEXT::SPIRV);
            info.stage(shader.stage).code(bytemuck::cast_slice(&shader.words)).name(c"main")
        });
        trials.run("vkCreateShadersEXT", |callbacks| {
            let made = api.create_shaders(&objects, callbacks);
            destroy_all(made, |object| api.destroy_shader(object, callbacks))
        });
    }
}

fn try_rays(gpu: &Gpu, trials: &Trials) {
    let (instance, device, buffer) = (&gpu.instance, &gpu.device, gpu.blank_buffer(1024));
    let structure =
        vk::AccelerationStructureCreateInfoKHR::default().buffer(buffer.handle).size(1024);
    let shader = glsl(
        vk::ShaderStageFlags::RAYGEN_KHR,
        "#extension GL_EXT_ray_tracing : require\nvoid main() {}",
    );
    let mut code = vk::ShaderModuleCreateInfo::default().code(&shader.words);
    let stages = [vk::PipelineShaderStageCreateInfo::default()
        .stage(shader.stage)
        .name(c"main")
        .push_next(&mut code)];
    let groups = [vk::RayTracingShaderGroupCreateInfoKHR::default()
        .closest_hit_shader(vk::SHADER_UNUSED_KHR)
        .any_hit_shader(vk::SHADER_UNUSED_KHR)
        .intersection_shader(vk::SHADER_UNUSED_KHR)];
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        try_each! { trials, khr::acceleration_structure::Device::new(instance, device) =>
            vkCreateAccelerationStructureKHR create_acceleration_structure destroy_acceleration_structure structure;
        }
        let api = khr::deferred_host_operations::Device::new(instance, device);
        trials.run("vkCreateDeferredOperationKHR", |callbacks| {
            api.create_deferred_operation(callbacks)
                .map(|it| api.destroy_deferred_operation(it, callbacks))
        });
        let layout = device.create_pipeline_layout(&Default::default(), None);
        let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages).groups(&groups);
        let infos = [info.layout(gpu.own(layout, ash::Device::destroy_pipeline_layout)); 3];
        let api = khr::ray_tracing_pipeline::Device::new(instance, device);
        trials.run("vkCreateRayTracingPipelinesKHR", |callbacks| {
            let (at_once, no_cache) = Default::default();
            let made = api.create_ray_tracing_pipelines(at_once, no_cache, &infos, callbacks);
            destroy_all(made, |pipeline| device.destroy_pipeline(pipeline, callbacks))
        });
    }
}

/// Two commands that make objects in ways of their own.
fn try_addresses_and_binaries(gpu: &Gpu, trials: &Trials) {
    let usage = vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR;
    let address = gpu.address_of(&gpu.buffer_with(4096, usage, Default::default()));
    let structure = new!(AccelerationStructureCreateInfo2KHR {
        address_range: newer::DeviceAddressRangeKHR { address, size: 4096 }
    });
    let (device, shader) = (gpu.device.handle(), compute_shader("void main() {}"));
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        let create: newer::PFN_vkCreateAccelerationStructure2KHR =
            command(gpu, c"vkCreateAccelerationStructure2KHR");
        let api = khr::acceleration_structure::Device::new(&gpu.instance, &gpu.device);
        trials.run("vkCreateAccelerationStructure2KHR", |callbacks| {
            let mut made = Default::default();
            let result =
                create(device, &structure, callbacks.map_or(null(), |it| it), &mut made).result();
            result.map(|()| api.destroy_acceleration_structure(made, callbacks))
        });

        let pipeline =
            gpu.pipeline(vk::PipelineBindPoint::COMPUTE, &[&shader], &[], |stages, layout| {
                let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default()
                    .flags(newer::PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR);
                let info = vk::ComputePipelineCreateInfo::default()
                    .stage(stages[0])
                    .layout(layout)
                    .push_next(&mut flags);
                gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            });
        let create: newer::PFN_vkCreatePipelineBinariesKHR =
            command(gpu, c"vkCreatePipelineBinariesKHR");
        let destroy: newer::PFN_vkDestroyPipelineBinaryKHR =
            command(gpu, c"vkDestroyPipelineBinaryKHR");
        trials.run("vkCreatePipelineBinariesKHR", |callbacks| {
            let (mut made, callbacks) =
                ([Default::default(); 8], callbacks.map_or(null(), |it| it));
            let mut room = new!(PipelineBinaryHandlesInfoKHR {
                pipeline_binary_count: 8,
                p_pipeline_binaries: made.as_mut_ptr()
            });
            let result = create(
                device,
                &new!(PipelineBinaryCreateInfoKHR { pipeline: pipeline.handle }),
                callbacks,
                &mut room,
            );
            made.into_iter().for_each(|binary| destroy(device, binary, callbacks));
            result.result()
        });
    }
}

fn try_generated_commands(gpu: &Gpu, trials: &Trials) {
    let token =
        new!(IndirectCommandsLayoutTokenEXT { ty: newer::IndirectCommandsTokenTypeEXT::DISPATCH });
    let layout = new!(IndirectCommandsLayoutCreateInfoEXT {
        shader_stages: vk::ShaderStageFlags::COMPUTE,
        indirect_stride: 12,
        token_count: 1,
        p_tokens: &token,
    });
    let initial_pipeline = gpu.compute_pipeline(&compute_shader("void main() {}"), &[]).handle;
    let pipelines = new!(IndirectExecutionSetPipelineInfoEXT {
        initial_pipeline: initial_pipeline,
        max_pipeline_count: 2
    });
    let set = new!(IndirectExecutionSetCreateInfoEXT {
        info: newer::IndirectExecutionSetInfoEXT { p_pipeline_info: &pipelines }
    });

    /// # Safety
    /// The commands make an object from such a description, and destroy it.
    unsafe fn try_pair<Info>(gpu: &Gpu, trials: &Trials, object: &str, info: &Info) {
        type Create<Info> =
            unsafe extern "system" fn(vk::Device, &Info, Callbacks, &mut u64) -> vk::Result;
        type Destroy = unsafe extern "system" fn(vk::Device, u64, Callbacks);
        let name = |verb| CString::new(format!("vk{verb}{object}")).unwrap();
        // SAFETY: the caller's promise.
        trials.run(&format!("vkCreate{object}"), |callbacks| unsafe {
            let (device, mut made) = (gpu.device.handle(), 0);
            command::<Create<Info>>(gpu, &name("Create"))(device, info, callbacks, &mut made)
                .result()?;
            command::<Destroy>(gpu, &name("Destroy"))(device, made, callbacks);
            Ok(())
        });
    }
    // SAFETY: each description is valid for its object.
    unsafe {
        try_pair(gpu, trials, "IndirectCommandsLayoutEXT", &layout);
        try_pair(gpu, trials, "IndirectExecutionSetEXT", &set);
    }
}

/// What the three window systems' surfaces are made of. None of it is ever closed.
struct Windows {
    xcb: vk::XcbSurfaceCreateInfoKHR<'static>,
    xlib: vk::XlibSurfaceCreateInfoKHR<'static>,
    wayland: vk::WaylandSurfaceCreateInfoKHR<'static>,
    surfaces: [vk::SurfaceKHR; 2],
}

fn try_windows(gpu: &Gpu, windows: &Windows, trials: &Trials) {
    let extensions = [
        khr::surface::NAME,
        ext::headless_surface::NAME,
        khr::xcb_surface::NAME,
        khr::xlib_surface::NAME,
        khr::wayland_surface::NAME,
    ];
    let extensions = extensions.map(|name| name.as_ptr());
    let info = vk::InstanceCreateInfo::default().enabled_extension_names(&extensions);
    // SAFETY: each description is valid, and each object is destroyed once.
    unsafe {
        let (entry, instance) = (&gpu.entry, &gpu.entry.create_instance(&info, None).unwrap());
        let surfaces = khr::surface::Instance::new(entry, instance);
        let run = |command, create: &dyn Fn(Callbacks) -> VkResult<vk::SurfaceKHR>| {
            trials.run(command, |it| create(it).map(|made| surfaces.destroy_surface(made, it)));
        };
        let api = ext::headless_surface::Instance::new(entry, instance);
        run("vkCreateHeadlessSurfaceEXT", &|it| {
            api.create_headless_surface(&Default::default(), it)
        });
        let api = khr::xcb_surface::Instance::new(entry, instance);
        run("vkCreateXcbSurfaceKHR", &|it| api.create_xcb_surface(&windows.xcb, it));
        let api = khr::xlib_surface::Instance::new(entry, instance);
        run("vkCreateXlibSurfaceKHR", &|it| api.create_xlib_surface(&windows.xlib, it));
        let api = khr::wayland_surface::Instance::new(entry, instance);
        run("vkCreateWaylandSurfaceKHR", &|it| api.create_wayland_surface(&windows.wayland, it));
        instance.destroy_instance(None);

        for surface in windows.surfaces {
            try_each! { trials, khr::swapchain::Device::new(&gpu.instance, &gpu.device) =>
                vkCreateSwapchainKHR create_swapchain destroy_swapchain describe_swapchain(surface);
            }
        }
    }
}

/// Every `vkCreate*` and `vkAllocate*` in the driver's tables of entry points.
fn commands_that_make_objects() -> BTreeSet<String> {
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rohE", "PFN_vk(Create|Allocate)[A-Za-z0-9]+"]).env_remove("LD_PRELOAD");
    let found = scoria_tests::run_to_end(grep.arg(repository().join("crates/vulkan/src")));
    found.unwrap().lines().map(|line| line["PFN_".len()..].into()).collect()
}

#[test]
fn each_allocation_of_each_command_that_makes_objects_may_fail() {
    on(LOGGED, |_| {
        // The loader allocates through the callbacks too, and is not what is being tested.
        let gpu = &Gpu::open_on(open_directly(&library()), true);
        let ((screen, connection), sockets) = (xvfb::start_screen(), UnixStream::pair().unwrap());
        let (window, surface) = xvfb::open_window(gpu, connection);
        let name = CString::new(screen.display()).unwrap();
        // SAFETY: this is the function's signature, and the library stays loaded.
        let display = unsafe {
            let xlib = Box::leak(Box::new(libloading::Library::new("libX11.so.6").unwrap()));
            type Open = unsafe extern "C" fn(*const c_char) -> *mut c_void;
            xlib.get::<Open>(b"XOpenDisplay\0").unwrap()(name.as_ptr())
        };
        let xcb = vk::XcbSurfaceCreateInfoKHR::default();
        let windows = Windows {
            xcb: xcb.connection(connection.get_raw_xcb_connection()).window(window),
            xlib: vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.into()),
            wayland: wayland::describe_surface(sockets.0),
            surfaces: [surface, headless_surface(gpu)],
        };
        let (trials, extensions) = (
            &Trials::default(),
            [
                newer::device_generated_commands::NAME,
                newer::device_address_commands::NAME,
                newer::pipeline_binary::NAME,
            ],
        );
        let generating = &Gpu::open_extended_on(gpu.entry.clone(), &extensions, &[]);
        let try_all = || {
            let other = &Gpu::open_on(gpu.entry.clone(), true);
            try_instances(other, trials);
            try_plain_objects(other, trials);
            try_descriptors(other, trials);
            try_shaders(other, trials);
            try_rays(other, trials);
            try_generated_commands(generating, trials);
            try_addresses_and_binaries(
                &Gpu::open_extended_on(gpu.entry.clone(), &extensions, &[]),
                trials,
            );
            try_windows(gpu, &windows, trials);
        };
        // The first round fills what is made on first use.
        try_all();
        let before = Usage::now();
        try_all();
        before.check_flat();
        assert_eq!(trials.0.take(), commands_that_make_objects());
    });
}
