//! What the compiler is told, as plain descriptions.
//!
//! The `*Info` structs and [`CompilerOptions`] are deliberately not hashable: the compiler has no
//! cache, and whoever keeps one owns the keys from which these descriptions are made.

use scoria_hw::chip::Card;
use scoria_hw::format::{Format, NumberType};

/// The most colour targets that a pixel shader can export to.
pub const MAX_COLOR_TARGETS: usize = 8;

/// What holds for every shader of a device.
#[derive(Clone, Copy, Debug)]
pub struct CompilerOptions {
    pub card: Card,
    /// The upper half of every address that a shader is given as 32 bits.
    pub address_high: u32,
    /// Run the validators after every pass.
    pub validate: bool,
    /// Keep the text of the IR as it enters the back end.
    pub keep_ir: bool,
    pub keep_disassembly: bool,
}

/// What the shaders of one hardware stage need to know about their surroundings.
#[derive(Clone, Debug, Default)]
pub struct ShaderInfo {
    /// 32 or 64.
    pub wave_size: u32,
    /// Vertex fetch, to be built into a vertex shader.
    pub vs_prolog: VsPrologInfo,
    /// Colour export, to be built into a fragment shader.
    pub ps_epilog: PsEpilogInfo,
    /// Draws are repeated for each view, and each view renders to the layer of its number.
    pub multiview: bool,
    /// The fragment shader runs once for each sample, whatever it reads.
    pub sample_shading: bool,
    /// The rasteriser may be given points, so that a point size must reach it.
    pub may_draw_points: bool,
    /// Vertices in an input patch, when there is tessellation.
    pub patch_control_points: u32,
    /// The origin of the tessellation domain is at the lower left, which reverses the winding.
    pub lower_left_domain: bool,
    /// The last vertex of a primitive gives its flat attributes, not the first.
    pub provoking_vertex_last: bool,
}

/// The widths of a vertex attribute's channels, from the lowest bit up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VertexChannels {
    /// One to four channels of 8, 16, 32 or 64 bits each.
    Array { count: u8, bits: u8 },
    /// 10, 10, 10 and 2 bits.
    Rgb10A2,
    /// Unsigned floats of 11, 11 and 10 bits.
    Rg11B10,
}

/// The format of a vertex attribute. It need not be one that the hardware can fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexFormat {
    pub channels: VertexChannels,
    pub number: NumberType,
    /// Blue comes first in memory, and red third.
    pub bgra: bool,
}

impl VertexFormat {
    /// `count` channels of `bits` each, red first.
    pub const fn array(count: u8, bits: u8, number: NumberType) -> VertexFormat {
        VertexFormat { channels: VertexChannels::Array { count, bits }, number, bgra: false }
    }

    /// `count` channels like those of a hardware format, which may itself have fewer.
    pub const fn like(format: Format, count: u8, bgra: bool) -> VertexFormat {
        let info = format.info();
        let channels = match info.bits[0] {
            10 => VertexChannels::Rgb10A2,
            11 => VertexChannels::Rg11B10,
            bits => VertexChannels::Array { count, bits },
        };
        VertexFormat { channels, number: info.number, bgra }
    }

    pub const fn bytes(self) -> u32 {
        match self.channels {
            VertexChannels::Array { count, bits } => count as u32 * bits as u32 / 8,
            VertexChannels::Rgb10A2 | VertexChannels::Rg11B10 => 4,
        }
    }
}

/// What steps an attribute from one element to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VertexRate {
    Vertex,
    /// Every `divisor` instances; never, if that is zero.
    Instance {
        divisor: u32,
    },
}

/// How to fetch one vertex attribute.
#[derive(Clone, Copy, Debug)]
pub struct AttributeInfo {
    pub location: u32,
    /// Which descriptor of the table at [`UserData::VertexBuffers`](crate::UserData) to use.
    pub descriptor: u32,
    /// Bytes from the start of an element.
    pub offset: u32,
    pub format: VertexFormat,
    pub rate: VertexRate,
    /// A power of two that divides the attribute's address in every element.
    pub alignment: u32,
}

/// How vertex attributes get from memory into a vertex shader.
#[derive(Clone, Debug, Default)]
pub struct VsPrologInfo {
    pub attributes: Vec<AttributeInfo>,
}

/// The form in which a colour leaves the shader, with the values of `SPI_SHADER_COL_FORMAT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExportFormat {
    /// Nothing is exported.
    #[default]
    Zero = 0,
    R32 = 1,
    Gr32 = 2,
    Ar32 = 3,
    Fp16 = 4,
    Unorm16 = 5,
    Snorm16 = 6,
    Uint16 = 7,
    Sint16 = 8,
    Abgr32 = 9,
}

impl ExportFormat {
    /// The channels that reach the colour block, with red in bit 0.
    pub const fn channel_mask(self) -> u32 {
        match self {
            ExportFormat::Zero => 0,
            ExportFormat::R32 => 0b0001,
            ExportFormat::Gr32 => 0b0011,
            ExportFormat::Ar32 => 0b1001,
            _ => 0b1111,
        }
    }
}

/// The range of a target whose integers are narrower than their 16-bit export. The colour block
/// would keep their low bits, so the shader clamps them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IntegerClamp {
    #[default]
    None,
    Bits8,
    /// Ten bits of colour and two of alpha.
    Bits10,
}

/// How to export one colour.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColorExportInfo {
    pub format: ExportFormat,
    pub clamp: IntegerClamp,
}

/// How a fragment shader's colours get to the colour block.
#[derive(Clone, Debug, Default)]
pub struct PsEpilogInfo {
    pub targets: [ColorExportInfo; MAX_COLOR_TARGETS],
    /// The second export is the second source for blending into the first target.
    pub dual_source: bool,
    /// The first colour's alpha gives coverage.
    pub alpha_to_coverage: bool,
    /// Every alpha is replaced by one, after coverage has been taken from it.
    pub alpha_to_one: bool,
}

/// A stage of the hardware, in which one or two API stages run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HwStage {
    /// A vertex shader merged with a tessellation control shader.
    Hull,
    /// The last shader before the rasteriser, merged with the one before it if it is a geometry
    /// shader.
    Ngg,
    Pixel,
    Compute,
}
