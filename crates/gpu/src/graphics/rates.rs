//! Shading rates. A draw's rate is combined with its primitive's, and that with an attachment's.

use scoria_binary::HwStage;
use scoria_hw::pm4::Engine;
use scoria_hw::regs::*;

use super::raster::line_mode;
use super::state::{Combiner, GraphicsState, Items, LineMode, ShadingRate};
use super::{DepthTarget, RENDER_OVERRIDES};
use crate::flush::write_by;
use crate::stream::{Emit, address_registers};
use crate::{Gpu, Program, Recorder};

pub(super) const ITEMS: Items =
    Items::SHADING_RATE.union(Items::SAMPLES).union(Items::MIN_SAMPLE_SHADING);

/// Where the hardware finds the rate of each 8 by 8 pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rates {
    Image {
        address: u64,
        extent: [u32; 2],
    },
    /// In the depth target's own HTILE.
    DepthKeys,
    /// In an HTILE that says nothing else, for a depth target of this size if there is none.
    OwnKeys {
        address: u64,
        extent: [u32; 2],
    },
}

/// Writes what follows the depth target's own registers.
pub(super) fn emit_attachment(
    stream: &mut impl Emit,
    rates: Option<Rates>,
    depth: Option<&DepthTarget>,
) {
    let generation = stream.generation();
    if generation.features().rate_image.is_some() {
        stream.set(PA_SC_VRS_OVERRIDE_CNTL::ZERO.with_vrs_surface_enable(rates.is_some()));
    } else {
        let encoding =
            if rates.is_some() { VrsHtileEncoding::FOUR_BITS } else { VrsHtileEncoding::DISABLE };
        let surface = DB_HTILE_SURFACE::ZERO.with_full_cache(true).with_pipe_aligned(true);
        stream.set(surface.with_vrs_htile_encoding(generation, encoding));
        let is_plain = matches!(rates, Some(Rates::OwnKeys { .. }));
        stream.set(
            DB_RENDER_CONTROL::ZERO
                .with_depth_compress_disable(is_plain)
                .with_stencil_compress_disable(is_plain),
        );
    }
    match rates {
        Some(Rates::Image { address, extent: [width, height] }) => {
            let [low, high] = address_registers(address);
            let size = PA_SC_VRS_RATE_SIZE_XY::ZERO.with_x_max(width - 1).with_y_max(height - 1);
            stream.set_from::<PA_SC_VRS_RATE_BASE>(0, &[low, high, size.0]);
        }
        Some(Rates::OwnKeys { address, extent }) => {
            let stand_in = depth.is_none().then(|| DepthTarget::untested(extent));
            stand_in.inspect(|target| target.emit(stream));
            let target = depth.or(stand_in.as_ref()).expect("there is one or the other");
            let [low, high] = address_registers(address);
            stream.set(DB_HTILE_DATA_BASE(low));
            stream.set(DB_HTILE_DATA_BASE_HI(high));
            stream.set(RENDER_OVERRIDES);
            stream.set(target.depth_info.with_tile_surface_enable(true));
            stream.set(target.stencil_info.with_tile_stencil_disable(false));
        }
        Some(Rates::DepthKeys) | None => {}
    }
}

/// The most samples in a pixel of a fragment that has several pixels. Eight can hang RDNA 3, and RADV 26.2
/// does not offer them on RDNA 2 either.
pub const MAX_COARSE_SAMPLES: u32 = 4;

/// Whether each invocation must shade one pixel, or one sample.
fn needs_fine_shading(gpu: &Gpu, state: &GraphicsState, program: &Program) -> bool {
    let (bugs, control, needs) =
        (gpu.card.chip.bugs(), program.shader_control, program.pixel_needs);
    let exports_depth = control.z_export_enable() || control.stencil_test_val_export_enable();
    program.sample_shading
        || state.min_sample_shading > 0.0
        || needs.sample_mask
        || line_mode(state, program) == LineMode::Smooth
        || control.mask_export_enable()
        || exports_depth && bugs.coarse_pixels_cannot_export_depth
        || needs.interlock.is_some()
            && !gpu.card.generation().features().ordered_pixels_wait_for_event
        || state.samples > MAX_COARSE_SAMPLES
}

/// `None` is one pixel, whatever the primitive and the attachment say.
fn registers(rate: Option<ShadingRate>, program: &Program) -> (GE_VRS_RATE, PA_CL_VRS_CNTL) {
    let Some(ShadingRate { is_coarse: [x, y], combiners }) = rate else {
        return (
            GE_VRS_RATE::ZERO,
            PA_CL_VRS_CNTL::ZERO.with_sample_iter_combiner_mode(VrsCombiner::OVERRIDE),
        );
    };
    let [primitive, attachment] = combiners.map(|combiner| VrsCombiner(combiner as u32));
    let control = PA_CL_VRS_CNTL::ZERO.with_htile_rate_combiner_mode(attachment);
    let control = match program.stage {
        HwStage::Mesh => control.with_primitive_rate_combiner_mode(primitive),
        _ => control.with_vertex_rate_combiner_mode(primitive),
    };
    (GE_VRS_RATE::ZERO.with_rate_x(x.into()).with_rate_y(y.into()), control)
}

/// The same rate, where the attachment's is one pixel because there is none.
fn without_attachment(rate: ShadingRate) -> Option<ShadingRate> {
    let [primitive, attachment] = rate.combiners;
    let combiners = [primitive, Combiner::Keep];
    (!matches!(attachment, Combiner::Replace | Combiner::Min))
        .then_some(ShadingRate { combiners, ..rate })
}

impl Recorder {
    #[inline(never)]
    pub(super) fn emit_shading_rate(&mut self, program: &Program) {
        let attached = Some(self.state.shading_rate)
            .filter(|rate| *rate != ShadingRate::default())
            .filter(|_| !needs_fine_shading(&self.gpu, &self.state, program));
        let alone = attached.and_then(without_attachment);
        let has_attachment = self.output.has_rates();
        let (rate, control) =
            registers(if has_attachment == Some(true) { attached } else { alone }, program);
        self.stream.set(rate);
        self.stream.set(control);
        if has_attachment.is_none() && attached != alone && self.gpu.has_rate_attachments {
            // A secondary stream is not told whether there is an attachment. Its caller leaves word.
            const TWO_WRITES: usize = 6;
            let Some(word) = self.rate_word() else { return };
            let (rate, control) = registers(attached, program);
            self.asks_for_rates = true;
            self.stream.skip_unless(word, TWO_WRITES);
            self.stream.set(rate);
            self.stream.set(control);
        }
    }

    /// Comes before a secondary stream that asks whether there is an attachment of rates.
    pub(crate) fn answer_for_rates(&mut self) {
        match (self.output.has_rates(), self.rate_word()) {
            (Some(has_rates), Some(word)) => {
                write_by(&mut self.stream, Engine::PFP, word, &[has_rates.into()])
            }
            _ => self.asks_for_rates = true,
        }
    }

    fn rate_word(&mut self) -> Option<u64> {
        self.gpu.rate_word().map_err(|error| self.stream.fail(error)).ok()
    }
}
