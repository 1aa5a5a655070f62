//! Writes the statements and functions of a random GLSL compute or fragment shader.
//!
//! Every program is defined whatever the schedule: loops are bounded, indices are in range, a lane reads
//! other lanes' shared words only between barriers, and atomics commute and their results are dropped.
//! Derivatives are taken only where whole quads are active, and so before any lane terminates.

use super::expression::Scope;
use super::typed::FUNCTIONS;

pub const WORKGROUPS: u32 = 2;
/// The width and the height of a fragment shader's target.
pub const SIDE: u32 = 12;
pub const INPUT_WORDS: usize = 256;
/// The words that each lane may store to along the way.
const LANE_WORDS: usize = 4;
/// The most words that a lane's variables are hashed into at the end. lavapipe is slow to compile many stores.
const RESULT_WORDS: usize = 8;
/// The words at the start of the output that all lanes add to.
const COUNTERS: usize = 4;
/// How many times a statement may run in one lane.
const MAX_REPEATS: u32 = 40;

pub struct Program {
    pub source: String,
    pub is_fragment: bool,
    pub output_words: usize,
    /// It uses whole-subgroup operations, so lavapipe's narrower subgroups give other results.
    pub depends_on_wave_size: bool,
}

#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    repeats: u32,
    in_loop: bool,
    in_switch: bool,
    /// Where a return is allowed, whether it takes a value.
    returns: Option<bool>,
}

struct Writer {
    scope: Scope,
    text: String,
    functions: usize,
    counters: usize,
    statements_left: u32,
}

impl Program {
    pub fn generate(seed: u64) -> Program {
        let mut random = fastrand::Rng::with_seed(seed);
        let is_fragment = seed % 7 % 3 == 1;
        let lanes = if is_fragment { SIDE * SIDE } else { [64, 40, 96][random.usize(..3)] };
        // One program in eight keeps more values live than there are registers.
        let variables = if seed % 8 == 7 { 300 } else { random.usize(3..14) };
        let depends_on_wave_size = seed % 5 == 4 && !is_fragment;
        let scope = Scope::new(random, seed % 2 == 1, depends_on_wave_size, is_fragment);
        let mut writer =
            Writer { scope, text: String::new(), functions: 0, counters: 0, statements_left: 0 };
        writer.declarations(lanes, variables);
        for _ in 0..writer.scope.random.usize(..3) {
            writer.function();
        }
        writer.main(lanes, variables);
        let output_words = COUNTERS
            + (WORKGROUPS * lanes) as usize * (LANE_WORDS + variables.min(RESULT_WORDS) + 1);
        Program { source: writer.text, is_fragment, output_words, depends_on_wave_size }
    }
}

