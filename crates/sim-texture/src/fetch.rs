//! Reads elements, and decodes them into texels.

use scoria_hw::format::{Format, Packing};
use scoria_sim_events::{Client, Event, Transfer};
use scoria_sim_lanes::{Lanes, each, lanes_of, merge, splat, vectorised};
use scoria_sim_mem::{Fault, Port};

use crate::Texels;
use crate::codec::BlockCache;
use crate::compression::{Compressed, Position};
use crate::grid::{Columns, Rows};
use crate::image::{Image, Level};
use crate::ledger::{self, Known, Levels};

/// The tiles that one instruction has met, each with its level and, if it is cleared, its element. The
/// corners of a filter's footprint mostly lie in the same ones.
#[derive(Debug, Default)]
pub(crate) struct TileCache {
    used: u32,
    entries: [((u32, Position), Option<u128>); 32],
}

impl TileCache {
    pub fn emptied(&mut self) -> &mut TileCache {
        self.used = 0;
        self
    }

    #[inline(always)]
    fn get(
        &mut self,
        key: (u32, Position),
        [width, height]: [u32; 2],
        look: impl FnOnce() -> Result<Option<u128>, Fault>,
    ) -> Result<Option<u128>, Fault> {
        let [x, y, ..] = key.1;
        let place =
            ((x >> width.ilog2()) + 6 * (y >> height.ilog2())) as usize % self.entries.len();
        if self.used >> place & 1 == 0 || self.entries[place].0 != key {
            self.entries[place] = (key, look()?);
            self.used |= 1 << place;
        }
        Ok(self.entries[place].1)
    }
}

/// Reads the texels of one image.
pub(crate) struct Fetcher<'a> {
    pub image: &'a Image,
    pub port: &'a mut Port,
    /// One bit for each channel that the instruction needs.
    pub channels: u8,
    pub blocks: &'a mut BlockCache,
    pub tiles: &'a mut TileCache,
    /// Room for elements that are not yet decoded.
    pub words: &'a mut Texels,
    /// What `strict` knows of the image's keys.
    pub known: Option<Levels>,
    /// The texels that are read now may get a weight of zero, so the checker is not told of them.
    pub is_neighbour: bool,
    /// The lanes in which those texels do have a weight.
    pub weighted: u64,
    /// With `tfe`, the lanes that have needed a texel with no memory behind it.
    pub unbacked: Option<u64>,
}

vectorised!(
    /// Reads a texel for each lane in `mask`. The other lanes of `texels`, and the channels that are
    /// not needed, get arbitrary values.
    pub(crate) fn fetch(
        fetcher: &mut Fetcher,
        level: &Level,
        (columns, rows): (&Columns, &Rows),
        mask: u64,
        texels: &mut Texels,
    ) -> Result<(), Fault> {
        let stored = match level.compressed.is_some() || fetcher.known.is_some() {
            true => mask & !fetcher.take_cleared(level, columns, rows, mask)?,
            false => mask,
        };
        let (image, bytes) = (fetcher.image, fetcher.image.info.bytes as usize);
        let places = level.grid.places(columns, rows);
        places.show(fetcher.port, (Client::Wave, Transfer::Read), stored, bytes);
        if !fetcher.is_neighbour {
            places.note(fetcher.port, stored, bytes);
        }
        if let Some(unbacked) = &mut fetcher.unbacked {
            *unbacked |= places.unbacked(fetcher.port, stored & fetcher.weighted);
        }
        places.load(fetcher.port, stored, bytes, fetcher.words)?;
        match image.info.packing {
            Packing::Block(_) => fetcher.decode_blocks(columns.x, rows.y, mask, texels),
            Packing::Fmask => decode_fmask(image.format, &fetcher.words[0], texels)?,
            packing => {
                if let Packing::Subsampled { y_first } = packing {
                    select_subsampled(&mut fetcher.words[0], columns.x, y_first);
                }
                image.codec.decode_wave(fetcher.words, fetcher.channels, texels.each_mut());
            }
        }
        Ok(())
    }
);

