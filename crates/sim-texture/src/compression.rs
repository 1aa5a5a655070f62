//! Surfaces with metadata, as the texture units and the colour and depth blocks all see them.
//!
//! AMD does not publish its compressed encodings, but software writes the keys that mean "this tile
//! is cleared", and those are known from Mesa's `radv_meta_clear.c`. So a tile here is *cleared*, with a
//! key that gives its value and stale elements; or *compressed*, which only its key shows; or plain.
//! Before an element of a cleared tile is written, the tile is filled.

use std::sync::atomic::{Ordering, fence};

use scoria_hw::chip::Swizzling;
use scoria_sim_events::{Client, Storage, Transfer};
use scoria_sim_mem::{Access, Fault, Port};
use scoria_surface::{Addresser, Layout, MetadataKind};

use crate::dcc::Clear;
pub use crate::dcc::{DccClears, DccFormat};

/// An element's x, y, slice and sample.
pub type Position = [u32; 4];

const DCC_PLAIN: u32 = 0xff;
/// A key of our own choice, which stands for no clear on any chip.
const DCC_COMPRESSED: u32 = 0x66;
/// The fields of an HTILE key that are zero when depth, and when stencil, is cleared.
const HTILE_ZMASK: u32 = 0xf;
const HTILE_SMEM: u32 = 0x300;
/// The field of a CMASK key that is zero when every sample is fragment 0.
pub const CMASK_FRAGMENTS: u32 = 0x3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tile {
    Cleared,
    Compressed,
    Plain,
}

/// What an access does to the tiles that it touches. None of them stays cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Compress,
    /// Only a plain tile is plain afterwards.
    Keep,
    Expand,
}

/// What the keys of a surface mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Dcc {
        pipe_aligned: bool,
        clears: DccClears,
    },
    /// The cleared value, by the top bit of the tile's depth range.
    Depth([u32; 2]),
    Stencil(u8),
    /// The surface is an FMASK.
    Cmask,
}

impl Keys {
    fn kind(&self) -> MetadataKind {
        match *self {
            Keys::Dcc { pipe_aligned, .. } => MetadataKind::Dcc { pipe_aligned },
            Keys::Depth(_) | Keys::Stencil(_) => MetadataKind::Htile,
            Keys::Cmask => MetadataKind::Cmask,
        }
    }

    /// The bits of a key that tell the state, which are all set in a plain tile, and what they are in
    /// one that is compressed here.
    fn state_bits(&self) -> [u32; 2] {
        match self {
            Keys::Dcc { .. } => [DCC_PLAIN, DCC_COMPRESSED],
            Keys::Depth(_) => [HTILE_ZMASK, 0x1],
            Keys::Stencil(_) => [HTILE_SMEM, 0x100],
            Keys::Cmask => [CMASK_FRAGMENTS; 2],
        }
    }

    #[inline]
    fn state(&self, key: u32) -> Tile {
        let [field, _] = self.state_bits();
        match self {
            Keys::Dcc { clears, .. } if clears.is_clear(key as u8) => Tile::Cleared,
            Keys::Cmask if key & field != 0 => Tile::Plain,
            _ if key & field == field => Tile::Plain,
            _ if key & field == 0 => Tile::Cleared,
            _ => Tile::Compressed,
        }
    }
}

/// The elements of one level, as they are stored.
#[derive(Clone, Debug)]
pub struct Stored {
    address: u64,
    addresser: Addresser,
    element_bytes: usize,
}

impl Stored {
    /// Each level of an image whose `base` holds its pipe XOR.
    pub fn levels(layout: &Layout, base: u64, swizzling: Swizzling) -> Result<Vec<Stored>, Fault> {
        let (address, pipe_xor) = layout.split_base(base);
        let element_bytes = layout.description().element_bytes as usize;
        let addressers = layout.addressers(swizzling, pipe_xor).map_err(unmodelled)?;
        let level = |addresser| Stored { address, addresser, element_bytes };
        Ok(addressers.into_iter().map(level).collect())
    }

    pub fn address(&self, [x, y, slice, sample]: Position) -> u64 {
        self.address.wrapping_add(self.addresser.offset(x, y, slice, sample))
    }

    pub fn read(&self, port: &mut Port, at: Position) -> Result<u128, Fault> {
        let (address, mut bytes) = (self.address(at), [0; 16]);
        let element = &mut bytes[..self.element_bytes];
        port.window(address, Access::Read)?.read(address, element).expect("it is aligned");
        Ok(u128::from_le_bytes(bytes))
    }

    /// Gives one sample of a tile one value. The tile is whole quads, within one swizzle block.
    pub fn fill(
        &self,
        port: &mut Port,
        [left, top, slice, sample]: Position,
        [width, height]: [u32; 2],
        element: u128,
    ) -> Result<(), Fault> {
        for y in top..top + height {
            let row = self.addresser.row(y, slice, sample);
            for x in left..left + width {
                let address = self.address.wrapping_add(row.offset(self.addresser.column(x)));
                store(port, address, self.element_bytes, element)?;
            }
        }
        Ok(())
    }
}

