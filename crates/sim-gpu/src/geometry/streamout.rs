//! Stream output. The shader does the stores; the geometry engine hands out the space.

use scoria_hw::regs::*;
use scoria_sim_lanes::lanes_of;

use crate::registers::Registers;

/// The primitives of one stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub needed: u64,
    pub written: u64,
}

#[derive(Debug, Default)]
pub struct Streamout {
    /// How far each buffer is filled, in dwords.
    pub offsets: [u32; 4],
    pub counts: [Counts; 4],
}

pub struct Config {
    control: VGT_STRMOUT_CONFIG,
    buffers: VGT_STRMOUT_BUFFER_CONFIG,
    /// In dwords, as are the strides.
    sizes: [u32; 4],
    strides: [u32; 4],
}

/// The space that one wave has been given.
#[derive(Default)]
pub struct Grant {
    pub vertices: u32,
    pub offsets: [u32; 4],
}

impl Config {
    pub fn new(registers: &Registers) -> Config {
        Config {
            control: registers.get(),
            buffers: registers.get(),
            sizes: std::array::from_fn(|i| registers.at::<VGT_STRMOUT_BUFFER_SIZE>(i).0),
            strides: std::array::from_fn(|i| registers.at::<VGT_STRMOUT_VTX_STRIDE>(i).stride()),
        }
    }

    pub fn is_enabled(&self, stream: usize) -> bool {
        self.control.0 >> stream & 1 != 0
    }

    pub fn is_rasterised(&self, stream: usize) -> bool {
        if self.control.use_rast_stream_mask() {
            self.control.rast_stream_mask() >> stream & 1 != 0
        } else {
            self.control.rast_stream() as usize == stream
        }
    }

    /// Takes room for as many whole primitives of `size` vertices as every buffer can still hold.
    pub fn reserve(
        &self,
        state: &mut Streamout,
        stream: usize,
        primitives: u32,
        size: u32,
    ) -> Grant {
        if !self.is_enabled(stream) {
            return Grant::default();
        }
        let buffers = || lanes_of((self.buffers.0 >> (4 * stream) & 0xf).into());
        let room = |i: usize| {
            self.sizes[i].saturating_sub(state.offsets[i]).checked_div(self.strides[i] * size)
        };
        let written =
            buffers().map(|i| room(i).unwrap_or(u32::MAX)).min().unwrap_or(0).min(primitives);
        let grant = Grant { vertices: written * size, offsets: state.offsets };
        buffers().for_each(|i| state.offsets[i] += grant.vertices * self.strides[i]);
        state.counts[stream].needed += u64::from(primitives);
        state.counts[stream].written += u64::from(written);
        grant
    }
}
