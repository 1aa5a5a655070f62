//! Physical devices, and the queries on them.

mod arithmetic;
pub mod budget;
pub mod extensions;
pub mod features;
pub mod limits;
mod matrices;
pub mod memory_types;
pub mod properties;
pub mod versions;

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::vk;
use scoria_gpu::state::SAMPLE_GRID;
use scoria_gpu::{Family, MAX_COARSE_SAMPLES, Source};
use scoria_host::settings::DebugFlags;
use scoria_runtime::{
    Allocator, Capacity, EnabledExtensions, Enumeration, Object, Out, Reply, entry_points, newer,
};
use scoria_uapi::Kernel;
use scoria_winsys::{DeviceInfo, Priority};

use crate::debug::Messengers;
use crate::instance::Instance;

pub fn global_priority(priority: Priority) -> vk::QueueGlobalPriorityKHR {
    match priority {
        Priority::Low => vk::QueueGlobalPriorityKHR::LOW,
        Priority::Normal => vk::QueueGlobalPriorityKHR::MEDIUM,
        Priority::High => vk::QueueGlobalPriorityKHR::HIGH,
        Priority::Realtime => vk::QueueGlobalPriorityKHR::REALTIME,
    }
}

/// Each logical device keeps a clone.
#[derive(Clone)]
pub struct PhysicalDevice(Arc<PhysicalDeviceState>);

pub struct PhysicalDeviceState {
    pub source: Source,
    pub info: DeviceInfo,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// The instance's.
    pub allocator: Allocator,
    /// The lower of our version and the application's.
    pub api_version: u32,
    pub debug: DebugFlags,
    pub instance_extensions: EnabledExtensions,
    pub messengers: Arc<Messengers>,
    pub budget: budget::Budget,
    /// Kept open once it has been needed, since some programs ask for the budget in every frame.
    kernel: OnceLock<Option<Box<dyn Kernel>>>,
}

impl std::ops::Deref for PhysicalDevice {
    type Target = PhysicalDeviceState;

    fn deref(&self) -> &PhysicalDeviceState {
        &self.0
    }
}

impl Object for PhysicalDevice {
    type Handle = vk::PhysicalDevice;
}

impl PhysicalDevice {
    pub fn new(source: Source, info: DeviceInfo, instance: &Instance) -> Self {
        let memory =
            memory_types::memory_properties(&memory_types::heaps(info.card.chip, &info.heaps));
        Self(Arc::new(PhysicalDeviceState {
            source,
            info,
            memory,
            allocator: instance.allocator,
            api_version: instance.api_version.min(features::API_VERSION),
            debug: instance.debug,
            instance_extensions: instance.extensions.clone(),
            messengers: instance.messengers.clone(),
            budget: Default::default(),
            kernel: OnceLock::new(),
        }))
    }

    /// For the answers that change while a program runs.
    fn kernel(&self) -> Option<&dyn Kernel> {
        self.kernel.get_or_init(|| self.source.open().ok()).as_deref()
    }

    /// From the lowest up. A process may gain or drop its privileges, so the kernel is asked each time.
    fn granted_priorities(&self) -> impl Iterator<Item = Priority> {
        let is_granted = |priority: &Priority| {
            self.kernel()
                .map_or(*priority <= Priority::Normal, |kernel| priority.is_granted_by(kernel))
        };
        Priority::ALL.into_iter().take_while(is_granted)
    }

    /// By queue family index. One more family follows them, which only binds sparse resources.
    pub fn families(&self) -> &'static [Family] {
        match (self.info.compute_rings, self.info.transfer_rings) {
            // The transfer family leaves to a compute ring what SDMA cannot do.
            (0, _) => &[Family::Graphics],
            (_, 0) => &[Family::Graphics, Family::Compute],
            _ => &[Family::Graphics, Family::Compute, Family::Transfer],
        }
    }

    /// What carries out the submissions of a queue family.
    pub fn family(&self, index: u32) -> Family {
        self.families().get(index as usize).copied().unwrap_or(Family::Graphics)
    }

    /// A queue holds all its later work back while a sparse binding waits. So programs that can give
    /// those a family of their own, as RADV lets them.
    fn family_properties(&self) -> impl Iterator<Item = vk::QueueFamilyProperties> {
        let sparse = vk::QueueFamilyProperties {
            queue_flags: vk::QueueFlags::SPARSE_BINDING,
            queue_count: 1,
            timestamp_valid_bits: 0,
            min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
        };
        let transfer = sparse.queue_flags | vk::QueueFlags::TRANSFER;
        let others = self.families().iter().map(move |family| vk::QueueFamilyProperties {
            queue_flags: match family {
                Family::Graphics => transfer | vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS,
                Family::Compute => transfer | vk::QueueFlags::COMPUTE,
                Family::Transfer => transfer,
            },
            queue_count: if *family == Family::Compute { self.info.compute_rings } else { 1 },
            timestamp_valid_bits: 64,
            ..sparse
        });
        others.chain([sparse])
    }

    /// Any resource can live in any type of memory.
    pub fn memory_requirements(&self, size: u64, alignment: u64) -> vk::MemoryRequirements {
        vk::MemoryRequirements {
            size,
            alignment,
            memory_type_bits: (1 << self.memory.memory_type_count) - 1,
        }
    }
}

fn get_features(_: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    out.write(features::core());
}

