//! The formats in which a pixel shader exports colours.

use scoria_hw::regs::ExportFormat;
use scoria_sim_lanes::{Lanes, each, splat, widen_halves};
use scoria_sim_mem::Fault;
use scoria_sim_shader::Exported;
use scoria_sim_texture::Texels;

#[inline]
pub fn is_compressed(format: ExportFormat) -> bool {
    (ExportFormat::SPI_SHADER_FP16_ABGR.0..=ExportFormat::SPI_SHADER_SINT16_ABGR.0)
        .contains(&format.0)
}

/// Widens an export to red, green, blue and alpha: the bits of floats, or integers. Components that
/// the format lacks are 0, and alpha `one`.
#[inline(always)]
pub fn unpack(
    exported: &Exported,
    format: ExportFormat,
    one: u32,
    colors: &mut Texels,
) -> Result<(), Fault> {
    if exported.compressed != is_compressed(format) {
        let message = format!("an export's COMPR bit does not suit {format:?}");
        return Err(Fault::illegal(message));
    }
    let [first, second, ..] = &exported.channels;
    match format {
        ExportFormat::SPI_SHADER_32_R => *colors = [*first, Lanes::ZERO, Lanes::ZERO, splat(one)],
        ExportFormat::SPI_SHADER_32_GR => *colors = [*first, *second, Lanes::ZERO, splat(one)],
        ExportFormat::SPI_SHADER_32_AR => *colors = [*first, Lanes::ZERO, Lanes::ZERO, *second],
        ExportFormat::SPI_SHADER_32_ABGR => *colors = exported.channels,
        ExportFormat::SPI_SHADER_FP16_ABGR => {
            [colors[0], colors[1]] = widen_halves(first);
            [colors[2], colors[3]] = widen_halves(second);
        }
        ExportFormat::SPI_SHADER_UINT16_ABGR => split(exported, colors, |half| half),
        ExportFormat::SPI_SHADER_SINT16_ABGR => split(exported, colors, |half| half as i16 as u32),
        ExportFormat::SPI_SHADER_UNORM16_ABGR => {
            split(exported, colors, |half| (f32::from(half as u16) / 65535.0).to_bits());
        }
        ExportFormat::SPI_SHADER_SNORM16_ABGR => split(exported, colors, |half| {
            (f32::from((half as i16).max(-32767)) / 32767.0).to_bits()
        }),
        _ => return Err(Fault::illegal(format!("colour export format {format:?}"))),
    }
    Ok(())
}

/// Two components share each of the first two channels.
#[inline(always)]
fn split(exported: &Exported, colors: &mut Texels, widen: impl Fn(u32) -> u32) {
    for (component, color) in colors.iter_mut().enumerate() {
        let (pairs, shift) = (&exported.channels[component / 2], 16 * (component % 2));
        *color = each(|lane| widen(pairs[lane] >> shift & 0xffff));
    }
}