impl Fetcher<'_> {
    /// Shows the observer one step of the texture unit.
    #[inline(always)]
    pub fn show_step(&self, lanes: u64) {
        // Blocks are filtered once they are decoded, as four bytes for each texel.
        let is_block = self.image.info.block() != [1, 1];
        let texel_bytes = if is_block { 4 } else { self.image.info.bytes as usize };
        self.port.emit(|| Event::Texels { lanes, texel_bytes });
    }

    /// Takes the elements of cleared tiles from their keys, and gives their lanes.
    #[inline(never)]
    fn take_cleared(
        &mut self,
        level: &Level,
        columns: &Columns,
        rows: &Rows,
        mask: u64,
    ) -> Result<u64, Fault> {
        let known = self.known.as_ref().and_then(|levels| ledger::known(levels, level.number));
        let size = level.compressed.as_ref().map(Compressed::tile).or(known.map(|it| it.tile()));
        let (Some(size), mut cleared) = (size, 0) else { return Ok(0) };
        for (tile, lanes) in level.grid.tiles((columns, rows), mask, size) {
            let look =
                || look_at(self.port, level.compressed.as_ref(), known.map(|it| &**it), tile);
            if let Some(element) = self.tiles.get((level.number, tile), size, look)? {
                let dwords: [u32; 4] = bytemuck::cast(element);
                self.words
                    .iter_mut()
                    .zip(dwords)
                    .for_each(|(word, value)| merge(word, &splat(value), lanes));
                cleared |= lanes;
            }
        }
        Ok(cleared)
    }

    #[inline(never)]
    fn decode_blocks(&mut self, x: &Lanes, y: &Lanes, mask: u64, texels: &mut Texels) {
        let words = &self.words[..self.image.info.bytes as usize / 4];
        for lane in lanes_of(mask) {
            let bits = words.iter().rev().fold(0, |bits, word| bits << 32 | u128::from(word[lane]));
            let texel = self.blocks.texel(self.image.format, bits, x[lane], y[lane]);
            texels.iter_mut().zip(texel).for_each(|(channel, value)| channel[lane] = value);
        }
    }
}

/// The element of a tile, if it is cleared.
fn look_at(
    port: &mut Port,
    compressed: Option<&Compressed>,
    known: Option<&Known>,
    tile: Position,
) -> Result<Option<u128>, Fault> {
    let Some(compressed) = compressed else {
        return known.map_or(Ok(()), |known| known.read_without_keys(port, tile)).map(|()| None);
    };
    known.map_or(Ok(()), |known| known.read_with_keys(port, tile))?;
    let tile = compressed.first_of_tile(tile);
    if port.is_watching() {
        port.note_cached_key(compressed.state_address(tile));
        compressed.require_visible_clear(port, tile)?;
    }
    compressed.cleared(port, tile)
}

/// FMASK packs each sample's fragment in as few bits as it can. Shaders get a nibble for each.
#[inline(never)]
fn decode_fmask(format: Format, elements: &Lanes, texels: &mut Texels) -> Result<(), Fault> {
    let (samples, bits) = match format {
        Format::FMASK8_S2_F2 => (2, 1),
        Format::FMASK8_S4_F4 => (4, 2),
        Format::FMASK32_S8_F8 => (8, 4),
        _ => return Err(Fault::unmodelled("fewer fragments than samples")),
    };
    *texels = [Lanes::ZERO; 4];
    for sample in 0..samples {
        let fragment = |lane: usize| elements[lane] >> (bits * sample) & ((1 << bits) - 1);
        texels[0] = each(|lane| texels[0][lane] | fragment(lane) << (4 * sample));
    }
    Ok(())
}

/// Leaves the X, Y and Z bytes of one of the two texels in each element.
#[inline(never)]
fn select_subsampled(elements: &mut Lanes, x: &Lanes, y_first: bool) {
    *elements = each(|lane| {
        let [a, b, c, d] = elements[lane].to_le_bytes();
        let (first, y, third) = if y_first { (b, [a, c], d) } else { (a, [b, d], c) };
        u32::from_le_bytes([first, y[x[lane] as usize % 2], third, 0])
    });
}