impl Stored {
    /// Shows the observer an access to one sample of a tile.
    #[cold]
    pub fn show(
        &self,
        port: &mut Port,
        (client, transfer): (Client, Transfer),
        [left, top, slice, sample]: Position,
        [width, height]: [u32; 2],
    ) {
        let at = |index| self.address([left + index % width, top + index / width, slice, sample]);
        let addresses: Vec<_> = (0..width * height).map(at).collect();
        port.show(client, transfer, &addresses, self.element_bytes);
    }
}

/// Stores the low `bytes` of `value`, at an address that is aligned to them.
#[inline(always)]
fn store(port: &mut Port, address: u64, bytes: usize, value: u128) -> Result<(), Fault> {
    let window = port.window(address, Access::Write)?;
    let stored = match bytes {
        1 => window.store(address, value as u8),
        2 => window.store(address, value as u16),
        4 => window.store(address, value as u32),
        8 => window.store(address, value as u64),
        _ => window.store(address, value),
    };
    stored.expect("an aligned value is within one page");
    Ok(())
}

fn unmodelled(error: scoria_surface::Error) -> Fault {
    Fault::unmodelled(error.to_string())
}

/// One level of a surface, with its keys.
#[derive(Clone, Debug)]
pub struct Compressed {
    pub stored: Stored,
    keys: Keys,
    pub(crate) key_address: u64,
    key_addresser: Addresser,
    tile_log2: [u32; 2],
    /// How many samples have keys of their own, and how many samples one key stands for.
    fragments: u32,
    samples_per_key: u32,
}

impl Compressed {
    /// The levels that have keys, from the first.
    pub fn levels(
        layout: &Layout,
        [base, key_base]: [u64; 2],
        keys: Keys,
        swizzling: Swizzling,
    ) -> Result<Vec<Compressed>, Fault> {
        let (_, pipe_xor) = layout.split_base(base);
        let metadata = layout.metadata(keys.kind(), swizzling, pipe_xor).map_err(unmodelled)?;
        let levels = Stored::levels(layout, base, swizzling)?.into_iter().zip(metadata.levels);
        let levels = levels.map(|(stored, key_addresser)| Compressed {
            stored,
            keys,
            // Drivers repeat the pipe XOR in the low bits.
            key_address: key_base & !(metadata.alignment - 1),
            key_addresser,
            tile_log2: metadata.tile_log2,
            fragments: metadata.fragments,
            samples_per_key: metadata.samples_per_key,
        });
        Ok(levels.collect())
    }

    /// The width and height of a tile.
    pub fn tile(&self) -> [u32; 2] {
        self.tile_log2.map(|log2| 1 << log2)
    }

    /// How many of a pixel's samples have keys of their own.
    pub fn fragments(&self) -> u32 {
        self.fragments
    }

    /// The address of the bytes that hold an element's key, and the key's first bit in them.
    #[inline]
    fn locate_key(&self, [x, y, slice, sample]: Position) -> (u64, u32) {
        let [x, y] = [x >> self.tile_log2[0], y >> self.tile_log2[1]];
        let index = self.key_addresser.offset(x, y, slice, sample % self.fragments);
        let bit = index * u64::from(self.keys.kind().key_bits());
        (self.key_address.wrapping_add(bit / 8), bit as u32 % 8)
    }

    #[inline]
    pub fn key(&self, port: &mut Port, at: Position) -> Result<u32, Fault> {
        let (address, shift) = self.locate_key(at);
        let window = port.window(address, Access::Read)?;
        let key = match self.keys.kind() {
            MetadataKind::Htile => window.load(address),
            MetadataKind::Dcc { .. } => window.load(address).map(|byte: u8| byte.into()),
            MetadataKind::Cmask => window.load(address).map(|b: u8| u32::from(b >> shift & 0xf)),
        };
        // What is read next must be no older than the key.
        fence(Ordering::Acquire);
        Ok(key.expect("a key is aligned"))
    }

    /// The two CMASK keys in a byte are of neighbours in x, so one thread draws both.
    pub fn set_key(&self, port: &mut Port, at: Position, key: u32) -> Result<(), Fault> {
        let (address, shift) = self.locate_key(at);
        fence(Ordering::Release);
        let (bytes, value) = match self.keys.kind() {
            MetadataKind::Htile => (4, key),
            MetadataKind::Dcc { .. } => (1, key),
            MetadataKind::Cmask => {
                let [x, y, slice, sample] = at;
                let neighbour = self.key(port, [x ^ self.tile()[0], y, slice, sample])?;
                (1, key << shift | neighbour << (4 - shift))
            }
        };
        store(port, address, bytes, value.into())
    }

