//! From texel coordinates to addresses, and from those to decoded texels.

use bytemuck::Pod;
use scoria_hw::format::{Format, Packing};
use scoria_sim_mem::{Access, Fault, Port};
use scoria_surface::Row;

use crate::codec::BlockCache;
use crate::compression::{Compressed, Position};
use crate::image::{Image, Level};
use crate::lanes::{Lanes, MAX_LANES, Texels, each, lanes_in};

/// Each lane's x, and its share of the address.
pub(crate) struct Columns<'a> {
    x: &'a Lanes,
    offsets: Lanes,
}

/// Each lane's y, and the share of the address that all but x have.
pub(crate) struct Rows<'a> {
    y: &'a Lanes,
    starts: Lanes<u64>,
    flips: Lanes,
    /// The level's metadata, with each lane's z and sample.
    compressed: Option<(&'a Compressed, &'a Lanes, Option<&'a Lanes>)>,
}

// Neighbouring texels share columns and rows, so the two are worked out apart.
vectorised! {
    pub(crate) fn columns<'a>(image: &Image, level: &Level, x: &'a Lanes) -> Columns<'a> {
        let shift = image.info.block()[0].trailing_zeros();
        Columns { x, offsets: each(|lane| level.addresser.column(x[lane] >> shift)) }
    }

    pub(crate) fn rows<'a>(
        image: &Image,
        level: &'a Level,
        y: &'a Lanes,
        z: &'a Lanes,
        samples: Option<&'a Lanes>,
    ) -> Rows<'a> {
        let (shift, first) = (image.info.block()[1].trailing_zeros(), image.first_slice);
        let addresser = &level.addresser;
        let y_of = |lane: usize| y[lane] >> shift;
        let z_of = |lane: usize| z[lane].wrapping_add(first);
        // The starts are arithmetic that vectorises, and the flips are look-ups.
        let starts = each(|lane| addresser.row(y_of(lane), z_of(lane), 0).start);
        let flips = match samples {
            Some(samples) => each(|lane| addresser.row(y_of(lane), z_of(lane), samples[lane]).flip),
            None if level.extent[2] == 1 => each(|lane| addresser.row(y_of(lane), first, 0).flip),
            None => each(|lane| addresser.row(y_of(lane), z_of(lane), 0).flip),
        };
        Rows { y, starts, flips, compressed: level.compressed.as_ref().map(|c| (c, z, samples)) }
    }

    pub(crate) fn addresses(image: &Image, columns: &Columns, rows: &Rows) -> Lanes<u64> {
        each(|lane| {
            let row = Row { start: rows.starts[lane], flip: rows.flips[lane] };
            image.address.wrapping_add(row.offset(columns.offsets[lane]))
        })
    }
}

/// Calls `visit` with the metadata and the position of each lane, if the level has metadata.
#[inline]
pub(crate) fn for_each_compressed(
    image: &Image,
    columns: &Columns,
    rows: &Rows,
    mask: u64,
    mut visit: impl FnMut(usize, &Compressed, Position) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let Some((compressed, z, samples)) = rows.compressed else { return Ok(()) };
    lanes_in(mask).try_for_each(|lane| {
        let slice = z[lane].wrapping_add(image.first_slice);
        let sample = samples.map_or(0, |samples| samples[lane]);
        visit(lane, compressed, [columns.x[lane], rows.y[lane], slice, sample])
    })
}

/// Reads the texels of one image.
pub(crate) struct Fetcher<'a> {
    pub image: &'a Image,
    pub port: &'a mut Port,
    pub blocks: &'a mut BlockCache,
    /// Room for elements that are not yet decoded.
    pub words: &'a mut Texels,
}

