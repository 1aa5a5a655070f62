//! What the Vulkan loader calls: the library's only exports, and the look-up of all other commands.

use std::ffi::{CStr, c_char};

use ash::vk;
use scoria_host::settings::DebugFlags;
use scoria_runtime::{EntryGroup, Handler, Level, Reply, entry_points, find_entry};

use crate::device::Device;
use crate::instance::Instance;
use crate::physical_device::extensions::DEVICE_EXTENSIONS;
use crate::physical_device::features::API_VERSION;

const MODULES: &[&[EntryGroup]] = &[
    ENTRY_POINTS,
    crate::buffer::ENTRY_POINTS,
    crate::buffer_view::ENTRY_POINTS,
    crate::clock::ENTRY_POINTS,
    crate::command::ENTRY_POINTS,
    crate::command::barrier::ENTRY_POINTS,
    crate::command::feedback::ENTRY_POINTS,
    crate::command::pool::ENTRY_POINTS,
    crate::command::push_constants::ENTRY_POINTS,
    crate::command::rendering::ENTRY_POINTS,
    crate::command::state::color::ENTRY_POINTS,
    crate::command::state::depth_stencil::ENTRY_POINTS,
    crate::command::state::geometry::ENTRY_POINTS,
    crate::command::state::inert::ENTRY_POINTS,
    crate::command::state::raster::ENTRY_POINTS,
    crate::command::work::ENTRY_POINTS,
    crate::debug::ENTRY_POINTS,
    crate::descriptor::buffer::ENTRY_POINTS,
    crate::descriptor::heap::ENTRY_POINTS,
    crate::descriptor::layout::ENTRY_POINTS,
    crate::descriptor::pool::ENTRY_POINTS,
    crate::descriptor::push::ENTRY_POINTS,
    crate::descriptor::set::ENTRY_POINTS,
    crate::descriptor::template::ENTRY_POINTS,
    crate::device::ENTRY_POINTS,
    crate::external::ENTRY_POINTS,
    crate::fault::ENTRY_POINTS,
    crate::format::image_support::ENTRY_POINTS,
    crate::format::properties::ENTRY_POINTS,
    crate::generated::ENTRY_POINTS,
    crate::image::ENTRY_POINTS,
    crate::image::host::ENTRY_POINTS,
    crate::image::modifier::ENTRY_POINTS,
    crate::image::view::ENTRY_POINTS,
    crate::instance::ENTRY_POINTS,
    crate::mapping::ENTRY_POINTS,
    crate::memory::ENTRY_POINTS,
    crate::meta::attachments::ENTRY_POINTS,
    crate::meta::buffer::ENTRY_POINTS,
    crate::meta::clear::ENTRY_POINTS,
    crate::meta::commands::ENTRY_POINTS,
    crate::meta::indirect::ENTRY_POINTS,
    crate::physical_device::ENTRY_POINTS,
    crate::pipeline::ENTRY_POINTS,
    crate::pipeline::binary::ENTRY_POINTS,
    crate::pipeline::cache::ENTRY_POINTS,
    crate::pipeline::executables::ENTRY_POINTS,
    crate::pipeline::module::ENTRY_POINTS,
    crate::pipeline::object::ENTRY_POINTS,
    crate::pipeline::rays::ENTRY_POINTS,
    crate::pipeline::rays::commands::ENTRY_POINTS,
    crate::pipeline::rays::groups::ENTRY_POINTS,
    crate::present::surface::ENTRY_POINTS,
    crate::present::swapchain::ENTRY_POINTS,
    crate::present::timing::ENTRY_POINTS,
    crate::private_data::ENTRY_POINTS,
    crate::query::ENTRY_POINTS,
    crate::queue::ENTRY_POINTS,
    crate::rays::build::ENTRY_POINTS,
    crate::rays::deferred::ENTRY_POINTS,
    crate::rays::structure::ENTRY_POINTS,
    crate::render_pass::ENTRY_POINTS,
    crate::sampler::ENTRY_POINTS,
    crate::sparse::ENTRY_POINTS,
    crate::sync::event::ENTRY_POINTS,
    crate::sync::fence::ENTRY_POINTS,
    crate::sync::semaphore::ENTRY_POINTS,
    crate::ycbcr::ENTRY_POINTS,
];

/// Version 5 of the loader interface leaves the check of `apiVersion` to the loader. Version 6 is
/// for Windows, and 7 only lets a driver export less.
const INTERFACE_VERSION: u32 = 5;

/// A command's level, and the function that the application gets for it.
fn find(
    name: Option<&CStr>,
    version: u32,
    has_extension: &dyn Fn(&str) -> bool,
    debug: DebugFlags,
) -> Option<(Level, unsafe extern "system" fn())> {
    let name = name?.to_str().ok()?;
    let find_in = |modules| find_entry(modules, &DEVICE_EXTENSIONS, name, version, has_extension);
    let entry = find_in(MODULES)?;
    if !debug.contains(DebugFlags::MARKERS) {
        return Some((entry.level, entry.function));
    }
    let layered = find_in(&[crate::debug::layer::ENTRY_POINTS]);
    Some((entry.level, layered.unwrap_or(entry).announcing))
}

