//! Generates `src/newer/generated.rs`, and has the C compiler check it against Vulkan's header.

mod generate;
mod registry;

use std::process::Command;

use expect_test::expect_file;
use registry::Registry;
use scoria_runtime::newer::LAYOUTS;

/// Extensions, and single types.
const WANTED: &[&str] = &[
    "VK_EXT_custom_resolve",
    "VK_EXT_depth_clamp_control",
    "VK_EXT_descriptor_heap",
    "VK_EXT_device_generated_commands",
    "VK_EXT_legacy_vertex_attributes",
    "VK_EXT_present_mode_fifo_latest_ready",
    "VK_EXT_present_timing",
    "VK_EXT_primitive_restart_index",
    "VK_EXT_shader_replicated_composites",
    "VK_EXT_shader_uniform_buffer_unsized_array",
    "VK_EXT_zero_initialize_device_memory",
    "VK_KHR_compute_shader_derivatives",
    "VK_KHR_copy_memory_indirect",
    "VK_KHR_depth_clamp_zero_one",
    "VK_KHR_device_address_commands",
    "VK_KHR_device_fault",
    "VK_KHR_extended_flags",
    "VK_KHR_internally_synchronized_queues",
    "VK_KHR_maintenance10",
    "VK_KHR_maintenance11",
    "VK_KHR_maintenance7",
    "VK_KHR_maintenance8",
    "VK_KHR_maintenance9",
    "VK_KHR_pipeline_binary",
    "VK_KHR_present_id2",
    "VK_KHR_present_mode_fifo_latest_ready",
    "VK_KHR_present_wait2",
    "VK_KHR_robustness2",
    "VK_KHR_shader_abort",
    "VK_KHR_shader_constant_data",
    "VK_KHR_shader_fma",
    "VK_KHR_shader_relaxed_extended_instruction",
    "VK_KHR_shader_untyped_pointers",
    "VK_KHR_surface_maintenance1",
    "VK_KHR_swapchain_maintenance1",
    "VK_KHR_unified_image_layouts",
    "VK_MESA_image_alignment_control",
    "VK_VALVE_shader_mixed_float_dot_product",
    "VkPhysicalDeviceVulkan14Features",
    "VkPhysicalDeviceVulkan14Properties",
];

/// Where `tools/oracles` unpacks them.
const HEADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/oracles/new/usr");

fn registry_text() -> String {
    std::fs::read_to_string(format!("{HEADERS}/share/vulkan/registry/vk.xml"))
        .expect("run tools/oracles")
}

/// The source of all that `ash::vk` declares.
fn ash_source() -> String {
    let arguments = ["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"];
    let metadata = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let ash =
        metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "ash").unwrap();
    let folder =
        std::path::Path::new(ash["manifest_path"].as_str().unwrap()).with_file_name("src/vk");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter_map(|path| std::fs::read_to_string(path).ok()).collect()
}

#[test]
fn the_generated_module_is_current() {
    let text = registry_text();
    let document = roxmltree::Document::parse(&text).unwrap();
    let module = generate::module(&Registry::new(&document), &ash_source(), WANTED);
    expect_file!["../../src/newer/generated.rs"].assert_eq(&module);
}

/// Returns the compiler's complaints.
fn check(layouts: &[(&str, usize, &[usize])]) -> String {
    let text = registry_text();
    let document = roxmltree::Document::parse(&text).unwrap();
    let registry = Registry::new(&document);
    let mut source = String::from("#include <stddef.h>\n#include <vulkan/vulkan_core.h>\n");
    for (name, size, offsets) in layouts {
        let members = registry::declarations(registry.types[&*format!("Vk{name}")], "member");
        assert_eq!(members.len(), offsets.len(), "{name}");
        source += &format!("_Static_assert(sizeof(Vk{name}) == {size}, \"{name}\");\n");
        for (registry::Declaration { name: member, .. }, offset) in members.iter().zip(*offsets) {
            source += &format!(
                "_Static_assert(offsetof(Vk{name}, {member}) == {offset}, \"{member}\");\n"
            );
        }
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let include = format!("-I{HEADERS}/include");
    let output =
        Command::new("cc").args(["-fsyntax-only", &include]).arg(file.path()).output().unwrap();
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn sizes_and_offsets_are_those_of_the_c_header() {
    assert_eq!(check(LAYOUTS), "");
}

#[test]
fn a_wrong_offset_is_caught() {
    assert!(check(&[("Extent2D", 8, &[0, 2])]).contains("assertion failed"));
}
