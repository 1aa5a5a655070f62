//! Writes random GLSL expressions, each of type `uint` or `bool` and defined for all operands.
//!
//! Other types appear inside an expression. Floats hold small integers and halves, on which every operation
//! used is exact, so the result is the same however a compiler fuses or reorders them.

use super::program::INPUT_WORDS;

/// In a form, each `@` stands for another integer expression, and `#` for a constant.
const INTEGER_FORMS: &[&str] = &[
    "(@ + @)",
    "(@ + #)",
    "(@ - @)",
    "(# - @)",
    "(@ * @)",
    "(@ * #)",
    "(@ & @)",
    "(@ & #)",
    "(@ | @)",
    "(@ ^ @)",
    "(~@)",
    "(@ << (@ & 31u))",
    "(@ << (# & 31u))",
    "(@ >> (@ & 31u))",
    "(@ >> (# & 31u))",
    "uint(int(@) >> (@ & 31u))",
    "(@ / (@ | 1u))",
    "(@ / max(#, 1u))",
    "(@ % max(@, 1u))",
    "(@ % max(#, 1u))",
    "uint(int(@) / int((@ & 0xffu) + 1u))",
    "uint(int(@) / int((# & 0xffu) + 1u))",
    "min(@, @)",
    "uint(max(int(@), int(@)))",
    "uint(clamp(int(@), -100, 1000))",
    "uint(abs(int(@ >> 1) - 77))",
    "uint(sign(int(@)))",
    "uint(bitCount(@))",
    "uint(findLSB(@))",
    "uint(findMSB(@))",
    "uint(findMSB(int(@)))",
    "bitfieldReverse(@)",
    "bitfieldExtract(@, int(@ & 15u), int(@ & 15u))",
    "uint(bitfieldExtract(int(@), 3, 9))",
    "bitfieldInsert(@, @, int(@ & 15u), int(# & 15u))",
    "uvec4(@, @, 7u, lane)[@ & 3u]",
    "table[@ & 7u]",
];

const OTHER_TYPE_FORMS: &[&str] = &[
    "uint(uint8_t(@) * uint8_t(@) + uint8_t(#))",
    "uint(int(int8_t(@) >> int8_t(@ & 7u)))",
    "uint(min(uint8_t(@), uint8_t(@)) / (uint8_t(@) | uint8_t(1)))",
    "uint(int(max(int16_t(@), int16_t(@)) - int16_t(@)))",
    "uint(uint16_t(@) * uint16_t(#) >> uint16_t(@ & 15u))",
    "pack32(u16vec2(@, @) + unpack16(@).yx)",
    "pack32(unpack8(@).wxzy ^ u8vec4(@))",
    "uint((uint64_t(@) * uint64_t(@)) >> (@ & 63u))",
    "uint((pack64(u32vec2(@, @)) + pack64(u32vec2(@, #))) >> 20)",
    "uint((int64_t(int(@)) << (@ & 31u)) >> 24)",
    "uint(pack64(u32vec2(@, @)) / (uint64_t(@) + 1ul))",
    "uint(int64_t(pack64(u32vec2(@, @))) < int64_t(int(@)))",
    "uint(float(@ & 255u) * float(@ & 255u) + float(@ & 4095u))",
    "uint(int(floor(float(int(@ & 1023u) - 500) * 0.25)))",
    "uint(clamp(float(@ & 7u) * 0.25 - 0.5, 0.0, 1.0) * 64.0)",
    "uint(abs(min(float(@ & 63u), 20.5) - float(@ & 63u)) * 2.0)",
    "uint(mix(float(@ & 63u), float(@ & 63u), 0.25) * 4.0)",
    "uint(dot(vec3(@ & 15u, @ & 15u, 2.0), mat3(@ & 7u) * vec3(1.0, 0.5, @ & 3u)) * 2.0)",
    "uint(fract(float(@ & 255u) * 0.125) * 8.0 + step(float(@ & 7u), 3.0))",
    "uint(float16_t(@ & 31u) * float16_t(@ & 31u) + float16_t(@ & 511u))",
    "packHalf2x16(vec2(@ & 1023u, 1u + (@ & 15u)))",
    "uint(double(@ & 0xffffu) * double(@ & 0x7fffu) + double(@ >> 2))",
];