/// A command that the instance provides, or that one of its devices may.
fn find_for_instance(
    instance: &Instance,
    name: Option<&CStr>,
) -> Option<(Level, unsafe extern "system" fn())> {
    let has_extension =
        |name: &str| instance.extensions.contains(name) || DEVICE_EXTENSIONS.has(name);
    let find = |version| find(name, version, &has_extension, instance.debug);
    find(instance.api_version)
        .or_else(|| find(API_VERSION).filter(|(level, _)| *level == Level::Device))
}

fn get_instance_proc_addr(
    instance: Option<&Instance>,
    name: Option<&CStr>,
) -> vk::PFN_vkVoidFunction {
    let global = find(name, u32::MAX, &|_| false, DebugFlags::empty())
        .filter(|(level, _)| *level == Level::Global || name == Some(c"vkGetInstanceProcAddr"));
    global.or_else(|| find_for_instance(instance?, name)).map(|(_, function)| function)
}

fn get_physical_device_proc_addr(
    instance: &Instance,
    name: Option<&CStr>,
) -> vk::PFN_vkVoidFunction {
    let (level, function) = find_for_instance(instance, name)?;
    (level == Level::PhysicalDevice).then_some(function)
}

fn get_device_proc_addr(device: &Device, name: Option<&CStr>) -> vk::PFN_vkVoidFunction {
    let physical = &device.physical;
    let has_objects = device.extensions.contains("VK_EXT_shader_object");
    let has_extension = |name: &str| {
        device.extensions.contains_exactly(name)
            || (has_objects && crate::pipeline::object::IMPLIED_EXTENSIONS.contains(&name))
            // It is an instance extension, but has commands of a device.
            || (name == "VK_EXT_debug_utils" && physical.instance_extensions.contains(name))
    };
    let (level, function) = find(name, physical.api_version, &has_extension, physical.debug)?;
    (level == Level::Device).then_some(function)
}

fn negotiate_interface_version(version: &mut Reply<u32>) -> vk::Result {
    **version = INTERFACE_VERSION.min(**version);
    vk::Result::SUCCESS
}

fn c_function<F: Handler<P>, P>(_: F) -> F::Signature {
    F::C_FUNCTION
}

/// # Safety
/// `version` points to the highest version that the loader supports.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    // SAFETY: the caller's promise.
    unsafe { c_function(negotiate_interface_version)(version) }
}

/// # Safety
/// As for `vkGetInstanceProcAddr`.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's promise.
    unsafe { c_function(get_instance_proc_addr)(instance, name) }
}

/// # Safety
/// As for `vkGetInstanceProcAddr`, with an instance.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's promise.
    unsafe { c_function(get_physical_device_proc_addr)(instance, name) }
}

entry_points! {
    core(1, 0) {
        PFN_vkGetInstanceProcAddr => get_instance_proc_addr,
        PFN_vkGetDeviceProcAddr => get_device_proc_addr,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::physical_device::extensions::INSTANCE_EXTENSIONS;

    /// The loader answers these itself.
    const OF_THE_LOADER: [&str; 1] = ["vkEnumerateInstanceLayerProperties"];

    #[test]
    fn every_command_of_our_version_and_of_each_extension_is_there() {
        let path = "/../../target/oracles/new/usr/share/vulkan/registry/vk.xml";
        let text = std::fs::read_to_string(env!("CARGO_MANIFEST_DIR").to_owned() + path);
        let text = text.expect("run tools/oracles");
        let registry = roxmltree::Document::parse(&text).unwrap();
        let is_offered = |name: &str| DEVICE_EXTENSIONS.has(name) || INSTANCE_EXTENSIONS.has(name);
        let (mut checked, mut missing) = (0, Vec::new());
        for block in registry.descendants().filter(|node| node.has_tag_name("require")) {
            let owner = block.parent().unwrap();
            let name = owner.attribute("name").unwrap();
            let is_core = owner.has_tag_name("feature")
                && owner.attribute("api").unwrap().split(',').any(|api| api == "vulkan")
                && owner.attribute("number").unwrap() <= "1.4";
            // Of a block's conditions, a comma separates alternatives.
            let holds = |all: &str| {
                all.split('+')
                    .map(|it| it.trim_matches(['(', ')']))
                    .all(|it| it.starts_with("VK_VERSION") || is_offered(it))
            };
            let applies = block.attribute("depends").is_none_or(|any| any.split(',').any(holds));
            if !applies || !(is_core || is_offered(name)) {
                continue;
            }
            let has_extension = |other: &str| {
                !is_core
                    && (other == name
                        || (name == "VK_EXT_shader_object" || block.has_attribute("depends"))
                            && is_offered(other))
            };
            for command in block.children().filter(|node| node.has_tag_name("command")) {
                let command = command.attribute("name").unwrap();
                let found =
                    find_entry(MODULES, &DEVICE_EXTENSIONS, command, API_VERSION, &has_extension);
                checked += 1;
                if found.is_none() && !OF_THE_LOADER.contains(&command) {
                    missing.push(format!("{command} of {name}"));
                }
            }
        }
        assert!(
            checked > 500 && missing.is_empty(),
            "of {checked}, these are missing: {missing:#?}"
        );
    }
}
