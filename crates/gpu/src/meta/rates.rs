//! Attachments of shading rates, put in the form that the hardware reads.
//!
//! RDNA 3 reads an image, and needs a copy only of one that it cannot address. RDNA 2 reads the depth
//! target's HTILE, to which a dispatch writes the rates when a rendering begins. Where there is no
//! such HTILE, the recorder brings one.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use scoria_hw::format::Format;
use scoria_ir::{
    Builder, Image, ImageOperands, Memory, Op, Resource, ResourceKind, Shader, Space, Stage, Type,
    Value,
};
use scoria_surface::{Dimension, Metadata, MetadataKind, SwizzleMode};
use scoria_winsys::{Buffer, BufferDesc, BufferFlags, Domain};

use super::{Corner, Key, Subresources};
use crate::graphics::Rates;
use crate::state::Rect;
use crate::{BindPoint, Flush, Plane, PlaneSize, Recorder, Targets, Texel, Tiling};

/// The width and height of the pixels that share a rate.
pub const RATE_TILE: u32 = 8;
/// The bits in a tile's x or y, or in a layer's number.
const AXIS_BITS: usize = 13;
const WORKGROUP: [u32; 3] = [8, 8, 1];

/// A key's width and height have two bits each, of which only the lower is used.
const RATE_SHIFTS: [u64; 2] = [6, 10];
const RATE_BITS: u64 = 3 << RATE_SHIFTS[0] | 3 << RATE_SHIFTS[1];
/// The rest of the key of a tile that is not compressed.
const PLAIN_KEY: u32 = 0xffff_f33f;

/// The push constants. Each bit of a coordinate moves a key by some blocks, and flips some bits of its
/// place in a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    /// Of the key of the first tile of layer 0.
    address: [u32; 2],
    first: [u32; 3],
    within_block: u32,
    steps: [[u32; AXIS_BITS]; 3],
}

fn steps(keys: &Metadata, level: usize) -> [[u32; AXIS_BITS]; 3] {
    let index = |[x, y, z]: [u32; 3]| keys.levels[level].offset(x, y, z, 0);
    std::array::from_fn(|axis| {
        std::array::from_fn(|bit| {
            let at = std::array::from_fn(|other| u32::from(other == axis) << bit);
            (index(at) - index([0; 3])) as u32
        })
    })
}

pub(super) fn shader(keeps_keys: bool) -> Shader {
    let mut builder = Builder::new();
    let b = &mut builder;
    let dwords = b.push_constants(0, size_of::<Arguments>() as u32 / 4);
    let (address, first, within_block, steps) =
        (&dwords[..2], &dwords[2..5], dwords[5], &dwords[6..]);
    let tile = [0, 1, 2].map(|axis| {
        let id = b.global_invocation_id(WORKGROUP, axis as u8);
        b.iadd(id, first[axis])
    });

    let zero = b.u32(0);
    // A tile beyond the attachment fetches zero, which is the finest rate.
    let [x, y, _] = tile;
    let operands = ImageOperands {
        image: b.handle(0, Value::NONE),
        coordinate: b.vector(&[x, y, zero]),
        ..Default::default()
    };
    let image = Image { dimension: scoria_ir::Dimension::D2, arrayed: true, ..Image::default() };
    let texel = b.image(Op::ImageFetch, Type::vector(32, 4), image, operands);
    // The attachment has the logarithm of the height in two bits, and above it that of the width.
    let (texel, one) = (b.extract(texel, 0), b.u32(1));
    let [width, height] = [(2, RATE_SHIFTS[0]), (0, RATE_SHIFTS[1])].map(|(from, to)| {
        let log2 = b.ubitfield_imm(texel, from, 2);
        let log2 = b.umin(log2, one);
        b.shl_imm(log2, to)
    });
    let rate = b.or(width, height);

    let (mut blocks, mut flips, whole_blocks) = (zero, zero, b.not(within_block));
    for (index, &step) in steps.iter().enumerate() {
        let bit = b.ubitfield_imm(tile[index / AXIS_BITS], (index % AXIS_BITS) as u32, 1);
        let is_set = b.ine(bit, zero);
        let step = b.select(is_set, step, zero);
        let moved = b.and(step, whole_blocks);
        (blocks, flips) = (b.iadd(blocks, moved), b.xor(flips, step));
    }
    let within = b.and(flips, within_block);
    let index = b.or(blocks, within);
    let index = b.resize_unsigned(Type::B64, index);
    let (start, offset) = (b.regroup(address, Type::B64)[0], b.shl_imm(index, 2));
    let (address, memory) = (b.iadd(start, offset), Memory::new(Space::Global));
    let old =
        if keeps_keys { b.load(Type::B32, memory, Value::NONE, address) } else { b.u32(PLAIN_KEY) };
    let rest = b.and_imm(old, !RATE_BITS & u64::from(u32::MAX));
    let key = b.or(rest, rate);
    b.store(memory, Value::NONE, address, key);
    Shader {
        workgroup_size: Some(WORKGROUP),
        resources: vec![Resource::new(ResourceKind::SampledImage)],
        ..Shader::new(Stage::Compute, builder.finish())
    }
}

