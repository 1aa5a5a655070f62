//! What each `VkFormat` is to the hardware.

pub mod image_support;
pub mod properties;

use ash::vk::{self, Format as Vk};
use scoria_gpu::Texel;
use scoria_hw::descriptor::Select;
use scoria_hw::format::Format;
use scoria_hw::format::NumberType::{self, *};
use scoria_pipeline::VertexFormat;

/// The planes of a multi-planar Y'CbCr format.
#[derive(Clone, Copy, Debug)]
pub struct Planar {
    /// Luma, then Cb and Cr together or apart.
    pub planes: &'static [Texel],
    /// The luma samples for each chroma sample, in x and in y.
    pub subsampling: [u32; 2],
    /// The bits of a channel that count.
    pub bits: u8,
}

/// A format that images can have.
#[derive(Clone, Copy, Debug)]
pub enum ImageFormat {
    Color(Texel),
    /// Depth and stencil are separate planes.
    DepthStencil {
        depth: Option<Texel>,
        stencil: Option<Texel>,
    },
    Planar(Planar),
}

/// Vulkan numbers the formats that differ only in number type one after another.
struct Family {
    first: Vk,
    numbers: &'static [NumberType],
    bits: [u8; 4],
    order: &'static str,
}

const BYTES: &[NumberType] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
const TENS: &[NumberType] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const HALVES: &[NumberType] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const WORDS: &[NumberType] = &[Uint, Sint, Float];

const fn family(
    first: Vk,
    numbers: &'static [NumberType],
    bits: [u8; 4],
    order: &'static str,
) -> Family {
    Family { first, numbers, bits, order }
}

/// The uncompressed colour formats, whether or not the hardware has their layout.
const FAMILIES: &[Family] = &[
    family(Vk::R4G4_UNORM_PACK8, &[Unorm], [4, 4, 0, 0], "gr"),
    family(Vk::R4G4B4A4_UNORM_PACK16, &[Unorm], [4; 4], "abgr"),
    family(Vk::B4G4R4A4_UNORM_PACK16, &[Unorm], [4; 4], "argb"),
    family(Vk::A4R4G4B4_UNORM_PACK16, &[Unorm], [4; 4], "bgra"),
    family(Vk::A4B4G4R4_UNORM_PACK16, &[Unorm], [4; 4], "rgba"),
    family(Vk::R5G6B5_UNORM_PACK16, &[Unorm], [5, 6, 5, 0], "bgr"),
    family(Vk::B5G6R5_UNORM_PACK16, &[Unorm], [5, 6, 5, 0], "rgb"),
    family(Vk::R5G5B5A1_UNORM_PACK16, &[Unorm], [1, 5, 5, 5], "abgr"),
    family(Vk::B5G5R5A1_UNORM_PACK16, &[Unorm], [1, 5, 5, 5], "argb"),
    family(Vk::A1R5G5B5_UNORM_PACK16, &[Unorm], [5, 5, 5, 1], "bgra"),
    family(Vk::A1B5G5R5_UNORM_PACK16_KHR, &[Unorm], [5, 5, 5, 1], "rgba"),
    family(Vk::R8_UNORM, BYTES, [8, 0, 0, 0], "r"),
    family(Vk::R8G8_UNORM, BYTES, [8, 8, 0, 0], "rg"),
    family(Vk::R8G8B8_UNORM, BYTES, [8, 8, 8, 0], "rgb"),
    family(Vk::B8G8R8_UNORM, BYTES, [8, 8, 8, 0], "bgr"),
    family(Vk::R8G8B8A8_UNORM, BYTES, [8; 4], "rgba"),
    family(Vk::B8G8R8A8_UNORM, BYTES, [8; 4], "bgra"),
    family(Vk::A8B8G8R8_UNORM_PACK32, BYTES, [8; 4], "rgba"),
    family(Vk::A2R10G10B10_UNORM_PACK32, TENS, [10, 10, 10, 2], "bgra"),
    family(Vk::A2B10G10R10_UNORM_PACK32, TENS, [10, 10, 10, 2], "rgba"),
    family(Vk::R16_UNORM, HALVES, [16, 0, 0, 0], "r"),
    family(Vk::R16G16_UNORM, HALVES, [16, 16, 0, 0], "rg"),
    family(Vk::R16G16B16_UNORM, HALVES, [16, 16, 16, 0], "rgb"),
    family(Vk::R16G16B16A16_UNORM, HALVES, [16; 4], "rgba"),
    family(Vk::R32_UINT, WORDS, [32, 0, 0, 0], "r"),
    family(Vk::R32G32_UINT, WORDS, [32, 32, 0, 0], "rg"),
    family(Vk::R32G32B32_UINT, WORDS, [32, 32, 32, 0], "rgb"),
    family(Vk::R32G32B32A32_UINT, WORDS, [32; 4], "rgba"),
    family(Vk::R64_UINT, WORDS, [64, 0, 0, 0], "r"),
    family(Vk::R64G64_UINT, WORDS, [64, 64, 0, 0], "rg"),
    family(Vk::R64G64B64_UINT, WORDS, [64, 64, 64, 0], "rgb"),
    family(Vk::R64G64B64A64_UINT, WORDS, [64; 4], "rgba"),
    family(Vk::B10G11R11_UFLOAT_PACK32, &[Float], [11, 11, 10, 0], "rgb"),
];

