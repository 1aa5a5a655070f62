//! The shapes of shader that compilers are known to choke on. Each takes work in proportion to its size.
//!
//! Conditions and counts come from the buffer and differ between lanes, so nothing folds away.

use spirv::{LoopControl, Op};

use crate::module::{Id, Module, Open};

pub type Shape = fn(&mut Module, u32);

pub const SHAPES: &[(&str, Shape)] = &[
    ("straight code", straight_code),
    ("many ifs", many_ifs),
    ("nested ifs", nested_ifs),
    ("many loops", many_loops),
    ("nested loops", nested_loops),
    ("live values in a loop", live_values_in_a_loop),
    ("live values over ifs", live_values_over_ifs),
    ("ifs over registers", ifs_over_registers),
    ("ifs over idle values", ifs_over_idle_values),
    ("loops over registers", loops_over_registers),
    ("local array", local_array),
    ("call chain", call_chain),
    ("early returns", early_returns),
];

pub fn read(m: &mut Module, row: u32) -> Id {
    let word = m.word(row);
    m.load(word)
}

pub fn write(m: &mut Module, row: u32, value: Id) {
    let word = m.word(row);
    m.store(word, value);
}

pub fn new_variable(m: &mut Module, row: u32) -> Id {
    let first = read(m, row);
    m.variable(first)
}

/// `variable = variable * odd ^ other`, which is also the result.
pub fn mix(m: &mut Module, variable: Id, other: Id, step: u32) -> Id {
    let old = m.load(variable);
    let product = m.with_constant(Op::IMul, old, 2 * step + 7);
    let new = m.op(Op::BitwiseXor, &[product, other]);
    m.store(variable, new);
    new
}

/// Mixes a row of the buffer into the variable, and writes that to the next row.
pub fn step(m: &mut Module, state: Id, row: u32) -> Id {
    let input = read(m, row);
    let new = mix(m, state, input, row);
    write(m, row + 1, new);
    new
}

pub fn begin_if(m: &mut Module, value: Id, row: u32) -> Open {
    let limit = read(m, row);
    m.if_less(value, limit)
}

pub fn begin_loop(m: &mut Module, row: u32) -> Open {
    let (start, end) = (m.constant(0), read(m, row));
    let counter = m.variable(start);
    m.begin_loop(counter, end, LoopControl::NONE)
}

fn straight_code(m: &mut Module, size: u32) {
    let state = new_variable(m, 0);
    (0..size).for_each(|index| _ = step(m, state, 2 * index));
}

fn many_ifs(m: &mut Module, size: u32) {
    let state = new_variable(m, 0);
    for index in 0..size {
        let now = m.load(state);
        let open = begin_if(m, now, index);
        step(m, state, index);
        m.end_if(open);
    }
}

/// Each level keeps a value until the levels inside it have ended.
fn nest(
    m: &mut Module,
    size: u32,
    begin: fn(&mut Module, Id, u32) -> Open,
    end: fn(&mut Module, Open),
) {
    let state = new_variable(m, 0);
    let enter = |level| {
        let kept = step(m, state, 2 * level);
        (level, kept, begin(m, kept, level))
    };
    let levels: Vec<_> = (0..size).map(enter).collect();
    for (level, kept, open) in levels.into_iter().rev() {
        end(m, open);
        let new = mix(m, state, kept, level);
        write(m, level, new);
    }
}

fn nested_ifs(m: &mut Module, size: u32) {
    nest(m, size, begin_if, Module::end_if);
}

fn nested_loops(m: &mut Module, size: u32) {
    nest(m, size, |m, _, row| begin_loop(m, row), Module::end_loop);
}

fn many_loops(m: &mut Module, size: u32) {
    let state = new_variable(m, 0);
    for index in 0..size {
        let open = begin_loop(m, index);
        step(m, state, index);
        m.end_loop(open);
    }
}

/// `size` variables are live throughout `middle`.
pub fn with_live_values(m: &mut Module, size: u32, middle: impl FnOnce(&mut Module, &[Id])) {
    let variables: Vec<Id> = (0..size).map(|row| new_variable(m, row)).collect();
    middle(m, &variables);
    for (row, variable) in (0..).zip(variables) {
        let last = m.load(variable);
        write(m, row, last);
    }
}

