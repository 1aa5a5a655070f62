//! Command buffers: their life cycle here, and the commands that they record in the modules.

pub mod barrier;
pub mod dependency;
pub mod feedback;
pub mod pool;
pub mod push_constants;
pub mod rendering;
pub mod state;
pub mod work;

use std::sync::{Arc, OnceLock};

use ash::vk;
use scoria_gpu::{Counters, Family, Recorder};
use scoria_runtime::private_data::PrivateData;
use scoria_runtime::rendering::AttachmentFormats;
use scoria_runtime::{Count, Exclusive, In, Object, entry_points};

use crate::descriptor::push::PushedSets;
use crate::device::DeviceState;
use crate::error::{Error, Result};
use crate::graphics_state::Translate;
use crate::meta::Resolves;
use crate::pipeline::object::BoundObjects;
use crate::pipeline::rays::commands::BoundRays;
use crate::pipeline::shaders::BoundShaders;
use crate::render_pass::{PassProgress, RenderPass};

pub struct CommandBuffer {
    pub device: Arc<DeviceState>,
    pub recorder: Recorder,
    /// Those of the current or the inherited subpass.
    pub formats: AttachmentFormats,
    pub pass: PassProgress,
    pub shaders: BoundShaders,
    pub objects: BoundObjects,
    pub rays: BoundRays,
    /// What is left for the end of the current rendering or subpass.
    pub resolves: Resolves,
    pub pushed: PushedSets,
    /// The address of each.
    pub descriptor_buffers: [u64; scoria_binary::MAX_SETS],
    /// Only under `SCORIA_DEBUG=markers`.
    pub trail: Option<Box<crate::debug::Trail>>,
    /// Empty but under `SCORIA_DEBUG=checks`.
    pub unstored: Vec<crate::debug::Unstored>,
    is_primary: bool,
    /// The first failure since recording began.
    error: OnceLock<Error>,
}

impl Object for CommandBuffer {
    type Handle = vk::CommandBuffer;

    fn poison(&self) {
        self.fail(vk::Result::ERROR_UNKNOWN);
    }
}

// SAFETY: every command that has a command buffer as a parameter has it externally synchronised.
unsafe impl Exclusive for CommandBuffer {
    fn announce(&mut self, own: &PrivateData, command: &str) {
        self.mark(own, command);
    }
}

impl CommandBuffer {
    pub fn new(device: &Arc<DeviceState>, family: Family, is_primary: bool) -> CommandBuffer {
        let recorder = Recorder::new(&device.gpu, family, is_primary);
        CommandBuffer {
            device: device.clone(),
            recorder,
            formats: Default::default(),
            pass: Default::default(),
            shaders: BoundShaders::default(),
            objects: BoundObjects::default(),
            rays: BoundRays::default(),
            resolves: Default::default(),
            pushed: Default::default(),
            descriptor_buffers: [0; _],
            trail: None,
            unstored: Vec::new(),
            is_primary,
            error: OnceLock::new(),
        }
    }

    /// Keeps `error` for `vkEndCommandBuffer`, unless there has been one already.
    pub fn fail(&self, error: impl Into<Error>) {
        self.error.get_or_init(|| error.into());
    }

    pub fn status(&self) -> Result {
        self.error.get().map_or(Ok(()), |&error| Err(error))
    }

    /// Also makes it ready to record. Memory is kept for that unless `release`.
    pub fn reset(&mut self, release: bool) {
        self.recorder.reset(release);
        self.unstored.clear();
        self.bind_shaders(None);
        (self.objects, self.rays) = Default::default();
        (self.formats, self.pass, self.resolves, self.error) = Default::default();
    }

    pub fn end(&mut self) -> Result {
        self.recorder.finish()?;
        self.status()
    }

    fn inherit(
        &mut self,
        info: &In<vk::CommandBufferInheritanceInfo>,
        usage: vk::CommandBufferUsageFlags,
    ) {
        if usage.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE) {
            self.inherit_rendering(match info.optional::<RenderPass>(|info| &info.render_pass) {
                Some(pass) => pass.formats(info.subpass),
                None => AttachmentFormats::inherited(info),
            });
            // A pipeline brings the same locations with it, but shader objects bring none.
            if let Some(locations) = info.find::<vk::RenderingAttachmentLocationInfoKHR>() {
                self.recorder.state.set_color_locations(locations.translate());
            }
        }
        self.inherit_heaps(info);
        let mut counters = Counters::empty();
        counters.set(Counters::OCCLUSION, info.occlusion_query_enable != 0);
        counters.set(Counters::STATISTICS, !info.pipeline_statistics.is_empty());
        self.recorder.inherit_counters(counters);
    }
}

fn begin(buffer: &mut CommandBuffer, info: &In<vk::CommandBufferBeginInfo>) -> vk::Result {
    buffer.reset(false);
    if !buffer.is_primary {
        // SAFETY: VUID-vkBeginCommandBuffer-commandBuffer-00051; a primary ignores the pointer.
        buffer.inherit(unsafe { In::new(&*info.p_inheritance_info) }, info.flags);
    }
    vk::Result::SUCCESS
}

fn reset(buffer: &mut CommandBuffer, flags: vk::CommandBufferResetFlags) -> vk::Result {
    buffer.reset(flags.contains(vk::CommandBufferResetFlags::RELEASE_RESOURCES));
    vk::Result::SUCCESS
}

fn execute(buffer: &mut CommandBuffer, _: Count, secondaries: &[In<vk::CommandBuffer>]) {
    for secondary in secondaries {
        buffer.recorder.execute(&secondary.get::<CommandBuffer>().recorder);
    }
}

/// A group has one device, so there is one valid mask.
fn set_device_mask(_: &mut CommandBuffer, _mask: u32) {}

entry_points! {
    core(1, 0) {
        PFN_vkBeginCommandBuffer => begin,
        PFN_vkEndCommandBuffer => CommandBuffer::end,
        PFN_vkResetCommandBuffer => reset,
        PFN_vkCmdExecuteCommands => execute,
    }
    promoted(1, 1, "VK_KHR_device_group") {
        PFN_vkCmdSetDeviceMask => set_device_mask,
    }
}
