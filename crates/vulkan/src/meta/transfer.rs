//! Recording a transfer: a box of texels goes from a [`Source`] to a [`Destination`].

use ash::vk;
use scoria_cmd::BindPoint;
use scoria_hw::descriptor::{ImageDescriptor, SamplerDescriptor};
use scoria_hw::format::NumberType;
use scoria_ir::{Dimension, Op};

use super::transfer_shader::{self as shader, Grid, PARAMETERS, Shape};
use super::{Key, with_program};
use crate::command::CommandBuffer;
use crate::format::Texel;
use crate::image::Plane;

type Parameters = [u32; PARAMETERS];

/// Elements in rows and slices.
#[derive(Clone, Copy)]
pub struct Linear {
    pub address: u64,
    pub bytes: u32,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Linear {
    /// One row.
    pub fn row(address: u64, bytes: u32) -> Linear {
        Linear { address, bytes, row_pitch: 0, slice_pitch: 0 }
    }

    fn parameters(&self) -> Parameters {
        // A pitch that does not fit is one that no second row or slice uses.
        let [low, high] = bytemuck::cast(self.address);
        [low, high, self.row_pitch as u32, self.slice_pitch as u32, 0, 0]
    }
}

/// The corner of a box in one level of a plane.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub plane: &'a Plane,
    pub level: u32,
    /// In texels. The third is the slice or the layer.
    pub origin: [u32; 3],
}

