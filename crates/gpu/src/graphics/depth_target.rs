//! The registers that point the depth block at an image.

use std::ops::Range;

use scoria_hw::pm4::{LoadContextRegIndex, LoadOffset};
use scoria_hw::regs::*;
use scoria_surface::SwizzleMode;

use crate::stream::{Emit, Stream, address_registers};
use crate::{Flush, Form, Surface};

pub(crate) const RENDER_OVERRIDES: DB_RENDER_OVERRIDE2 =
    DB_RENDER_OVERRIDE2::ZERO.with_centroid_computation_mode(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepthTarget {
    depth_base: [u32; 2],
    stencil_base: [u32; 2],
    view: DB_DEPTH_VIEW,
    size: DB_DEPTH_SIZE_XY,
    pub(super) depth_info: DB_Z_INFO,
    pub(super) stencil_info: DB_STENCIL_INFO,
    htile: Option<Htile>,
    pub(super) flush_after: Flush,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Htile {
    base: [u32; 2],
    cleared_depth_address: u64,
    has_stencil_bits: bool,
}

impl DepthTarget {
    /// Depth of two bytes is normalised, and of four is floating-point. `None` with neither plane.
    pub fn new(
        depth: Option<Surface>,
        stencil: Option<Surface>,
        level: u32,
        layers: Range<u32>,
    ) -> Option<DepthTarget> {
        let either = depth.or(stencil)?;
        let image = either.layout.description();
        let format = match depth.map(|depth| depth.layout.description().element_bytes) {
            None => ZFormat::Z_INVALID,
            Some(2) => ZFormat::Z_16,
            Some(_) => ZFormat::Z_32_FLOAT,
        };
        let last = layers.end - 1;
        let iterates_256 = either.generation.features().depth_iterates_256;
        Some(DepthTarget {
            depth_base: address_registers(either.address),
            stencil_base: address_registers(stencil.unwrap_or(either).address),
            view: DB_DEPTH_VIEW::ZERO
                .with_slice_start(layers.start)
                .with_slice_start_hi(layers.start >> 11)
                .with_slice_max(last)
                .with_slice_max_hi(last >> 11)
                .with_mipid(level),
            size: DB_DEPTH_SIZE_XY::ZERO
                .with_x_max(image.extent[0] - 1)
                .with_y_max(image.extent[1] - 1),
            depth_info: DB_Z_INFO::ZERO
                .with_format(format)
                .with_num_samples(image.samples.ilog2())
                .with_sw_mode(image.mode as u32)
                .with_maxmip(image.levels - 1)
                .with_iterate_256(iterates_256),
            stencil_info: DB_STENCIL_INFO::ZERO
                .with_format(StencilFormat(stencil.is_some().into()))
                .with_sw_mode(stencil.unwrap_or(either).layout.description().mode as u32)
                .with_tile_stencil_disable(true)
                .with_iterate_256(iterates_256),
            htile: either.metadata.map(|metadata| Htile {
                base: address_registers(metadata.base(either.address)),
                cleared_depth_address: metadata.cleared_depth_address(either.address),
                has_stencil_bits: metadata.keys.has_stencil_bits(),
            }),
            flush_after: either.flush_after(level, Flush::DEPTH),
        })
    }

    /// One with no memory, for draws that have no depth or stencil test.
    pub(super) fn untested([width, height]: [u32; 2]) -> DepthTarget {
        DepthTarget {
            depth_base: [0; 2],
            stencil_base: [0; 2],
            view: DB_DEPTH_VIEW::ZERO,
            size: DB_DEPTH_SIZE_XY::ZERO.with_x_max(width - 1).with_y_max(height - 1),
            depth_info: DB_Z_INFO::ZERO
                .with_format(ZFormat::Z_16)
                .with_sw_mode(SwizzleMode::Z64KX as u32),
            stencil_info: DB_STENCIL_INFO::ZERO,
            htile: None,
            flush_after: Flush::empty(),
        }
    }

    /// Whether the depth block uses keys that have room for shading rates.
    pub(crate) fn can_hold_rates(&self) -> bool {
        self.htile.is_some_and(|htile| htile.has_stencil_bits)
    }

    /// The target while the planes that are tested have some form.
    #[must_use]
    pub fn written_in(self, form: Form) -> DepthTarget {
        DepthTarget { htile: self.htile.filter(|_| form != Form::Plain), ..self }
    }

    /// As binning counts them, with one for the metadata of depth.
    pub(super) fn pixel_bytes(&self) -> u32 {
        (5 + self.stencil_info.format().0) << self.depth_info.num_samples()
    }

    pub(super) fn load_cleared_depth(&self, stream: &mut Stream) {
        if let Some(Htile { cleared_depth_address: address, .. }) = self.htile {
            let offset = LoadOffset(Space::Context.offset(DB_DEPTH_CLEAR::ADDRESS));
            stream.emit(&LoadContextRegIndex { address, offset, count: 1 }.encode());
        }
    }

    /// With the settings under which texture units can read HTILE, from Mesa's `ac_descriptors.c`.
    fn compressed_infos(&self) -> [u32; 2] {
        let (depth, stencil) = (self.depth_info, self.stencil_info);
        let (is_multisampled, has_stencil) = (depth.num_samples() != 0, stencil.format().0 != 0);
        let most_planes = if is_multisampled && depth.format() == ZFormat::Z_16 { 2 } else { 4 };
        let depth = depth
            .with_tile_surface_enable(true)
            .with_zrange_precision(true)
            .with_decompress_on_n_zplanes(most_planes + 1)
            .with_iterate_flush(true)
            .with_iterate_256(is_multisampled || depth.iterate_256());
        let stencil = stencil
            .with_tile_stencil_disable(!self.can_hold_rates())
            .with_iterate_flush(has_stencil)
            .with_iterate_256(depth.iterate_256());
        [depth.0, stencil.0]
    }

    pub(super) fn emit(&self, stream: &mut impl Emit) {
        let ([z, z_high], [s, s_high]) = (self.depth_base, self.stencil_base);
        stream.set(self.view);
        stream.set(self.size);
        let mut infos = [self.depth_info.0, self.stencil_info.0];
        if let Some(Htile { base: [low, high], .. }) = self.htile {
            infos = self.compressed_infos();
            stream.set(DB_HTILE_DATA_BASE(low));
            stream.set(DB_HTILE_DATA_BASE_HI(high));
            let has_many_samples = self.depth_info.num_samples() >= 2;
            stream.set(RENDER_OVERRIDES.with_decompress_z_on_flush(has_many_samples));
        }
        // Each plane has an address to read and one to write.
        stream.set_from::<DB_Z_INFO>(0, &[infos[0], infos[1], z, s, z, s]);
        stream.set_from::<DB_Z_READ_BASE_HI>(0, &[z_high, s_high, z_high, s_high]);
    }
}
