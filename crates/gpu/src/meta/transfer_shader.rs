//! The shader of a transfer: each invocation reads a texel, or a short column of them, from a source
//! and writes it to a destination.
//!
//! The push constants are [`PARAMETERS`] words about the source, then as many about the destination.

use scoria_hw::format::Format;
use scoria_ir::{
    Barrier, Builder, Dimension, Image, ImageOperands, Memory, Op, Resource, ResourceKind, Shader,
    Space, Stage, Type, Value, Values,
};

use super::packing::{pack, unpack};

pub const PARAMETERS: usize = 6;

const SOURCE: u16 = 0;
const DESTINATION: u16 = 1;
/// No source has both.
const SAMPLER: u16 = 2;
const FMASK: u16 = 2;

/// The third coordinate is the slice of a 3D image, and the layer of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub dimension: Dimension,
    pub samples: u32,
    pub has_fmask: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Parameters: the four components.
    Constant,
    /// Parameters: the 64-bit address, the row pitch and the slice pitch.
    Memory { bytes: u32 },
    /// Four dwords. Parameters: as for memory, then the bits to change and their new values.
    Changed,
    /// The sample that is written, or the first. Parameters: the origin.
    Image(Shape),
    /// The mean of all samples. Parameters: the origin.
    Average(Shape),
    /// The least or greatest first component of all samples. Parameters: the origin.
    Extreme(Shape, Op),
    /// Through the sampler. Parameters: the first coordinates, then the steps between them.
    Filtered(Shape),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// Parameters: as for a source.
    Memory { bytes: u32 },
    /// Every sample. No manual says that a store encodes sRGB, so the shader does. Parameters: the origin.
    Image { shape: Shape, srgb: bool, manner: Manner },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Manner {
    Texels,
    /// The source is the same texels, compressed, so all of a tile is read before any is written.
    InPlace,
    /// The first sample of texels that lie apart. More parameters: their distances in x and y.
    Spaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub source: Source,
    pub destination: Destination,
    /// The format whose channels the source gives, and the destination takes, in place of bits.
    pub channels: [Option<Format>; 2],
    pub grid: Grid,
}

/// What a shader may assume of the box that it moves. The work of finding a texel is most of a
/// transfer, so it pays to leave out an axis, and to share the work between neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    /// How many axes have more than one texel, counting from x.
    axes: u8,
    /// The rows of one invocation, of which the height is a multiple.
    pub rows: u32,
}

impl Grid {
    pub fn of(extent: [u32; 3], samples: u32) -> Grid {
        const ROWS: u32 = 4;
        let axes = extent.iter().rposition(|&texels| texels > 1).unwrap_or(0) as u8 + 1;
        let has_columns = samples == 1 && extent[1].is_multiple_of(ROWS) && extent[1] >= 8 * ROWS;
        Grid { axes, rows: if has_columns { ROWS } else { 1 } }
    }
}

impl Destination {
    pub fn samples(self) -> u32 {
        match self {
            Destination::Memory { .. } | Destination::Image { manner: Manner::Spaced, .. } => 1,
            Destination::Image { shape, .. } => shape.samples,
        }
    }

    fn is_in_place(self) -> bool {
        matches!(self, Destination::Image { manner: Manner::InPlace, .. })
    }
}

type Position = [Value; 3];

/// One sample of one of an invocation's texels.
#[derive(Clone, Copy)]
pub struct At {
    pub corner: Position,
    pub row: u32,
    pub sample: u32,
}

impl Key {
    pub fn shader(&self) -> Shader {
        let workgroup_size = self.workgroup_size();
        let mut b = Builder::new();
        let [x, y, z] = [0, 1, 2].map(|axis| match axis < self.grid.axes {
            true => b.global_invocation_id(workgroup_size, axis),
            false => b.u32(0),
        });
        let corner = [x, b.imul_imm(y, self.grid.rows.into()), z];
        let parameters = b.push_constants(0, 2 * PARAMETERS as u32);
        let (from, to) = parameters.split_at(PARAMETERS);
        let texels = (0..self.grid.rows).flat_map(|row| {
            (0..self.destination.samples()).map(move |sample| At { corner, row, sample })
        });
        let read: Vec<_> = texels.map(|at| (at, self.source.read(&mut b, from, at))).collect();
        if self.destination.is_in_place() {
            b.barrier(Barrier { images: true, shared: false, ..Barrier::workgroup() });
        }
        for (at, mut texel) in read {
            if let Some(format) = self.channels[0] {
                texel = pack(&mut b, format, &texel);
            }
            if let Some(format) = self.channels[1] {
                texel = unpack(&mut b, format, &texel);
            }
            self.destination.write(&mut b, to, at, texel);
        }

        let is_filtered = matches!(self.source, Source::Filtered(_));
        let second = if is_filtered { ResourceKind::Sampler } else { ResourceKind::SampledImage };
        Shader {
            workgroup_size: Some(workgroup_size),
            resources: [ResourceKind::SampledImage, ResourceKind::StorageImage, second]
                .map(Resource::new)
                .into(),
            ..Shader::new(Stage::Compute, b.finish())
        }
    }