fn get_features2(device: &PhysicalDevice, out: &mut Reply<vk::PhysicalDeviceFeatures2>) {
    out.features = features::core();
    device.feature_structs().for_each(|(features, device)| features.report(device, out));
}

fn get_properties(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceProperties>) {
    out.write(device.properties());
}

fn get_memory_properties(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceMemoryProperties>) {
    out.write(device.memory);
}

fn get_memory_properties2(
    device: &PhysicalDevice,
    out: &mut Reply<vk::PhysicalDeviceMemoryProperties2>,
) {
    out.memory_properties = device.memory;
    if let Some(budget) = out.find::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>() {
        device.report_budget(budget);
    }
}

fn get_families(device: &PhysicalDevice, _: Capacity, out: Enumeration<vk::QueueFamilyProperties>) {
    let _ = out.fill(device.family_properties());
}

fn get_families2(
    device: &PhysicalDevice,
    _: Capacity,
    out: Enumeration<vk::QueueFamilyProperties2>,
) {
    let _ = out.fill_with(device.family_properties(), |out, family| {
        out.queue_family_properties = family;
        // No queue keeps an image in a form of its own.
        if let Some(free) = out.find::<newer::QueueFamilyOwnershipTransferPropertiesKHR>() {
            free.optimal_image_transfer_to_queue_families = (2 << device.families().len()) - 1;
        }
        if let Some(best) =
            out.find::<newer::QueueFamilyOptimalImageTransferGranularityPropertiesKHR>()
        {
            // Between tiled images SDMA copies whole blocks of 256 bytes, and leaves the rest to a shader.
            let is_sdma = family.queue_flags & (vk::QueueFlags::TRANSFER | vk::QueueFlags::COMPUTE)
                == vk::QueueFlags::TRANSFER;
            let [width, height, depth] = if is_sdma { [16, 16, 8] } else { [1; 3] };
            best.optimal_image_transfer_granularity = vk::Extent3D { width, height, depth };
        }
        if let Some(offered) = out.find::<vk::QueueFamilyGlobalPriorityPropertiesKHR>() {
            let granted: Vec<_> = device.granted_priorities().map(global_priority).collect();
            offered.priority_count = granted.len() as u32;
            offered.priorities[..granted.len()].copy_from_slice(&granted);
        }
    });
}

/// From the largest fragment down.
fn get_shading_rates(
    _: &PhysicalDevice,
    _: Capacity,
    out: Enumeration<vk::PhysicalDeviceFragmentShadingRateKHR>,
) -> vk::Result {
    let coarse = 2 * MAX_COARSE_SAMPLES - 1;
    let rates = [(2, 2, coarse), (2, 1, coarse), (1, 2, coarse), (1, 1, u32::MAX)];
    out.fill_with(rates, |out, (width, height, samples)| {
        out.fragment_size = vk::Extent2D { width, height };
        out.sample_counts = vk::SampleCountFlags::from_raw(samples);
    })
}

fn get_multisample_properties(
    _: &PhysicalDevice,
    samples: vk::SampleCountFlags,
    out: &mut Reply<vk::MultisamplePropertiesEXT>,
) {
    let side = if limits::SAMPLE_COUNTS.contains(samples) { SAMPLE_GRID } else { 0 };
    out.max_sample_location_grid_size = vk::Extent2D { width: side, height: side };
}

fn enumerate_extensions(
    device: &PhysicalDevice,
    layer: Option<&CStr>,
    _: Capacity,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    extensions::DEVICE_EXTENSIONS.enumerate(device, layer, out)
}

fn enumerate_layers(
    _: &PhysicalDevice,
    _: Capacity,
    out: Enumeration<vk::LayerProperties>,
) -> vk::Result {
    out.fill([])
}

/// Layers add themselves to this list.
fn get_tools(
    _: &PhysicalDevice,
    _: Capacity,
    out: Enumeration<vk::PhysicalDeviceToolProperties>,
) -> vk::Result {
    out.fill([])
}

entry_points! {
    extension("VK_EXT_sample_locations") {
        PFN_vkGetPhysicalDeviceMultisamplePropertiesEXT => get_multisample_properties,
    }
    extension("VK_KHR_cooperative_matrix") {
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR => matrices::get_matrix_properties,
    }
    extension("VK_KHR_fragment_shading_rate") {
        PFN_vkGetPhysicalDeviceFragmentShadingRatesKHR => get_shading_rates,
    }
    promoted(1, 3, "VK_EXT_tooling_info") {
        PFN_vkGetPhysicalDeviceToolProperties => get_tools,
    }
    core(1, 0) {
        PFN_vkEnumerateDeviceExtensionProperties => enumerate_extensions,
        PFN_vkEnumerateDeviceLayerProperties => enumerate_layers,
        PFN_vkGetPhysicalDeviceFeatures => get_features,
        PFN_vkGetPhysicalDeviceMemoryProperties => get_memory_properties,
        PFN_vkGetPhysicalDeviceProperties => get_properties,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties => get_families,
    }
    promoted(1, 1, "VK_KHR_get_physical_device_properties2") {
        PFN_vkGetPhysicalDeviceFeatures2 => get_features2,
        PFN_vkGetPhysicalDeviceMemoryProperties2 => get_memory_properties2,
        PFN_vkGetPhysicalDeviceProperties2 => PhysicalDevice::report_all_properties,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 => get_families2,
    }
}
