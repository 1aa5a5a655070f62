//! Samplers.

use ash::vk;
use scoria_gpu::CustomBorder;
use scoria_hw::descriptor::{BorderColor, CompareFunction, Reduction, Wrap};
use scoria_pipeline::{ImmutableSampler, YcbcrConversion};
use scoria_runtime::{Allocator, In, Object, Out, entry_points, newer};

use crate::device::{Device, DeviceState, destroy};
use crate::error::Result;
use crate::meta::clear::color_words;
use crate::ycbcr::Conversion;

pub struct Sampler {
    pub descriptor: [u32; 4],
    ycbcr: Option<YcbcrConversion>,
    pub border: Option<CustomBorder>,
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

fn has_custom_border(info: &vk::SamplerCreateInfo) -> bool {
    matches!(info.border_color, vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT)
}

/// The index of its border colour, if the application has registered that itself.
pub fn registered_border(info: &In<vk::SamplerCreateInfo>) -> Option<u32> {
    let registered = info.find::<newer::SamplerCustomBorderColorIndexCreateInfoEXT>();
    registered.filter(|_| has_custom_border(info)).map(|it| it.index)
}

pub fn describe(
    device: &DeviceState,
    info: &In<vk::SamplerCreateInfo>,
    custom_border: Option<u32>,
) -> ImmutableSampler {
    let conversion = info.find::<vk::SamplerYcbcrConversionInfo>();
    let ycbcr = conversion.map(|info| info.object::<Conversion>(|info| &info.conversion).0);
    let reduction = info.find::<vk::SamplerReductionModeCreateInfo>();
    let sampler = scoria_gpu::Sampler {
        wrap: [info.address_mode_u, info.address_mode_v, info.address_mode_w].map(wrap),
        linear: [
            info.mag_filter == vk::Filter::LINEAR,
            info.min_filter == vk::Filter::LINEAR,
            info.mipmap_mode == vk::SamplerMipmapMode::LINEAR,
        ],
        reduction: match reduction.map(|info| info.reduction_mode) {
            Some(vk::SamplerReductionMode::MIN) => Reduction::Min,
            Some(vk::SamplerReductionMode::MAX) => Reduction::Max,
            _ => Reduction::Blend,
        },
        anisotropy: if info.anisotropy_enable == vk::FALSE {
            1
        } else {
            info.max_anisotropy as u32
        },
        // Vulkan and the hardware number the comparisons alike.
        compare: CompareFunction::from_raw(info.compare_op.as_raw() as u32)
            .filter(|_| info.compare_enable != vk::FALSE),
        unnormalized: info.unnormalized_coordinates != vk::FALSE,
        seamless_cubes: !info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
        lod_range: [info.min_lod, info.max_lod],
        lod_bias: info.mip_lod_bias,
        border: if custom_border.is_some() {
            BorderColor::Table
        } else {
            border(info.border_color)
        },
        custom_border: custom_border.unwrap_or(0),
    };
    ImmutableSampler { descriptor: sampler.descriptor(device.gpu.card.generation()).0, ycbcr }
}

fn create(
    device: &Device,
    info: &In<vk::SamplerCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Sampler>,
) -> Result {
    let registered = registered_border(info);
    let color = info.find::<vk::SamplerCustomBorderColorCreateInfoEXT>();
    let is_captured =
        info.flags.contains(vk::SamplerCreateFlags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT);
    let replay = crate::addresses::replay_of::<u32>(info, is_captured);
    let border = color
        .filter(|_| has_custom_border(info) && registered.is_none())
        .map(|info| CustomBorder::new(&device.gpu, color_words(&info.custom_border_color), replay))
        .transpose()?;
    let ImmutableSampler { descriptor, ycbcr } =
        describe(device, info, registered.or(border.as_ref().map(CustomBorder::index)));
    device.create(Sampler { descriptor, ycbcr, border }, allocator, out)
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateSampler => create,
        PFN_vkDestroySampler => destroy::<Sampler>,
    }
}