fn live_values_in_a_loop(m: &mut Module, size: u32) {
    with_live_values(m, size, |m, variables| {
        let open = begin_loop(m, size);
        for (index, &variable) in (0..).zip(variables) {
            let other = m.load(variables[((7 * index + 1) % size) as usize]);
            mix(m, variable, other, index);
        }
        m.end_loop(open);
    });
}

fn live_values_over_ifs(m: &mut Module, size: u32) {
    with_live_values(m, size, |m, variables| {
        for (index, &variable) in (0..).zip(variables) {
            let other = m.load(variables[((7 * index + 1) % size) as usize]);
            let open = begin_if(m, other, size + index);
            step(m, variable, size + index);
            m.end_if(open);
        }
    });
}

/// As many values as 64 registers of four components, which translated Direct3D bytecode keeps.
const REGISTERS: u32 = 256;

fn over_registers(m: &mut Module, size: u32, mut construct: impl FnMut(&mut Module, u32, [Id; 3])) {
    with_live_values(m, REGISTERS, |m, variables| {
        for index in 0..size {
            let picks = [1, 7, 11].map(|stride| (index * stride + stride) % REGISTERS);
            construct(m, index, picks.map(|pick| variables[pick as usize]));
        }
    });
}

fn ifs_over_registers(m: &mut Module, size: u32) {
    over_registers(m, size, |m, index, [a, b, target]| {
        let (a, b) = (m.load(a), m.load(b));
        let open = m.if_less(a, b);
        let input = read(m, index % 1000);
        mix(m, target, input, index);
        m.end_if(open);
    });
}

fn loops_over_registers(m: &mut Module, size: u32) {
    over_registers(m, size, |m, index, [end, other, target]| {
        let (start, end, other) = (m.constant(0), m.load(end), m.load(other));
        let counter = m.variable(start);
        let open = m.begin_loop(counter, end, LoopControl::NONE);
        mix(m, target, other, index);
        m.end_loop(open);
    });
}

/// Nothing waits for the loads of the values until all the ifs are over.
fn ifs_over_idle_values(m: &mut Module, size: u32) {
    let value = read(m, REGISTERS);
    with_live_values(m, REGISTERS * 3 / 4, |m, _| {
        for index in 0..size {
            let limit = m.constant(index + 1);
            let open = m.if_less(value, limit);
            write(m, REGISTERS, limit);
            m.end_if(open);
        }
    });
}

/// Filled at constant indices, and then read and written at indices that it holds itself.
fn local_array(m: &mut Module, size: u32) {
    let (array, state) = (m.array(size), new_variable(m, 0));
    for index in 0..size {
        let (value, index) = (read(m, index), m.constant(index));
        let element = m.element(array, index);
        m.store(element, value);
    }
    for row in 0..size {
        let now = m.load(state);
        let index = m.with_constant(Op::UMod, now, size);
        let element = m.element(array, index);
        let new = mix(m, element, now, row);
        m.store(state, new);
    }
    step(m, state, 0);
}

pub fn call_main(m: &mut Module, function: Id) {
    let argument = read(m, 0);
    let result = m.op(Op::FunctionCall, &[function, argument]);
    write(m, 0, result);
}

/// Each function calls the one before, and needs its own argument afterwards.
fn call_chain(m: &mut Module, size: u32) {
    let first = m.function(|_, argument| argument);
    let last = (0..size).fold(first, |callee, row| {
        m.function(|m, argument| {
            let state = m.variable(argument);
            let passed = step(m, state, 2 * row);
            let result = m.op(Op::FunctionCall, &[callee, passed]);
            mix(m, state, result, row)
        })
    });
    call_main(m, last);
}

fn early_returns(m: &mut Module, size: u32) {
    let function = m.function(|m, argument| {
        let state = m.variable(argument);
        for row in 0..size {
            let now = step(m, state, 2 * row);
            let open = begin_if(m, now, row);
            m.end_if_returning(open, now);
        }
        m.load(state)
    });
    call_main(m, function);
}