impl Writer {
    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn declarations(&mut self, lanes: u32, variables: usize) {
        let table: Vec<String> = (0..8).map(|_| self.scope.constant()).collect();
        let (table, stride) = (table.join(", "), LANE_WORDS + variables.min(RESULT_WORDS) + 1);
        let stage = if self.scope.is_fragment {
            format!(
                "#extension GL_EXT_demote_to_helper_invocation : require
                 layout(location = 0) out uint color;
                 #define lane (uint(gl_FragCoord.y) * {SIDE}u + uint(gl_FragCoord.x))
                 #define quad (uint(gl_FragCoord.y) / 2u * 5u + uint(gl_FragCoord.x) / 2u)
                 #define group (inputs[9] & 1u)
                 #define own outputs[lane]"
            )
        } else {
            format!(
                "layout(local_size_x = {lanes}) in;
                 shared uint exchange[{lanes}];
                 shared uint total;
                 #define lane gl_LocalInvocationIndex
                 #define group gl_WorkGroupID.x
                 #define own outputs[gl_GlobalInvocationID.x]"
            )
        };
        self.line(&format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
             #extension GL_EXT_shader_subgroup_extended_types_int16 : require
             #extension GL_EXT_shader_subgroup_extended_types_int64 : require
             #extension GL_EXT_shader_subgroup_extended_types_float16 : require
             {stage}
layout(binding = 0) readonly buffer Input {{ uint inputs[]; }};
layout(binding = 1) buffer Output {{ uint counters[{COUNTERS}]; uint outputs[][{stride}]; }};
struct Pair {{ uint first; uvec3 rest[2]; }};
const uint table[8] = uint[]({table});
uint global;
             {FUNCTIONS}"
        ));
    }

    /// Declares and fills the variables of a function.
    fn locals(&mut self, variables: usize) {
        self.scope.variables.clear();
        self.scope.arrays.clear();
        self.scope.typed.clear();
        for index in 0..variables {
            let (step, start) =
                (self.scope.random.u32(..3), self.scope.random.usize(..INPUT_WORDS));
            let first = match index.checked_sub(2) {
                Some(earlier) => format!("v{earlier} * {}u ^ v{} >> 3", 2 * start + 1, earlier + 1),
                None => format!("inputs[(lane * {step}u + {start}u) % {INPUT_WORDS}u]"),
            };
            self.line(&format!("uint v{index} = {first};"));
            self.scope.variables.push(format!("v{index}"));
        }
        for index in 0..self.scope.random.usize(..2) {
            let (len, first) = ([3, 8, 21][self.scope.random.usize(..3)], self.scope.integer(1));
            self.line(&format!("uint a{index}[{len}]; for (uint i = 0u; i < {len}u; i++) a{index}[i] = {first} + i;"));
            self.scope.arrays.push((format!("a{index}"), len));
        }
        if self.scope.other_types {
            self.typed_locals(variables.div_ceil(4).min(40));
        }
        let [first, second] = [0, 1].map(|_| self.scope.integer(1));
        self.line(&format!(
            "Pair pair = Pair({first}, uvec3[](uvec3({second}), uvec3(1u, lane, 3u)));"
        ));
    }

    fn typed_locals(&mut self, variables: usize) {
        for index in 0..variables {
            let kind = self.scope.kind();
            let (name, first) = (kind.name, self.scope.of_kind(kind, 0));
            let place = if index == 1 {
                let (len, other) =
                    ([3, 21][self.scope.random.usize(..2)], self.scope.of_kind(kind, 0));
                self.line(&format!("{name} t1[{len}]; for (uint i = 0u; i < {len}u; i++) t1[i] = i % 2u == 0u ? {first} : {other};"));
                format!("t1[@ % {len}u]")
            } else {
                self.line(&format!("{name} t{index} = {first};"));
                format!("t{index}")
            };
            self.scope.typed.push((place, kind));
        }
    }

    fn function(&mut self) {
        self.line(&format!("uint f{}(uint x, inout uint y) {{", self.functions));
        self.scope.has_pair = false;
        self.locals(2);
        self.scope.has_pair = true;
        self.scope.variables.extend(["x".into(), "y".into()]);
        self.statements_left = 4;
        self.block(Place {
            depth: 1,
            repeats: 8,
            in_loop: false,
            in_switch: false,
            returns: Some(true),
        });
        let result = self.scope.integer(2);
        self.line(&format!("return {result};\n}}"));
        self.functions += 1;
    }

    fn main(&mut self, lanes: u32, variables: usize) {
        self.line("void main() {\nglobal = lane;");
        self.line(if self.scope.is_fragment {
            "color = 1u;"
        } else {
            "exchange[lane] = 0u;\nif (lane == 0u) total = 0u;\nbarrier();"
        });
        self.scope.has_pair = false;
        self.locals(variables);
        self.scope.has_pair = true;
        let place = Place { depth: 0, repeats: 1, in_loop: false, in_switch: false, returns: None };
        for _ in 0..self.scope.random.usize(1..3) {
            self.statements_left = 9;
            self.block(place);
            let (target, other) = (self.scope.variable(), self.scope.integer(1));
            if self.scope.is_fragment {
                let (crossed, step) = (self.scope.across_lanes(), self.scope.random.u32(1..4));
                self.line(&format!(
                    "for (uint i = 0u; i < quad * {step}u % 3u; i++) {{ {target} += {crossed};"
                ));
                self.block(Place { depth: 4, repeats: 2, ..place });
                self.line("}");
            } else {
                self.line(&format!(
                    "barrier();\n{target} += exchange[{other} % {lanes}u] ^ total;\nbarrier();"
                ));
            }
            let (target, crossed) = (self.scope.variable(), self.scope.across_lanes());
            self.line(&format!("{target} ^= {crossed};"));
        }
        // No barrier or derivative follows, so lanes may now return.
        self.statements_left = 5;
        self.line("own[0] += global + pair.first;");
        self.block(Place { returns: Some(false), ..place });
        let results = variables.min(RESULT_WORDS);
        for index in (results..variables).rev() {
            self.line(&format!("v{0} = v{0} * 31u + v{index};", index % results));
        }
        for (place, kind) in self.scope.typed.clone() {
            let digest = kind.digest.replace('$', &place.replace('@', "v1"));
            self.line(&format!("v0 = v0 * 31u + {digest};"));
        }
        if self.scope.is_fragment {
            self.line("color = v0 | 2u;");
        }
        for index in 0..results {
            self.line(&format!("own[{}] = v{index};", LANE_WORDS + index));
        }
        let last = self.scope.integer(2);
        self.line(&format!("own[{}] = {last};\n}}", LANE_WORDS + results));
    }

    fn block(&mut self, place: Place) {
        for _ in 0..self.scope.random.u32(1..if place.depth == 0 { 5 } else { 3 }) {
            self.statement(place);
        }
    }

    fn statement(&mut self, place: Place) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let inner = Place { depth: place.depth + 1, ..place };
        let may_nest = self.statements_left > 0 && place.depth < 6;
        match self.scope.random.u32(..12) {
            0..=2 | 9 if may_nest => self.conditional(inner),
            3 | 4 if may_nest && place.repeats * 2 <= MAX_REPEATS => self.repetition(inner),
            5 if may_nest => self.switch(inner),
            6 | 7 => {
                let (condition, jump) = (self.scope.condition(1), self.jump(place));
                self.line(&format!("if ({condition}) {{ {jump} }}"));
            }
            8 | 10 if self.functions > 0 && place.repeats <= 8 => {
                let (function, argument) =
                    (self.scope.random.usize(..self.functions), self.scope.integer(1));
                let (target, passed) = (self.scope.variable(), self.scope.variable());
                self.line(&format!(
                    "{{ uint result = f{function}({argument}, {passed}); {target} += result; }}"
                ));
            }
            _ => {
                let assignment = self.assignment();
                self.line(&assignment);
            }
        }
    }

    fn assignment(&mut self) -> String {
        let (value, index) = (self.scope.integer(2), self.scope.integer(1));
        match self.scope.random.u32(..18) {
            1 | 2 if self.scope.is_fragment => format!("if ({value} % 3u == 0u) demote;"),
            14.. if !self.scope.typed.is_empty() => {
                let (place, kind) = self.scope.typed_place();
                format!("{place} = {};", self.scope.of_kind(kind, 2))
            }
            0 => format!("own[{index} % {LANE_WORDS}u] ^= {value};"),
            1 => format!("exchange[lane] += {value};"),
            2 => format!("atomicAdd(total, {value});"),
            3 => format!("atomicXor(counters[{index} % {COUNTERS}u], {value});"),
            4 => format!("global = global * 3u + {value};"),
            5..=7 => format!("{} = {value};", self.scope.element()),
            8..=10 => format!("{} += {value};", self.scope.variable()),
            _ => format!("{} = {value};", self.scope.variable()),
        }
    }

    /// A way out of the current construct, or an assignment where there is none.
    fn jump(&mut self, place: Place) -> String {
        let assignment = self.assignment();
        match (self.scope.random.u32(..4), place.returns) {
            (0 | 1, _) if place.in_loop || place.in_switch => format!("{assignment} break;"),
            (2, _) if place.in_loop => format!("{assignment} continue;"),
            (_, Some(true)) => format!("return {};", self.scope.integer(1)),
            (0 | 1, Some(false)) if self.scope.is_fragment => format!("{assignment} discard;"),
            (3, Some(false)) => format!("own[1] += {}; return;", self.scope.integer(1)),
            _ => assignment,
        }
    }

    fn arm(&mut self, place: Place) {
        self.block(place);
        if self.scope.random.u32(..5) == 0 {
            let jump = self.jump(place);
            self.line(&jump);
        }
    }

    fn conditional(&mut self, place: Place) {
        let condition = self.scope.condition(1);
        self.line(&format!("if ({condition}) {{"));
        self.arm(place);
        if self.scope.random.bool() {
            self.line("} else {");
            self.arm(place);
        }
        self.line("}");
    }

    fn repetition(&mut self, place: Place) {
        let most = self.scope.random.u32(1..=(MAX_REPEATS / place.repeats).min(5));
        let bound = if self.scope.random.bool() {
            format!("{most}u")
        } else {
            format!("{} % {}u", self.scope.integer(1), most + 1)
        };
        let more = if self.scope.random.u32(..4) == 0 {
            format!(" && {}", self.scope.condition(1))
        } else {
            String::new()
        };
        let i = format!("i{}", self.counters);
        self.counters += 1;
        let (head, tail) = match self.scope.random.u32(..4) {
            0 => (
                format!("{{ uint {i} = 0u; do {{"),
                format!("}} while (++{i} < {bound}{more}); }}"),
            ),
            1 => (
                format!("{{ uint {i} = 0u; while (true) {{ if ({i}++ >= {bound}) break;"),
                "} }".into(),
            ),
            _ => (format!("for (uint {i} = 0u; {i} < {bound}{more}; {i}++) {{"), "}".into()),
        };
        self.line(&head);
        self.scope.counters.push(i);
        self.arm(Place { repeats: place.repeats * most, in_loop: true, in_switch: false, ..place });
        self.scope.counters.pop();
        self.line(&tail);
    }

    fn switch(&mut self, place: Place) {
        let selector = self.scope.integer(1);
        self.line(&format!("switch ({selector} % 6u) {{"));
        let mut labels = ["case 0u:", "case 1u: case 4u:", "case 2u:", "default:"];
        self.scope.random.shuffle(&mut labels);
        // Whether lanes that fall through rejoin those of the next case is left open, and a ballot would show it.
        let may_fall_through = !self.scope.whole_subgroups;
        for label in &labels[..self.scope.random.usize(1..=labels.len())] {
            self.line(&format!("{label} {{"));
            self.arm(Place { in_switch: true, ..place });
            let end =
                if may_fall_through && self.scope.random.u32(..3) == 0 { "}" } else { "} break;" };
            self.line(end);
        }
        self.line("}");
    }
}
