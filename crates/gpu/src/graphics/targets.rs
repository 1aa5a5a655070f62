//! The targets that draws go to.

use scoria_hw::chip::Generation;
use scoria_hw::format::Format;
use scoria_hw::regs::*;
use scoria_surface::Layout;

use super::state::{MAX_COLOR_TARGETS, Rect};
use super::{ColorTarget, DepthTarget, Rates, Stale, binning, rates};
use crate::pairs::Gather;
use crate::stream::Emit;
use crate::{Flush, Gpu, Metadata, Recorder};

/// One plane of an image.
#[derive(Clone, Copy)]
pub struct Surface<'a> {
    pub generation: Generation,
    /// With the pipe XOR, if it has one.
    pub address: u64,
    pub layout: &'a Layout,
    pub metadata: Option<&'a Metadata>,
}

impl Surface<'_> {
    /// What `block` needs after it has drawn to a level, whatever barrier follows. That of GL2 is
    /// needed before it draws, too.
    pub(super) fn flush_after(&self, level: u32, block: Flush) -> Flush {
        match self.metadata {
            Some(metadata) if metadata.is_misaligned(level) => block | Flush::INVALIDATE_L2,
            // The block's cache of keys confuses levels (RADV's `radv_emit_fb_mip_change_flush`).
            Some(_) if self.layout.description().levels > 1 => block,
            _ => Flush::empty(),
        }
    }
}

/// Where draws go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Targets {
    pub colors: [Option<ColorTarget>; MAX_COLOR_TARGETS],
    pub depth: Option<DepthTarget>,
    /// From [`Recorder::attach_rates`].
    pub rates: Option<Rates>,
    /// No pixel outside it is touched.
    pub area: Rect,
    pub view_mask: u32,
    /// A draw averages the samples of the first colour target into the second, and shades nothing.
    pub resolves: bool,
}

/// What the rest of the state depends on in the targets. A secondary stream knows no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputFormats {
    pub colors: [Option<Format>; MAX_COLOR_TARGETS],
    pub depth: ZFormat,
    pub stencil: bool,
    pub view_mask: u32,
    pub resolves: bool,
}

impl OutputFormats {
    /// What a draw leaves to wait for.
    #[inline]
    pub(super) fn in_flight(&self) -> Flush {
        let mut flush = Flush::WAIT_DRAWS;
        flush.set(Flush::COLOR, self.colors != [None; _]);
        flush.set(Flush::DEPTH, self.stencil || self.depth != ZFormat::Z_INVALID);
        flush
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Output {
    pub formats: OutputFormats,
    /// `None` if they are inherited.
    targets: Option<Targets>,
    targets_dirty: bool,
    /// What the targets need when their use ends.
    flush_after: Flush,
}

impl Output {
    /// Whether there is an attachment of shading rates, if that is known.
    pub(super) fn has_rates(&self) -> Option<bool> {
        self.targets.as_ref().map(|targets| targets.rates.is_some())
    }
}

impl Recorder {
    pub fn set_targets(&mut self, targets: &Targets) {
        self.settle_keys();
        self.inherit_targets(&OutputFormats {
            colors: targets.colors.map(|target| target.map(|target| target.format)),
            depth: targets.depth.map_or(ZFormat::Z_INVALID, |target| target.depth_info.format()),
            stencil: targets
                .depth
                .is_some_and(|target| target.stencil_info.format() == StencilFormat::STENCIL_8),
            view_mask: targets.view_mask,
            resolves: targets.resolves,
        });
        self.output.targets_dirty |= self.output.targets.replace(*targets) != Some(*targets);
        let colors = targets.colors.iter().flatten().map(|target| target.flush_after);
        self.output.flush_after = colors.chain(targets.depth.map(|it| it.flush_after)).collect();
        self.flush(self.output.flush_after & Flush::INVALIDATE_L2);
        self.emitted.stale.set(Stale::SHADING_RATE, self.gpu.has_shading_rates);
    }

    /// For a secondary stream: the formats of the targets that its caller will have set.
    pub fn inherit_targets(&mut self, formats: &OutputFormats) {
        if std::mem::replace(&mut self.output.formats, *formats) != *formats {
            self.emitted.stale |= Stale::FORMATS;
        }
    }

    /// Ends the use of the targets. Their images may be destroyed, and streams may set others.
    pub fn clear_targets(&mut self) {
        self.inherit_targets(&OutputFormats::default());
        (self.output.targets, self.output.targets_dirty) = (None, false);
        let flush = std::mem::take(&mut self.output.flush_after);
        self.flush(flush);
    }

    pub(crate) fn restore_output(&mut self, saved: Output) {
        self.inherit_targets(&saved.formats);
        self.output.targets_dirty |= self.output.targets != saved.targets;
        self.output.targets = saved.targets;
        self.emitted.stale.set(Stale::SHADING_RATE, self.gpu.has_shading_rates);
        self.output.flush_after = saved.flush_after;
    }

    #[inline]
    pub(crate) fn emit_targets(&mut self) {
        if self.output.targets_dirty {
            self.output.targets_dirty = false;
            let (stream, gpu) = (&mut self.stream, &*self.gpu);
            self.output.targets.as_ref().inspect(|targets| {
                targets.depth.as_ref().inspect(|target| target.load_cleared_depth(stream));
                match gpu.card.chip.has_packed_register_pairs() {
                    true => targets.emit(&mut Gather::<_, true>::new(stream), gpu),
                    false => targets.emit(stream, gpu),
                }
            });
        }
    }
}

impl Targets {
    #[inline(never)]
    fn emit(&self, stream: &mut impl Emit, gpu: &Gpu) {
        let (card, chip) = (&gpu.card, gpu.card.chip);
        for (slot, target) in self.colors.iter().enumerate() {
            match target {
                Some(target) => target.emit(stream, slot),
                None => stream.set_at(slot, CB_COLOR_INFO::ZERO),
            }
        }
        match &self.depth {
            Some(target) => target.emit(stream),
            None => {
                let is_limit = chip.generation().features().null_depth_limits_samples;
                let info =
                    DB_Z_INFO::ZERO.with_num_samples(if is_limit { 8u32.ilog2() } else { 0 });
                stream.set_from::<DB_Z_INFO>(0, &[info.0, 0]);
            }
        }
        if gpu.has_rate_attachments {
            rates::emit_attachment(stream, self.rates, self.depth.as_ref());
        }
        if chip.bugs().waves_need_tile_limit {
            let samples = self.depth.map_or(1, |target| 1 << target.depth_info.num_samples());
            let tiles = chip.max_tiles_in_wave(samples).unwrap_or(0);
            let generation = chip.generation();
            stream.set(DB_RENDER_CONTROL::ZERO.with_max_allowed_tiles_in_wave(generation, tiles));
        }
        let color_bytes = self.colors.iter().flatten().map(ColorTarget::pixel_bytes).sum();
        stream.set(binning::control(
            card,
            color_bytes,
            self.depth.map_or(0, |it| it.pixel_bytes()),
        ));
        let (x, y) = (self.area.x as u32, self.area.y as u32);
        stream.set(PA_SC_SCREEN_SCISSOR_TL::ZERO.with_tl_x(x).with_tl_y(y));
        stream.set(
            PA_SC_SCREEN_SCISSOR_BR::ZERO
                .with_br_x(x + self.area.width)
                .with_br_y(y + self.area.height),
        );
    }
}
