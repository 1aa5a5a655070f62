//! Sets of physical registers, and the search for a free run.

use super::super::mir::Reg;

#[derive(Clone, Copy, Default)]
pub struct RegSet([u64; Reg::COUNT / 64]);

impl RegSet {
    pub fn range(first: Reg, dwords: u32) -> RegSet {
        let mut set = RegSet::default();
        set.insert(first, dwords);
        set
    }

    pub fn insert(&mut self, first: Reg, dwords: u32) {
        for index in first.index()..first.index() + dwords as usize {
            self.0[index / 64] |= 1 << (index % 64);
        }
    }

    pub fn remove(&mut self, first: Reg, dwords: u32) {
        for index in first.index()..first.index() + dwords as usize {
            self.0[index / 64] &= !(1 << (index % 64));
        }
    }

    pub fn contains(&self, first: Reg, dwords: u32) -> bool {
        (first.index()..first.index() + dwords as usize)
            .all(|index| self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0))
    }

    pub fn without(&self, other: &RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    /// The lowest run of `dwords` members in the file that starts at `base`.
    pub fn find(&self, base: Reg, dwords: u32, alignment: u32) -> Option<Reg> {
        let aligned = u64::MAX / ((1 << alignment) - 1);
        let words = &self.0[base.index() / 64..][..4];
        words.iter().enumerate().find_map(|(index, &word)| {
            let above = words.get(index + 1).copied().unwrap_or(0);
            let window = u128::from(above) << 64 | u128::from(word);
            let starts =
                (1..dwords).fold(word & aligned, |starts, n| starts & (window >> n) as u64);
            (starts != 0).then(|| base.plus(index as u32 * 64 + starts.trailing_zeros()))
        })
    }
}
