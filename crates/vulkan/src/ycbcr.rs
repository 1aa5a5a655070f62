//! Y'CbCr conversions. The texture unit knows nothing of them: a layout's immutable sampler takes
//! one to the compiler.

use ash::vk;
use scoria_pipeline::{YcbcrConversion, YcbcrModel, YcbcrSource};
use scoria_runtime::{Allocator, In, Object, Out, entry_points};

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::{ImageFormat, swizzle};

pub struct Conversion(pub YcbcrConversion);

impl Object for Conversion {
    type Handle = vk::SamplerYcbcrConversion;
}

fn create(
    device: &Device,
    info: &In<vk::SamplerYcbcrConversionCreateInfo>,
    allocator: Allocator,
    out: Out<vk::SamplerYcbcrConversion>,
) -> Result {
    let at = |plane, channel| YcbcrSource::Plane { plane, channel };
    let (planes, sources, bits, subsampling) = match ImageFormat::of(info.format) {
        Some(ImageFormat::Planar(planar)) => {
            let red = if planar.planes.len() == 2 { at(1, 1) } else { at(2, 0) };
            (
                planar.planes.len() as u8,
                [red, at(0, 0), at(1, 0), YcbcrSource::One],
                planar.bits,
                planar.subsampling,
            )
        }
        Some(ImageFormat::Color(texel)) => {
            (1, [0, 1, 2, 3].map(|channel| at(0, channel)), texel.format.info().bits[0], [1, 1])
        }
        _ => return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED.into()),
    };
    let offsets = [info.x_chroma_offset, info.y_chroma_offset];
    let conversion = YcbcrConversion {
        planes,
        sources: swizzle(sources, info.components, YcbcrSource::Zero, YcbcrSource::One),
        bits,
        model: match info.ycbcr_model {
            vk::SamplerYcbcrModelConversion::YCBCR_IDENTITY => YcbcrModel::Identity,
            vk::SamplerYcbcrModelConversion::YCBCR_709 => YcbcrModel::Bt709,
            vk::SamplerYcbcrModelConversion::YCBCR_601 => YcbcrModel::Bt601,
            vk::SamplerYcbcrModelConversion::YCBCR_2020 => YcbcrModel::Bt2020,
            _ => YcbcrModel::Rgb,
        },
        narrow_range: info.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW,
        cosited: [0, 1]
            .map(|axis| subsampling[axis] > 1 && offsets[axis] == vk::ChromaLocation::COSITED_EVEN),
    };
    device.create(Conversion(conversion), allocator, out)
}

entry_points! {
    promoted(1, 1, "VK_KHR_sampler_ycbcr_conversion") {
        PFN_vkCreateSamplerYcbcrConversion => create,
        PFN_vkDestroySamplerYcbcrConversion => destroy::<Conversion>,
    }
}