const fn texel(format: Format, order: &'static str) -> Texel {
    Texel::new(format, order)
}

const R8: Texel = texel(Format::F8_UNORM, "r");
const RG8: Texel = texel(Format::F8_8_UNORM, "rg");
const R16: Texel = texel(Format::F16_UNORM, "r");
const RG16: Texel = texel(Format::F16_16_UNORM, "rg");

/// The colour formats that are in no family.
const OTHERS: &[(Vk, Texel)] = &[
    (Vk::A8_UNORM_KHR, texel(Format::F8_UNORM, "a")),
    (Vk::E5B9G9R9_UFLOAT_PACK32, texel(Format::F5_9_9_9_FLOAT, "rgb")),
    (Vk::BC1_RGB_UNORM_BLOCK, texel(Format::BC1_UNORM, "rgb")),
    (Vk::BC1_RGB_SRGB_BLOCK, texel(Format::BC1_SRGB, "rgb")),
    (Vk::BC1_RGBA_UNORM_BLOCK, texel(Format::BC1_UNORM, "rgba")),
    (Vk::BC1_RGBA_SRGB_BLOCK, texel(Format::BC1_SRGB, "rgba")),
    (Vk::BC2_UNORM_BLOCK, texel(Format::BC2_UNORM, "rgba")),
    (Vk::BC2_SRGB_BLOCK, texel(Format::BC2_SRGB, "rgba")),
    (Vk::BC3_UNORM_BLOCK, texel(Format::BC3_UNORM, "rgba")),
    (Vk::BC3_SRGB_BLOCK, texel(Format::BC3_SRGB, "rgba")),
    (Vk::BC4_UNORM_BLOCK, texel(Format::BC4_UNORM, "r")),
    (Vk::BC4_SNORM_BLOCK, texel(Format::BC4_SNORM, "r")),
    (Vk::BC5_UNORM_BLOCK, texel(Format::BC5_UNORM, "rg")),
    (Vk::BC5_SNORM_BLOCK, texel(Format::BC5_SNORM, "rg")),
    (Vk::BC6H_UFLOAT_BLOCK, texel(Format::BC6_UFLOAT, "rgb")),
    (Vk::BC6H_SFLOAT_BLOCK, texel(Format::BC6_SFLOAT, "rgb")),
    (Vk::BC7_UNORM_BLOCK, texel(Format::BC7_UNORM, "rgba")),
    (Vk::BC7_SRGB_BLOCK, texel(Format::BC7_SRGB, "rgba")),
    // The planes of 10- and 12-bit video, whose spare low bits are read as part of the value.
    (Vk::R10X6_UNORM_PACK16, R16),
    (Vk::R10X6G10X6_UNORM_2PACK16, RG16),
    (Vk::R12X4_UNORM_PACK16, R16),
    (Vk::R12X4G12X4_UNORM_2PACK16, RG16),
];

/// The multi-planar formats of each depth: the first of five that follow one another, and a sixth.
const PLANAR: &[(Vk, Vk, u8)] = &[
    (Vk::G8_B8_R8_3PLANE_420_UNORM, Vk::G8_B8R8_2PLANE_444_UNORM, 8),
    (
        Vk::G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16,
        Vk::G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16,
        10,
    ),
    (
        Vk::G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16,
        Vk::G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16,
        12,
    ),
    (Vk::G16_B16_R16_3PLANE_420_UNORM, Vk::G16_B16R16_2PLANE_444_UNORM, 16),
];

/// How far after `first` a format comes.
fn distance(first: Vk, format: Vk) -> usize {
    format.as_raw().wrapping_sub(first.as_raw()) as u32 as usize
}

fn find_family(format: Vk) -> Option<(&'static Family, NumberType)> {
    FAMILIES
        .iter()
        .find_map(|family| Some((family, *family.numbers.get(distance(family.first, format))?)))
}