    /// The address of the byte of an element's key that tells this surface's state.
    pub fn state_address(&self, at: Position) -> u64 {
        self.locate_key(at).0 + u64::from(self.keys.state_bits()[0].trailing_zeros() / 8)
    }

    pub(crate) fn state(&self, port: &mut Port, at: Position) -> Result<Tile, Fault> {
        match self.has_key(at) {
            true => Ok(self.keys.state(self.key(port, at)?)),
            false => Ok(Tile::Plain),
        }
    }

    fn has_key(&self, at: Position) -> bool {
        at[3] < self.fragments * self.samples_per_key
    }

    /// Whether an element's tile is cleared to a value that only the colour block knows.
    pub fn is_in_register(&self, port: &mut Port, at: Position) -> Result<bool, Fault> {
        let Keys::Dcc { clears, .. } = &self.keys else { return Ok(false) };
        Ok(self.has_key(at) && clears.is_in_register(self.key(port, at)? as u8))
    }

    /// For a unit that has no registers for a clear colour.
    pub fn require_visible_clear(&self, port: &mut Port, at: Position) -> Result<(), Fault> {
        if self.is_in_register(port, at)? {
            let message = "a tile is cleared to a colour that only the colour block knows, \
                and no pass has eliminated that clear";
            return port
                .object(Fault::strict("compressed-tile", message).about(self.stored.address(at)));
        }
        Ok(())
    }

    /// The elements that share a key share this position.
    #[inline]
    pub(crate) fn first_of_tile(&self, [x, y, slice, sample]: Position) -> Position {
        let [width, height] = self.tile();
        [x & !(width - 1), y & !(height - 1), slice, sample & !(self.samples_per_key - 1)]
    }

    /// The value of an element, if its tile is cleared. If not, the stored one is right from now on.
    #[inline]
    pub fn cleared(&self, port: &mut Port, at: Position) -> Result<Option<u128>, Fault> {
        if !self.has_key(at) {
            return Ok(None);
        }
        let key = self.key(port, at)?;
        Ok(match &self.keys {
            Keys::Dcc { clears, .. } => match clears.of(key as u8) {
                Some(Clear::FirstElement) => {
                    let first = self.stored.read(port, self.first_of_tile(at))?;
                    // Another thread may have expanded the tile and written that element meanwhile.
                    fence(Ordering::Acquire);
                    (self.key(port, at)? == key).then_some(first)
                }
                Some(Clear::Constant(element) | Clear::Register(element)) => Some(element),
                None => None,
            },
            Keys::Depth(values) => {
                (key & HTILE_ZMASK == 0).then(|| values[key as usize >> 31].into())
            }
            Keys::Stencil(value) => (key & HTILE_SMEM == 0).then_some((*value).into()),
            Keys::Cmask => (key & CMASK_FRAGMENTS == 0).then_some(0),
        })
    }

    /// Readies the tile that holds an element for an access, and says whether its key has changed. No two
    /// threads may do so for one cleared tile at once.
    #[inline]
    pub fn treat(
        &self,
        port: &mut Port,
        at: Position,
        treatment: Treatment,
        client: Client,
    ) -> Result<bool, Fault> {
        match (self.state(port, at)?, treatment) {
            _ if !self.has_key(at) => Ok(false),
            (Tile::Compressed, Treatment::Compress | Treatment::Keep)
            | (Tile::Plain, Treatment::Expand | Treatment::Keep) => Ok(false),
            (old, _) => self.change(port, at, old, treatment, client).map(|()| true),
        }
    }

    #[inline(never)]
    fn change(
        &self,
        port: &mut Port,
        at: Position,
        old: Tile,
        treatment: Treatment,
        client: Client,
    ) -> Result<(), Fault> {
        let ([x, y, slice, first], value) = (self.first_of_tile(at), self.cleared(port, at)?);
        let is_expanded = treatment == Treatment::Expand;
        let shown = [
            (old == Tile::Cleared, Transfer::Write(Storage::Cleared)),
            (is_expanded, Transfer::Read),
            (is_expanded, Transfer::PLAIN_WRITE),
        ];
        for corner in (first..first + self.samples_per_key).map(|sample| [x, y, slice, sample]) {
            if let Some(element) = value {
                self.stored.fill(port, corner, self.tile(), element)?;
            }
            if port.is_observed() {
                for (_, transfer) in shown.into_iter().filter(|(is_shown, _)| *is_shown) {
                    self.stored.show(port, (client, transfer), corner, self.tile());
                }
            }
        }
        let ([field, compressed], key) = (self.keys.state_bits(), self.key(port, at)?);
        self.set_key(port, at, key & !field | if is_expanded { field } else { compressed })
    }
}
