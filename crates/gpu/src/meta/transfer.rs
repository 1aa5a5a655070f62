//! Recording a transfer: a box of texels goes from a [`Source`] to a [`Destination`].

use std::ops::Range;

use scoria_hw::descriptor::{ImageDescriptor, SamplerDescriptor};
use scoria_hw::format::{Format, NumberType};
use scoria_ir::{Dimension, Op};

use super::Key;
use super::transfer_shader::{self as shader, Grid, Manner, PARAMETERS, Shape};
use crate::{BindPoint, Plane, Recorder, Texel};

type Parameters = [u32; PARAMETERS];
type DescriptorKind = fn(&Plane, Texel, Range<u32>, Range<u32>) -> ImageDescriptor;

/// Memory as rows and slices. The pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Rows {
    /// A single row.
    pub fn one(address: u64) -> Rows {
        Rows { address, row_pitch: 0, slice_pitch: 0 }
    }

    /// What starts at one row of one slice.
    pub(crate) fn from(self, row: u64, slice: u64) -> Rows {
        Rows { address: self.address + row * self.row_pitch + slice * self.slice_pitch, ..self }
    }

    /// Whether a shader, whose offsets have 32 bits, reaches all of a box. Its width is in bytes.
    pub(super) fn reaches(&self, [bytes, rows, slices]: [u64; 3]) -> bool {
        let last_row = self.from(rows.saturating_sub(1), slices.saturating_sub(1));
        last_row.address - self.address + bytes <= 1 << 32
    }

    fn parameters(&self) -> Parameters {
        // A pitch that does not fit is one that no second row or slice uses.
        let [low, high] = bytemuck::cast(self.address);
        [low, high, self.row_pitch as u32, self.slice_pitch as u32, 0, 0]
    }
}

/// The corner of a box in one level of a plane.
#[derive(Clone, Copy)]
pub struct Corner<'a> {
    pub plane: &'a Plane,
    pub level: u32,
    /// In texels. The third is the slice or the layer.
    pub origin: [u32; 3],
}

/// What becomes of the samples of a texel. Integers have no mean, and give their first sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResolveMode {
    First,
    Average,
    /// Of an sRGB format, the mean of the values as they are stored.
    EncodedAverage,
    Min,
    Max,
}

impl Corner<'_> {
    fn shape(&self) -> Shape {
        let image = self.plane.layout.description();
        let dimension = match image.dimension {
            scoria_surface::Dimension::D1 => Dimension::D1,
            scoria_surface::Dimension::D2 => Dimension::D2,
            scoria_surface::Dimension::D3 => Dimension::D3,
        };
        let has_fmask = self.plane.metadata.is_some_and(|metadata| metadata.has_fmask());
        Shape { dimension, samples: image.samples, has_fmask }
    }

    /// One of the plane's kinds of descriptor, for the level.
    fn descriptor(&self, kind: DescriptorKind, texel: Texel) -> ImageDescriptor {
        let layers = 0..self.plane.layout.description().layers;
        kind(self.plane, texel, self.level..self.level + 1, layers)
    }

    /// The format in which the bits of elements are moved, and that again if it splits them into channels.
    fn carrier(&self) -> (Texel, Option<Format>) {
        let (plane, features) = (self.plane, self.plane.generation.features());
        match plane.metadata {
            Some(metadata) if !(metadata.is_color() && features.dcc_keys_are_patterns) => {
                let carrier = plane.texel.carrier(!metadata.is_color());
                (carrier, Some(carrier.format))
            }
            _ => (Texel::bits(plane.texel.bytes()), None),
        }
    }

    fn parameters(&self) -> Parameters {
        let [x, y, z] = self.origin;
        [x, y, z, 0, 0, 0]
    }

    /// Image stores cannot write elements of 12 bytes, but such images are linear.
    fn as_rows(&self) -> Option<Rows> {
        let (layout, bytes) = (&self.plane.layout, self.plane.texel.bytes());
        let level = layout.levels()[self.level as usize];
        let [x, y, z] = self.origin.map(u64::from);
        let address = self.plane.address + level.offset + x * u64::from(bytes);
        let rows = Rows { address, row_pitch: level.row_pitch, slice_pitch: layout.slab_pitch() };
        (!bytes.is_power_of_two()).then(|| rows.from(y, z))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    key: shader::Source,
    channels: Option<Format>,
    parameters: Parameters,
    image: ImageDescriptor,
    /// Its sampler or its FMASK.
    second: [u32; 8],
}

impl Source {
    fn new(key: shader::Source, parameters: Parameters) -> Source {
        Source { key, channels: None, parameters, image: Default::default(), second: [0; 8] }
    }

    fn texels(key: shader::Source, corner: Corner, texel: Texel) -> Source {
        let fmask = corner.plane.metadata.and_then(|metadata| metadata.fmask).map(|fmask| {
            fmask.descriptor(
                corner.plane.generation,
                corner.descriptor(Plane::plain_descriptor, texel),
            )
        });
        let (image, second) =
            (corner.descriptor(Plane::descriptor, texel), fmask.unwrap_or_default().0);
        Source { image, second, ..Source::new(key, corner.parameters()) }
    }