fn find_planar(format: Vk) -> Option<Planar> {
    const SHAPES: [(bool, [u32; 2]); 5] =
        [(false, [2, 2]), (true, [2, 2]), (false, [2, 1]), (true, [2, 1]), (false, [1, 1])];
    PLANAR.iter().find_map(|&(first, sixth, bits)| {
        let (has_two_planes, subsampling) =
            if format == sixth { (true, [1, 1]) } else { *SHAPES.get(distance(first, format))? };
        let planes: &[Texel] = match (bits, has_two_planes) {
            (8, false) => &[R8; 3],
            (8, true) => &[R8, RG8],
            (_, false) => &[R16; 3],
            (_, true) => &[R16, RG16],
        };
        Some(Planar { planes, subsampling, bits })
    })
}

/// How a vertex attribute of this format is fetched.
pub fn vertex(format: Vk) -> Option<VertexFormat> {
    let (family, number) = find_family(format)?;
    let (count, bgra) = (family.order.len() as u8, family.order.starts_with('b'));
    match family.bits[0] {
        _ if number == Srgb => None,
        10 | 11 => Some(VertexFormat::like(Format::plain(family.bits, number)?, count, bgra)),
        bits @ (8 | 16 | 32 | 64) => {
            Some(VertexFormat { bgra, ..VertexFormat::array(count, bits, number) })
        }
        _ => None,
    }
}

/// The hardware format of a colour attachment.
pub fn color(format: Vk) -> Option<Format> {
    // Most attachments of a rendering are unused, and the search would be longest for those.
    if format == Vk::UNDEFINED {
        return None;
    }
    texel_of(format).map(|texel| texel.format)
}

impl ImageFormat {
    pub fn of(format: Vk) -> Option<ImageFormat> {
        let (float, stencil) = (texel(Format::F32_FLOAT, "r"), Some(Texel::bits(1)));
        let (depth, stencil) = match format {
            Vk::D16_UNORM => (Some(R16), None),
            Vk::D32_SFLOAT => (Some(float), None),
            Vk::S8_UINT => (None, stencil),
            Vk::D16_UNORM_S8_UINT => (Some(R16), stencil),
            Vk::D32_SFLOAT_S8_UINT => (Some(float), stencil),
            _ => {
                let planar = || find_planar(format).map(ImageFormat::Planar);
                return texel_of(format).map(ImageFormat::Color).or_else(planar);
            }
        };
        Some(ImageFormat::DepthStencil { depth, stencil })
    }
}

/// A colour format of one plane.
pub fn texel_of(format: Vk) -> Option<Texel> {
    match find_family(format) {
        Some((_, number)) if is_wide(format) => {
            Some(texel(Format::plain([32, 32, 0, 0], number)?, "rg"))
        }
        Some((family, number)) => Some(texel(Format::plain(family.bits, number)?, family.order)),
        None => OTHERS.iter().find(|(name, _)| *name == format).map(|&(_, texel)| texel),
    }
}

/// Whether it is one integer of 64 bits, which to the hardware is two channels.
pub fn is_wide(format: Vk) -> bool {
    matches!(format, Vk::R64_UINT | Vk::R64_SINT)
}

/// What a shader's load gets in its four dwords. Of a wide format, those are red and alpha.
pub fn selects_of(format: Vk, texel: Texel) -> [Select; 4] {
    let [low, high, ..] = Select::IDENTITY;
    if is_wide(format) { [low, high, Select::One, Select::Zero] } else { texel.selects() }
}

/// Applies a component mapping to the sources of red, green, blue and alpha.
pub fn swizzle<T: Copy>(sources: [T; 4], mapping: vk::ComponentMapping, zero: T, one: T) -> [T; 4] {
    let vk::ComponentMapping { r, g, b, a } = mapping;
    std::array::from_fn(|index| match [r, g, b, a][index] {
        vk::ComponentSwizzle::ZERO => zero,
        vk::ComponentSwizzle::ONE => one,
        vk::ComponentSwizzle::R => sources[0],
        vk::ComponentSwizzle::G => sources[1],
        vk::ComponentSwizzle::B => sources[2],
        vk::ComponentSwizzle::A => sources[3],
        _ => sources[index],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_agrees_with_the_names_of_its_members() {
        for family in FAMILIES {
            for (index, number) in family.numbers.iter().enumerate() {
                let name = format!("{:?}", Vk::from_raw(family.first.as_raw() + index as i32));
                let mut channels: Vec<_> = family
                    .order
                    .chars()
                    .zip(family.bits)
                    .map(|(letter, bits)| format!("{letter}{bits}"))
                    .collect();
                if name.contains("PACK") {
                    channels.reverse();
                }
                let (layout, rest) = name.split_once('_').unwrap();
                assert_eq!(layout, channels.concat().to_uppercase());
                assert!(rest.contains(&format!("{number:?}").to_uppercase()), "{name}");
            }
        }
    }
}
