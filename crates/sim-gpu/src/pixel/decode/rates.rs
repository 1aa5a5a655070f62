//! The registers of shading rates.

use scoria_hw::chip::Chip;
use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use scoria_surface::{Description, Dimension};

use super::depth::depth_binding;
use crate::pixel::export::ExportState;
use crate::pixel::rates::{Combiners, RateState, TileBinding};
use crate::pixel::surface::Binding;
use crate::raster::{Rate, RateCoding};
use crate::registers::Registers;

/// `None` if no pixel can be coarse.
pub fn decode(
    registers: &Registers,
    chip: Chip,
    exports: &ExportState,
) -> Result<Option<RateState>, Fault> {
    // RADV reports that such shaders get single pixels, and leaves that to the chip.
    let exports_tested = exports.has_depth || exports.has_stencil;
    if exports.has_mask || exports_tested && chip.bugs().coarse_pixels_cannot_export_depth {
        return Ok(None);
    }
    let combiners = combiners(registers)?;
    let tiles = if combiners.tile == VrsCombiner::PASSTHRU { None } else { tiles(registers)? };
    // No combiner makes a rate finer for a coarser input.
    let [vertex, primitive, tile] = [
        registers.get::<PA_CL_VS_OUT_CNTL>().use_vtx_vrs_rate(),
        registers.get::<VGT_DRAW_PAYLOAD_CNTL>().en_prim_payload(),
        tiles.is_some(),
    ]
    .map(|is_given| Rate([is_given; 2]));
    if combiners.apply([vertex, primitive], tile) == Rate::FINE {
        return Ok(None);
    }
    let packs_masks = registers.get::<PA_CL_VRS_CNTL>().expose_vrs_pixels_mask();
    let reads_mask = registers.get::<SPI_PS_INPUT_ENA>().sample_coverage_ena();
    crate::refuse(&[(
        packs_masks && reads_mask,
        "a coverage mask for each pixel of a coarse one",
    )])?;
    Ok(Some(RateState { combiners, tiles }))
}

fn combiners(registers: &Registers) -> Result<Combiners, Fault> {
    let (modes, outputs) =
        (registers.get::<PA_CL_VRS_CNTL>(), registers.get::<PA_CL_VS_OUT_CNTL>());
    let unless = |is_bypassed, mode| if is_bypassed { VrsCombiner::PASSTHRU } else { mode };
    let draw = registers.get::<GE_VRS_RATE>();
    let combiners = Combiners {
        // radeonsi never sets the rate.
        draw: match registers.get::<VGT_DRAW_PAYLOAD_CNTL>().en_vrs_rate() {
            true => Rate::of([draw.rate_x(), draw.rate_y()]),
            false => Rate::FINE,
        },
        vertex: unless(outputs.bypass_vtx_rate_combiner(), modes.vertex_rate_combiner_mode()),
        primitive: unless(
            outputs.bypass_prim_rate_combiner(),
            modes.primitive_rate_combiner_mode(),
        ),
        tile: modes.htile_rate_combiner_mode(),
        samples: modes.sample_iter_combiner_mode(),
        last: if registers.generation.features().rate_image.is_some() {
            let last = registers.get::<PA_SC_VRS_OVERRIDE_CNTL>();
            (
                last.vrs_override_rate_combiner_mode(),
                RateCoding::HeightFirst.decode(last.vrs_rate()),
            )
        } else {
            let last = registers.get::<DB_VRS_OVERRIDE_CNTL>();
            (
                last.vrs_override_rate_combiner_mode(),
                Rate::of([last.vrs_override_rate_x(), last.vrs_override_rate_y()]),
            )
        },
    };
    let Combiners { vertex, primitive, tile, samples, last, .. } = combiners;
    match [vertex, primitive, tile, samples, last.0]
        .iter()
        .find(|it| it.0 > VrsCombiner::SATURATE.0)
    {
        Some(mode) => Err(Fault::illegal(format!("shading rate combiner {mode:?}"))),
        None => Ok(combiners),
    }
}

fn tiles(registers: &Registers) -> Result<Option<TileBinding>, Fault> {
    let Some(mode) = registers.generation.features().rate_image else {
        let encoding = registers.get::<DB_HTILE_SURFACE>().vrs_htile_encoding(registers.generation);
        let info = registers.get::<DB_Z_INFO>();
        if encoding == VrsHtileEncoding::DISABLE || !info.tile_surface_enable() {
            return Ok(None);
        }
        crate::refuse(&[(
            encoding != VrsHtileEncoding::FOUR_BITS,
            "this encoding of rates in HTILE",
        )])?;
        let base = registers.address::<DB_HTILE_DATA_BASE, DB_HTILE_DATA_BASE_HI>(0);
        return Ok(Some(TileBinding::Htile(depth_binding(registers)?, base)));
    };
    let control = registers.get::<PA_SC_VRS_OVERRIDE_CNTL>();
    crate::refuse(&[(control.rate_hint_write_back_enable(), "writing shading rates back")])?;
    let size = registers.get::<PA_SC_VRS_RATE_SIZE_XY>();
    Ok(control.vrs_surface_enable().then(|| {
        TileBinding::Image(Binding {
            description: Description {
                mode,
                dimension: Dimension::D2,
                element_bytes: 1,
                extent: [size.x_max() + 1, size.y_max() + 1, 1],
                layers: 1,
                levels: 1,
                samples: 1,
                pitch: None,
            },
            base: registers.address::<PA_SC_VRS_RATE_BASE, PA_SC_VRS_RATE_BASE_EXT>(0),
            level: 0,
            slices: [0; 2],
        })
    }))
}