    /// A square suits the blocks of a swizzled image, and a row suits the rest.
    fn workgroup_size(&self) -> [u32; 3] {
        match (self.source, self.destination) {
            // No tile is larger.
            _ if self.destination.is_in_place() => [16, 16, 1],
            (_, Destination::Image { shape, .. }) | (Source::Image(shape), _)
                if shape.dimension != Dimension::D1 && self.grid.axes > 1 =>
            {
                [8, 8, 1]
            }
            _ => [64, 1, 1],
        }
    }
}

impl Source {
    pub fn read(self, b: &mut Builder, parameters: &[Value], at: At) -> Values {
        match self {
            Source::Constant => parameters[..4].iter().copied().collect(),
            Source::Memory { bytes } => {
                let address = address(b, parameters, at, bytes);
                let element = b.load(element_type(bytes), memory(bytes), Value::NONE, address);
                b.components(element)
                    .into_iter()
                    .map(|part| b.resize_unsigned(Type::B32, part))
                    .collect()
            }
            Source::Changed => {
                let dwords = Source::Memory { bytes: 16 }.read(b, parameters, at);
                let kept = b.not(parameters[4]);
                let change = |old| {
                    let old = b.and(old, kept);
                    b.or(old, parameters[5])
                };
                dwords.into_iter().map(change).collect()
            }
            Source::Image(shape) => fetch(b, shape, parameters, at),
            Source::Average(shape) if shape.has_fmask => {
                let fragments = fragments(b, shape, parameters, at);
                let first = fetch(
                    b,
                    Shape { has_fmask: false, ..shape },
                    parameters,
                    At { sample: 0, ..at },
                );
                let has_several = b.ine_imm(fragments, 0);
                b.if_else(has_several, |b| average(b, shape, parameters, at), |_| first)
            }
            Source::Average(shape) => average(b, shape, parameters, at),
            Source::Extreme(shape, op) => {
                let mut texel = fetch(b, shape, parameters, At { sample: 0, ..at });
                for sample in 1..shape.samples {
                    let other = fetch(b, shape, parameters, At { sample, ..at })[0];
                    texel[0] = b.alu(op, &[texel[0], other]);
                }
                texel
            }
            Source::Filtered(shape) => {
                let position = [0, 1, 2].map(|axis| {
                    let steps =
                        b.iadd_imm(at.corner[axis], if axis == 1 { at.row.into() } else { 0 });
                    let steps = b.convert(Op::UToF, Type::B32, steps);
                    b.ffma(steps, parameters[3 + axis], parameters[axis])
                });
                let operands = ImageOperands {
                    lod: b.f32(0.0),
                    sampler: b.handle(SAMPLER, Value::NONE),
                    ..shape.operands(b, SOURCE, position, 0)
                };
                let texel =
                    b.image(Op::ImageSampleLod, Type::vector(32, 4), shape.image(), operands);
                b.components(texel)
            }
        }
    }
}

impl Destination {
    pub fn write(self, b: &mut Builder, parameters: &[Value], at: At, mut texel: Values) {
        match self {
            Destination::Memory { bytes } => {
                let ty = element_type(bytes);
                let parts = texel[..ty.components() as usize].iter();
                let parts: Values =
                    parts.map(|&part| b.resize_unsigned(ty.element(), part)).collect();
                let (address, element) = (address(b, parameters, at, bytes), b.vector(&parts));
                b.store(memory(bytes), Value::NONE, address, element);
            }
            Destination::Image { shape, srgb, manner } => {
                if srgb {
                    texel[..3]
                        .iter_mut()
                        .for_each(|component| *component = encode_srgb(b, *component));
                }
                let mut position = offset(b, parameters, at);
                if manner == Manner::Spaced {
                    for axis in 0..2 {
                        position[axis] = b.imul(position[axis], parameters[3 + axis]);
                    }
                }
                let operands = ImageOperands {
                    data: b.vector(&texel),
                    ..shape.operands(b, DESTINATION, position, at.sample)
                };
                b.image(Op::ImageStore, Type::VOID, shape.image(), operands);
            }
        }
    }
}

