//! The robustness that the application has asked for. The code is often more robust than that, but a checker
//! holds the application to what it asked.

use ash::vk;
use scoria_host::settings::DebugFlags;
use scoria_pipeline::Robustness;
use scoria_runtime::In;

use crate::device::DeviceState;

/// `enables` says whether a feature beyond Vulkan 1.0 is on.
pub fn of_features(robust_buffer_access: bool, enables: impl Fn(&str) -> bool) -> Robustness {
    let mut robustness = Robustness::empty();
    robustness.set(!Robustness::IMAGES, robust_buffer_access || enables("robust_buffer_access2"));
    let images = enables("robust_image_access") || enables("robust_image_access2");
    robustness.set(Robustness::IMAGES, images);
    robustness
}

/// What a stage's own structure, or else its pipeline's, makes of the device's features. Without a checker
/// it is empty, so that it tells no keys apart.
pub(super) fn of_stage(
    device: &DeviceState,
    asked: Option<&In<vk::PipelineRobustnessCreateInfoEXT>>,
) -> Robustness {
    use vk::{
        PipelineRobustnessBufferBehaviorEXT as Buffers,
        PipelineRobustnessImageBehaviorEXT as Images,
    };
    if !device.physical.debug.contains(DebugFlags::CHECKS) {
        return Robustness::empty();
    }
    let mut robustness = device.robustness;
    let Some(asked) = asked else { return robustness };
    for (kind, behavior) in [
        (Robustness::UNIFORM_BUFFERS, asked.uniform_buffers),
        (Robustness::STORAGE_BUFFERS, asked.storage_buffers),
        (Robustness::VERTEX_BUFFERS, asked.vertex_inputs),
    ] {
        if behavior != Buffers::DEVICE_DEFAULT {
            robustness.set(kind, behavior != Buffers::DISABLED);
        }
    }
    if asked.images != Images::DEVICE_DEFAULT {
        robustness.set(Robustness::IMAGES, asked.images != Images::DISABLED);
    }
    robustness
}

/// Another library may yet ask for robust vertex input, so its shaders get the benefit of the doubt.
pub(super) fn of_unknown_vertex_input(device: &DeviceState) -> Robustness {
    let may_be_asked = device.physical.debug.contains(DebugFlags::CHECKS)
        && device.enabled_features.contains("pipeline_robustness");
    if may_be_asked { Robustness::VERTEX_BUFFERS } else { Robustness::empty() }
}
