//! Samplers, and the Y'CbCr conversions that shaders carry out for them.

use ash::vk;
use scoria_cmd::CustomBorder;
use scoria_hw::descriptor::{
    BorderColor, CompareFunction, Filter, MipFilter, Reduction, SamplerDescriptor, Wrap,
};
use scoria_pipeline::{ImmutableSampler, YcbcrConversion, YcbcrModel, YcbcrSource};
use scoria_runtime::{Allocator, In, Object, Out, entry_points};

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::{ImageFormat, swizzle};
use crate::meta::clear::color_words;

pub struct Sampler {
    pub descriptor: [u32; 4],
    ycbcr: Option<YcbcrConversion>,
    _border: Option<CustomBorder>,
}

impl Object for Sampler {
    type Handle = vk::Sampler;
}

impl Sampler {
    pub fn immutable(&self) -> ImmutableSampler {
        ImmutableSampler { descriptor: self.descriptor, ycbcr: self.ycbcr }
    }
}

struct Conversion(YcbcrConversion);

impl Object for Conversion {
    type Handle = vk::SamplerYcbcrConversion;
}

fn wrap(mode: vk::SamplerAddressMode) -> Wrap {
    match mode {
        vk::SamplerAddressMode::MIRRORED_REPEAT => Wrap::Mirror,
        vk::SamplerAddressMode::CLAMP_TO_EDGE => Wrap::ClampToEdge,
        vk::SamplerAddressMode::CLAMP_TO_BORDER => Wrap::ClampToBorder,
        vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE => Wrap::MirrorOnceToEdge,
        _ => Wrap::Repeat,
    }
}

/// The hardware gives a border the number type of the image, so integer and float ones are alike.
fn border(color: vk::BorderColor) -> BorderColor {
    match color {
        vk::BorderColor::FLOAT_OPAQUE_BLACK | vk::BorderColor::INT_OPAQUE_BLACK => {
            BorderColor::OpaqueBlack
        }
        vk::BorderColor::FLOAT_OPAQUE_WHITE | vk::BorderColor::INT_OPAQUE_WHITE => {
            BorderColor::OpaqueWhite
        }
        _ => BorderColor::TransparentBlack,
    }
}

pub fn sampler_descriptor(info: &vk::SamplerCreateInfo) -> SamplerDescriptor {
    let anisotropy =
        if info.anisotropy_enable == vk::FALSE { 1 } else { info.max_anisotropy as u32 };
    let anisotropy_log2 = anisotropy.clamp(1, 16).ilog2();
    let filter = |filter| match (filter == vk::Filter::LINEAR, anisotropy_log2 > 0) {
        (false, false) => Filter::Point,
        (true, false) => Filter::Bilinear,
        (false, true) => Filter::AnisoPoint,
        (true, true) => Filter::AnisoBilinear,
    };
    // Vulkan and the hardware number the comparisons alike.
    let compare = CompareFunction::from_raw(info.compare_op.as_raw() as u32)
        .filter(|_| info.compare_enable != vk::FALSE);
    SamplerDescriptor::default()
        .with_clamp_x(wrap(info.address_mode_u))
        .with_clamp_y(wrap(info.address_mode_v))
        .with_clamp_z(wrap(info.address_mode_w))
        .with_xy_mag_filter(filter(info.mag_filter))
        .with_xy_min_filter(filter(info.min_filter))
        .with_mip_filter(match info.mipmap_mode {
            vk::SamplerMipmapMode::LINEAR => MipFilter::Linear,
            _ => MipFilter::Point,
        })
        // Vulkan's nearest filter truncates. The bit would spoil a linear one, and a gather.
        .with_trunc_coord([info.mag_filter, info.min_filter] == [vk::Filter::NEAREST; 2])
        .with_max_aniso_ratio(anisotropy_log2)
        .with_depth_compare_func(compare.unwrap_or(CompareFunction::Never))
        .with_force_unnormalized(info.unnormalized_coordinates != vk::FALSE)
        .with_disable_cube_wrap(
            info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
        )
        .with_lod_range([info.min_lod, info.max_lod])
        .with_bias(info.mip_lod_bias)
        .with_border_color_type(border(info.border_color))
}

fn create(
    device: &Device,
    info: &In<vk::SamplerCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Sampler>,
) -> Result {
    let conversion = info.find::<vk::SamplerYcbcrConversionInfo>();
    let ycbcr = conversion.map(|info| info.object::<Conversion>(|info| &info.conversion).0);
    let reduction = info.find::<vk::SamplerReductionModeCreateInfo>();
    let mut descriptor = sampler_descriptor(info).with_filter_mode(
        match reduction.map(|info| info.reduction_mode) {
            Some(vk::SamplerReductionMode::MIN) => Reduction::Min,
            Some(vk::SamplerReductionMode::MAX) => Reduction::Max,
            _ => Reduction::Blend,
        },
    );
    let is_custom = matches!(
        info.border_color,
        vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT
    );
    let custom = info.find::<vk::SamplerCustomBorderColorCreateInfoEXT>().filter(|_| is_custom);
    let border = custom
        .map(|info| CustomBorder::new(&device.gpu, color_words(&info.custom_border_color)))
        .transpose()?;
    if let Some(border) = &border {
        descriptor = descriptor
            .with_border_color_type(BorderColor::Table)
            .with_border_color_ptr(border.index());
    }
    device.create(Sampler { descriptor: descriptor.0, ycbcr, _border: border }, allocator, out)
}

fn create_conversion(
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
    core(1, 0) {
        PFN_vkCreateSampler => create,
        PFN_vkDestroySampler => destroy::<Sampler>,
    }
    promoted(1, 1, "VK_KHR_sampler_ycbcr_conversion") {
        PFN_vkCreateSamplerYcbcrConversion => create_conversion,
        PFN_vkDestroySamplerYcbcrConversion => destroy::<Conversion>,
    }
}
