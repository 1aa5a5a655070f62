//! One value for each lane of a wave, and masks of lanes.

pub const MAX_LANES: usize = 64;

/// A vector register. A wave of 32 uses the first half.
pub type Lanes<T = u32> = [T; MAX_LANES];

/// Four channels or components for each lane, as floats' bits or as integers.
pub(crate) type Texels = [Lanes; 4];

/// Like `array::from_fn`, but always inlined, so that the loop is vectorised with its caller.
#[inline(always)]
pub(crate) fn each<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); MAX_LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

#[inline(always)]
pub(crate) fn mask_of(test: impl Fn(usize) -> bool) -> u64 {
    let half =
        |first: usize| (0..32).fold(0u32, |mask, bit| mask | u32::from(test(first + bit)) << bit);
    u64::from(half(0)) | u64::from(half(32)) << 32
}

#[inline(always)]
pub(crate) fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % MAX_LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn floats(lanes: &Lanes) -> &Lanes<f32> {
    bytemuck::cast_ref(lanes)
}

#[inline(always)]
pub(crate) fn floats_mut(lanes: &mut Lanes) -> &mut Lanes<f32> {
    bytemuck::cast_mut(lanes)
}

/// Clamps in the way that vector units do. NaN becomes `low`.
#[inline(always)]
pub(crate) fn clamp(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// Rounds a value of magnitude below 2^22 to the nearest integer, ties to even. Unlike `as`, which
/// must saturate, this is one vector addition.
#[inline(always)]
pub(crate) fn round_to_int(value: f32) -> i32 {
    const ONLY_INTEGERS: f32 = (3 << 22) as f32;
    (value + ONLY_INTEGERS).to_bits().wrapping_sub(ONLY_INTEGERS.to_bits()) as i32
}
