//! The formats in which a pixel shader exports colours.

use scoria_hw::regs::ExportFormat;

use scoria_sim_mem::Fault;
use scoria_sim_shader::{Exported, Lanes};

/// Red, green, blue and alpha for each lane: the bits of floats, or integers.
pub type Colors = [Lanes; 4];

pub fn is_compressed(format: ExportFormat) -> bool {
    (ExportFormat::SPI_SHADER_FP16_ABGR.0..=ExportFormat::SPI_SHADER_SINT16_ABGR.0)
        .contains(&format.0)
}

/// Whether the first `lanes` of an export all hold one value.
#[inline(always)]
pub fn is_uniform(exported: &Exported, lanes: usize) -> bool {
    let used = if exported.compressed { 2 } else { 4 };
    exported.channels[..used].iter().all(|values| {
        values[..lanes].iter().fold(0, |differs, value| differs | (value ^ values[0])) == 0
    })
}

/// Widens the first `lanes` of an export. Components that the format lacks are 0, and alpha `one`.
#[inline(always)]
pub fn unpack(
    exported: &Exported,
    format: ExportFormat,
    one: u32,
    lanes: usize,
    colors: &mut Colors,
) -> Result<(), Fault> {
    if exported.compressed != is_compressed(format) {
        let message = format!("an export's COMPR bit does not suit {format:?}");
        return Err(Fault::illegal(message));
    }
    let channels = &exported.channels;
    let sources = match format {
        ExportFormat::SPI_SHADER_32_R => [Some(0), None, None, None],
        ExportFormat::SPI_SHADER_32_GR => [Some(0), Some(1), None, None],
        ExportFormat::SPI_SHADER_32_AR => [Some(0), None, None, Some(1)],
        ExportFormat::SPI_SHADER_32_ABGR => [Some(0), Some(1), Some(2), Some(3)],
        _ => {
            match format {
                ExportFormat::SPI_SHADER_FP16_ABGR => split(channels, lanes, colors, widen_half),
                ExportFormat::SPI_SHADER_UINT16_ABGR => split(channels, lanes, colors, |half| half),
                ExportFormat::SPI_SHADER_SINT16_ABGR => {
                    split(channels, lanes, colors, |half| half as i16 as u32);
                }
                ExportFormat::SPI_SHADER_UNORM16_ABGR => {
                    split(channels, lanes, colors, |half| {
                        (f32::from(half as u16) / 65535.0).to_bits()
                    });
                }
                ExportFormat::SPI_SHADER_SNORM16_ABGR => split(channels, lanes, colors, |half| {
                    (f32::from((half as i16).max(-32767)) / 32767.0).to_bits()
                }),
                _ => return Err(Fault::illegal(format!("colour export format {format:?}"))),
            }
            return Ok(());
        }
    };
    for (component, source) in sources.into_iter().enumerate() {
        match source {
            Some(channel) => colors[component] = channels[channel],
            None => colors[component].fill(if component == 3 { one } else { 0 }),
        }
    }
    Ok(())
}

/// Two components share each of the first two channels.
#[inline(always)]
fn split(channels: &Colors, lanes: usize, colors: &mut Colors, widen: impl Fn(u32) -> u32) {
    for (component, color) in colors.iter_mut().enumerate() {
        let shift = 16 * (component % 2);
        for (value, word) in color[..lanes].iter_mut().zip(&channels[component / 2]) {
            *value = widen(word >> shift & 0xffff);
        }
    }
}

/// Without branches, so that it is vectorised.
#[inline(always)]
fn widen_half(half: u32) -> u32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;
    let magnitude = (half & 0x7fff) << 13;
    let subnormal = f32::from_bits(magnitude + SMALLEST_NORMAL.to_bits()) - SMALLEST_NORMAL;
    let finite = if half & 0x7c00 == 0 { subnormal.to_bits() } else { magnitude + REBIAS };
    (if half & 0x7c00 == 0x7c00 { magnitude + 2 * REBIAS } else { finite }) | (half & 0x8000) << 16
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_half_widens_exactly() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (
                f32::from_bits(super::widen_half(bits.into())),
                half::f16::from_bits(bits).to_f32(),
            );
            assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan());
        }
    }
}
