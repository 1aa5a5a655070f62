//! Blits and resolves: the transfers that filter texels and convert their format.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use scoria_cmd::Flush;
use scoria_runtime::in_default_float_mode;
use scoria_runtime::rendering::{Attachment, Clear, Rendering};
use smallvec::SmallVec;

use super::attachments::{self, layer_runs};
use super::clear::depth_stencil_words;
use super::transfer::{Destination, Place, Source, layer_count, region_extent, transfer};
use crate::command::CommandBuffer;
use crate::image::{AttachmentView, Image, Plane};
use crate::sampler::sampler_descriptor;

/// For each axis, where a box starts and ends. It is mirrored if the end comes first.
fn spans(
    plane: &Plane,
    layers: &vk::ImageSubresourceLayers,
    [a, b]: [vk::Offset3D; 2],
) -> [[i32; 2]; 3] {
    let first = layers.base_array_layer as i32;
    let z = if plane.is_volume() {
        [a.z, b.z]
    } else {
        [first, first + layer_count(plane, layers) as i32]
    };
    [[a.x, b.x], [a.y, b.y], z]
}

fn blit_plane(
    commands: &mut CommandBuffer,
    source: &Plane,
    destination: &Plane,
    region: &vk::ImageBlit2,
    filter: vk::Filter,
) {
    let from = spans(source, &region.src_subresource, region.src_offsets);
    let to = spans(destination, &region.dst_subresource, region.dst_offsets);
    let extent = to.map(|[start, end]| start.abs_diff(end));
    if extent.contains(&0) {
        return;
    }
    let origin = to.map(|[start, end]| start.min(end) as u32);
    let level = region.src_subresource.mip_level;
    let (mut first, mut step) = ([0.0; 3], [0.0; 3]);
    for axis in 0..3 {
        let ([from, from_end], [to, to_end]) = (from[axis].map(f64::from), to[axis].map(f64::from));
        let scale = (from_end - from) / (to_end - to);
        let centre = from + (f64::from(origin[axis]) + 0.5 - to) * scale;
        let size = f64::from(source.level_extent(level)[axis]);
        (first[axis], step[axis]) = match axis == 2 && !source.is_volume() {
            true => (centre.floor() as f32, scale as f32),
            false => ((centre / size) as f32, (scale / size) as f32),
        };
    }
    let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let sampler = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .address_mode_u(clamp)
        .address_mode_v(clamp)
        .address_mode_w(clamp);
    let source = Place { plane: source, level, origin: [0; 3] };
    let destination = Place { plane: destination, level: region.dst_subresource.mip_level, origin };
    let source = Source::filtered(source, sampler_descriptor(&sampler), first, step);
    transfer(commands, source, Destination::converted(destination), extent);
}

pub(super) fn blit(
    commands: &mut CommandBuffer,
    source: &Image,
    destination: &Image,
    region: &vk::ImageBlit2,
    filter: vk::Filter,
) {
    let aspects = region.src_subresource.aspect_mask;
    for (source, destination) in
        source.planes_of(aspects).iter().zip(destination.planes_of(aspects))
    {
        in_default_float_mode(|| blit_plane(commands, source, destination, region, filter));
    }
}

pub(super) fn resolve(
    commands: &mut CommandBuffer,
    source: &Image,
    destination: &Image,
    region: &vk::ImageResolve2,
) {
    let from = Place::new(&source.planes[0], &region.src_subresource, region.src_offset);
    let to = Place::new(&destination.planes[0], &region.dst_subresource, region.dst_offset);
    let extent = region_extent(from.plane, region.extent, &region.src_subresource);
    let source = Source::resolved(from, vk::ResolveModeFlags::AVERAGE);
    transfer(commands, source, Destination::converted(to), extent);
}

/// The corner and extent of the render area in some layers of an attachment.
fn rendered_box(
    vk::Rect2D { offset, extent }: vk::Rect2D,
    view: &AttachmentView,
    aspect: vk::ImageAspectFlags,
    layers: Range<u32>,
) -> (Place<'_>, [u32; 3]) {
    let origin = [offset.x as u32, offset.y as u32, view.layers.start + layers.start];
    let place = Place { plane: view.plane(aspect), level: view.level, origin };
    (place, [extent.width, extent.height, layers.len() as u32])
}

