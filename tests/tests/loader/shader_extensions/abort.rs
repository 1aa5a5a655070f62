//! A shader that aborts loses the device, and leaves its message.

use ash::vk::{self, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{
    Binding, Commands, Driver, Gpu, Image, Setup, capture_errors, on, on_new_radv_and_scoria,
};

use super::{Assembly, assemble_newer, open};
use crate::generated::{command, new};
use crate::rasterizer::{SIZE, at_pixels};

fn open_device() -> Gpu {
    open!(newer::shader_abort, newer::shader_constant_data, newer::device_fault,
        newer::shader_replicated_composites;
        PhysicalDeviceShaderAbortFeaturesKHR, PhysicalDeviceFaultFeaturesKHR,
        PhysicalDeviceShaderReplicatedCompositesFeaturesEXT)
}

/// Runs a shader in which a lane aborts if its word is not zero. The message has `words` words: that one, and
/// then sevens. Gives what the device then reports, unless it is alive.
pub fn abort_with(words: u32, data: [u32; 4]) -> Option<Vec<u8>> {
    let gpu = open_device();
    let declarations = format!(
        "%count = OpConstant %uint {}
        %rest = OpTypeArray %uint %count
        %message = OpTypeStruct %uint %rest
        %sevens = OpConstantCompositeReplicateEXT %rest %c7",
        words - 1
    );
    let assembly = Assembly {
        capabilities: "AbortKHR ReplicatedCompositesEXT",
        extensions: "KHR_abort EXT_replicated_composites",
        decorations: "OpDecorate %rest ArrayStride 4
            OpMemberDecorate %message 0 Offset 0
            OpMemberDecorate %message 1 Offset 4",
        declarations: &declarations,
        body: "%word = OpLoad %uint %out
            %is_set = OpINotEqual %bool %word %c0
            OpSelectionMerge %after None
            OpBranchConditional %is_set %fail %after
            %fail = OpLabel
            %said = OpCompositeConstruct %message %word %sevens
            OpAbortKHR %message %said
            %after = OpLabel",
        has_no_binding: false,
    };
    let buffer = gpu.buffer(&data);
    let pipeline = gpu.compute_pipeline(&assembly.shader(), &[Binding::Storage(&buffer)]);
    outcome(&gpu, |commands| commands.dispatch(&pipeline, [3, 1, 1]))
}

fn outcome(gpu: &Gpu, record: impl FnOnce(&Commands)) -> Option<Vec<u8>> {
    let mut ran = Ok(());
    capture_errors(|| ran = gpu.try_run(record));
    assert!(matches!(ran, Ok(()) | Err(vk::Result::ERROR_DEVICE_LOST)));
    ran.is_err().then(|| reported(gpu))
}

fn reported(gpu: &Gpu) -> Vec<u8> {
    let ask = |bytes: &mut [u8]| {
        let mut abort =
            new!(DeviceFaultShaderAbortMessageInfoKHR { message_data_size: bytes.len() as u64 });
        if !bytes.is_empty() {
            abort.p_message_data = bytes.as_mut_ptr().cast();
        }
        let mut info = new!(DeviceFaultDebugInfoKHR { p_next: (&raw mut abort).cast() });
        // SAFETY: the pointer is null, or has as much room as the size says.
        unsafe {
            let get: newer::PFN_vkGetDeviceFaultDebugInfoKHR =
                command(gpu, c"vkGetDeviceFaultDebugInfoKHR");
            get(gpu.device.handle(), &mut info).result().unwrap();
        }
        abort.message_data_size as usize
    };
    let mut bytes = vec![0; ask(&mut [])];
    assert_eq!(ask(&mut bytes), bytes.len());
    bytes
}

#[test]
fn an_abort_loses_the_device_and_gives_its_size_and_its_message() {
    on_new_radv_and_scoria(|_| {
        assert_eq!(abort_with(4, [0; 4]), None);
        let reported = abort_with(4, [0, 0, 99, 0]).expect("the device is lost");
        assert_eq!(reported[..24], *bytemuck::cast_slice::<u32, u8>(&[16, 0, 99, 7, 7, 7]));
    });
}

#[test]
fn a_pixel_aborts_and_its_helpers_do_not() {
    on(&[Setup(Driver::Scoria, &[])], |_| {
        let gpu = open_device();
        let source = r#"OpCapability Shader
            OpCapability AbortKHR
            OpExtension "SPV_KHR_abort"
            OpMemoryModel Logical GLSL450
            OpEntryPoint Fragment %main "main" %place
            OpExecutionMode %main OriginUpperLeft
            OpDecorate %place BuiltIn FragCoord
            %void = OpTypeVoid
            %procedure = OpTypeFunction %void
            %float = OpTypeFloat 32
            %four = OpTypeVector %float 4
            %pointer = OpTypePointer Input %four
            %place = OpVariable %pointer Input
            %main = OpFunction %void None %procedure
            %entry = OpLabel
            %here = OpLoad %four %place
            %slope = OpDPdx %four %here
            %said = OpVectorShuffle %four %here %slope 0 1 4 5
            OpAbortKHR %four %said
            OpFunctionEnd"#;
        let fragment = assemble_newer(vk::ShaderStageFlags::FRAGMENT, source);
        let vertex = at_pixels(&[[1., 1.], [2.4, 1.], [1., 2.4]], "");
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8_UNORM, [SIZE; 2], usage));
        let pass = gpu.pass(&[&target], None);
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &Default::default());
        let reported = outcome(&gpu, |it| it.in_pass(&pass, || it.draw(&pipeline, 3))).unwrap();
        assert_eq!(reported[8..], *bytemuck::cast_slice::<f32, u8>(&[1.5, 1.5, 1.0, 0.0]));
    });
}
