//! Debug messengers. The loader passes on a program's own messages itself, and leaves the driver's
//! to the driver.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
};
use scoria_tests::{Driver, Setup, assemble, capture_errors, on, repository};

/// Adds the message's number to the sum behind `sum`.
unsafe extern "system" fn add(
    _: Severity,
    _: Kind,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    sum: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: both are the pointers that the test passed in.
    unsafe {
        (*sum.cast::<AtomicU32>()).fetch_add((*data).message_id_number as u32, Ordering::Relaxed)
    };
    vk::FALSE
}

#[test]
fn a_messenger_hears_what_it_asked_for_while_it_lives() {
    let sum = AtomicU32::new(0);
    let extensions = [ash::ext::debug_utils::NAME.as_ptr()];
    let wanted = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::ERROR | Severity::WARNING)
        .message_type(Kind::GENERAL)
        .pfn_user_callback(Some(add))
        .user_data((&raw const sum).cast_mut().cast());
    // SAFETY: the export has the signature of `vkGetInstanceProcAddr`. No device is opened.
    unsafe {
        let path = repository().join("target/release/libvulkan_scoria.so");
        let library = libloading::Library::new(path).unwrap();
        let get_instance_proc_addr = *library.get(b"vk_icdGetInstanceProcAddr\0").unwrap();
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let info = vk::InstanceCreateInfo::default().enabled_extension_names(&extensions);
        let instance = entry.create_instance(&info, None).unwrap();
        let debug = ash::ext::debug_utils::Instance::new(&entry, &instance);
        let send = |severity, kind, number| {
            let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message(c"");
            debug.submit_debug_utils_message(severity, kind, &data.message_id_number(number));
        };
        let messenger = debug.create_debug_utils_messenger(&wanted, None).unwrap();
        send(Severity::WARNING, Kind::GENERAL | Kind::PERFORMANCE, 1);
        send(Severity::INFO, Kind::GENERAL, 2);
        send(Severity::ERROR, Kind::VALIDATION, 4);
        debug.destroy_debug_utils_messenger(messenger, None);
        send(Severity::ERROR, Kind::GENERAL, 8);
        instance.destroy_instance(None);
    }
    assert_eq!(sum.into_inner(), 1);
}

static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

unsafe extern "system" fn hear(
    _: Severity,
    _: Kind,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: a callback is given a message.
    let message = unsafe { (*data).message_as_c_str() }.unwrap();
    HEARD.lock().unwrap().push(message.to_string_lossy().into());
    vk::FALSE
}

#[test]
fn a_refused_pipeline_or_shader_object_is_explained_in_one_line_and_to_messengers() {
    // SAFETY: the driver promises an error for a shader that needs what it does not have.
    on(&[Setup(Driver::Scoria, &[])], |gpu| unsafe {
        let (device, stage) = (&gpu.device, vk::ShaderStageFlags::COMPUTE);
        let shader = assemble(
            stage,
            r#"OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main"
            OpExecutionMode %main LocalSize 1 1 1
            %void = OpTypeVoid
            %type = OpTypeFunction %void
            %main = OpFunction %void None %type
            %label = OpLabel
            OpTerminateRayNV
            OpReturn
            OpFunctionEnd"#,
        );
        let debug = ash::ext::debug_utils::Instance::new(&gpu.entry, &gpu.instance);
        let wanted = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR)
            .message_type(Kind::GENERAL)
            .pfn_user_callback(Some(hear));
        let messenger = debug.create_debug_utils_messenger(&wanted, None).unwrap();
        let module = vk::ShaderModuleCreateInfo::default().code(&shader.words);
        let module =
            gpu.own(device.create_shader_module(&module, None), ash::Device::destroy_shader_module);
        let printed = capture_errors(|| {
            let own = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(own)
                .layout(crate::sets::pipeline_layout(gpu, &[]));
            let refused = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            assert_eq!(refused.unwrap_err().1, vk::Result::ERROR_UNKNOWN);
            let info = vk::ShaderCreateInfoEXT::default()
                .stage(stage)
                .name(c"main")
                .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                .code(bytemuck::cast_slice(&shader.words));
            assert!(
                ash::ext::shader_object::Device::new(&gpu.instance, device)
                    .create_shaders(&[info], None)
                    .is_err()
            );
        });
        debug.destroy_debug_utils_messenger(messenger, None);
        let heard = HEARD.lock().unwrap();
        assert!(
            heard.len() == 2 && heard.iter().all(|line| line.contains("TerminateRay")),
            "{heard:?}"
        );
        assert_eq!(printed, format!("scoria: {}\nscoria: {}\n", heard[0], heard[1]));
    });
}
