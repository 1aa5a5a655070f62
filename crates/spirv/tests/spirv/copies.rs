//! Random programs that copy large aggregates between every storage class and layout, beside a model in
//! which an object is a list of words.

use std::fmt::Write;
use std::process::Command;

use crate::{glsl_for, run, run_tool};

const DECLARATIONS: &str = "
    struct Inner { uint id; mat2 m; uint x[3]; };
    struct Record { uint head; uint a[36]; uint b[36]; uvec3 rows[12]; Inner inner[5]; };
    layout(local_size_x = 1) in;
    layout(binding = 0) buffer Data { uint data[64]; Record packed[2]; };
    layout(binding = 1, std140, row_major) buffer Padded { Record padded; };
    shared Record common_record;
    Record global;
    uint pick(uint from[36], uint i) { return from[i]; }
    uint spoil(Record own, uint i) { own.a[i] += 1u; global.b[i] = own.head; return own.a[7]; }
    Record either(Record first, Record second, uint i) { if (i == 0u) return first; return second; }";
const OBJECTS: [&str; 7] =
    ["packed[0]", "packed[data[1]]", "padded", "common_record", "global", "one", "two"];
const GLOBAL: usize = 4;
/// The first word of each member in the model, and the words of a record.
const A: usize = 1;
const B: usize = 37;
const ROWS: usize = 73;
const INNER: usize = 109;
const WORDS: usize = 149;
/// `data` holds its own indices up to here, and then the result.
const RESULT: usize = 63;

#[derive(Clone, Default)]
struct Model {
    objects: Vec<Vec<u32>>,
    sum: u32,
}

impl Model {
    fn add(&mut self, word: u32) {
        self.sum = self.sum.wrapping_mul(31).wrapping_add(word);
    }

    fn copy(&mut self, (to, at): (usize, usize), (from, start): (usize, usize), len: usize) {
        let words = self.objects[from][start..][..len].to_vec();
        self.objects[to][at..][..len].copy_from_slice(&words);
    }
}

type Statement = (String, Box<dyn Fn(&mut Model)>);

/// An index below `len`, as a literal or as a word that is loaded.
fn index(random: &mut fastrand::Rng, len: usize) -> (String, usize) {
    let number = random.usize(..len);
    (if random.bool() { format!("{number}u") } else { format!("data[{number}]") }, number)
}

/// A scalar of a record, whether it is a float, and its word.
fn scalar(random: &mut fastrand::Rng) -> (String, bool, usize) {
    let [(i, at), (row, r), (part, p), (x, k), (column, c)] =
        [36, 12, 5, 3, 2].map(|len| index(random, len));
    match random.usize(..7) {
        0 => ("head".into(), false, 0),
        1 => (format!("a[{i}]"), false, A + at),
        2 => (format!("b[{i}]"), false, B + at),
        3 => (format!("rows[{row}][{x}]"), false, ROWS + 3 * r + k),
        4 => (format!("inner[{part}].id"), false, INNER + 8 * p),
        5 => (format!("inner[{part}].m[{column}].y"), true, INNER + 8 * p + 2 + 2 * c),
        _ => (format!("inner[{part}].x[{x}]"), false, INNER + 8 * p + 5 + k),
    }
}

fn read(random: &mut fastrand::Rng, object: usize) -> Statement {
    let (path, _, word) = scalar(random);
    let text = format!("sum = sum * 31u + uint({}.{path});", OBJECTS[object]);
    (text, Box::new(move |model| model.add(model.objects[object][word])))
}

fn statement(random: &mut fastrand::Rng, depth: u32) -> Statement {
    let [x, y, z] = [(); 3].map(|()| random.usize(..OBJECTS.len()));
    let [to, from, other] = [x, y, z].map(|object| OBJECTS[object]);
    let ((i, at), (flag, which)) = (index(random, 36), index(random, 2));
    match random.usize(..if depth < 2 { 15 } else { 13 }) {
        0 | 1 => (format!("{to} = {from};"), Box::new(move |it| it.copy((x, 0), (y, 0), WORDS))),
        2 => (format!("{to}.a = {from}.b;"), Box::new(move |it| it.copy((x, A), (y, B), 36))),
        3 => (
            format!("{to}.inner = {from}.inner;"),
            Box::new(move |it| it.copy((x, INNER), (y, INNER), 40)),
        ),
        4 => (
            format!("{to} = Record(9u, {from}.b, {from}.a, {other}.rows, {from}.inner);"),
            Box::new(move |it| {
                let (from, other) = (&it.objects[y], &it.objects[z]);
                it.objects[x] =
                    [&[9], &from[B..ROWS], &from[A..B], &other[ROWS..INNER], &from[INNER..]]
                        .concat();
            }),
        ),
        5 => (
            format!("{to}.b = TABLE;"),
            Box::new(move |it| it.objects[x][B..ROWS].copy_from_slice(&table())),
        ),
        6 => (
            format!("sum = sum * 31u + pick({from}.a, {i}) + TABLE[{i}];"),
            Box::new(move |it| it.add(it.objects[y][A + at] + table()[at])),
        ),
        7 => (
            format!("sum = sum * 31u + spoil({from}, {i});"),
            Box::new(move |it| {
                it.objects[GLOBAL][B + at] = it.objects[y][0];
                it.add(it.objects[y][A + 7] + u32::from(at == 7));
            }),
        ),
        8 => (
            format!("{to} = either({from}, {other}, {flag});"),
            Box::new(move |it| it.copy((x, 0), ([y, z][which], 0), WORDS)),
        ),
        9 => (
            format!("if ({flag} == 0u) {to}.a = {from}.b; else {to}.a = {other}.a;"),
            Box::new(move |it| it.copy((x, A), [(y, B), (z, A)][which], 36)),
        ),
        10 | 12 => {
            let (path, is_float, word) = scalar(random);
            let value = if is_float { "float(sum & 255u)" } else { "sum & 255u" };
            let text = format!("{to}.{path} = {value};");
            (text, Box::new(move |it| it.objects[x][word] = it.sum & 255))
        }
        11 => read(random, x),
        kind => {
            let (text, body) = block(random, 3, depth + 1);
            let (count, turns) = index(random, if kind == 13 { 2 } else { 4 });
            let head = match kind {
                13 => format!("if ({count} != 0u)"),
                _ => format!("for (uint n{depth} = 0u; n{depth} < {count}; n{depth}++)"),
            };
            (format!("{head} {{\n{text}}}"), Box::new(move |it| (0..turns).for_each(|_| body(it))))
        }
    }
}

