//! An image's size, levels and samples, worked out from its descriptor. For a uniform descriptor
//! that is scalar arithmetic, where `image_get_resinfo` would be a trip to the texture unit.

use scoria_hw::descriptor::ImageDescriptor;
use scoria_ir::{Builder, Dimension, Image, Value, Values};

const CUBE_FACES: u64 = 6;

pub(super) fn size(b: &mut Builder, descriptor: Value, image: Image, lod: Value) -> Value {
    let axes: [Getter; 3] =
        [ImageDescriptor::last_x, ImageDescriptor::last_y, ImageDescriptor::last_slice];
    let count = if image.dimension == Dimension::Cube { 2 } else { image.dimension.coordinates() };
    let mut level = field(b, descriptor, ImageDescriptor::base_level);
    if lod.is_some() {
        level = b.iadd(level, lod);
    }
    let mut extent = Values::new();
    for &axis in &axes[..count as usize] {
        let last = field(b, descriptor, axis);
        let mut size = b.iadd_imm(last, 1);
        if !image.multisampled {
            let (shrunk, one) = (b.ushr(size, level), b.u32(1));
            size = b.umax(shrunk, one);
        }
        extent.push(size);
    }
    if image.dimension == Dimension::D3 {
        // A view of some slices counts them in its own level.
        let pitch = field(b, descriptor, ImageDescriptor::array_pitch);
        let is_sliced = b.ine_imm(pitch, 0);
        let slices = span(b, descriptor, ImageDescriptor::base_array, ImageDescriptor::last_slice);
        extent[2] = b.select(is_sliced, slices, extent[2]);
    }
    if image.arrayed {
        let layers = span(b, descriptor, ImageDescriptor::base_array, ImageDescriptor::last_slice);
        extent.push(if image.dimension == Dimension::Cube {
            b.udiv_imm(layers, CUBE_FACES)
        } else {
            layers
        });
    }
    let extent: Values = extent.into_iter().map(|size| unless_null(b, descriptor, size)).collect();
    b.vector(&extent)
}

pub(super) fn levels(b: &mut Builder, descriptor: Value) -> Value {
    let levels = span(b, descriptor, ImageDescriptor::base_level, ImageDescriptor::last_level);
    unless_null(b, descriptor, levels)
}

pub(super) fn samples(b: &mut Builder, descriptor: Value) -> Value {
    let (one, log2) = (b.u32(1), field(b, descriptor, ImageDescriptor::last_level));
    let samples = b.shl(one, log2);
    unless_null(b, descriptor, samples)
}

/// Every query of a null descriptor gives zero. Any other has a type in its fourth dword.
fn unless_null(b: &mut Builder, descriptor: Value, answer: Value) -> Value {
    let (typed, zero) = (b.extract(descriptor, 3), b.u32(0));
    let is_null = b.ieq_imm(typed, 0);
    b.select(is_null, zero, answer)
}

type Getter = fn(&ImageDescriptor) -> u32;

/// The length of an inclusive range.
fn span(b: &mut Builder, descriptor: Value, first: Getter, last: Getter) -> Value {
    let (first, last) = (field(b, descriptor, first), field(b, descriptor, last));
    let difference = b.isub(last, first);
    b.iadd_imm(difference, 1)
}

/// Reads in the shader the field that `get` reads on the host. Its place is found by showing `get`
/// one dword at a time, so that the descriptor's layout stays declared once.
fn field(b: &mut Builder, descriptor: Value, get: Getter) -> Value {
    let mut result = b.u32(0);
    for dword in 0..8 {
        let probe = |bits: u32| {
            get(&ImageDescriptor(std::array::from_fn(
                |index| if index == dword { bits } else { 0 },
            )))
        };
        let share = probe(u32::MAX);
        if share != 0 {
            let low = (0..32)
                .find(|bit| probe(1 << bit) != 0)
                .expect("some bit of the dword is in the field");
            let word = b.extract(descriptor, dword as u32);
            let piece = b.ubitfield_imm(word, low, share.count_ones());
            let piece = b.shl_imm(piece, share.trailing_zeros().into());
            result = b.iadd(piece, result);
        }
    }
    result
}