const WHOLE_SUBGROUP_FORMS: &[&str] = &[
    "subgroupAdd(@)",
    "subgroupMin(@)",
    "subgroupInclusiveXor(@)",
    "subgroupExclusiveAdd(@)",
    "subgroupBroadcastFirst(@)",
    "subgroupBallot((@ & 1u) != 0u).x",
    "subgroupBallotExclusiveBitCount(subgroupBallot((@ & 2u) != 0u))",
    "uint(subgroupAny((@ & 15u) == 0u))",
    "uint(subgroupAllEqual(@ & 1u))",
    "uint(subgroupElect())",
];

/// These give the same result in any subgroup size, provided that every lane is active.
const QUAD_FORMS: &[&str] = &[
    "subgroupQuadSwapDiagonal(@)",
    "subgroupQuadBroadcast(@, 2u)",
    "subgroupClusteredAdd(@, 4u)",
    "subgroupShuffleXor(@, 1u)",
    "subgroupShuffle(@, gl_SubgroupInvocationID ^ (@ & 3u))",
];

const COMPARISONS: &[&str] = &[
    "(@ < @)",
    "(@ >= #)",
    "(int(@) <= int(@))",
    "((@ & 3u) == (@ & 3u))",
    "((@ & 1u) != 0u)",
    "((@ & 7u) > 1u)",
];

/// What an expression may name.
pub struct Scope {
    pub random: fastrand::Rng,
    pub variables: Vec<String>,
    pub arrays: Vec<(String, u32)>,
    /// Loop counters, which are read but never assigned.
    pub counters: Vec<String>,
    pub has_pair: bool,
    pub whole_subgroups: bool,
    other_types: bool,
}

impl Scope {
    pub fn new(random: fastrand::Rng, other_types: bool, whole_subgroups: bool) -> Scope {
        let (variables, arrays, counters) = Default::default();
        Scope { random, variables, arrays, counters, has_pair: false, whole_subgroups, other_types }
    }

    pub fn constant(&mut self) -> String {
        let any = self.random.u32(..);
        let choices =
            [any, any % 9, any % 70, 1 << (any % 32), u32::MAX >> (any % 32), u32::MAX - any % 20];
        format!("{}u", choices[self.random.usize(..choices.len())])
    }

    pub fn variable(&mut self) -> String {
        self.variables[self.random.usize(..self.variables.len())].clone()
    }

    /// An element of a local aggregate.
    pub fn element(&mut self) -> String {
        let index = self.leaf();
        match self.random.choice(&self.arrays) {
            Some((name, len)) if self.random.u32(..4) != 0 => format!("{name}[{index} % {len}u]"),
            _ if self.has_pair => format!("pair.rest[{index} & 1u][{} % 3u]", self.leaf()),
            _ => self.variable(),
        }
    }

    fn leaf(&mut self) -> String {
        match self.random.u32(..12) {
            0 => self.constant(),
            1 => "lane".into(),
            2 => ["gl_WorkGroupID.x", "global"][self.random.usize(..2)].into(),
            3 => format!("inputs[{}]", self.random.usize(..8)),
            4..=6 if !self.counters.is_empty() => {
                self.counters[self.random.usize(..self.counters.len())].clone()
            }
            _ => self.variable(),
        }
    }

    fn fill(&mut self, forms: &[&str], depth: u32) -> String {
        let form = forms[self.random.usize(..forms.len())];
        let fill = |character| match character {
            '@' => self.integer(depth),
            '#' => self.constant(),
            _ => character.to_string(),
        };
        form.chars().map(fill).collect()
    }

    pub fn integer(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.leaf() };
        match self.random.u32(..16) {
            0..=3 => self.leaf(),
            4 => self.element(),
            5 => format!("inputs[{} % {INPUT_WORDS}u]", self.integer(inner)),
            6 => format!(
                "({} ? {} : {})",
                self.condition(inner),
                self.integer(inner),
                self.integer(inner)
            ),
            7 if self.whole_subgroups => self.fill(WHOLE_SUBGROUP_FORMS, inner),
            8..=10 if self.other_types => self.fill(OTHER_TYPE_FORMS, inner.min(1)),
            _ => self.fill(INTEGER_FORMS, inner),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.random.u32(..8) {
            0 if depth > 0 => format!("({} && {})", self.condition(inner), self.condition(inner)),
            1 if depth > 0 => format!("({} || !{})", self.condition(inner), self.condition(inner)),
            2 => format!("(inputs[{}] % 3u != gl_WorkGroupID.x)", self.random.usize(..8)),
            _ => self.fill(COMPARISONS, inner),
        }
    }

    pub fn within_quads(&mut self) -> String {
        self.fill(QUAD_FORMS, 0)
    }
}
