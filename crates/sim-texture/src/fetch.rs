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
    rows: Lanes<Row>,
}

/// Neighbouring texels share columns and rows, so the two are worked out apart.
impl Image {
    pub fn columns<'a>(&self, level: &Level, x: &'a Lanes) -> Columns<'a> {
        let shift = self.info.block()[0].trailing_zeros();
        Columns { x, offsets: each(|lane| level.addresser.column(x[lane] >> shift)) }
    }

    pub fn rows<'a>(
        &self,
        level: &Level,
        y: &'a Lanes,
        z: &Lanes,
        samples: Option<&Lanes>,
    ) -> Rows<'a> {
        let shift = self.info.block()[1].trailing_zeros();
        let row = |y: u32, z: u32, sample| {
            level.addresser.row(y >> shift, z.wrapping_add(self.first_slice), sample)
        };
        let rows = match samples {
            Some(samples) => each(|lane| row(y[lane], z[lane], samples[lane])),
            None if self.is_one_slice(level) => each(|lane| row(y[lane], 0, 0)),
            None => each(|lane| row(y[lane], z[lane], 0)),
        };
        Rows { y, rows }
    }

    fn is_one_slice(&self, level: &Level) -> bool {
        level.extent[2] == 1
    }

    #[inline]
    pub fn address(&self, columns: &Columns, rows: &Rows, lane: usize) -> u64 {
        self.address.wrapping_add(rows.rows[lane].offset(columns.offsets[lane]))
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
        let address = |lane| image.address(columns, rows, lane);
        match image.info.bytes {
            1 => read(port, mask, address, |lane, value: u8| words[0][lane] = value.into()),
            2 => read(port, mask, address, |lane, value: u16| words[0][lane] = value.into()),
            4 => read(port, mask, address, scatter::<1>(words)),
            8 => read(port, mask, address, scatter::<2>(words)),
            12 => read(port, mask, address, scatter::<3>(words)),
            _ => read(port, mask, address, scatter::<4>(words)),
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
    address: impl Fn(usize) -> u64,
    mut keep: impl FnMut(usize, T),
) -> Result<(), Fault> {
    let Some(first) = lanes_in(mask).next() else { return Ok(()) };
    let window = port.window(address(first), Access::Read)?;
    let mut missed = 0;
    let mut try_lane = |lane: usize| match window.load(address(lane)) {
        Some(element) => keep(lane, element),
        None => missed |= 1 << lane,
    };
    if mask == u64::MAX {
        (0..MAX_LANES).for_each(&mut try_lane);
    } else {
        lanes_in(mask).for_each(&mut try_lane);
    }
    for lane in lanes_in(missed) {
        keep(lane, port.load(address(lane))?);
    }
    Ok(())
}
