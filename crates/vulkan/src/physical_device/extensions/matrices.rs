//! Cooperative matrices.

use ash::vk;
use scoria_pipeline::Ability;
use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    khr::cooperative_matrix if (device.can(Ability::MatrixProduct)) {
        features PhysicalDeviceCooperativeMatrixFeaturesKHR {
            cooperative_matrix: true,
            cooperative_matrix_robust_buffer_access: true,
        }
        properties PhysicalDeviceCooperativeMatrixPropertiesKHR {
            cooperative_matrix_supported_stages: vk::ShaderStageFlags::COMPUTE,
        }
    }
};
