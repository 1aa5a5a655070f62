//! Logical devices. Each opens its render node anew, and so has a GPU address space of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk::{self, Handle};
use scoria_gpu::{Family, Gpu};
use scoria_pipeline::Compiler;
use scoria_runtime::{
    Allocator, EnabledExtensions, In, Object, Out, Owned, core_features_allow, entry_points,
};
use scoria_winsys::{Context, Deadline, Priority, SyncPoint, WaitFor};

use crate::addresses::OwnAddresses;
use crate::debug::Bindings;
use crate::debug::allocations::MemoryListeners;
use crate::error::{Error, Result};
use crate::graphics_state::DrawingOptions;
use crate::physical_device::extensions::DEVICE_EXTENSIONS;
use crate::physical_device::{PhysicalDevice, features, global_priority};
use crate::queue::Queue;

pub struct Device {
    /// Those that the application asked for, by family index.
    queues: Vec<Vec<Owned<Queue>>>,
    pub state: Arc<DeviceState>,
    pub allocator: Allocator,
}

/// What a device shares with its queues and command buffers.
pub struct DeviceState {
    pub physical: PhysicalDevice,
    pub gpu: Arc<Gpu>,
    pub drawing: DrawingOptions,
    pub compiler: Compiler,
    pub parts: crate::pipeline::parts::Parts,
    pub structures: scoria_bvh::Builder,
    pub extensions: EnabledExtensions,
    pub features: vk::PhysicalDeviceFeatures,
    pub enabled_features: EnabledFeatures,
    pub robustness: scoria_pipeline::Robustness,
    pub context: Arc<Context>,
    pub faults: crate::fault::Faults,
    /// Each is there only if the application has asked to be told.
    pub bindings: Option<Arc<Bindings>>,
    pub memory_listeners: Option<Arc<MemoryListeners>>,
    /// Whether an allocation fails that would take its heap past the reported size.
    pub keeps_within_heaps: bool,
    /// Whether the application may keep the addresses of any mapping when it unmaps.
    pub may_keep_mappings: bool,
    /// The border colours that belong to no sampler object, by their indices.
    pub registered_borders:
        parking_lot::Mutex<rustc_hash::FxHashMap<u32, scoria_gpu::CustomBorder>>,
    /// How many have been created.
    pub private_data_slots: std::sync::atomic::AtomicU64,
}

impl Object for Device {
    type Handle = vk::Device;
}

impl std::ops::Deref for Device {
    type Target = DeviceState;

    fn deref(&self) -> &DeviceState {
        &self.state
    }
}

impl Device {
    /// Hands `object` to the application.
    pub fn create<T: Object>(
        &self,
        object: T,
        allocator: Allocator,
        out: Out<T::Handle>,
    ) -> Result {
        out.write(Owned::new(object, allocator.or(self.allocator))?.into_handle());
        Ok(())
    }

    /// The same for a buffer or an image, which may have addresses of its own.
    pub fn create_resource<T: Object>(
        &self,
        (addresses, object): (Option<OwnAddresses>, T),
        allocator: Allocator,
        out: Out<T::Handle>,
    ) -> Result {
        let handle = Owned::new(object, allocator.or(self.allocator))?.into_handle();
        addresses.inspect(|addresses| addresses.stand_for(self, crate::debug::id_of(handle)));
        out.write(handle);
        Ok(())
    }
}

impl DeviceState {
    /// Fails if a job has hung or faulted. The kernel signals such a job's fences all the same.
    pub fn check_alive(&self) -> Result {
        Ok(self.context.check()?)
    }

    /// Whether the ranges of buffer descriptors are left as they are given, and not rounded up.
    pub fn has_exact_ranges(&self) -> bool {
        self.gpu.is_checked() && self.features.robust_buffer_access == 0
    }

    /// Every wait fails from now on.
    pub fn lose(&self, cause: &str) -> Error {
        self.context.lose(cause).into()
    }

    /// Returns false if the deadline passed.
    pub fn wait(&self, points: &[SyncPoint], until: WaitFor, deadline: Deadline) -> Result<bool> {
        Ok(self.context.wait(points, until, deadline)?)
    }

