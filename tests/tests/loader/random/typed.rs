//! The types besides `uint` that a variable may have, and what can be done with each.
//!
//! Float arithmetic is `precise`, so each operation rounds once. `tame` then brings the result back to
//! a range in which the next can neither overflow nor depend on how denormals are treated.

/// In a form, `$` stands for an expression of the type, and `T` for its name.
pub struct Kind {
    pub name: &'static str,
    /// Makes a value from integer expressions.
    pub make: &'static str,
    /// Turns `$` into a `uint` that depends on all its bits.
    pub digest: &'static str,
    pub forms: &'static [&'static str],
    /// Forms that depend on which lanes are in the subgroup, or that lavapipe may round twice.
    pub wave_forms: &'static [&'static str],
}

const INTEGER_FORMS: &[&str] = &[
    "($ + $)",
    "($ - $)",
    "($ * $)",
    "($ * $ + $)",
    "($ ^ $)",
    "($ & $)",
    "(-$)",
    "min($, $)",
    "max($, $)",
    "($ >> T(@ & 7u))",
    "($ << T(@ & 7u))",
    "($ / T((@ & 63u) + 1u))",
];

const INTEGER_WAVE_FORMS: &[&str] = &[
    "subgroupAdd($)",
    "subgroupMin($)",
    "subgroupInclusiveMax($)",
    "subgroupInclusiveMul($)",
    "subgroupExclusiveAdd($)",
    "subgroupExclusiveAnd($)",
    "subgroupClusteredXor($, 8u)",
    "subgroupBroadcastFirst($)",
];

const FLOAT_FORMS: &[&str] = &[
    "tame(add($, $))",
    "tame(add($, -$))",
    "tame(mul($, $))",
    "tame(add(mul($, $), $))",
    "tame(mul(abs($), T(2.0)))",
    "(-$)",
    "min($, max($, $))",
    "max(abs($), $)",
    "tame(clamp(add($, $), T(0.0), T(1.0)))",
    "tame(floor($))",
    "tame(ceil($))",
    "tame(trunc($))",
    "tame(roundEven($))",
    "tame(fract(abs($)))",
];

const FLOAT_WAVE_FORMS: &[&str] = &[
    "subgroupMin($)",
    "subgroupInclusiveMax($)",
    "subgroupBroadcastFirst($)",
    "tame(fused($, $, $))",
];

const fn integer(name: &'static str, make: &'static str, digest: &'static str) -> Kind {
    Kind { name, make, digest, forms: INTEGER_FORMS, wave_forms: INTEGER_WAVE_FORMS }
}

const fn float(name: &'static str, make: &'static str, digest: &'static str) -> Kind {
    Kind { name, make, digest, forms: FLOAT_FORMS, wave_forms: FLOAT_WAVE_FORMS }
}

pub const KINDS: &[Kind] = &[
    integer("uint8_t", "T(@)", "uint($)"),
    integer("int8_t", "T(@)", "uint(int($))"),
    integer("uint16_t", "T(@)", "uint($)"),
    integer("int16_t", "T(@)", "uint(int($))"),
    integer("u16vec2", "unpack16(@)", "pack32($)"),
    integer("i16vec2", "unpack16(int(@))", "uint(pack32($))"),
    integer("i8vec4", "unpack8(int(@))", "uint(pack32($))"),
    integer("uint64_t", "pack64(u32vec2(@, @))", "fold($)"),
    integer("int64_t", "T(pack64(u32vec2(@, @)))", "fold(uint64_t($))"),
    float("float16_t", "half_of(@)", "uint(float16BitsToUint16($))"),
    float("f16vec2", "T(half_of(@), half_of(@))", "packFloat2x16($.yx)"),
    float("f16vec2", "unpackFloat2x16(@ & 0x8fff8fffu | 0x30003000u)", "packFloat2x16($)"),
    float("float", "uintBitsToFloat(@ & 0x83ffffffu | 0x3c000000u)", "floatBitsToUint($)"),
    float("float", "tame(T(int(@) >> 10) * 0.0625)", "uint(int($ * 64.0))"),
    float("double", "mul(T(int(@) | 1), 0.000123456789lf)", "fold(doubleBitsToUint64($))"),
    Kind {
        name: "bool",
        make: "?",
        digest: "uint($)",
        forms: &["(!$)", "($ && $)", "($ || ?)", "($ != $)"],
        wave_forms: &["subgroupAll($)", "subgroupInclusiveXor($)", "subgroupBroadcastFirst($)"],
    },
];

/// What the forms call.
pub const FUNCTIONS: &str = r"
#define FLOATS(T, least, most) \
    T add(T a, T b) { precise T sum = a + b; return sum; } \
    T mul(T a, T b) { precise T product = a * b; return product; } \
    T fused(T a, T b, T c) { precise T sum = fma(a, b, c); return sum; } \
    T tame(T a) { return clamp(abs(a), T(least), T(most)) * (step(T(-least), a) * T(2.0) - T(1.0)); }
FLOATS(float16_t, 0.015625, 64.0)
FLOATS(f16vec2, 0.015625, 64.0)
FLOATS(float, 0.0000152587890625, 65536.0)
FLOATS(double, 0.0000152587890625, 65536.0)
float16_t half_of(uint bits) { return uint16BitsToFloat16(uint16_t(bits & 0x8fffu | 0x3000u)); }
uint fold(uint64_t bits) { return uint(bits) ^ uint(bits >> 32) * 3u; }";
