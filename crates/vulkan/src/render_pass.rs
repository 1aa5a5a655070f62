//! Render passes and framebuffers. The runtime lowers each subpass to a barrier and a rendering.

use ash::vk;
use scoria_runtime::rendering::{AttachmentFormats, Rendering};
use scoria_runtime::{Allocator, In, Object, Out, Ref, entry_points};

use crate::command::CommandBuffer;
use crate::command::rendering::GRANULARITY;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::image::ImageView;

pub struct RenderPass(scoria_runtime::render_pass::RenderPass);

impl Object for RenderPass {
    type Handle = vk::RenderPass;
}

impl RenderPass {
    pub fn formats(&self, subpass: u32) -> AttachmentFormats {
        self.0.subpasses[subpass as usize].formats
    }
}

pub struct Framebuffer {
    attachments: Vec<Ref<ImageView>>,
    layers: u32,
}

impl Object for Framebuffer {
    type Handle = vk::Framebuffer;
}

/// A render pass between its begin and its end.
pub struct PassInstance {
    pass: Ref<RenderPass>,
    views: smallvec::SmallVec<[Ref<ImageView>; 8]>,
    layers: u32,
    area: vk::Rect2D,
    clear_values: smallvec::SmallVec<[vk::ClearValue; 8]>,
    subpass: usize,
}

impl PassInstance {
    fn rendering(&self) -> Rendering<Ref<ImageView>> {
        self.pass.0.subpasses[self.subpass].rendering(
            &self.views,
            &self.clear_values,
            self.area,
            self.layers,
        )
    }
}

impl CommandBuffer {
    fn begin_subpass(&mut self, instance: PassInstance) {
        self.recorder.barrier(&instance.pass.0.subpasses[instance.subpass].barrier);
        self.begin_rendering(&instance.rendering());
        self.pass = Some(instance);
    }

    fn end_subpass(&mut self) -> PassInstance {
        let instance = self.pass.take().expect("a render pass has begun");
        self.end_rendering(&instance.rendering());
        instance
    }
}

fn create_pass(
    device: &Device,
    info: &In<vk::RenderPassCreateInfo>,
    allocator: Allocator,
    out: Out<vk::RenderPass>,
) -> Result {
    device.create(RenderPass(scoria_runtime::render_pass::RenderPass::new(info)), allocator, out)
}

fn get_granularity(_: &Device, _: &RenderPass, out: Out<vk::Extent2D>) {
    out.write(GRANULARITY);
}

fn create_framebuffer(
    device: &Device,
    info: &In<vk::FramebufferCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Framebuffer>,
) -> Result {
    let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
    let attachments =
        if is_imageless { Vec::new() } else { info.attachments().iter().map(In::get).collect() };
    device.create(Framebuffer { attachments, layers: info.layers }, allocator, out)
}

fn begin(buffer: &mut CommandBuffer, info: &In<vk::RenderPassBeginInfo>, _: vk::SubpassContents) {
    let group = info.find::<vk::DeviceGroupRenderPassBeginInfo>();
    let framebuffer: Ref<Framebuffer> = info.object(|info| &info.framebuffer);
    let given = info
        .find::<vk::RenderPassAttachmentBeginInfo>()
        .map_or(&[][..], |given| given.attachments());
    buffer.begin_subpass(PassInstance {
        pass: info.object(|info| &info.render_pass),
        // Only an imageless framebuffer, which has no views, is given any.
        views: framebuffer.attachments.iter().copied().chain(given.iter().map(In::get)).collect(),
        layers: framebuffer.layers,
        area: *group.and_then(|group| group.areas().first()).unwrap_or(&info.render_area),
        clear_values: info.clear_values().into(),
        subpass: 0,
    });
}

fn next(buffer: &mut CommandBuffer, _: vk::SubpassContents) {
    let mut instance = buffer.end_subpass();
    instance.subpass += 1;
    buffer.begin_subpass(instance);
}

fn end(buffer: &mut CommandBuffer) {
    let instance = buffer.end_subpass();
    buffer.recorder.barrier(&instance.pass.0.end_barrier);
}

fn create_pass2(
    device: &Device,
    info: &In<vk::RenderPassCreateInfo2>,
    allocator: Allocator,
    out: Out<vk::RenderPass>,
) -> Result {
    device.create(RenderPass(scoria_runtime::render_pass::RenderPass::new2(info)), allocator, out)
}

fn begin2(
    buffer: &mut CommandBuffer,
    info: &In<vk::RenderPassBeginInfo>,
    subpass: &In<vk::SubpassBeginInfo>,
) {
    begin(buffer, info, subpass.contents);
}

fn next2(
    buffer: &mut CommandBuffer,
    subpass: &In<vk::SubpassBeginInfo>,
    _: &In<vk::SubpassEndInfo>,
) {
    next(buffer, subpass.contents);
}

fn end2(buffer: &mut CommandBuffer, _: &In<vk::SubpassEndInfo>) {
    end(buffer);
}

entry_points! {
    promoted(1, 2, "VK_KHR_create_renderpass2") {
        PFN_vkCreateRenderPass2 => create_pass2,
        PFN_vkCmdBeginRenderPass2 => begin2,
        PFN_vkCmdNextSubpass2 => next2,
        PFN_vkCmdEndRenderPass2 => end2,
    }
    core(1, 0) {
        PFN_vkCreateRenderPass => create_pass,
        PFN_vkDestroyRenderPass => destroy::<RenderPass>,
        PFN_vkGetRenderAreaGranularity => get_granularity,
        PFN_vkCreateFramebuffer => create_framebuffer,
        PFN_vkDestroyFramebuffer => destroy::<Framebuffer>,
        PFN_vkCmdBeginRenderPass => begin,
        PFN_vkCmdNextSubpass => next,
        PFN_vkCmdEndRenderPass => end,
    }
}