/// The end of an area along each axis.
fn ends(area: Rect) -> [u32; 2] {
    [area.x as u32 + area.width, area.y as u32 + area.height]
}

impl Recorder {
    /// Gives `targets` the rates in a level and layer of a plane of bytes. `depth` is what their depth
    /// target shows. It comes after their fast clears.
    pub fn attach_rates(
        &mut self,
        targets: &mut Targets,
        from: Corner,
        depth: Option<Subresources>,
    ) {
        if targets.area.width == 0 || targets.area.height == 0 {
            return;
        }
        self.as_upkeep(|recorder| {
            targets.rates = match recorder.generation().features().rate_image {
                Some(mode) => recorder.rates_as_image(targets.area, from, mode),
                None => recorder.rates_as_keys(targets, from, depth),
            };
        });
    }

    fn rates_as_image(&mut self, area: Rect, from: Corner, mode: SwizzleMode) -> Option<Rates> {
        const MOST_TEXELS: u32 = 2048;
        let (image, [width, height, _]) =
            (from.plane.layout.description(), from.plane.level_extent(from.level));
        if image.mode == mode
            && image.levels == 1
            && from.origin[2] == 0
            && width.max(height) <= MOST_TEXELS
        {
            return Some(Rates::Image { address: from.plane.address, extent: [width, height] });
        }
        let [x, y] = ends(area).map(|end| end.div_ceil(RATE_TILE));
        let extent = [x.min(width), y.min(height)];
        let mut copy = self.flat_plane(from.plane.texel, extent, mode)?;
        copy.address = self.rate_buffer(copy.layout.size())?;
        self.flush(Flush::WAIT_DRAWS | Flush::INVALIDATE_VECTOR);
        self.copy_image(Corner { plane: &copy, level: 0, origin: [0; 3] }, from, copy.extent);
        self.flush(Flush::WAIT_COMPUTE | Flush::INVALIDATE_VECTOR);
        Some(Rates::Image { address: copy.address, extent })
    }

    /// `None` for the smallest levels of a depth image, which can have no keys.
    fn rates_as_keys(
        &mut self,
        targets: &Targets,
        from: Corner,
        depth: Option<Subresources>,
    ) -> Option<Rates> {
        let extent = ends(targets.area);
        let stand_in =
            self.flat_plane(Texel::new(Format::F16_UNORM, "r"), extent, SwizzleMode::Z64KX)?;
        let Subresources { plane, levels, layers } =
            depth.unwrap_or(Subresources { plane: &stand_in, levels: 0..1, layers: 0..1 });
        let keys = plane.layout.metadata(MetadataKind::Htile, self.gpu.card.swizzling(), 0).ok()?;
        let level = Some(levels.start as usize).filter(|&level| level < keys.levels.len())?;
        let (address, rates) = match plane.metadata {
            Some(own) if targets.depth.is_some_and(|target| target.can_hold_rates()) => {
                (own.address(plane.address), Rates::DepthKeys)
            }
            _ => {
                // The layers before the first are never reached.
                let size = keys.slice_bytes * layers.len() as u64;
                let address = self.rate_buffer(size)? - keys.slice_bytes * u64::from(layers.start);
                (address, Rates::OwnKeys { address, extent })
            }
        };
        let keeps_keys = rates == Rates::DepthKeys;
        self.copy_rates(from, (address, &keys, level), (targets.area, layers), keeps_keys);
        Some(rates)
    }

