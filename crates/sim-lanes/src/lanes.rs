//! One value for each lane.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// One value for each lane, aligned so that no vector straddles two cache lines. A wave of 32 uses
/// the first half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Lanes<T = u32>(pub [T; 64]);

// SAFETY: its one field is `Zeroable`.
unsafe impl<T: Zeroable> Zeroable for Lanes<T> {}
// SAFETY: its one field is `Pod`, and 64 values of any size leave no padding.
unsafe impl<T: Pod> Pod for Lanes<T> {}

#[inline(always)]
pub const fn splat<T: Copy>(value: T) -> Lanes<T> {
    Lanes([value; 64])
}

/// Like `array::from_fn`, as the loop of fixed length that the compiler vectorises.
#[inline(always)]
pub fn each<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut lanes = splat(T::default());
    for (lane, slot) in lanes.0.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

impl<T> Lanes<T> {
    /// The lanes in fours, as pixels are.
    #[inline(always)]
    pub fn quads(&self) -> &[[T; 4]] {
        self.0.as_chunks().0
    }

    #[inline(always)]
    pub fn quads_mut(&mut self) -> &mut [[T; 4]] {
        self.0.as_chunks_mut().0
    }
}

impl Lanes {
    pub const ZERO: Lanes = splat(0);

    /// The same bits, as floats.
    #[inline(always)]
    pub fn floats(&self) -> &Lanes<f32> {
        bytemuck::cast_ref(self)
    }

    #[inline(always)]
    pub fn floats_mut(&mut self) -> &mut Lanes<f32> {
        bytemuck::cast_mut(self)
    }
}

impl<T> Deref for Lanes<T> {
    type Target = [T; 64];

    #[inline(always)]
    fn deref(&self) -> &[T; 64] {
        &self.0
    }
}

impl<T> DerefMut for Lanes<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; 64] {
        &mut self.0
    }
}
