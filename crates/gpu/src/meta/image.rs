//! Copies, clears and resolves of boxes of texels. Every extent is in texels, and its third part
//! counts slices or layers.

use scoria_hw::format::Format;

use super::transfer::{Destination, Source};
use super::{Corner, ResolveMode, Rows};
use crate::{Plane, Recorder};

/// One side of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Side<'a> {
    Memory(Rows),
    Image(Corner<'a>),
}

impl Side<'_> {
    /// Whether one dispatch reaches the elements of all slices. The width is in bytes.
    pub(super) fn spans_slices(&self, extent: [u64; 3]) -> bool {
        match *self {
            Side::Memory(rows) => rows.reaches(extent),
            Side::Image(Corner { plane, level, .. }) => {
                plane.as_elements(level, 0).layout.slab_pitch() == plane.layout.slab_pitch()
            }
        }
    }

    /// The side from its `slice`th slice on, as a source or a destination.
    fn at<T>(self, slice: u32, memory: impl Fn(Rows) -> T, image: fn(Corner) -> T) -> T {
        match self {
            Side::Memory(rows) => memory(rows.from(0, slice.into())),
            Side::Image(Corner { plane, level, origin: [x, y, z] }) => {
                let origin = plane.in_elements([x, y, z + slice]);
                image(Corner { plane: &plane.as_elements(level, z + slice), level, origin })
            }
        }
    }
}

impl Recorder {
    /// Copies whole elements, which must be of one size. The extent is the source's.
    pub fn copy_image(&mut self, to: Corner, from: Corner, extent: [u32; 3]) {
        self.ready_for_stores(to, extent);
        self.copy_elements(Side::Image(to), Side::Image(from), from, extent);
    }

    /// The rows start on multiples of the element's size, or of 4. A slice spans at most 4 GiB.
    pub fn copy_to_image(&mut self, to: Corner, from: Rows, extent: [u32; 3]) {
        self.ready_for_stores(to, extent);
        self.copy_elements(Side::Image(to), Side::Memory(from), to, extent);
    }

    /// The reverse of [`copy_to_image`](Self::copy_to_image).
    pub fn copy_from_image(&mut self, to: Rows, from: Corner, extent: [u32; 3]) {
        self.copy_elements(Side::Memory(to), Side::Image(from), from, extent);
    }

    /// `measure` is the side whose texels the extent counts.
    fn copy_elements(&mut self, to: Side, from: Side, measure: Corner, extent: [u32; 3]) {
        let bytes = measure.plane.texel.bytes();
        let [width, height, slices] = measure.plane.in_elements(extent);
        if self.is_on_sdma() && self.sdma_copy_box([to, from], bytes, [width, height, slices]) {
            return;
        }
        let span = [width * bytes, height, slices].map(u64::from);
        let step = if from.spans_slices(span) && to.spans_slices(span) { slices.max(1) } else { 1 };
        for slice in (0..slices).step_by(step as usize) {
            let source = from.at(slice, |rows| Source::memory(rows, bytes), Source::bits);
            let destination =
                to.at(slice, |rows| Destination::memory(rows, bytes), Destination::bits);
            self.transfer(destination, source, [width, height, step]);
        }
    }

    /// The value is red to alpha, as integers or as the bits of floats.
    pub fn clear_image(&mut self, to: Corner, value: [u32; 4], extent: [u32; 3]) {
        let (value, destination) = match to.plane.texel.format {
            // Stores cannot convert to it.
            Format::F4_4_UNORM => {
                ([to.plane.texel.encode(value) as u32, 0, 0, 0], Destination::bits(to))
            }
            _ => (value, Destination::converted(to)),
        };
        self.ready_for_stores(to, extent);
        self.transfer(destination, Source::constant(value), extent);
    }

    pub fn resolve_image(&mut self, to: Corner, from: Corner, mode: ResolveMode, extent: [u32; 3]) {
        if mode == ResolveMode::EncodedAverage {
            let [target, source] = [to.plane, from.plane]
                .map(|it| Plane { texel: it.texel.without_srgb(), ..it.clone() });
            let (to, from) = (Corner { plane: &target, ..to }, Corner { plane: &source, ..from });
            return self.resolve_image(to, from, ResolveMode::Average, extent);
        }
        self.ready_for_stores(to, extent);
        self.transfer(Destination::converted(to), Source::resolved(from, mode), extent);
    }
}