type View = Arc<AttachmentView>;

/// What a rendering leaves for its end. Most leave nothing, and then no view is kept.
#[derive(Default)]
pub struct Resolves {
    area: vk::Rect2D,
    layers: u32,
    view_mask: u32,
    /// With the source and the destination of each.
    attachments: Vec<(vk::ImageAspectFlags, View, View, vk::ResolveModeFlags)>,
    /// As in [`Rendering::unresolved`].
    clears: Vec<(vk::ImageAspectFlags, View, Clear)>,
}

impl Resolves {
    pub fn plan(&mut self, rendering: &Rendering<&View>) {
        use vk::ImageAspectFlags as Aspect;
        (self.area, self.layers, self.view_mask) =
            (rendering.area, rendering.layers, rendering.formats.view_mask);
        let colors = rendering.colors.iter().map(|color| (Aspect::COLOR, color));
        let others = [(Aspect::DEPTH, &rendering.depth), (Aspect::STENCIL, &rendering.stencil)];
        for (aspect, attachment) in colors.chain(others) {
            let Some(Attachment { view, resolve: Some(to), resolve_mode, .. }) = *attachment else {
                continue;
            };
            let mode =
                if aspect == Aspect::COLOR { vk::ResolveModeFlags::AVERAGE } else { resolve_mode };
            if !mode.is_empty() {
                self.attachments.push((aspect, view.clone(), to.clone(), mode));
            }
        }
        for (aspect, unresolved) in
            [Aspect::DEPTH, Aspect::STENCIL].into_iter().zip(rendering.unresolved)
        {
            self.clears.extend(unresolved.map(|(view, clear)| (aspect, view.clone(), clear)));
        }
    }
}

/// Resolves the attachments that ask for it, as rendering ends.
///
/// The application synchronises with this as with the colour block, so the waits for a dispatch
/// are ours to add.
pub fn resolve_attachments(commands: &mut CommandBuffer) {
    if commands.resolves.attachments.is_empty() && commands.resolves.clears.is_empty() {
        return;
    }
    let mut resolves = std::mem::take(&mut commands.resolves);
    record_resolves(commands, &resolves);
    // The lists keep their room for the next rendering.
    resolves.attachments.clear();
    resolves.clears.clear();
    commands.resolves = resolves;
}

fn record_resolves(commands: &mut CommandBuffer, resolves: &Resolves) {
    let (drawn, dispatched): (SmallVec<[_; 2]>, SmallVec<[_; 2]>) = resolves
        .attachments
        .iter()
        .partition(|(_, source, destination, _)| attachments::can_resolve(source, destination));
    if !drawn.is_empty() {
        commands.recorder.flush(Flush::COLOR);
        for (_, source, destination, _) in drawn {
            attachments::resolve(commands, source, destination, resolves.area);
        }
        commands.recorder.flush(Flush::COLOR);
    }
    if dispatched.is_empty() && resolves.clears.is_empty() {
        return;
    }
    commands
        .recorder
        .flush(Flush::WAIT_PIXELS | Flush::COLOR | Flush::DEPTH | Flush::INVALIDATE_VECTOR);
    for &(aspect, ref source, ref destination, mode) in dispatched {
        for layers in layer_runs(resolves.view_mask, 0..resolves.layers) {
            let (from, extent) = rendered_box(resolves.area, source, aspect, layers.clone());
            let (to, _) = rendered_box(resolves.area, destination, aspect, layers);
            transfer(commands, Source::resolved(from, mode), Destination::converted(to), extent);
        }
    }
    for &(aspect, ref view, clear) in &resolves.clears {
        // SAFETY: the clear value of a depth or stencil attachment is a depth and a stencil.
        let value = unsafe { clear.value.depth_stencil };
        for layers in layer_runs(clear.view_mask, 0..resolves.layers) {
            let (to, extent) = rendered_box(resolves.area, view, aspect, layers);
            let source = Source::constant(depth_stencil_words(&value, to.plane));
            transfer(commands, source, Destination::converted(to), extent);
        }
    }
    commands.recorder.flush(Flush::WAIT_COMPUTE);
}
