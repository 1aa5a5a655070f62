//! The block-compressed formats, BC1 to BC7.

use scoria_hw::format::{Format, NumberType, Packing};

use scoria_sim_lanes::widen_half;

use super::Codec;

const SIDE: usize = 4;
const TEXELS: usize = SIDE * SIDE;
const CACHED_BLOCKS_LOG2: u32 = 6;

type Block = [[u32; 4]; TEXELS];

/// Recently decoded blocks. They are found by their bits, so no write to memory makes one stale.
#[derive(Debug, Default)]
pub(crate) struct BlockCache(Vec<Option<(Format, u128, Block)>>);

impl BlockCache {
    /// The texel at `x` and `y`, of which only the place within the block matters.
    pub fn texel(&mut self, format: Format, bits: u128, x: u32, y: u32) -> [u32; 4] {
        self.0.resize(1 << CACHED_BLOCKS_LOG2, None);
        let hash = (bits as u64 ^ (bits >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.0[(hash >> (64 - CACHED_BLOCKS_LOG2)) as usize];
        let block = match slot {
            Some((of, key, block)) if (*of, *key) == (format, bits) => block,
            _ => &mut slot.insert((format, bits, decode(format, &bits.to_le_bytes()))).2,
        };
        block[y as usize % SIDE * SIDE + x as usize % SIDE]
    }
}

fn decode(format: Format, bytes: &[u8; 16]) -> Block {
    let info = format.info();
    let one = 1f32.to_bits();
    let bytewise = |decompress: fn(&[u8], &mut [u8], usize)| {
        let mut texels = [[0u8; 4]; TEXELS];
        decompress(bytes, texels.as_flattened_mut(), SIDE * 4);
        let codec = Codec::of_channels(format);
        texels.map(|texel| codec.decode(u32::from_le_bytes(texel).into()))
    };
    let ramp = |bytes: &[u8]| {
        let mut values = [0.0; TEXELS];
        bcdec_rs::bc4_float(bytes, &mut values, SIDE, info.number == NumberType::Snorm);
        values.map(f32::to_bits)
    };
    match info.packing {
        Packing::Block(1) => bytewise(bcdec_rs::bc1),
        Packing::Block(2) => bytewise(bcdec_rs::bc2),
        Packing::Block(3) => bytewise(bcdec_rs::bc3),
        Packing::Block(4) => ramp(bytes).map(|x| [x, 0, 0, one]),
        Packing::Block(5) => {
            let (x, y) = (ramp(bytes), ramp(&bytes[8..]));
            std::array::from_fn(|index| [x[index], y[index], 0, one])
        }
        Packing::Block(6) => {
            let mut texels = [[0u16; 3]; TEXELS];
            let is_signed = format == Format::BC6_SFLOAT;
            bcdec_rs::bc6h_half(bytes, texels.as_flattened_mut(), SIDE * 3, is_signed);
            texels
                .map(|texel| texel.map(|half| widen_half(half.into()).to_bits()))
                .map(|[x, y, z]| [x, y, z, one])
        }
        _ => bytewise(bcdec_rs::bc7),
    }
}
