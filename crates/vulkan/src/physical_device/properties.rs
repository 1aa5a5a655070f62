//! A device's identity, and how it behaves where Vulkan leaves a choice.

use ash::vk;
use scoria_runtime::{Reply, c_string};
use scoria_uapi::drm::DEVICE_MAJOR;
use scoria_winsys::RenderNode;

use super::PhysicalDevice;
use super::extensions::DEVICE_EXTENSIONS;
use super::features::API_VERSION;
use super::limits;

pub const VENDOR_ID: u32 = 0x1002;

/// Every stage that the driver has: graphics and compute, task and mesh, and the six of rays.
pub const ALL_STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::from_raw((1 << 14) - 1);

fn driver_version() -> u32 {
    let [major, minor, patch] = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .map(|number| number.parse().expect("Cargo's version is made of numbers"));
    vk::make_api_version(0, major, minor, patch)
}

fn uuid(name: &str) -> [u8; vk::UUID_SIZE] {
    *blake3::hash(name.as_bytes()).as_bytes().first_chunk().expect("a hash is longer than a UUID")
}

pub fn driver_uuid() -> [u8; vk::UUID_SIZE] {
    uuid(concat!("scoria ", env!("CARGO_PKG_VERSION")))
}

impl PhysicalDevice {
    pub fn properties(&self) -> vk::PhysicalDeviceProperties {
        let chip = self.info.card.chip;
        // The simulator is a CPU device, so that no application prefers it to a real GPU.
        let device_type = match self.source.minor() {
            None => vk::PhysicalDeviceType::CPU,
            Some(_) if chip.is_integrated() => vk::PhysicalDeviceType::INTEGRATED_GPU,
            Some(_) => vk::PhysicalDeviceType::DISCRETE_GPU,
        };
        vk::PhysicalDeviceProperties {
            api_version: API_VERSION,
            driver_version: driver_version(),
            vendor_id: VENDOR_ID,
            device_id: self.info.device_id,
            device_type,
            device_name: c_string(self.source.name(chip)),
            pipeline_cache_uuid: self.pipeline_cache_uuid(),
            limits: limits::core(self.info.timestamp_khz),
            sparse_properties: vk::PhysicalDeviceSparseProperties::default()
                .residency_standard2_d_block_shape(true)
                .residency_standard3_d_block_shape(true)
                .residency_non_resident_strict(true),
        }
    }

    pub fn pipeline_cache_uuid(&self) -> [u8; vk::UUID_SIZE] {
        *scoria_binary::Digest::of(self.info.card, &())
            .0
            .first_chunk()
            .expect("a digest is longer than a UUID")
    }

    /// A device with no node, or whose sysfs is hidden, is at PCI address zero.
    fn report_place(&self, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
        let node = self.source.node();
        if let Some(pci) = out.find::<vk::PhysicalDevicePCIBusInfoPropertiesEXT>() {
            let address = node.and_then(RenderNode::pci_address).unwrap_or_default();
            (pci.pci_domain, pci.pci_bus) = (address.domain, address.bus);
            (pci.pci_device, pci.pci_function) = (address.device, address.function);
        }
        if let Some(drm) = out.find::<vk::PhysicalDeviceDrmPropertiesEXT>() {
            let numbers = |minor: Option<u32>| {
                minor.map_or((vk::FALSE, 0, 0), |it| (vk::TRUE, DEVICE_MAJOR.into(), it.into()))
            };
            (drm.has_render, drm.render_major, drm.render_minor) = numbers(self.source.minor());
            (drm.has_primary, drm.primary_major, drm.primary_minor) =
                numbers(node.and_then(RenderNode::primary_minor));
        }
    }

    pub(super) fn report_properties(&self, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
        out.properties = self.properties();
        DEVICE_EXTENSIONS.rows().for_each(|row| (row.report_properties)(self, out));
        crate::descriptor::limits::report(out);
        self.report_place(out);
        super::arithmetic::report(self, out);
        if let Some(id) = out.find::<vk::PhysicalDeviceIDProperties>() {
            id.device_uuid = uuid(&format!("{:#x} {:?}", self.info.device_id, self.source.minor()));
            id.driver_uuid = driver_uuid();
            (id.device_luid, id.device_node_mask, id.device_luid_valid) = Default::default();
        }
        if let Some(driver) = out.find::<vk::PhysicalDeviceDriverProperties>() {
            // Khronos has registered no id for Scoria, and another driver's would be a lie.
            driver.driver_id = vk::DriverId::default();
            driver.driver_name = c_string("Scoria");
            let (version, build) = (env!("CARGO_PKG_VERSION"), scoria_binary::build_id());
            driver.driver_info = c_string(format!("Scoria {version}, build {build}"));
            driver.conformance_version = Default::default();
        }
        if let Some(subgroup) = out.find::<vk::PhysicalDeviceSubgroupProperties>() {
            let is_small = self.debug.contains(scoria_host::settings::DebugFlags::SUBGROUP32);
            subgroup.subgroup_size = if is_small { 32 } else { 64 };
            subgroup.supported_stages = ALL_STAGES;
            subgroup.supported_operations = vk::SubgroupFeatureFlags::BASIC
                | vk::SubgroupFeatureFlags::VOTE
                | vk::SubgroupFeatureFlags::ARITHMETIC
                | vk::SubgroupFeatureFlags::BALLOT
                | vk::SubgroupFeatureFlags::SHUFFLE
                | vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE
                | vk::SubgroupFeatureFlags::CLUSTERED
                | vk::SubgroupFeatureFlags::ROTATE_KHR
                | vk::SubgroupFeatureFlags::ROTATE_CLUSTERED_KHR
                | vk::SubgroupFeatureFlags::QUAD;
            subgroup.quad_operations_in_all_stages = vk::TRUE;
        }
        if let Some(sizes) = out.find::<vk::PhysicalDeviceSubgroupSizeControlProperties>() {
            (sizes.min_subgroup_size, sizes.max_subgroup_size) = (32, 64);
            sizes.max_compute_workgroup_subgroups = 1024 / 32;
            sizes.required_subgroup_size_stages = vk::ShaderStageFlags::COMPUTE;
        }
        if let Some(identifiers) =
            out.find::<vk::PhysicalDeviceShaderModuleIdentifierPropertiesEXT>()
        {
            identifiers.shader_module_identifier_algorithm_uuid = uuid("BLAKE3 of the SPIR-V");
        }
        if let Some(objects) = out.find::<vk::PhysicalDeviceShaderObjectPropertiesEXT>() {
            (objects.shader_binary_uuid, objects.shader_binary_version) =
                (self.pipeline_cache_uuid(), 1);
        }
        if let Some(maintenance) = out.find::<vk::PhysicalDeviceMaintenance5PropertiesKHR>() {
            *maintenance = vk::PhysicalDeviceMaintenance5PropertiesKHR {
                p_next: maintenance.p_next,
                ..Default::default()
            }
            .early_fragment_multisample_coverage_after_sample_counting(true)
            .early_fragment_sample_mask_test_before_sample_counting(true)
            .depth_stencil_swizzle_one_support(true)
            .polygon_mode_point_size(true)
            .non_strict_single_pixel_wide_lines_use_parallelogram(true)
            .non_strict_wide_lines_use_parallelogram(true);
        }
        if let Some(layers) =
            out.find::<scoria_runtime::newer::PhysicalDeviceLayeredApiPropertiesListKHR>()
        {
            layers.layered_api_count = 0;
        }
        if let Some(protected) = out.find::<vk::PhysicalDeviceProtectedMemoryProperties>() {
            protected.protected_no_fault = vk::FALSE;
        }
    }
}
