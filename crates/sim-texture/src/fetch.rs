//! From texel coordinates to addresses, and from those to decoded texels.

use bytemuck::Pod;
use scoria_hw::format::Packing;
use scoria_sim_mem::{Access, Fault, Port};
use scoria_surface::Row;

use crate::codec::BlockCache;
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
}

// Neighbouring texels share columns and rows, so the two are worked out apart.
vectorised! {
    pub(crate) fn columns<'a>(image: &Image, level: &Level, x: &'a Lanes) -> Columns<'a> {
        let shift = image.info.block()[0].trailing_zeros();
        Columns { x, offsets: each(|lane| level.addresser.column(x[lane] >> shift)) }
    }

    pub(crate) fn rows<'a>(
        image: &Image,
        level: &Level,
        y: &'a Lanes,
        z: &Lanes,
        samples: Option<&Lanes>,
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
        Rows { y, starts, flips }
    }

    pub(crate) fn addresses(image: &Image, columns: &Columns, rows: &Rows) -> Lanes<u64> {
        each(|lane| {
            let row = Row { start: rows.starts[lane], flip: rows.flips[lane] };
            image.address.wrapping_add(row.offset(columns.offsets[lane]))
        })
    }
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
        let addresses = &addresses(image, columns, rows);
        match image.info.bytes {
            1 => read(port, mask, addresses, |lane, value: u8| words[0][lane] = value.into()),
            2 => read(port, mask, addresses, |lane, value: u16| words[0][lane] = value.into()),
            4 => read(port, mask, addresses, scatter::<1>(words)),
            8 => read(port, mask, addresses, scatter::<2>(words)),
            12 => read(port, mask, addresses, scatter::<3>(words)),
            _ => read(port, mask, addresses, scatter::<4>(words)),
        }?;
        match image.info.packing {
            Packing::Block(_) => self.decode_blocks(columns.x, rows.y, mask, texels),
            Packing::Subsampled { y_first } => {
                words[0] = each(|lane| subsampled_texel(words[0][lane], columns.x[lane], y_first));
                image.codec.decode_wave(words, texels);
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