    pub fn constant([r, g, b, a]: [u32; 4]) -> Source {
        Source::new(shader::Source::Constant, [r, g, b, a, 0, 0])
    }

    pub fn memory(rows: Rows, bytes: u32) -> Source {
        Source::new(shader::Source::Memory { bytes }, rows.parameters())
    }

    /// Four dwords of memory, each with `value` in the bits of `mask`.
    pub fn changed(address: u64, mask: u32, value: u32) -> Source {
        let [low, high] = bytemuck::cast(address);
        Source::new(shader::Source::Changed, [low, high, 0, 0, mask, value])
    }

    /// The bits of each texel.
    pub fn bits(corner: Corner) -> Source {
        let (texel, channels) = corner.carrier();
        Source { channels, ..Source::texels(shader::Source::Image(corner.shape()), corner, texel) }
    }

    /// One value for the samples of each texel.
    pub fn resolved(corner: Corner, mode: ResolveMode) -> Source {
        let (texel, shape) = (corner.plane.texel, corner.shape());
        let key = match (mode, texel.number().is_integer()) {
            (ResolveMode::Average, false) => shader::Source::Average(shape),
            (ResolveMode::Min, false) => shader::Source::Extreme(shape, Op::FMin),
            (ResolveMode::Max, false) => shader::Source::Extreme(shape, Op::FMax),
            (ResolveMode::Min, true) => shader::Source::Extreme(shape, Op::UMin),
            (ResolveMode::Max, true) => shader::Source::Extreme(shape, Op::UMax),
            _ => shader::Source::Image(shape),
        };
        Source::texels(key, corner, texel)
    }

    /// Samples of the whole level, at normalised coordinates.
    pub fn filtered(
        corner: Corner,
        sampler: SamplerDescriptor,
        first: [f32; 3],
        step: [f32; 3],
    ) -> Source {
        let (key, image) = (
            shader::Source::Filtered(corner.shape()),
            corner.descriptor(Plane::descriptor, corner.plane.texel),
        );
        Source {
            image,
            second: bytemuck::cast([sampler.0, [0; 4]]),
            ..Source::new(key, bytemuck::cast([first, step]))
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub key: shader::Destination,
    pub channels: Option<Format>,
    pub parameters: Parameters,
    pub image: ImageDescriptor,
}

impl Destination {
    pub fn memory(rows: Rows, bytes: u32) -> Destination {
        let key = shader::Destination::Memory { bytes };
        Destination {
            key,
            channels: None,
            parameters: rows.parameters(),
            image: Default::default(),
        }
    }

    /// Takes the bits of each texel.
    pub fn bits(corner: Corner) -> Destination {
        let (texel, channels) = corner.carrier();
        Destination { channels, ..Destination::image(corner, texel, Manner::Texels) }
    }

    /// Takes the bits of the same texels, and leaves them plain whatever their keys say.
    pub fn expanded(corner: Corner) -> Destination {
        let (texel, channels) = corner.carrier();
        Destination { channels, ..Destination::image(corner, texel, Manner::InPlace) }
    }

    /// Takes components, and converts them to the plane's format.
    pub fn converted(corner: Corner) -> Destination {
        Destination::image(corner, corner.plane.texel, Manner::Texels)
    }

    /// The same, but for the first texel of each tile, whose key is left alone.
    pub fn spaced(corner: Corner, tile: [u32; 2]) -> Destination {
        let mut destination = Destination::image(corner, corner.plane.texel, Manner::Spaced);
        destination.parameters[3..5].copy_from_slice(&tile);
        destination
    }

    fn image(corner: Corner, texel: Texel, manner: Manner) -> Destination {
        let kind = match manner {
            Manner::Texels => Plane::store_descriptor,
            Manner::InPlace | Manner::Spaced => Plane::plain_descriptor,
        };
        corner.as_rows().map(|rows| Destination::memory(rows, texel.bytes())).unwrap_or_else(|| {
            Destination {
                key: shader::Destination::Image {
                    shape: corner.shape(),
                    srgb: texel.number() == NumberType::Srgb,
                    manner,
                },
                channels: None,
                parameters: corner.parameters(),
                image: corner.descriptor(kind, texel.without_srgb()),
            }
        })
    }
}

impl Recorder {
    pub(super) fn transfer(&mut self, destination: Destination, source: Source, extent: [u32; 3]) {
        let grid = Grid::of(extent, destination.key.samples());
        let is_direct = source.channels == destination.channels;
        let channels = if is_direct { [None; 2] } else { [source.channels, destination.channels] };
        let key = shader::Key { source: source.key, destination: destination.key, channels, grid };
        self.with_meta_program(Key::Transfer(key), |recorder| {
            let table = recorder
                .upload([source.image.0, destination.image.0, source.second].as_flattened());
            recorder.bind_set(BindPoint::Compute, 0, table);
            recorder.push_constants(
                0,
                bytemuck::bytes_of(&[source.parameters, destination.parameters]),
            );
            recorder.dispatch_threads([extent[0], extent[1] / grid.rows, extent[2]]);
        });
    }
}