fn sequence(statements: impl Iterator<Item = Statement>) -> Statement {
    let (lines, effects): (Vec<_>, Vec<_>) = statements.unzip();
    (lines.join("\n") + "\n", Box::new(move |it| effects.iter().for_each(|effect| effect(it))))
}

fn block(random: &mut fastrand::Rng, len: usize, depth: u32) -> Statement {
    sequence((0..len).map(|_| statement(random, depth)))
}

fn table() -> Vec<u32> {
    (0..36).map(|index| 500 + 7 * index).collect()
}

/// Gives the source and the sum that it leaves. Object `n` starts with `1000 n + word` in each word.
fn program(seed: u64) -> (String, u32) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let entries: Vec<String> = table().iter().map(u32::to_string).collect();
    let mut source =
        format!("{DECLARATIONS}\nconst uint TABLE[36] = uint[]({});", entries.join(","));
    source += "\nvoid main() {\nuint sum = 0u;\n";
    for (object, name) in OBJECTS[..4].iter().enumerate() {
        let _ = writeln!(
            source,
            "for (uint i = 0u, w = {}u; i < data[36]; i++) {{
                {name}.head = w; {name}.a[i] = w + {A}u + i; {name}.b[i] = w + {B}u + i;
                {name}.rows[i / 3u][i % 3u] = w + {ROWS}u + i;
                uint p = i % 5u, v = w + {INNER}u + 8u * p;
                {name}.inner[p].id = v; {name}.inner[p].m = mat2(v + 1u, v + 2u, v + 3u, v + 4u);
                {name}.inner[p].x[i % 3u] = v + 5u + i % 3u;
            }}",
            1000 * object
        );
    }
    source += "global = padded; Record one = packed[0], two = common_record;\n";
    let start = |object: u32| (0..WORDS as u32).map(|word| 1000 * object + word).collect();
    let mut model = Model { objects: [0, 1, 2, 3, 2, 0, 3].map(start).into(), sum: 0 };
    let len = random.usize(1..8);
    let body = block(random, len, 0);
    let reads = sequence((0..6 * OBJECTS.len()).map(|count| read(random, count % OBJECTS.len())));
    for (text, effect) in [body, reads] {
        source += &text;
        effect(&mut model);
    }
    (source + &format!("data[{RESULT}] = sum;\n}}"), model.sum)
}

/// Before SPIR-V 1.4 a copy between layouts goes element by element, and `spirv-opt` makes variables
/// into phis, inserts and selects. `SCORIA_TEST_SEEDS=0..1000` picks other programs.
#[test]
fn random_copies_agree_with_a_model() {
    let seeds = std::env::var("SCORIA_TEST_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").expect("the seeds are a range");
    let data: Vec<u32> = (0..1024).collect();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (source, sum) = program(seed);
        let modern = glsl_for("vulkan1.2", "comp", &source);
        let bytes: Vec<u8> = modern.iter().flat_map(|word| word.to_le_bytes()).collect();
        let passes = ["--merge-return", "--inline-entry-points-exhaustive", "--private-to-local"];
        let into_values = ["--convert-local-access-chains", "--ssa-rewrite", "--if-conversion"];
        let optimized = run_tool(Command::new("spirv-opt").args(passes).args(into_values), bytes);
        for (form, module) in
            [glsl_for("vulkan1.0", "comp", &source), modern, optimized].iter().enumerate()
        {
            assert_eq!(run(module, &data)[RESULT], sum, "seed {seed}, form {form}:\n{source}");
        }
    }
}
