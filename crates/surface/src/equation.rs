//! Swizzle equations: which address bits each bit of a coordinate flips.
//!
//! The Standard and Display orders follow the rules below. The orders that the colour and depth
//! blocks prefer are tuned to each arrangement of pipes, and come from `pipe_equations.txt`.

use std::fmt;

use crate::block::{Block, MICRO_LOG2, Order, Spread, Z};

/// No equation looks at a higher coordinate bit than this many.
pub(crate) const COORDINATE_BITS: usize = 10;
pub(crate) const SAMPLE: usize = 3;

/// For x, y, the slice and the sample: the address bits that each of their bits flips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Equation(pub [[u16; COORDINATE_BITS]; 4]);

/// One bit of one coordinate.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub axis: usize,
    pub bit: usize,
}

impl Term {
    /// Reads a term such as `y4`.
    fn parse(text: &str) -> Term {
        let &[axis, digit] = text.as_bytes() else { panic!("{text} is no term of an equation") };
        let axis = b"xyzs".iter().position(|&name| name == axis).expect("a term names an axis");
        Term { axis, bit: usize::from(digit - b'0') }
    }
}

/// The fields of `GB_ADDR_CONFIG` that matter here.
#[derive(Clone, Copy)]
pub(crate) struct Pipes {
    pub pipes_log2: u32,
    packers_log2: u32,
}

impl Pipes {
    pub fn of(gb_addr_config: u32) -> Pipes {
        Pipes { pipes_log2: gb_addr_config & 7, packers_log2: gb_addr_config >> 8 & 7 }
    }
}

/// As the tables of equations name it.
impl fmt::Display for Pipes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", 1 << self.pipes_log2, 1 << self.packers_log2)
    }
}

impl Equation {
    pub fn of(block: &Block, gb_addr_config: u32) -> Option<Equation> {
        let pipes = Pipes::of(gb_addr_config);
        match block.order {
            Order::Linear => Some(Equation::default()),
            Order::Depth => Equation::measured(block, pipes, 'Z'),
            Order::Render => Equation::measured(block, pipes, 'R'),
            Order::Display if block.thick => Equation::measured(block, pipes, 'D'),
            Order::Standard | Order::Display => Equation::regular(block, pipes),
        }
    }

    pub fn add(&mut self, address_bit: u32, term: Term) {
        self.0[term.axis][term.bit] ^= 1 << address_bit;
    }

    fn measured(block: &Block, pipes: Pipes, order: char) -> Option<Equation> {
        let [bytes, samples] = [block.element_log2, block.samples_log2].map(|log2| 1 << log2);
        let key = format!("{pipes} {order} {bytes} {samples}: ");
        let row = include_str!("pipe_equations.txt").lines().find_map(|l| l.strip_prefix(&key))?;
        Some(Equation::parse(block.element_log2, row.split(' ')))
    }

    /// Reads the terms of each address bit from `first_bit` up, such as `x4^y4`.
    pub fn parse<'a>(first_bit: u32, bits: impl Iterator<Item = &'a str>) -> Equation {
        let mut equation = Equation::default();
        for (address_bit, terms) in (first_bit..).zip(bits) {
            terms.split('^').for_each(|term| equation.add(address_bit, Term::parse(term)));
        }
        equation
    }

    fn regular(block: &Block, pipes: Pipes) -> Option<Equation> {
        let Pipes { pipes_log2, packers_log2 } = pipes;
        if pipes_log2 > 4 || packers_log2 > pipes_log2 {
            return None;
        }
        let mut equation = Equation::default();
        for (bit, term) in (block.element_log2..).zip(micro_order(block).split(' ')) {
            equation.add(bit, Term::parse(term));
        }
        for bit in MICRO_LOG2..block.size_log2 {
            equation.add(bit, term_of_bit(block, bit));
        }
        if block.spread == Spread::None {
            return Some(equation);
        }

        // The bits that choose the pipe are mirrored onto those above them: the highest takes the
        // next bit up (the next two in a thick block), and so on outwards.
        let above = MICRO_LOG2 + pipes_log2;
        let width = if block.thick { 2 } else { 1 };
        for step in 0..pipes_log2 {
            let pipe_bit = above - 1 - step;
            let mirrored = above + width * step..above + width * (step + 1);
            if block.spread == Spread::AcrossBlocks || mirrored.end <= block.size_log2 {
                mirrored.for_each(|bit| equation.add(pipe_bit, term_of_bit(block, bit)));
            }
            // Neighbouring layers go to different packers.
            if block.spread == Spread::AcrossBlocks && !block.thick && step < packers_log2 {
                equation.add(pipe_bit, Term { axis: Z, bit: step as usize });
            }
        }
        Some(equation)
    }
}

/// The coordinate bit that an address bit past the micro block stands for.
fn term_of_bit(block: &Block, bit: u32) -> Term {
    let axis = block.axis_of_bit(bit);
    Term { axis, bit: Block { size_log2: bit, ..*block }.extent_log2()[axis] as usize }
}

/// The coordinate bits of a micro block, from the lowest address bit up.
fn micro_order(block: &Block) -> &'static str {
    const STANDARD: [&str; 5] = [
        "x0 x1 x2 x3 y0 y1 y2 y3",
        "x0 x1 x2 y0 y1 y2 x3",
        "x0 x1 y0 y1 y2 x2",
        "x0 y0 y1 x1 x2",
        "y0 y1 x0 x1",
    ];
    const DISPLAY: [&str; 5] = [
        "x0 x1 x2 y1 y0 y2 x3 y3",
        "x0 x1 x2 y0 y1 y2 x3",
        "x0 x1 y0 y1 x2 y2",
        "x0 y0 x1 x2 y1",
        "x0 y0 x1 y1",
    ];
    const THICK: [&str; 5] = [
        "x0 x1 z0 y0 z1 y1 x2 z2",
        "x0 z0 y0 z1 y1 x1 z2",
        "x0 y0 z0 y1 x1 z1",
        "x0 z0 y0 x1 z1",
        "z0 y0 x0 z1",
    ];
    let by_size = match block.order {
        _ if block.thick => THICK,
        Order::Display => DISPLAY,
        _ => STANDARD,
    };
    by_size[block.element_log2 as usize]
}
