//! The algebraic rules, as data. Each moves toward one canonical form, so rewriting ends:
//! constants second and outermost, subtraction of a constant as addition, powers of two as shifts.
//!
//! In a pattern `w` to `z` match any value, `j` and `k` any constant, a number that integer, `ONES`
//! all bits set and `[1.0]` that float. Operands of a commutative operation match in either order.
//! A `loose` rule may change rounding, signed zeros, infinities or NaNs, so it only fires on arithmetic
//! that has no float [`Flags`](crate::Flags), or that only flushes and still will. Rules with the same root stand together.

use super::matcher::{Found, Pattern, Rule};
use crate::Op;

macro_rules! pattern {
    (x) => { Pattern::Any(0) };
    (y) => { Pattern::Any(1) };
    (z) => { Pattern::Any(2) };
    (j) => { Pattern::Constant(3) };
    (k) => { Pattern::Constant(4) };
    (w) => { Pattern::Any(5) };
    (ONES) => { Pattern::Integer(u64::MAX) };
    ([$number:expr]) => { Pattern::Float($number) };
    (($op:ident $($arg:tt)+)) => { Pattern::Apply(Op::$op, &[$(pattern!($arg)),+]) };
    ($number:literal) => { Pattern::Integer($number) };
}

macro_rules! rules {
    ($($from:tt => $to:tt $(, $property:ident $($argument:expr)?)*;)+) => {
        &[$(Rule::new(pattern!($from), pattern!($to))$(.$property($($argument)?))*),+]
    };
}

fn k_is_power_of_two(found: &Found<'_>) -> bool {
    found.k().is_power_of_two()
}

fn shifts_add_up(found: &Found<'_>) -> bool {
    found.j().saturating_add(found.k()) < found.x_type().bits().into()
}

/// Shifting down by `j` and masking with `k` keeps a field that ends below the top of 32 bits.
fn is_inner_field(found: &Found<'_>) -> bool {
    let is_low_mask = found.k().wrapping_add(1).is_power_of_two();
    found.x_type().bits() == 32 && is_low_mask && found.j() + u64::from(found.k().count_ones()) < 32
}

fn mask_keeps_all_shifted_down(found: &Found<'_>) -> bool {
    let ty = found.x_type();
    (ty.mask() >> (found.j() % u64::from(ty.bits()))) & !found.k() == 0
}

/// Shifting up by `j` and down by `k` leaves a field of a 32-bit value.
fn shifts_cut_a_field(found: &Found<'_>) -> bool {
    found.ty.bits() == 32 && 0 < found.j() && found.j() <= found.k() && found.k() < 32
}

/// Masking with `k` rounds down to a power of two, as the index of a word does to a byte address.
fn k_rounds_down(found: &Found<'_>) -> bool {
    (!found.k() & found.ty.mask()).wrapping_add(1).is_power_of_two()
}

fn mask_clears_only_zeros(found: &Found<'_>) -> bool {
    k_rounds_down(found) && found.k().trailing_zeros() <= found.x_known_zeros()
}

/// Constants move outward to become offsets. A large one, as in a hash, would only be added again and again.
fn is_offset(found: &Found<'_>, constant: u64) -> bool {
    found.ty.signed(constant).unsigned_abs() < 1 << 24
}

fn is_number(found: &Found<'_>) -> bool {
    !is_boolean(found)
}

/// Shifting up by `j` and down by `k` leaves the two parts of a 32-bit value.
fn shifts_meet(found: &Found<'_>) -> bool {
    found.ty.bits() == 32 && (1..32).contains(&found.j()) && found.j() + found.k() == 32
}

fn x_is_narrower(found: &Found<'_>) -> bool {
    found.x_type().bits() < found.ty.bits()
}

fn x_has_result_type(found: &Found<'_>) -> bool {
    found.x_type() == found.ty
}

fn x_is_wider(found: &Found<'_>) -> bool {
    found.x_type().bits() > found.ty.bits()
}

/// So a pointer to private or shared memory, whose high half is a tag, is never null.
fn high_halves_differ(found: &Found<'_>) -> bool {
    found.j() != found.k() >> found.x_type().bits()
}

fn is_single_to_dword(found: &Found<'_>) -> bool {
    found.x_type().bits() == 32 && found.ty.bits() == 32
}