impl Shape {
    fn image(self) -> Image {
        Image {
            dimension: self.dimension,
            arrayed: self.dimension != Dimension::D3,
            multisampled: self.samples > 1,
            ..Image::default()
        }
    }

    fn operands(
        self,
        b: &mut Builder,
        resource: u16,
        [x, y, z]: Position,
        sample: u32,
    ) -> ImageOperands {
        let coordinate =
            if self.dimension == Dimension::D1 { b.vector(&[x, z]) } else { b.vector(&[x, y, z]) };
        let sample = if self.samples > 1 { b.u32(sample) } else { Value::NONE };
        ImageOperands {
            image: b.handle(resource, Value::NONE),
            coordinate,
            sample,
            ..ImageOperands::default()
        }
    }
}

fn offset(b: &mut Builder, origin: &[Value], at: At) -> Position {
    let [x, y, z] = [0, 1, 2].map(|axis| b.iadd(origin[axis], at.corner[axis]));
    [x, b.iadd_imm(y, at.row.into()), z]
}

/// The fragment of each sample of a pixel, a nibble each.
fn fragments(b: &mut Builder, shape: Shape, origin: &[Value], at: At) -> Value {
    let (masks, position) = (Shape { samples: 1, ..shape }, offset(b, origin, at));
    let operands = masks.operands(b, FMASK, position, 0);
    let texel = b.image(Op::ImageFetch, Type::vector(32, 4), masks.image(), operands);
    b.extract(texel, 0)
}

fn fetch(b: &mut Builder, shape: Shape, origin: &[Value], at: At) -> Values {
    let position = offset(b, origin, at);
    let mut operands = shape.operands(b, SOURCE, position, at.sample);
    if shape.has_fmask {
        let fragments = fragments(b, shape, origin, at);
        operands.sample = b.ubitfield_imm(fragments, 4 * at.sample, 3);
    }
    let texel = b.image(Op::ImageFetch, Type::vector(32, 4), shape.image(), operands);
    b.components(texel)
}

fn average(b: &mut Builder, shape: Shape, origin: &[Value], at: At) -> Values {
    let mut texels: Vec<_> =
        (0..shape.samples).map(|sample| fetch(b, shape, origin, At { sample, ..at })).collect();
    // Halving each pair keeps equal samples exact, and large ones finite.
    while texels.len() > 1 {
        texels = texels.chunks(2).map(|pair| midpoint(b, &pair[0], &pair[1])).collect();
    }
    texels.swap_remove(0)
}

fn midpoint(b: &mut Builder, first: &[Value], second: &[Value]) -> Values {
    let half = b.f32(0.5);
    let mean = |(&first, &second)| {
        let part = b.fmul(first, half);
        b.ffma(second, half, part)
    };
    first.iter().zip(second).map(mean).collect()
}

fn element_type(bytes: u32) -> Type {
    Type::vector(8 * bytes.min(4), bytes.div_ceil(4))
}

fn memory(bytes: u32) -> Memory {
    Memory { align: bytes.min(4) as u8, ..Memory::new(Space::Global) }
}

/// No transfer spans more than 4 GiB, so an offset has 32 bits.
fn address(b: &mut Builder, parameters: &[Value], at: At, bytes: u32) -> Value {
    let ([x, y, z], row_pitch) = (at.corner, parameters[2]);
    let parts = [b.imul(y, row_pitch), b.imul(z, parameters[3]), b.imul_imm(x, bytes.into())];
    let steps = std::iter::repeat_n(row_pitch, at.row as usize);
    let offset =
        parts[1..].iter().copied().chain(steps).fold(parts[0], |sum, part| b.iadd(sum, part));
    let (start, offset) =
        (b.pack(parameters[0], parameters[1]), b.resize_unsigned(Type::B64, offset));
    b.iadd(start, offset)
}

fn encode_srgb(b: &mut Builder, linear: Value) -> Value {
    let linear = b.fsat(linear);
    let logarithm = b.flog2(linear);
    let logarithm = b.fmul_imm(logarithm, 1.0 / 2.4);
    let power = b.fexp2(logarithm);
    let [scale, bias, knee] = [1.055, -0.055, 0.003_130_8].map(|value| b.f32(value));
    let (curve, line) = (b.ffma(power, scale, bias), b.fmul_imm(linear, 12.92));
    let is_dark = b.flt(linear, knee);
    b.select(is_dark, line, curve)
}