impl Fetcher<'_> {
    /// Reads a texel for each lane in `mask`. The other lanes of `texels` get arbitrary values.
    pub fn fetch(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        mask: u64,
        texels: &mut Texels,
    ) -> Result<(), Fault> {
        let Fetcher { image, port, words, .. } = self;
        let mut stored = mask;
        for_each_compressed(image, columns, rows, mask, |lane, compressed, at| {
            if let Some(element) = compressed.cleared(port, at)? {
                scatter::<4>(words)(lane, bytemuck::cast(element));
                stored &= !(1 << lane);
            }
            Ok(())
        })?;
        let addresses = &addresses(image, columns, rows);
        match image.info.bytes {
            1 => read(port, stored, addresses, |lane, value: u8| words[0][lane] = value.into()),
            2 => read(port, stored, addresses, |lane, value: u16| words[0][lane] = value.into()),
            4 => read(port, stored, addresses, scatter::<1>(words)),
            8 => read(port, stored, addresses, scatter::<2>(words)),
            12 => read(port, stored, addresses, scatter::<3>(words)),
            _ => read(port, stored, addresses, scatter::<4>(words)),
        }?;
        match image.info.packing {
            Packing::Block(_) => self.decode_blocks(columns.x, rows.y, mask, texels),
            Packing::Subsampled { y_first } => {
                words[0] = each(|lane| subsampled_texel(words[0][lane], columns.x[lane], y_first));
                image.codec.decode_wave(words, texels);
            }
            Packing::Fmask => {
                let (samples, bits) = match image.format {
                    Format::FMASK8_S2_F2 => (2, 1),
                    Format::FMASK8_S4_F4 => (4, 2),
                    Format::FMASK32_S8_F8 => (8, 4),
                    _ => return Err(Fault::unmodelled("fewer fragments than samples")),
                };
                texels[0] = each(|lane| fragment_nibbles(words[0][lane], samples, bits));
                texels[1..].as_flattened_mut().fill(0);
            }
            _ => image.codec.decode_wave(words, texels),
        }
        Ok(())
    }

    fn decode_blocks(&mut self, x: &Lanes, y: &Lanes, mask: u64, texels: &mut Texels) {
        let words = &self.words[..self.image.info.bytes as usize / 4];
        for lane in lanes_in(mask) {
            let bits = words.iter().rev().fold(0, |bits, word| bits << 32 | u128::from(word[lane]));
            let texel = self.blocks.texel(self.image.format, bits, x[lane], y[lane]);
            texels.iter_mut().zip(texel).for_each(|(channel, value)| channel[lane] = value);
        }
    }
}

/// FMASK packs each sample's fragment in as few `bits` as it can. Shaders get a nibble for each.
fn fragment_nibbles(element: u32, samples: u32, bits: u32) -> u32 {
    let fragment = |sample| element >> (bits * sample) & ((1 << bits) - 1);
    (0..samples).fold(0, |nibbles, sample| nibbles | fragment(sample) << (4 * sample))
}

/// The X, Y and Z bytes of one of the two texels in an element.
fn subsampled_texel(element: u32, x: u32, y_first: bool) -> u32 {
    let [a, b, c, d] = element.to_le_bytes();
    let (first, y, third) = if y_first { (b, [a, c], d) } else { (a, [b, d], c) };
    u32::from_le_bytes([first, y[x as usize % 2], third, 0])
}

fn scatter<const N: usize>(words: &mut Texels) -> impl FnMut(usize, [u32; N]) {
    |lane, element| words.iter_mut().zip(element).for_each(|(word, value)| word[lane] = value)
}

/// Nearly always one mapping holds the whole image, so the first lane's is tried for all.
fn read<T: Pod>(
    port: &mut Port,
    mask: u64,
    addresses: &Lanes<u64>,
    mut keep: impl FnMut(usize, T),
) -> Result<(), Fault> {
    let Some(first) = lanes_in(mask).next() else { return Ok(()) };
    port.note_each(lanes_in(mask).map(|lane| addresses[lane]), size_of::<T>());
    let window = port.window(addresses[first], Access::Read)?;
    let mut try_lane =
        |lane: usize| window.load(addresses[lane]).map(|element| keep(lane, element));
    let is_done = match mask {
        u64::MAX => (0..MAX_LANES).try_for_each(&mut try_lane),
        _ => lanes_in(mask).try_for_each(&mut try_lane),
    };
    if is_done.is_none() {
        for lane in lanes_in(mask) {
            keep(lane, port.load(addresses[lane])?);
        }
    }
    Ok(())
}
