//! Matrix products, against the first rows of those that a card gave. `tests/recorded/matrices.txt` has them by rows.

use half::f16;

use super::*;

const INTO_SINGLES: &str = "v_wmma_f32_16x16x16_f16 D, v[0:7], v[8:15], C";
const INTO_HALVES: &str = "v_wmma_f16_16x16x16_f16 D, v[0:7], v[8:15], C";
const OLD: u32 = 0x5678_1234;

fn recorded(name: &str) -> Vec<u32> {
    let file = include_str!("../recorded/matrices.txt");
    let list = file.split_once(&format!("\n{name}:")).unwrap().1.split("\n\n").next().unwrap();
    list.split_whitespace().map(|word| u32::from_str_radix(word, 16).unwrap()).collect()
}

/// `factors` gives the dwords from `v0` to `v15` for a row or a column, and `addend` an element. Gives the result by rows.
fn multiply(
    size: WaveSize,
    source: &str,
    factors: impl Fn(usize, usize) -> u32,
    addend: impl Fn(usize) -> u32,
) -> Vec<u32> {
    let (count, registers) = (size.lanes() as usize, 256 / size.lanes() as usize);
    let tile = |first: usize| format!("v[{first}:{}]", first + registers - 1);
    let mut bench =
        Bench::on(Card::NAVI31, size, &source.replace('C', &tile(16)).replace('D', &tile(24)));
    bench.launch.vgprs = 32;
    bench.begin(1);
    for register in 0..32 {
        *bench.group.wave_mut(0).vgpr_mut(register) = each(|lane| match register {
            0..16 => factors(register, lane % 16),
            16..24 => addend(((register - 16) * count + lane) % 256),
            _ => OLD,
        });
    }
    let bench = bench.run();
    (0..256).map(|element| bench.vgpr(24 + element / count)[element % count]).collect()
}

/// From the halves of two matrices, each by rows.
fn in_pairs(a: impl Fn(usize) -> u32, b: impl Fn(usize) -> u32) -> impl Fn(usize, usize) -> u32 {
    move |register, line| {
        let half = |k: usize| if register < 8 { a(16 * line + k) } else { b(16 * k + line) };
        half(register % 8 * 2) | half(register % 8 * 2 + 1) << 16
    }
}

#[test]
fn whole_numbers_add_up_as_recorded_whichever_lanes_are_active() {
    let small = |step: usize| {
        move |at: usize| f16::from_f32((at * step % 17) as f32 - 8.0).to_bits().into()
    };
    let (addend, expected) =
        (|at: usize| ((at * 13 % 129) as f32 - 64.0).to_bits(), recorded("whole numbers"));
    for size in SIZES {
        let source = format!("s_mov_b64 exec, 1; {INTO_SINGLES}");
        let results = multiply(size, &source, in_pairs(small(7), small(11)), addend);
        assert_eq!(results[..expected.len()], expected);
    }
}

#[test]
fn halves_round_after_each_pair_as_recorded() {
    let [a, b, c, expected] = ["first factor", "second factor", "addend", "halves"].map(recorded);
    for (size, select, shift) in [(SIZES[0], "", 0), (SIZES[1], "op_sel:[0,0,1]", 16)] {
        let factors = in_pairs(|at| a[at % a.len()], |at| b[at]);
        let results = multiply(size, &format!("{INTO_HALVES} {select}"), factors, |at| {
            c[at % c.len()] << shift
        });
        let whole = expected.iter().map(|half| half << shift | OLD & !(0xffff << shift));
        assert_eq!(results[..expected.len()], Vec::from_iter(whole));
    }
}

#[test]
fn modifiers_and_constants_are_as_recorded() {
    let factors = |register, _| if register < 8 { 0x4000_3c00 } else { 0x4400_4200 };
    for (modifiers, expected) in [
        ("", 0x5530),
        ("neg_lo:[1,0,0]", 0x5060),
        ("neg_lo:[0,1,1]", 0x51a0),
        ("neg_hi:[0,1,0]", 0xd1a0),
        ("neg_hi:[0,0,1]", 0x55d0),
        ("neg_lo:[0,0,1] neg_hi:[1,0,1]", 0xd1a0),
    ] {
        let results =
            multiply(SIZES[0], &format!("{INTO_HALVES} {modifiers}"), factors, |_| 0xc500);
        assert_eq!(results, [0x5678_0000 | expected; 256], "{modifiers}");
    }
    for (addend, expected) in
        [("1 op_sel:[0,0,1]", 0x0001_1234), ("-16", 0x5678_fff0), ("-0.5", 0x5678_b800)]
    {
        assert_eq!(
            multiply(SIZES[1], &INTO_HALVES.replace('C', addend), |_, _| 0, |_| 0),
            [expected; 256]
        );
    }
}

/// The card's inputs came from this generator, a word for each lane of each register in turn.
#[test]
fn integers_saturate_after_each_pair_as_recorded() {
    const ADDENDS: [u32; 8] = [0, 1, !0, !0 >> 1, 1 << 31, 0x7fff_f000, 0x8000_1000, 0x1234_5678];
    let next = |&word: &u32| {
        let word = word ^ word << 13;
        let word = word ^ word >> 17;
        Some(word ^ word << 5)
    };
    let words: Vec<_> =
        std::iter::successors(Some(0x1205_6101), next).skip(1).take(24 * 32).collect();
    let source = "v_wmma_i32_16x16x16_iu8 D, v[0:3], v[8:11], C neg_lo:[1,1,0] clamp";
    for size in SIZES {
        let addend = |at: usize| ADDENDS[words[16 * 32 + at] as usize >> 24 & 7];
        let results = multiply(size, source, |register, line| words[32 * register + line], addend);
        assert_eq!(results[..16], recorded("saturated"));
    }
}

#[test]
fn a_sum_that_is_not_finite_stays_so() {
    let first = |half: u32| move |register, _| if register == 0 { half } else { 0x3c00_3c00 };
    for (source, factor, addend, expected) in [
        (INTO_SINGLES, 0x7e01, 0, 0xffc0_0a3d),
        (INTO_SINGLES, 0x7c00, 0xff80_0000, 0xffc0_0000),
        (INTO_HALVES, 0x7e01, 0, 0x5678_fe3d),
        (INTO_HALVES, 0xfbff, 0xfbff, 0x5678_fc00),
    ] {
        assert_eq!(multiply(SIZES[1], source, first(factor), |_| addend), [expected; 256]);
    }
}
