//! The metadata that lets the chip compress a plane: DCC for colour, and HTILE for depth and stencil.
//!
//! It has a *key* for each tile of the plane, which says how the tile is stored. Every reader looks
//! at the keys. A writer that does not must find them all [plain](Form::Plain).

use std::ops::Range;

use scoria_hw::chip::{Card, Chip};
use scoria_hw::descriptor::ImageDescriptor;
use scoria_hw::format::{ComponentSwap, NumberType};
use scoria_surface::MetadataKind;

use super::fmask::Fmask;
use crate::{Plane, Texel};

/// The most levels that a plane has.
const MAX_LEVELS: usize = 15;

/// The size codes of the blocks that DCC compresses. Shaders can store to no others (Mesa's
/// `ac_surface_supports_dcc_image_stores`).
pub(crate) const UNCOMPRESSED_256_BYTES: u32 = 2;
pub(crate) const COMPRESSED_128_BYTES: u32 = 1;

/// What the tiles of a plane may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Anything, and so may their keys.
    Undefined,
    /// Each is plain and zero, but their keys do not say so yet.
    Zeroed,
    /// Each is cleared, compressed or plain, as its key says.
    Compressed,
    /// Each is plain, and its key says so.
    Plain,
}

/// What a plane's keys describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Color {
        /// Every view takes the same bits for a channel of 1, as it does for one of 0.
        agrees_on_one: bool,
    },
    /// With stencil, the two planes share each key.
    Depth {
        has_stencil: bool,
        /// A key has room for a shading rate, and so has the form that it has with stencil.
        has_rates: bool,
    },
    Stencil,
}

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub keys: Keys,
    pub(crate) chip: Chip,
    /// Bytes from the start of the plane.
    distance: u64,
    alignment: u64,
    layers: u32,
    /// Of the levels in the mip tail, only the first has keys.
    levels: u32,
    /// Where each level ends in a layer's keys, and then zeros. The smallest level comes first.
    level_ends: [u32; MAX_LEVELS + 1],
    /// The width and height of a tile.
    pub(crate) tile: [u32; 2],
    /// From this level on, the colour and depth blocks and the texture units keep a tile in
    /// different channels of GL2.
    first_misaligned_level: u32,
    alpha_is_last: bool,
    /// Before RDNA 3, multisampled colour has this as well.
    pub(crate) fmask: Option<Fmask>,
}

impl Metadata {
    /// Gives metadata to the one colour plane of an image, or to its depth and any stencil. It lies
    /// after them all. Returns the alignment that it needs, or `None` if the chip cannot have it.
    pub fn attach(card: Card, planes: &mut [Plane], keys: Keys) -> Option<u64> {
        let (first, last) = (planes.first()?, planes.last()?);
        let image = first.layout.description();
        let features = card.generation().features();
        let kind = match keys {
            Keys::Color { .. } if !features.dcc_keys_are_patterns && !first.texel.has_carrier() => {
                return None;
            }
            // The levels of several layers are no single range of keys.
            Keys::Color { .. } if image.levels > 1 && image.layers > 1 => return None,
            Keys::Color { .. } => MetadataKind::Dcc { pipe_aligned: true },
            _ if image.levels > 1 => return None,
            _ => MetadataKind::Htile,
        };
        let layout = first.layout.metadata(kind, card.swizzling(), 0).ok()?;
        let mut level_ends = [0; _];
        level_ends[0] = u32::try_from(layout.slice_bytes).ok()?;
        for (end, level) in level_ends[1..].iter_mut().zip(&layout.levels) {
            *end = level.offset(0, 0, 0, 0) as u32 * (kind.key_bits() / 8);
        }
        let levels = layout.levels.len() as u32;
        let mut shared = Metadata {
            fmask: None,
            keys,
            chip: card.chip,
            distance: (last.offset + last.layout.size()).next_multiple_of(layout.alignment),
            alignment: layout.alignment,
            layers: image.layers,
            levels,
            level_ends,
            tile: layout.tile_log2.map(|log2| 1 << log2),
            first_misaligned_level: first_misaligned_level(card, first, keys, levels),
            alpha_is_last: !features.dcc_keys_are_patterns && first.texel.alpha_is_last(),
        };
        if shared.is_color() && image.samples > 1 && features.fmask {
            shared.fmask = Some(Fmask::new(card, image, shared.end())?);
        }
        for (plane, keys) in planes.iter_mut().zip([keys, Keys::Stencil]) {
            let distance = shared.distance - plane.offset;
            plane.metadata = Some(Metadata { keys, distance, ..shared });
        }
        Some(shared.fmask.map_or(1, |fmask| fmask.alignment).max(layout.alignment))
    }

    pub(crate) fn is_color(&self) -> bool {
        matches!(self.keys, Keys::Color { .. })
    }

    /// Whether the application's shaders can read the plane only while it is plain.
    pub fn has_fmask(&self) -> bool {
        self.fmask.is_some()
    }

    /// Whether a shader can store to the plane while it is compressed.
    pub(crate) fn takes_stores(&self) -> bool {
        self.is_color() && !self.has_fmask()
    }

    /// Whether a level has keys.
    pub fn covers(&self, level: u32) -> bool {
        level < self.levels
    }