    /// For a wait on something other than the GPU. `wait` gets slices of the time, and `None` is a
    /// time-out.
    pub fn wait_while_alive<T>(
        &self,
        timeout_nanos: u64,
        mut wait: impl FnMut(Duration) -> ash::prelude::VkResult<Option<T>>,
    ) -> Result<Option<T>> {
        let (start, slice) = (Instant::now(), Duration::from_nanos(Context::LOSS_CHECK_NANOS));
        loop {
            self.check_alive()?;
            let left = Duration::from_nanos(timeout_nanos).saturating_sub(start.elapsed());
            let found = wait(left.min(slice))?;
            if found.is_some() || left <= slice {
                return Ok(found);
            }
        }
    }

    /// Waits until the kernel has the job that signals `point`. A queue may be holding it back.
    pub fn wait_for_submission(&self, point: SyncPoint) -> Result {
        self.wait(&[point], WaitFor::AllSubmitted, Deadline::NEVER).map(drop)
    }
}

/// `vkDestroy*` for any child of a device.
pub fn destroy<T: Object>(device: &Device, object: Option<Owned<T>>, _: Allocator) {
    if let (Some(bindings), Some(object)) = (&device.bindings, &object) {
        bindings.remove(object.handle().as_raw());
    }
}

/// The features that a device was created with, but for those of Vulkan 1.0.
pub struct EnabledFeatures(Vec<&'static str>);

impl EnabledFeatures {
    fn new(physical: &PhysicalDevice, info: &In<vk::DeviceCreateInfo>) -> Result<Self> {
        let asked = physical.feature_structs().flat_map(|(it, device)| it.asked(device, info));
        let names = asked.map(|(name, is_supported)| is_supported.then_some(name));
        Ok(Self(names.collect::<Option<_>>().ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?))
    }

    /// `feature` is the name of a field, in an extension's structure or in a version's.
    pub fn contains(&self, feature: &str) -> bool {
        self.0.contains(&feature)
    }
}

fn asked_features(info: &In<vk::DeviceCreateInfo>) -> vk::PhysicalDeviceFeatures {
    let chained = info.find::<vk::PhysicalDeviceFeatures2>().map(|chained| &chained.features);
    info.enabled_features().or(chained).copied().unwrap_or_default()
}

fn core_features(
    info: &In<vk::DeviceCreateInfo>,
    enabled: &EnabledFeatures,
) -> Result<vk::PhysicalDeviceFeatures> {
    let mut asked = asked_features(info);
    let is_supported = core_features_allow(&features::core(), &asked);
    // Any pipeline may then ask for robust access, so all of them get it.
    if enabled.contains("pipeline_robustness") {
        asked.robust_buffer_access = vk::TRUE;
    }
    if is_supported { Ok(asked) } else { Err(vk::Result::ERROR_FEATURE_NOT_PRESENT.into()) }
}

/// A kernel context that runs each family's queue at the priority that is asked for it.
fn new_context(
    physical: &PhysicalDevice,
    gpu: &Gpu,
    enabled: &EnabledFeatures,
    info: &In<vk::DeviceCreateInfo>,
) -> Result<Context> {
    let priority = |family| {
        let is_of_family = |queue: &&In<vk::DeviceQueueCreateInfo>| {
            physical.families().get(queue.queue_family_index as usize) == Some(&family)
        };
        let asked = info
            .queues()
            .iter()
            .find(is_of_family)?
            .find::<vk::DeviceQueueGlobalPriorityCreateInfoKHR>()?;
        Priority::ALL.into_iter().find(|&ours| global_priority(ours) == asked.global_priority)
    };
    let priorities = [Family::Graphics, Family::Compute, Family::Transfer]
        .map(|family| priority(family).unwrap_or(Priority::Normal));
    gpu.new_context(priorities).map_err(|error| match error {
        // An application that could have asked what is offered gets another error.
        scoria_winsys::Error::NotPermitted if enabled.contains("global_priority_query") => {
            vk::Result::ERROR_INITIALIZATION_FAILED.into()
        }
        _ => error.into(),
    })
}

fn create(
    physical: &PhysicalDevice,
    info: &In<vk::DeviceCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Device>,
) -> Result {
    let extensions = DEVICE_EXTENSIONS.enable(physical, info.extensions())?;
    let enabled = EnabledFeatures::new(physical, info)?;
    let features = core_features(info, &enabled)?;

    let allocator = allocator.or(physical.allocator);
    let mut gpu = Gpu::open(&physical.source, physical.debug).map_err(|error| {
        tracing::error!("the device cannot be used: {error}");
        vk::Result::ERROR_INITIALIZATION_FAILED
    })?;
    let own = Arc::get_mut(&mut gpu).expect("nothing shares the device yet");
    let cache_control =
        info.find::<scoria_runtime::newer::DevicePipelineBinaryInternalCacheControlKHR>();
    own.disk_cache
        .take_if(|_| cache_control.is_some_and(|it| it.disable_internal_cache != vk::FALSE));
    let drawing = DrawingOptions::new(own, |it| extensions.contains(it), |it| enabled.contains(it));
    let mut context = new_context(physical, &gpu, &enabled, info)?;
    let faults = crate::fault::Faults::new(&gpu, &enabled, &mut context)?;
    let state = Arc::new(DeviceState {
        structures: scoria_bvh::Builder::new(&gpu),
        physical: physical.clone(),
        context: Arc::new(context),
        compiler: Compiler::new(gpu.card),
        gpu,
        drawing,
        extensions,
        features,
        robustness: crate::pipeline::robustness::of_features(
            asked_features(info).robust_buffer_access != 0,
            |feature| enabled.contains(feature),
        ),
        faults,
        may_keep_mappings: enabled.contains("memory_unmap_reserve"),
        bindings: enabled
            .contains("report_address_binding")
            .then(|| Bindings::new(&physical.messengers)),
        memory_listeners: MemoryListeners::of(info),
        keeps_within_heaps: info.find::<vk::DeviceMemoryOverallocationCreateInfoAMD>().is_some_and(
            |it| it.overallocation_behavior == vk::MemoryOverallocationBehaviorAMD::DISALLOWED,
        ),
        enabled_features: enabled,
        parts: Default::default(),
        registered_borders: Default::default(),
        private_data_slots: 0.into(),
    });
    let queues = (0..=physical.families().len()).map(|_| Vec::new()).collect();
    let mut device = Owned::new(Device { queues, state, allocator }, allocator)?;
    device.memory_listeners.iter().for_each(|listeners| listeners.watch(&device, device.handle()));
    for asked in info.queues() {
        // A family is listed once for each set of flags, and its queues take its rings in turn.
        let (family, flags) = (asked.queue_family_index, asked.flags);
        for _ in 0..asked.queue_count {
            let ring = device.queues[family as usize].len() as u32;
            let queue =
                Queue::new(&device.state, &device.context, physical.family(family), ring, flags)?;
            device.queues[family as usize].push(Owned::new(queue, allocator)?);
        }
    }
    out.write(device.into_handle());
    Ok(())
}

fn destroy_device(_: Option<Owned<Device>>, _: Allocator) {}

fn find_queue(
    device: &Device,
    family: u32,
    flags: vk::DeviceQueueCreateFlags,
    index: u32,
) -> vk::Queue {
    let mut alike = device.queues[family as usize].iter().filter(|queue| queue.flags == flags);
    alike.nth(index as usize).map(Owned::handle).unwrap_or_default()
}

fn get_queue(device: &Device, family: u32, index: u32, out: Out<vk::Queue>) {
    out.write(find_queue(device, family, Default::default(), index));
}

fn get_queue2(device: &Device, info: &In<vk::DeviceQueueInfo2>, out: Out<vk::Queue>) {
    out.write(find_queue(device, info.queue_family_index, info.flags, info.queue_index));
}

fn wait_idle(device: &Device) -> Result {
    device.queues.iter().flatten().try_for_each(|queue| queue.wait_idle())
}

/// A group has one device, which is its own peer.
fn get_peer_features(
    _: &Device,
    _heap: u32,
    _local: u32,
    _remote: u32,
    out: Out<vk::PeerMemoryFeatureFlags>,
) {
    use vk::PeerMemoryFeatureFlags as Peer;
    out.write(Peer::COPY_SRC | Peer::COPY_DST | Peer::GENERIC_SRC | Peer::GENERIC_DST);
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateDevice => create,
        PFN_vkDestroyDevice => destroy_device,
        PFN_vkDeviceWaitIdle => wait_idle,
        PFN_vkGetDeviceQueue => get_queue,
    }
    core(1, 1) {
        PFN_vkGetDeviceQueue2 => get_queue2,
    }
    promoted(1, 1, "VK_KHR_device_group") {
        PFN_vkGetDeviceGroupPeerMemoryFeatures => get_peer_features,
    }
}
