//! Showing images in windows.

use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    ext::hdr_metadata {}
    ext::image_compression_control_swapchain {
        features PhysicalDeviceImageCompressionControlSwapchainFeaturesEXT { image_compression_control_swapchain: true }
    }
    ext::swapchain_maintenance1 {
        features PhysicalDeviceSwapchainMaintenance1FeaturesEXT { swapchain_maintenance1: true }
    }
    khr::incremental_present {}
    khr::present_id {
        features PhysicalDevicePresentIdFeaturesKHR { present_id: true }
    }
    khr::present_wait {
        features PhysicalDevicePresentWaitFeaturesKHR { present_wait: true }
    }
    khr::swapchain {}
    khr::swapchain_mutable_format {}
    newer::present_id2 {
        features PhysicalDevicePresentId2FeaturesKHR { present_id2: true }
    }
    newer::ext_present_mode_fifo_latest_ready = newer::present_mode_fifo_latest_ready {}
    newer::present_mode_fifo_latest_ready {
        features PhysicalDevicePresentModeFifoLatestReadyFeaturesKHR { present_mode_fifo_latest_ready: true }
    }
    newer::present_timing {
        features PhysicalDevicePresentTimingFeaturesEXT {
            present_timing: true,
            present_at_absolute_time: true,
            present_at_relative_time: true,
        }
    }
    newer::present_wait2 {
        features PhysicalDevicePresentWait2FeaturesKHR { present_wait2: true }
    }
    newer::swapchain_maintenance1 = ext::swapchain_maintenance1 {}
};