    pub(crate) fn is_misaligned(&self, level: u32) -> bool {
        level >= self.first_misaligned_level
    }

    /// Where the keys start, if the plane is at `plane_address`.
    pub(crate) fn address(&self, plane_address: u64) -> u64 {
        without_pipe_xor(plane_address) + self.distance
    }

    /// The same for a register or a descriptor, which repeats what fits of the plane's pipe XOR.
    pub(crate) fn base(&self, plane_address: u64) -> u64 {
        let pipe_xor = plane_address - without_pipe_xor(plane_address);
        self.address(plane_address) | pipe_xor & (self.alignment - 1)
    }

    /// The depth block takes the value of every cleared tile from one register. Between renderings
    /// that is kept here, after the keys.
    pub(crate) fn cleared_depth_address(&self, plane_address: u64) -> u64 {
        self.address(plane_address) + u64::from(self.level_ends[0]) * u64::from(self.layers)
    }

    /// The bytes from the start of the plane to the end of its metadata.
    pub(crate) fn end(&self) -> u64 {
        let value_bytes = if self.is_color() { 0 } else { size_of::<f32>() as u64 };
        self.fmask.map_or(self.cleared_depth_address(0) + value_bytes, |fmask| fmask.end)
    }

    /// The addresses of the keys of some levels and layers.
    pub(crate) fn range(&self, plane: u64, levels: Range<u32>, layers: Range<u32>) -> Range<u64> {
        let at = |layer: u32, level: u32| {
            let within = self.level_ends[level as usize];
            self.address(plane)
                + u64::from(layer) * u64::from(self.level_ends[0])
                + u64::from(within)
        };
        at(layers.start, levels.end)..at(layers.end - 1, levels.start)
    }

    /// `descriptor`, reading through the keys.
    pub(crate) fn describe(&self, descriptor: ImageDescriptor, samples: u32) -> ImageDescriptor {
        let keyed = with_keys(descriptor, self.base(descriptor.address()));
        match self.is_color() {
            true => keyed
                .with_max_uncompressed_block_size(UNCOMPRESSED_256_BYTES)
                .with_max_compressed_block_size(COMPRESSED_128_BYTES)
                .with_alpha_is_on_msb(self.alpha_is_last),
            false => keyed.with_iterate_256(samples > 1),
        }
    }
}

/// Only planes with blocks of 64 KiB have metadata.
pub(super) fn without_pipe_xor(plane_address: u64) -> u64 {
    plane_address & !0xffff
}

pub(super) fn with_keys(descriptor: ImageDescriptor, address: u64) -> ImageDescriptor {
    descriptor
        .with_compression_en(true)
        .with_meta_pipe_aligned(true)
        .with_meta_data_address_lo((address >> 8) as u8 as u32)
        .with_meta_data_address_hi((address >> 16) as u32)
}

/// The rule is that of RADV's `radv_image_get_first_mip_pipe_misaligned`.
fn first_misaligned_level(card: Card, plane: &Plane, keys: Keys, keyed_levels: u32) -> u32 {
    let (config, samples) = (card.topology.gb_addr_config, plane.layout.description().samples);
    let (pipes_log2, fragments_log2) = (config & 7, config >> 6 & 3);
    let overlap = ((plane.texel.bytes() * samples).ilog2() + pipes_log2).saturating_sub(8);
    let is_misaligned = match keys {
        Keys::Color { .. } => {
            overlap.min(samples.ilog2()) > samples.ilog2().saturating_sub(fragments_log2)
        }
        _ => overlap > 0,
    };
    match is_misaligned {
        true => 0,
        // The generation that dropped FMASK also misaligns the levels that have no keys.
        false if !card.generation().features().fmask => keyed_levels,
        false => u32::MAX,
    }
}

impl Keys {
    pub(crate) fn has_stencil_bits(self) -> bool {
        self != Keys::Depth { has_stencil: false, has_rates: false }
    }

    /// The keys of a colour plane that is seen as each of `views`, or with `None` as any format.
    /// Before RDNA 3, DCC compresses by channel, and so views must agree on those (RADV's
    /// `radv_dcc_formats_compatible`).
    pub fn of_color(card: Card, texel: Texel, views: Option<&[Texel]>) -> Option<Keys> {
        if card.generation().features().dcc_keys_are_patterns {
            return Some(Keys::Color { agrees_on_one: true });
        }
        let is_float = |texel: &Texel| texel.number() == NumberType::Float;
        let is_signed =
            |texel: &Texel| matches!(texel.number(), NumberType::Snorm | NumberType::Sint);
        let is_alike = |view: &Texel| {
            view.format.info().bits == texel.format.info().bits
                && view.swap() == texel.swap()
                && is_float(view) == is_float(&texel)
        };
        let agrees_on_one = !views?.iter().chain([&texel]).any(is_signed);
        views?.iter().all(is_alike).then_some(Keys::Color { agrees_on_one })
    }
}

impl Texel {
    /// As the colour block decides it (Mesa's `ac_alpha_is_on_msb`).
    fn alpha_is_last(self) -> bool {
        match (self.format.info().channels(), self.swap()) {
            (1, swap) => swap == Some(ComponentSwap::AlternateReversed),
            (_, swap) => matches!(swap, Some(ComponentSwap::Standard | ComponentSwap::Alternate)),
        }
    }
}
