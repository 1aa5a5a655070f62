//! What the compiler is told, as plain descriptions.
//!
//! The `*Info` structs and [`CompilerOptions`] are deliberately not hashable: the compiler has no
//! cache, and whoever keeps one owns the keys from which these descriptions are made.

use scoria_hw::chip::{Card, Generation};
use scoria_hw::format::{Format, NumberType};
use scoria_hw::regs::ExportFormat;
use scoria_ir::{Shader, Slot, Stage};
use scoria_isa::WaveSize;

use crate::{TessellationInfo, UserData};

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
    /// The size of a subgroup, if the application asked for one.
    pub wave_size: Option<WaveSize>,
    /// Otherwise the size for shaders that can tell, if the device does not report the usual 64.
    pub subgroup_size: Option<WaveSize>,
    /// Vertex fetch, to be built into a vertex shader.
    pub vs_prolog: VsPrologInfo,
    /// The vertex shader leaves the fetch to a prolog, and [`Self::vs_prolog`] is not used.
    pub has_prolog: bool,
    /// The fragment shader leaves its exports to an epilog, and [`Self::ps_epilog`] is not used.
    pub has_epilog: bool,
    /// Colour export, to be built into a fragment shader.
    pub ps_epilog: PsEpilogInfo,
    /// What passes through the rasteriser. The stages on both sides of it must be told the same.
    pub parameters: Vec<ParameterInfo>,
    /// What passes through the tessellator. The stages on both sides of it must be told the same.
    pub tessellation: Option<TessellationInfo>,
    /// Draws are repeated for each view, and each view renders to the layer of its number.
    pub multiview: bool,
    /// The fragment shader runs once for each sample, whatever it reads.
    pub sample_shading: bool,
    /// A fragment may be larger than a pixel.
    pub coarse_pixels: bool,
    /// The fragment shader scales its first alpha by its coverage, whenever [`UserData::SmoothingWeight`] says so.
    pub smooth_lines: bool,
    /// The shader before the rasteriser may drop triangles, whenever [`UserData::CullingTable`] says so.
    pub culls_triangles: bool,
}

/// One component of an input or output, as [`Io::place`](scoria_ir::Io::place) names it.
pub type Place = (Slot, u8, u8);

/// Four components that go from the last geometry stage to the fragment shader.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParameterInfo {
    pub components: [Option<Place>; 4],
    pub source: ParameterSource,
}

/// Where a fragment's value of a parameter comes from.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum ParameterSource {
    #[default]
    Interpolated,
    /// The provoking vertex.
    Flat,
    /// Each of the three vertices, as it is.
    Vertices,
    /// The primitive itself. Such parameters come last.
    Primitive,
}

impl ParameterSource {
    /// Of the primitive id, behind the given shader. In NGG a vertex shader has none to hand on. In
    /// the legacy stage, which transform feedback takes where there is one, each vertex has it.
    pub fn of_primitive_id(last: &Shader, generation: Generation) -> ParameterSource {
        let is_legacy = generation.features().legacy_geometry && !last.xfb_outputs.is_empty();
        match last.stage {
            Stage::Vertex if !is_legacy => ParameterSource::Primitive,
            Stage::Mesh => ParameterSource::Primitive,
            _ => ParameterSource::Flat,
        }
    }
}

/// Where the descriptors of one of a shader's resources are.
#[derive(Clone, Copy, Debug)]
pub struct ResourceInfo {
    /// The address of the table that holds them.
    pub table: UserData,
    /// Bytes from the start of the table to the first element.
    pub offset: u32,
    pub stride: u32,
    /// Bytes from the start of an element to its sampler.
    pub sampler_offset: u32,
    /// The sampler of every element, if it is known.
    pub sampler: Option<[u32; 4]>,
    /// The table holds the buffer's contents, not a descriptor.
    pub inline: bool,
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

    /// The locations that an attribute takes: two for three or four 64-bit channels.
    pub const fn locations(self) -> u32 {
        self.bytes().div_ceil(16)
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
    /// Which descriptor of the table at [`UserData::VertexBuffers`] to use.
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
    /// `None` if the colour goes nowhere.
    pub format: Option<ExportFormat>,
    pub clamp: IntegerClamp,
    /// The fragment shader's output that has the colour.
    pub location: u8,
}

/// Which export has the alpha that gives coverage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CoverageAlpha {
    /// The first colour's, if alpha gives coverage at all.
    #[default]
    Color,
    /// The depth export, if the shader has one anyway. The chip then looks nowhere else.
    DepthIfExported,
    /// The depth export, since the colour's own alpha is replaced.
    Depth,
}

/// How a fragment shader's colours get to the colour block.
#[derive(Clone, Debug, Default)]
pub struct PsEpilogInfo {
    pub targets: [ColorExportInfo; MAX_COLOR_TARGETS],
    /// The second export is the second source for blending into the first target.
    pub dual_source: bool,
    /// The two sources go to targets of their own. The first takes both colours of each even lane,
    /// and the second those of each odd lane.
    pub exchanges_sources: bool,
    pub coverage_alpha: CoverageAlpha,
    /// Every alpha is replaced by one, after coverage has been taken from it.
    pub alpha_to_one: bool,
}

/// A stage of the hardware, in which one or two API stages run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum HwStage {
    /// A vertex shader merged with a tessellation control shader.
    Hull,
    /// The last shader before the rasteriser, merged with the one before it if it is a geometry
    /// shader.
    Ngg,
    /// A geometry shader that the chip's NGG cannot run, merged with the shader before it.
    LegacyGeometry,
    /// Takes that geometry shader's vertices from memory to the rasteriser.
    Copy,
    /// A vertex or evaluation shader with transform feedback, on a chip whose NGG cannot do that.
    LegacyVertex,
    Pixel,
    Compute,
    /// A compute shader whose workgroups each ask for some of a mesh shader's.
    Task,
    /// NGG with no input.
    Mesh,
}

impl HwStage {
    /// Whether the hardware starts it as a merged stage, with lanes for two shaders.
    pub(crate) const fn is_merged(self) -> bool {
        matches!(self, HwStage::Hull | HwStage::Ngg | HwStage::LegacyGeometry | HwStage::Mesh)
    }

    /// Whether it is launched through the compute registers.
    pub const fn is_dispatched(self) -> bool {
        matches!(self, HwStage::Compute | HwStage::Task)
    }

    /// Where user data starts. A merged stage has the system's SGPRs before it, of which the first
    /// two may be set by the driver too.
    pub const fn first_user_sgpr(self) -> u32 {
        if self.is_merged() { 8 } else { 0 }
    }
}
