//! Render passes and framebuffers. The runtime lowers each subpass to a barrier and a rendering.

use ash::vk;
use scoria_cmd::{OutputFormats, Targets};
use scoria_hw::regs::ZFormat;
use scoria_runtime::rendering::{AttachmentFormats, Rendering};
use scoria_runtime::{Allocator, In, Object, Out, Ref, entry_points};

use crate::command::CommandBuffer;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::image::ImageView;
use crate::{format, meta};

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
    framebuffer: Ref<Framebuffer>,
    area: vk::Rect2D,
    clear_values: smallvec::SmallVec<[vk::ClearValue; 8]>,
    subpass: usize,
}

impl PassInstance {
    fn rendering(&self) -> Rendering<Ref<ImageView>> {
        let Framebuffer { attachments, layers } = &*self.framebuffer;
        self.pass.0.subpasses[self.subpass].rendering(
            attachments,
            &self.clear_values,
            self.area,
            *layers,
        )
    }
}

impl CommandBuffer {
    /// For a secondary command buffer, which does not know the attachments themselves.
    pub fn inherit_rendering(&mut self, formats: AttachmentFormats) {
        self.formats = formats;
        self.recorder.inherit_targets(&OutputFormats {
            colors: formats.colors.map(format::color),
            depth: match formats.depth {
                vk::Format::UNDEFINED => ZFormat::Z_INVALID,
                vk::Format::D16_UNORM | vk::Format::D16_UNORM_S8_UINT => ZFormat::Z_16,
                _ => ZFormat::Z_32_FLOAT,
            },
            stencil: formats.stencil != vk::Format::UNDEFINED,
            view_mask: formats.view_mask,
        });
    }

    fn begin_rendering(&mut self, rendering: &Rendering<Ref<ImageView>>) {
        self.formats = rendering.formats;
        self.recorder.set_targets(&Targets {
            colors: rendering.colors.map(|color| color?.view.color_target),
            depth: rendering.depth.or(rendering.stencil).and_then(|depth| depth.view.depth_target),
            area: rendering.area,
            view_mask: rendering.formats.view_mask,
        });
        meta::clear_on_load(self, rendering);
    }

    fn end_rendering(&mut self, rendering: &Rendering<Ref<ImageView>>) {
        self.formats = AttachmentFormats::default();
        self.recorder.clear_targets();
        meta::resolve_attachments(self, rendering);
    }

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
    out.write(vk::Extent2D { width: 1, height: 1 });
}

fn create_framebuffer(
    device: &Device,
    info: &In<vk::FramebufferCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Framebuffer>,
) -> Result {
    let attachments = info.attachments().iter().map(In::get).collect();
    device.create(Framebuffer { attachments, layers: info.layers }, allocator, out)
}

fn begin(buffer: &mut CommandBuffer, info: &In<vk::RenderPassBeginInfo>, _: vk::SubpassContents) {
    let group = info.find::<vk::DeviceGroupRenderPassBeginInfo>();
    buffer.begin_subpass(PassInstance {
        pass: info.object(|info| &info.render_pass),
        framebuffer: info.object(|info| &info.framebuffer),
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

entry_points! {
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
