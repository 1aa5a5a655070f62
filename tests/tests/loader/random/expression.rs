//! Writes random GLSL expressions, each defined for all operands.
//!
//! The floats in this file's forms hold small integers and halves, on which every operation used is exact,
//! so the result is the same however a compiler fuses or reorders them. `typed` has those that round.

use super::program::INPUT_WORDS;
use super::typed::{KINDS, Kind};

/// In a form, each `@` stands for another integer expression, `?` for a condition and `#` for a constant.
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
    "fold(subgroupClusteredAdd(pack64(u32vec2(@, @)), 2u))",
    "uint(subgroupQuadSwapVertical(uint8_t(@)))",
];

/// These need every lane active, and depend on how many there are.
const SHUFFLE_FORMS: &[&str] = &[
    "subgroupShuffle(@, @ % subgroupAdd(1u))",
    "fold(subgroupShuffle(pack64(u32vec2(@, @)), subgroupAdd(1u) - 1u - gl_SubgroupInvocationID))",
];

/// These need every lane of a pixel's quad, helpers included.
const DERIVATIVE_FORMS: &[&str] = &[
    "uint(dFdxFine(float(@ & 1023u)) + 1024.0)",
    "uint(abs(dFdyFine(float(@ & 1023u) * 0.5)) * 2.0)",
    "uint(fwidthFine(float(@ & 255u)))",
    "subgroupQuadSwapHorizontal(@)",
    "subgroupQuadBroadcast(@, 3u)",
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
    /// Variables and array elements of other types, as forms.
    pub typed: Vec<(String, &'static Kind)>,
    /// Loop counters, which are read but never assigned.
    pub counters: Vec<String>,
    pub has_pair: bool,
    pub whole_subgroups: bool,
    pub other_types: bool,
    pub is_fragment: bool,
}

impl Scope {
    pub fn new(
        random: fastrand::Rng,
        other_types: bool,
        whole_subgroups: bool,
        is_fragment: bool,
    ) -> Scope {
        let (variables, arrays, typed, counters) = Default::default();
        Scope {
            random,
            variables,
            arrays,
            typed,
            counters,
            has_pair: false,
            whole_subgroups,
            other_types,
            is_fragment,
        }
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
            2 => ["group", "global"][self.random.usize(..2)].into(),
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
            '?' => self.condition(0),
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
            11 | 12 if !self.typed.is_empty() => {
                let kind = self.typed[self.random.usize(..self.typed.len())].1;
                kind.digest.replace('$', &self.of_kind(kind, inner))
            }
            8..=10 if self.other_types => self.fill(OTHER_TYPE_FORMS, inner.min(1)),
            _ => self.fill(INTEGER_FORMS, inner),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.random.u32(..8) {
            0 if depth > 0 => format!("({} && {})", self.condition(inner), self.condition(inner)),
            1 if depth > 0 => format!("({} || !{})", self.condition(inner), self.condition(inner)),
            2 => format!("(inputs[{}] % 3u != group)", self.random.usize(..8)),
            3 if self.is_fragment && self.random.bool() => "helperInvocationEXT()".into(),
            _ => self.fill(COMPARISONS, inner),
        }
    }

    /// An expression that reads other lanes, for where they are all active.
    pub fn across_lanes(&mut self) -> String {
        let forms = if self.is_fragment {
            DERIVATIVE_FORMS
        } else if self.whole_subgroups && self.random.bool() {
            SHUFFLE_FORMS
        } else {
            QUAD_FORMS
        };
        self.fill(forms, 0)
    }

    pub fn kind(&mut self) -> &'static Kind {
        &KINDS[self.random.usize(..KINDS.len())]
    }

    /// A variable or an array element of another type.
    pub fn typed_place(&mut self) -> (String, &'static Kind) {
        let (form, kind) = self.typed[self.random.usize(..self.typed.len())].clone();
        (self.fill(&[&form], 0), kind)
    }

    pub fn of_kind(&mut self, kind: &Kind, depth: u32) -> String {
        let places = self.typed.iter().filter(|(_, other)| other.name == kind.name);
        let place = self.random.choice(places.collect::<Vec<_>>()).map(|(form, _)| form.clone());
        let forms = match (depth, self.random.u32(..4), &place) {
            (0, 1.., Some(place)) => &[place.as_str()],
            (0, ..) => &[kind.make],
            (_, 0, _) if self.whole_subgroups => kind.wave_forms,
            _ => kind.forms,
        };
        let form =
            forms[self.random.usize(..forms.len())].replace("T(", &format!("{}(", kind.name));
        let fill = |character| match character {
            '$' => self.of_kind(kind, depth - 1),
            _ => character.to_string(),
        };
        let filled: String = form.chars().map(fill).collect();
        self.fill(&[&filled], 0)
    }
}
