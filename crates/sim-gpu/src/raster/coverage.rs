//! Blocks of 8×8 pixels, and which of their samples are covered.
//!
//! A block has one pixel for each lane of a wave. The bits of a lane's number are, from the lowest,
//! those of x and y in turn, so each four lanes are a quad: top left, top right, bottom left, bottom
//! right.

use scoria_sim_lanes::Lanes;

use super::Rect;

pub const MAX_SAMPLES: usize = 8;
/// The side of a block, in pixels.
pub const BLOCK: u32 = 8;
/// The first lane of every quad.
pub const QUAD_STARTS: u64 = 0x1111_1111_1111_1111;

/// Each lane's x and y within a block.
pub static IN_BLOCK: [Lanes; 2] = {
    let (mut axes, mut lane) = ([Lanes::ZERO; 2], 0);
    while lane < 64 {
        let (x, y) = (lane as u32, lane as u32 >> 1);
        axes[0].0[lane] = x & 1 | x >> 1 & 2 | x >> 2 & 4;
        axes[1].0[lane] = y & 1 | y >> 1 & 2 | y >> 2 & 4;
        lane += 1;
    }
    axes
};

/// For each axis and each count, the lanes of that many first columns or rows.
static BEFORE: [[u64; BLOCK as usize + 1]; 2] = {
    let (mut masks, mut index) = ([[0; _]; 2], 0);
    while index < 2 * 64 {
        let (axis, lane) = (index / 64, index % 64);
        let mut count = IN_BLOCK[axis].0[lane] as usize + 1;
        while count <= BLOCK as usize {
            masks[axis][count] |= 1 << lane;
            count += 1;
        }
        index += 1;
    }
    masks
};

/// The lanes of the block at `corner` that lie in `area`.
#[inline(always)]
pub fn lanes_in(area: Rect, corner: [u32; 2]) -> u64 {
    let before =
        |axis: usize, at: u32| BEFORE[axis][at.saturating_sub(corner[axis]).min(BLOCK) as usize];
    before(0, area.right) & !before(0, area.left) & before(1, area.bottom) & !before(1, area.top)
}

/// For each sample, the lanes in which it is covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage(pub [u64; MAX_SAMPLES]);

impl Coverage {
    /// The lanes in which any sample is covered.
    #[inline(always)]
    pub fn lanes(&self) -> u64 {
        self.0.iter().fold(0, |lanes, sample| lanes | sample)
    }

    /// The same, for coverage of so many `samples`. A wide read of a word that was just written
    /// waits for every store before it, so the usual case reads that word alone.
    #[inline(always)]
    pub fn lanes_among(&self, samples: usize) -> u64 {
        if samples == 1 { self.0[0] } else { self.lanes() }
    }

    /// One bit for each covered sample of one pixel.
    #[inline(always)]
    pub fn pixel(&self, lane: usize) -> u32 {
        (0..MAX_SAMPLES).fold(0, |mask, s| mask | (self.0[s] >> lane & 1) << s) as u32
    }

    /// Keeps the samples that have a bit in `samples`.
    #[inline(always)]
    pub fn only(&self, samples: u8) -> Coverage {
        Coverage(std::array::from_fn(|s| if samples >> s & 1 != 0 { self.0[s] } else { 0 }))
    }
}

#[cfg(test)]
mod tests {
    use scoria_sim_lanes::ballot;

    use super::*;

    #[test]
    fn a_rectangle_takes_the_lanes_of_its_pixels() {
        let area = Rect { left: 11, top: 3, right: 29, bottom: 13 };
        for corner in [[0, 0], [8, 0], [16, 8], [24, 8], [24, 16]] {
            let at = |axis: usize, lane: usize| corner[axis] + IN_BLOCK[axis][lane];
            let expected = ballot(|l| (11..29).contains(&at(0, l)) && (3..13).contains(&at(1, l)));
            assert_eq!(lanes_in(area, corner), expected, "{corner:?}");
        }
    }
}