fn is_boolean(found: &Found<'_>) -> bool {
    found.ty == crate::Type::BOOL
}

fn product_is_ordinary(found: &Found<'_>) -> bool {
    let ty = found.ty;
    let product = (ty.float(found.j()) * ty.float(found.k())).abs();
    if ty.bits() == 16 { (1e-4..6e4).contains(&product) } else { (1e-30..1e30).contains(&product) }
}

/// Whether `k` is a power of two, and both it and its reciprocal are normal.
fn k_has_exact_reciprocal(found: &Found<'_>) -> bool {
    let (exponents, size) = (found.ty.float_bits(f64::INFINITY), found.k() & !found.ty.sign_bit());
    size & !exponents == 0
        && size != 0
        && size <= found.ty.float_bits(1.0) * 2 - (1 << exponents.trailing_zeros())
}

/// Adding and then subtracting a large constant is how programs round, so those stay apart.
fn addends_are_small(found: &Found<'_>) -> bool {
    let limit = if found.ty.bits() == 16 { 16.0 } else { 4096.0 };
    [found.j(), found.k()].iter().all(|&bits| found.ty.float(bits).abs() <= limit)
}

pub(super) const RULES: &[Rule] = rules! {
    (IAdd x 0) => x;
    (IAdd (IAdd x j) k) => (IAdd x (IAdd j k)), keeps_no_wrap;
    (IAdd (ISub j x) k) => (ISub (IAdd j k) x);
    (IAdd (ISub x y) y) => x;
    (IAdd (ISub 0 x) y) => (ISub y x);
    (IAdd (IAdd x k) y) => (IAdd (IAdd x y) k), only_if |found| is_offset(found, found.k());
    (IAdd (UDot4x8 x y 0) z) => (UDot4x8 x y z);
    (IAdd (IDot4x8 x y 0) z) => (IDot4x8 x y z);
    (IAdd (IUDot4x8 x y 0) z) => (IUDot4x8 x y z);
    (IAdd (UDot2x16 x y 0) z) => (UDot2x16 x y z);
    (IAdd (IDot2x16 x y 0) z) => (IDot2x16 x y z);
    (ISub x x) => 0;
    (ISub x k) => (IAdd x (ISub 0 k));
    (ISub x (ISub 0 y)) => (IAdd x y);
    (ISub (IAdd x y) y) => x;
    (ISub x (ISub x y)) => y;
    (ISub j (IAdd x k)) => (ISub (ISub j k) x);
    (ISub (IAdd x k) y) => (IAdd (ISub x y) k), only_if |found| is_offset(found, found.k());
    (IMul x 0) => 0;
    (IMul x ONES) => (ISub 0 x);
    (IMul x k) => (Shl x (FindLsb k)), only_if k_is_power_of_two;
    (IMul (IMul x j) k) => (IMul x (IMul j k));
    (IMul (Shl x j) k) => (IMul x (Shl k j));
    (IMul (IAdd x j) k) => (IAdd (IMul x k) (IMul j k)), only_if |found| is_offset(found, found.j());
    (UMul24 x 0) => 0;
    (UMul24 x k) => (Shl x (FindLsb k)), only_if k_is_power_of_two;
    (IMul24 x 0) => 0;
    (IMul24 x k) => (Shl x (FindLsb k)), only_if k_is_power_of_two;
    (UMulHigh x 0) => 0;
    (UDiv x k) => (UShr x (FindLsb k)), only_if k_is_power_of_two;
    (IDiv x 1) => x;
    (UMod x k) => (And x (ISub k 1)), only_if k_is_power_of_two;
    (IRem x 1) => 0;
    (IMod x k) => (And x (ISub k 1)), only_if |found| k_is_power_of_two(found) && found.k() != found.ty.sign_bit();
    (IAbs (IAbs x)) => (IAbs x);
    (IAbs (ISub 0 x)) => (IAbs x);
    (IMin x x) => x;
    (IMin (IMin x j) k) => (IMin x (IMin j k));
    (IMax x x) => x;
    (IMax (IMax x j) k) => (IMax x (IMax j k));
    (UMin x x) => x;
    (UMin x 0) => 0;
    (UMin x ONES) => x;
    (UMin (UMin x j) k) => (UMin x (UMin j k));
    (UMax x x) => x;
    (UMax x 0) => x;
    (UAddSat x 0) => x;
    (IAddSat x 0) => x;
    (USubSat x 0) => x;

    (And x x) => x;
    (And x 0) => 0;
    (And x ONES) => x;
    (And x k) => x, only_if mask_clears_only_zeros;
    (And (IAdd x j) k) => (IAdd (And x k) j), only_if |found| k_rounds_down(found) && found.j() & !found.k() == 0;
    (And (IAdd x j) k) => (And x k), only_if |found| found.j().trailing_zeros() >= 64 - found.k().leading_zeros();
    (And (Or x y) x) => x;
    (And (And x j) k) => (And x (And j k));
    (And (And x y) y) => (And x y);
    (And (Not x) (Not y)) => (Not (Or x y));
    (And (UShr x j) k) => (UShr x j), only_if mask_keeps_all_shifted_down;
    (And (UShr x j) k) => (UBitfield x j (BitCount k)), only_if is_inner_field;
    (And (IShr x j) k) => (UBitfield x j (BitCount k)), only_if is_inner_field;
    (Or x x) => x;
    (Or x 0) => x;
    (Or x ONES) => ONES;
    (Or (And x y) x) => x;
    (Or (Or x j) k) => (Or x (Or j k));
    (Or (Or x y) y) => (Or x y);
    (Or (And (Not y) x) y) => (Or x y);
    (Or (Not x) (Not y)) => (Not (And x y));
    (Or (Shl x j) (UShr y k)) => (FunnelShift x y k), only_if shifts_meet;
    (Or (And (Not x) z) (And x y)) => (BitSelect x y z), only_if is_number;
    (Or (And x y) (And (Xor x y) z)) => (BitSelect (Xor x y) z y), only_if is_number;
    (Or (And x y) (And (Or x y) z)) => (BitSelect (Xor x y) z y), only_if is_number;
    (Xor x x) => 0;
    (Xor x 0) => x;
    (Xor x ONES) => (Not x);
    (Xor (Xor x j) k) => (Xor x (Xor j k));
    (Xor (Xor x y) y) => x;
    (Xor z (And (Xor y z) x)) => (BitSelect x y z), only_if is_number;
    (Xor (And (Not x) z) (And x y)) => (BitSelect x y z), only_if is_number;
    (Xor (Shl x j) (UShr y k)) => (FunnelShift x y k), only_if shifts_meet;
    (Not (Not x)) => x;
    (Not (IEq x y)) => (INe x y);
    (Not (INe x y)) => (IEq x y);
    (Not (ILt x y)) => (IGe x y);
    (Not (IGe x y)) => (ILt x y);
    (Not (ULt x y)) => (UGe x y);
    (Not (UGe x y)) => (ULt x y);
    (Not (FEq x y)) => (FNe x y);
    (Not (FNe x y)) => (FEq x y);
    (Shl x 0) => x;
    (Shl 0 x) => 0;
    (Shl (Shl x j) k) => (Shl x (IAdd j k)), only_if shifts_add_up;
    (Shl (UShr x k) k) => (And x (Shl ONES k));
    (Shl (IMul x j) k) => (IMul x (Shl j k));
    (Shl (IAdd x j) k) => (IAdd (Shl x k) (Shl j k)), only_if |found| is_offset(found, found.j());
    (Shl x (And y 31)) => (Shl x y), only_if |found| found.ty.bits() <= 32;
    (UShr x 0) => x;
    (UShr 0 x) => 0;
    (UShr (UShr x j) k) => (UShr x (IAdd j k)), only_if shifts_add_up;
    (UShr (Shl x k) k) => (And x (UShr ONES k));
    (UShr (Shl x j) k) => (UBitfield x (ISub k j) (ISub 32 k)), only_if shifts_cut_a_field;
    (UShr x (And y 31)) => (UShr x y), only_if |found| found.ty.bits() <= 32;
    (IShr x 0) => x;
    (IShr (IShr x j) k) => (IShr x (IAdd j k)), only_if shifts_add_up;
    (IShr (Shl x j) k) => (IBitfield x (ISub k j) (ISub 32 k)), only_if shifts_cut_a_field;
    (IShr x (And y 31)) => (IShr x y), only_if |found| found.ty.bits() <= 32;
    (UBitfield x 0 k) => (And x (UBitfield ONES 0 k));
    (FunnelShift x y k) => y, only_if |found| found.k() % 32 == 0;
    (BitSelect x y 0) => (And x y);
    (BitSelect x 0 y) => (And (Not x) y);

    (IEq x x) => ONES;
    (IEq (IAdd x j) k) => (IEq x (ISub k j));
    (IEq (ISub x y) 0) => (IEq x y);
    (IEq (Pack x j) k) => 0, only_if high_halves_differ;
    (IEq (Pack x y) (Pack z y)) => (IEq x z);
    (INe (Pack x j) k) => ONES, only_if high_halves_differ;
    (INe (Pack x y) (Pack z y)) => (INe x z);
    (INe x x) => 0;
    (INe (IAdd x j) k) => (INe x (ISub k j));
    (INe (ISub x y) 0) => (INe x y);
    (ILt x x) => 0;
    (IGe x x) => ONES;
    (ULt x x) => 0;
    (ULt x 0) => 0;
    (ULt 0 x) => (INe x 0);
    (ULt (Pack x y) (Pack z y)) => (ULt x z);
    (UGe (Pack x y) (Pack z y)) => (UGe x z);
    (UGe x x) => ONES;
    (UGe x 0) => ONES;
    (UGe 0 x) => (IEq x 0);

    (FAdd x [0.0]) => x, loose;
    (FAdd x [-0.0]) => x, loose;
    (FAdd (FAdd x j) k) => (FAdd x (FAdd j k)), loose, only_if addends_are_small;
    (FAdd (FNeg (FAdd x j)) k) => (FAdd (FNeg x) (FAdd k (FNeg j))), loose, only_if addends_are_small;
    (FAdd x (FNeg (FFloor x))) => (FFract x), loose;
    (FMul x [1.0]) => x, loose;
    (FMul x [-1.0]) => (FNeg x), loose;
    (FMul x [0.0]) => [0.0], loose;
    (FMul x [-0.0]) => [0.0], loose;
    (FMul (FMul x j) k) => (FMul x (FMul j k)), loose, only_if product_is_ordinary;
    (FMul (FNeg x) (FNeg y)) => (FMul x y);
    (FMul (FNeg x) k) => (FMul x (FNeg k));
    (FMul (FAbs x) (FAbs x)) => (FMul x x);
    (FMul (Select x [1.0] [0.0]) y) => (Select x y [0.0]), loose;
    (FMul (Select x [0.0] [1.0]) y) => (Select x [0.0] y), loose;
    (FFma x [1.0] y) => (FAdd x y);
    (FFma x [0.0] y) => y, loose;
    (FFma x y [0.0]) => (FMul x y), loose;
    (FFma j k x) => (FAdd x (FMul j k)), loose;
    (FNeg (FNeg x)) => x;
    (FAbs (FNeg x)) => (FAbs x);
    (FAbs (FAbs x)) => (FAbs x);
    (FAbs (FSat x)) => (FSat x);
    (FSat (FSat x)) => (FSat x);
    (FSat (FMax x [0.0])) => (FSat x);
    (FMin x x) => x, loose;
    (FMin (FMax x [0.0]) [1.0]) => (FSat x);
    (FMin (FSat x) [1.0]) => (FSat x);
    (FMin (FMin x j) k) => (FMin x (FMin j k));
    (FMax x x) => x, loose;
    (FMax (FMin x [1.0]) [0.0]) => (FSat x), loose;
    (FMax (FSat x) [0.0]) => (FSat x);
    (FMax (FAbs x) [0.0]) => (FAbs x), loose;
    (FMax (FMax x j) k) => (FMax x (FMax j k));
    (FDiv x k) => (FMul x (FDiv [1.0] k)), only_if k_has_exact_reciprocal;
    (FRcp (FRcp x)) => x, loose;
    (FRcp (FSqrt x)) => (FRsq x), loose;
    (FRcp (FRsq x)) => (FSqrt x), loose;
    // These are what is left of pow(x, k).
    (FExp2 (FLog2 x)) => x, loose;
    (FExp2 (FMul (FLog2 x) [0.5])) => (FSqrt x), loose;
    (FExp2 (FMul (FLog2 x) [2.0])) => (FMul x x), loose;
    (FExp2 (FMul (FLog2 x) [3.0])) => (FMul (FMul x x) x), loose;
    (FExp2 (FMul (FLog2 x) [4.0])) => (FMul (FMul x x) (FMul x x)), loose;
    (FLog2 (FExp2 x)) => x, loose;
    (FFloor (FFloor x)) => (FFloor x);
    (FTrunc (FFloor x)) => (FFloor x);
    (FLdexp x 0) => x, loose;
    (FEq (FAbs x) [0.0]) => (FEq x [0.0]);
    (FNe (FAbs x) [0.0]) => (FNe x [0.0]);
    (FLt (FAdd x (FNeg y)) [0.0]) => (FLt x y), loose;
    (FLt [0.0] (FAdd x (FNeg y))) => (FLt y x), loose;

    (ZeroExtend (ZeroExtend x)) => (ZeroExtend x);
    (SignExtend (SignExtend x)) => (SignExtend x);
    (SignExtend (ZeroExtend x)) => (ZeroExtend x);
    (Truncate (Truncate x)) => (Truncate x);
    (Truncate (ZeroExtend x)) => x, only_if x_has_result_type;
    (Truncate (ZeroExtend x)) => (ZeroExtend x), only_if x_is_narrower;
    (Truncate (SignExtend x)) => x, only_if x_has_result_type;
    (Truncate (SignExtend x)) => (SignExtend x), only_if x_is_narrower;
    (Truncate (Pack x y)) => x, only_if x_has_result_type;
    (Truncate (Pack x y)) => (Truncate x), only_if x_is_wider;
    (High (Pack x y)) => y;
    (High (ZeroExtend x)) => 0;
    (FToF (FToF x)) => x, loose, only_if |found| x_has_result_type(found) && found.inner.bits() > found.ty.bits();
    (FToI (FTrunc x)) => (FToI x);
    (FToU (FTrunc x)) => (FToU x);
    (Pack (Truncate x) (High x)) => x;
    (Pack (Truncate x) (High (Truncate x))) => (Truncate x), only_if x_is_wider;

    (Select x y y) => y;
    (Select (Not x) y z) => (Select x z y);
    (Select x (Select x y w) z) => (Select x y z);
    (Select x y (Select x w z)) => (Select x y z);
    (Select x ONES y) => (Or x y), only_if is_boolean;
    (Select x y 0) => (And x y), only_if is_boolean;
    (Select x 0 y) => (And (Not x) y), only_if is_boolean;
    (Select x y ONES) => (Or (Not x) y), only_if is_boolean;
    (Select x (Select w y z) z) => (Select (And x w) y z);
    (Select x (Select w z y) z) => (Select (And x (Not w)) y z);
    (Select x y (Select w y z)) => (Select (Or x w) y z);
    (Select x y (Select w z y)) => (Select (And (Not x) w) z y);
    // Direct3D's conversions saturate, which DXVK spells out in three steps.
    (Select (FLt [2147483520.0] x) 0x7fff_ffff (FToI x)) => (FToISat x), only_if is_single_to_dword;
    (Select (FLt x [-2147483648.0]) 0x8000_0000 (FToISat x)) => (FToISat x), only_if is_single_to_dword;
    (Select (FNe x x) 0 (FToISat x)) => (FToISat x);
    (Select (FLt [4294967040.0] x) ONES (FToU x)) => (FToUSat x), only_if is_single_to_dword;
    (Select (FLt x [0.0]) 0 (FToUSat x)) => (FToUSat x);
    (Select (FNe x x) 0 (FToUSat x)) => (FToUSat x);
    (Select (IGe x y) x y) => (IMax x y);
    (Select (IGe x y) y x) => (IMin x y);
    (Select (UGe x y) x y) => (UMax x y);
    (Select (UGe x y) y x) => (UMin x y);
    (Select (ILt x y) x y) => (IMin x y);
    (Select (ILt x y) y x) => (IMax x y);
    (Select (ULt x y) x y) => (UMin x y);
    (Select (ULt x y) y x) => (UMax x y);
};
