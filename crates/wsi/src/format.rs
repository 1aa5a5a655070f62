//! The formats that a window can show.

use ash::vk::{self, ColorSpaceKHR, Format};

/// How a pixel lies in memory.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PixelFormat {
    formats: &'static [Format],
    pub bytes: u32,
    /// DRM's names for it, with the alpha ignored and with it used.
    codes: [[u8; 4]; 2],
}

/// Every server takes the first.
pub(crate) const PIXEL_FORMATS: &[PixelFormat] = &[
    PixelFormat {
        formats: &[Format::B8G8R8A8_SRGB, Format::B8G8R8A8_UNORM],
        bytes: 4,
        codes: [*b"XR24", *b"AR24"],
    },
    PixelFormat {
        formats: &[Format::R8G8B8A8_SRGB, Format::R8G8B8A8_UNORM],
        bytes: 4,
        codes: [*b"XB24", *b"AB24"],
    },
    PixelFormat {
        formats: &[Format::A2R10G10B10_UNORM_PACK32],
        bytes: 4,
        codes: [*b"XR30", *b"AR30"],
    },
    PixelFormat {
        formats: &[Format::A2B10G10R10_UNORM_PACK32],
        bytes: 4,
        codes: [*b"XB30", *b"AB30"],
    },
    PixelFormat { formats: &[Format::R16G16B16A16_UNORM], bytes: 8, codes: [*b"XB48", *b"AB48"] },
    PixelFormat { formats: &[Format::R16G16B16A16_SFLOAT], bytes: 8, codes: [*b"XB4H", *b"AB4H"] },
];

pub(crate) const USUAL: &PixelFormat = &PIXEL_FORMATS[0];

impl PixelFormat {
    pub fn of(format: Format) -> Option<&'static PixelFormat> {
        PIXEL_FORMATS.iter().find(|pixel| pixel.formats.contains(&format))
    }

    pub fn code(&self, is_opaque: bool) -> u32 {
        u32::from_le_bytes(self.codes[usize::from(!is_opaque)])
    }

    pub fn in_space(
        &self,
        color_space: ColorSpaceKHR,
    ) -> impl Iterator<Item = vk::SurfaceFormatKHR> {
        self.formats.iter().map(move |&format| vk::SurfaceFormatKHR { format, color_space })
    }
}
