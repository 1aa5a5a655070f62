//! Samplers.

use ash::vk;
use scoria_cmd::CustomBorder;
use scoria_hw::descriptor::{
    BorderColor, CompareFunction, Filter, MipFilter, Reduction, SamplerDescriptor, Wrap,
};
use scoria_pipeline::{ImmutableSampler, YcbcrConversion};
use scoria_runtime::{Allocator, In, Object, Out, entry_points, in_default_float_mode};

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::meta::clear::color_words;
use crate::ycbcr::Conversion;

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
    let mut descriptor = in_default_float_mode(|| sampler_descriptor(info)).with_filter_mode(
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

entry_points! {
    core(1, 0) {
        PFN_vkCreateSampler => create,
        PFN_vkDestroySampler => destroy::<Sampler>,
    }
}