    fn copy_rates(
        &mut self,
        from: Corner,
        (address, keys, level): (u64, &Metadata, usize),
        (area, layers): (Rect, Range<u32>),
        keeps_keys: bool,
    ) {
        let [x, y] = [area.x, area.y].map(|start| start as u32 / RATE_TILE);
        let [right, bottom] = ends(area).map(|end| end.div_ceil(RATE_TILE));
        let arguments = Arguments {
            address: bytemuck::cast(address + 4 * keys.levels[level].offset(0, 0, 0, 0)),
            first: [x, y, layers.start],
            within_block: (keys.alignment / 4) as u32 - 1,
            steps: steps(keys, level),
        };
        let (levels, layer) = (from.level..from.level + 1, from.origin[2]);
        let descriptor = from.plane.descriptor(from.plane.texel, levels, layer..layer + 1);
        // The depth block holds keys even after draws that have no depth target.
        self.settle_keys();
        self.unsettled |= Flush::DEPTH;
        self.flush(Flush::DEPTH | Flush::INVALIDATE_VECTOR);
        self.with_meta_program(Key::CopyRates { keeps_keys }, |recorder| {
            let table = recorder.upload(&descriptor.0);
            recorder.bind_set(BindPoint::Compute, 0, table);
            recorder.push_constants(0, bytemuck::bytes_of(&arguments));
            recorder.dispatch_threads([right - x, bottom - y, layers.len() as u32]);
        });
        self.flush(Flush::WAIT_COMPUTE);
        if self.gpu.card.topology.render_targets_are_incoherent_in_l2() {
            self.flush(Flush::INVALIDATE_L2);
        }
    }

    fn flat_plane(
        &self,
        texel: Texel,
        [width, height]: [u32; 2],
        mode: SwizzleMode,
    ) -> Option<Plane> {
        let size = PlaneSize {
            dimension: Dimension::D2,
            extent: [width, height, 1],
            layers: 1,
            levels: 1,
            samples: 1,
        };
        Plane::new(self.generation(), texel, size, Tiling::Given(mode))
    }

    /// The address of memory that lasts as long as the recording, and that its renderings use in turn.
    fn rate_buffer(&mut self, size: u64) -> Option<u64> {
        if self.rate_buffers.last().is_none_or(|largest| largest.size() < size) {
            let (size, flags) = (size.next_power_of_two(), BufferFlags::empty());
            let desc = BufferDesc { size, alignment: 64 << 10, domain: Domain::Vram, flags };
            let buffer =
                Buffer::new(&self.gpu.winsys, &desc).map_err(|error| self.stream.fail(error));
            self.rate_buffers.push(buffer.ok()?);
        }
        self.rate_buffers.last().map(Buffer::va)
    }
}

#[cfg(test)]
mod tests {
    use scoria_hw::chip::Card;

    use super::*;

    #[test]
    fn the_steps_of_a_tiles_bits_add_up_to_its_key() {
        for card in [Card::NAVI21, Card::VANGOGH] {
            let size = PlaneSize {
                dimension: Dimension::D2,
                extent: [5000, 3000, 1],
                layers: 7,
                levels: 2,
                samples: 1,
            };
            let plane = Plane::new(
                card.generation(),
                Texel::bits(4),
                size,
                Tiling::Given(SwizzleMode::Z64KX),
            );
            let keys =
                plane.unwrap().layout.metadata(MetadataKind::Htile, card.swizzling(), 0).unwrap();
            let mask = (keys.alignment / 4) as u32 - 1;
            for (level, tile) in [(0, [624, 374, 6]), (0, [131, 67, 3]), (1, [311, 130, 5])] {
                let steps = steps(&keys, level);
                let set = (0..3).flat_map(|axis| (0..AXIS_BITS).map(move |bit| (axis, bit)));
                let taken = set
                    .filter(|&(axis, bit)| tile[axis] >> bit & 1 != 0)
                    .map(|(axis, bit)| steps[axis][bit]);
                let index = taken.fold(0, |index, step| (index + (step & !mask)) ^ step & mask);
                let key = |[x, y, z]: [u32; 3]| keys.levels[level].offset(x, y, z, 0);
                assert_eq!(key([0; 3]) + u64::from(index), key(tile));
            }
        }
    }
}