impl<'a> Place<'a> {
    pub fn new(
        plane: &'a Plane,
        layers: &vk::ImageSubresourceLayers,
        offset: vk::Offset3D,
    ) -> Place<'a> {
        // One of the two is zero.
        let slice = offset.z as u32 + layers.base_array_layer;
        Place { plane, level: layers.mip_level, origin: [offset.x as u32, offset.y as u32, slice] }
    }

    fn shape(&self) -> Shape {
        let image = self.plane.layout.description();
        let dimension = match image.dimension {
            scoria_surface::Dimension::D1 => Dimension::D1,
            scoria_surface::Dimension::D2 => Dimension::D2,
            scoria_surface::Dimension::D3 => Dimension::D3,
        };
        Shape { dimension, samples: image.samples }
    }

    fn descriptor(&self, texel: Texel) -> ImageDescriptor {
        self.plane.descriptor(
            texel,
            self.level..self.level + 1,
            0..self.plane.layout.description().layers,
        )
    }

    fn parameters(&self) -> Parameters {
        let [x, y, z] = self.origin;
        [x, y, z, 0, 0, 0]
    }

    /// Image stores cannot write elements of 12 bytes, but such images are linear.
    fn as_linear(&self) -> Option<Linear> {
        let (layout, bytes) = (&self.plane.layout, self.plane.texel.bytes());
        let level = layout.levels()[self.level as usize];
        let (row_pitch, slice_pitch) = (level.row_pitch, layout.slab_pitch());
        let [x, y, z] = self.origin.map(u64::from);
        let offset = level.offset + z * slice_pitch + y * row_pitch + x * u64::from(bytes);
        (!bytes.is_power_of_two()).then_some(Linear {
            address: self.plane.address + offset,
            bytes,
            row_pitch,
            slice_pitch,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Source {
    key: shader::Source,
    parameters: Parameters,
    image: ImageDescriptor,
    sampler: SamplerDescriptor,
}

impl Source {
    fn new(key: shader::Source, parameters: Parameters) -> Source {
        Source { key, parameters, image: Default::default(), sampler: Default::default() }
    }

    pub fn constant([r, g, b, a]: [u32; 4]) -> Source {
        Source::new(shader::Source::Constant, [r, g, b, a, 0, 0])
    }

    pub fn memory(linear: Linear) -> Source {
        Source::new(shader::Source::Memory { bytes: linear.bytes }, linear.parameters())
    }

    /// The bits of each texel.
    pub fn bits(place: Place) -> Source {
        let image = place.descriptor(Texel::bits(place.plane.texel.bytes()));
        Source { image, ..Source::new(shader::Source::Image(place.shape()), place.parameters()) }
    }

    /// One value for the samples of each texel. Integers have no mean, and give their first sample.
    pub fn resolved(place: Place, mode: vk::ResolveModeFlags) -> Source {
        let (texel, shape) = (place.plane.texel, place.shape());
        let key = match (mode, texel.number().is_integer()) {
            (vk::ResolveModeFlags::AVERAGE, false) => shader::Source::Average(shape),
            (vk::ResolveModeFlags::MIN, false) => shader::Source::Extreme(shape, Op::FMin),
            (vk::ResolveModeFlags::MAX, false) => shader::Source::Extreme(shape, Op::FMax),
            (vk::ResolveModeFlags::MIN, true) => shader::Source::Extreme(shape, Op::UMin),
            (vk::ResolveModeFlags::MAX, true) => shader::Source::Extreme(shape, Op::UMax),
            _ => shader::Source::Image(shape),
        };
        Source { image: place.descriptor(texel), ..Source::new(key, place.parameters()) }
    }

    /// Samples of the whole level, at normalised coordinates.
    pub fn filtered(
        place: Place,
        sampler: SamplerDescriptor,
        first: [f32; 3],
        step: [f32; 3],
    ) -> Source {
        let (key, image) =
            (shader::Source::Filtered(place.shape()), place.descriptor(place.plane.texel));
        Source { key, parameters: bytemuck::cast([first, step]), image, sampler }
    }
}

#[derive(Clone, Copy)]
pub struct Destination {
    key: shader::Destination,
    parameters: Parameters,
    image: ImageDescriptor,
}

impl Destination {
    pub fn memory(linear: Linear) -> Destination {
        let key = shader::Destination::Memory { bytes: linear.bytes };
        Destination { key, parameters: linear.parameters(), image: Default::default() }
    }

    /// Takes the bits of each texel.
    pub fn bits(place: Place) -> Destination {
        Destination::image(place, Texel::bits(place.plane.texel.bytes()))
    }

    /// Takes components, and converts them to the plane's format.
    pub fn converted(place: Place) -> Destination {
        Destination::image(place, place.plane.texel)
    }

    fn image(place: Place, texel: Texel) -> Destination {
        place.as_linear().map(Destination::memory).unwrap_or_else(|| Destination {
            key: shader::Destination::Image {
                shape: place.shape(),
                srgb: texel.number() == NumberType::Srgb,
            },
            parameters: place.parameters(),
            image: place.descriptor(texel.without_srgb()),
        })
    }
}

pub fn transfer(
    commands: &mut CommandBuffer,
    source: Source,
    destination: Destination,
    extent: [u32; 3],
) {
    let grid = Grid::of(extent, destination.key.samples());
    let key = shader::Key { source: source.key, destination: destination.key, grid };
    with_program(commands, Key::Transfer(key), |recorder| {
        let set = recorder
            .upload(&[&source.image.0[..], &destination.image.0, &source.sampler.0].concat());
        recorder.bind_set(BindPoint::Compute, 0, set);
        recorder
            .push_constants(0, bytemuck::bytes_of(&[source.parameters, destination.parameters]));
        recorder.dispatch_threads([extent[0], extent[1] / grid.rows, extent[2]]);
    });
}

/// The extent of a region, whose third part is its depth or its layers.
pub fn region_extent(
    plane: &Plane,
    extent: vk::Extent3D,
    layers: &vk::ImageSubresourceLayers,
) -> [u32; 3] {
    [extent.width, extent.height, extent.depth.max(layer_count(plane, layers))]
}

/// With `VK_REMAINING_ARRAY_LAYERS` worked out.
pub fn layer_count(plane: &Plane, layers: &vk::ImageSubresourceLayers) -> u32 {
    layers.layer_count.min(plane.layout.description().layers - layers.base_array_layer)
}
