//! Shapes whose cost could grow much faster than their size, or is high for each instruction.

use rspirv::dr::Operand;
use spirv::{Capability, Decoration, LoopControl, Op};

use crate::module::{Id, Module};
use crate::shapes::{
    Shape, begin_if, begin_loop, call_main, mix, new_variable, read, step, with_live_values, write,
};

pub const BOMBS: &[(&str, Shape)] = &[
    ("doubling calls", doubling_calls),
    ("unrolled loops", unrolled_loops),
    ("nested unrolled loops", nested_unrolled_loops),
    ("uncountable loops", uncountable_loops),
    ("huge array", huge_array),
    ("doubling structs", doubling_structs),
    ("empty members", empty_members),
    ("decoration groups", decoration_groups),
    ("variables under ifs", |m, size| variables_under(m, size, false)),
    ("variables under loops", |m, size| variables_under(m, size, true)),
    ("variables over breaks", variables_over_breaks),
    ("constants in an arm", constants_in_an_arm),
    ("short arrays", short_arrays),
    ("wide divisions", wide_divisions),
    ("full registers", full_registers),
    ("everything spilled", everything_spilled),
];

/// Each function calls the one before twice, so that the first is inlined `size` times.
fn doubling_calls(m: &mut Module, size: u32) {
    let first = m.function(|m, argument| {
        let state = m.variable(argument);
        step(m, state, 0)
    });
    let last = (0..size.ilog2()).fold(first, |callee, _| {
        m.function(|m, argument| {
            let once = m.op(Op::FunctionCall, &[callee, argument]);
            m.op(Op::FunctionCall, &[callee, once])
        })
    });
    call_main(m, last);
}

fn counted_loop(m: &mut Module, trips: u32) -> crate::module::Open {
    let (start, end) = (m.constant(0), m.constant(trips));
    let counter = m.variable(start);
    m.begin_loop(counter, end, LoopControl::UNROLL)
}

fn loops_in_a_row(m: &mut Module, size: u32, trips: u32) {
    let state = new_variable(m, 0);
    for row in 0..size {
        let open = counted_loop(m, trips);
        step(m, state, row);
        m.end_loop(open);
    }
}

fn unrolled_loops(m: &mut Module, size: u32) {
    loops_in_a_row(m, size, 1000);
}

/// Each count is followed for a long way before it turns out too high.
fn uncountable_loops(m: &mut Module, size: u32) {
    loops_in_a_row(m, size, u32::MAX);
}

fn nested_unrolled_loops(m: &mut Module, size: u32) {
    let state = new_variable(m, 0);
    let levels: Vec<_> = (0..size).map(|_| counted_loop(m, 2)).collect();
    step(m, state, 0);
    levels.into_iter().rev().for_each(|open| m.end_loop(open));
}

/// Its length is a specialization constant. It starts as zeros, and is then indexed.
fn huge_array(m: &mut Module, size: u32) {
    let base = m.b.spec_constant_bit32(m.uint, size / 2);
    let len = m.b.spec_constant_op(m.uint, Op::IAdd);
    // The builder takes no operands for this instruction.
    let sum = m.b.module_mut().types_global_values.last_mut().expect("it was just added");
    sum.operands.extend([base; 2].map(Operand::IdRef));
    let ty = m.b.type_array(m.uint, len);
    let (array, zeros) = (m.variable_of(ty), m.b.constant_null(ty));
    m.store(array, zeros);
    let [stored, loaded] = [0, 1].map(|row| {
        let index = read(m, row);
        m.element(array, index)
    });
    let value = read(m, 2);
    m.store(stored, value);
    let value = m.load(loaded);
    write(m, 0, value);
}

fn copy_variable(m: &mut Module, ty: Id, times: u32) {
    let variable = m.variable_of(ty);
    for _ in 0..times {
        let value = m.typed(Op::Load, ty, &[variable]);
        m.store(variable, value);
    }
}

fn doubling_structs(m: &mut Module, size: u32) {
    let ty = (0..size.ilog2()).fold(m.uint, |half, _| m.b.type_struct([half, half]));
    copy_variable(m, ty, 1);
}

/// Constants of a struct that has many members but only one scalar.
fn empty_members(m: &mut Module, size: u32) {
    let mut members = vec![m.b.type_struct([]); 60_000];
    members[0] = m.uint;
    let ty = m.b.type_struct(members);
    (0..size).for_each(|_| _ = m.b.constant_null(ty));
}

fn decoration_groups(m: &mut Module, size: u32) {
    let group = m.b.decoration_group();
    (0..size).for_each(|_| m.b.decorate(group, Decoration::Restrict, []));
    (0..size).for_each(|_| m.b.group_decorate(group, [m.uint]));
}

/// Every variable changes at the innermost level, and so needs a phi at each.
fn variables_under(m: &mut Module, size: u32, loops: bool) {
    with_live_values(m, size, |m, variables| {
        let value = read(m, 0);
        let enter = |row| if loops { begin_loop(m, row) } else { begin_if(m, value, row + 1) };
        let levels: Vec<_> = (0..size).map(enter).collect();
        (0..).zip(variables).for_each(|(index, &variable)| _ = mix(m, variable, value, index));
        write(m, 0, value);
        for open in levels.into_iter().rev() {
            if loops { m.end_loop(open) } else { m.end_if(open) }
        }
    });
}

fn variables_over_breaks(m: &mut Module, size: u32) {
    with_live_values(m, size, |m, variables| {
        let open = begin_loop(m, size);
        for (row, &variable) in (0..).zip(variables) {
            let (now, limit) = (step(m, variable, row), read(m, row));
            m.break_unless_less(&open, now, limit);
        }
        m.end_loop(open);
    });
}

/// The constants are folded one after another at the end of the arm, and each has a phi.
fn constants_in_an_arm(m: &mut Module, size: u32) {
    with_live_values(m, size, |m, variables| {
        let (value, mut constant) = (read(m, 0), m.constant(0));
        let open = begin_if(m, value, 1);
        write(m, 0, value);
        for &variable in variables {
            constant = m.with_constant(Op::ISub, constant, 7);
            m.store(variable, constant);
        }
        m.end_if(open);
    });
}

/// Each access becomes a row of selects.
fn short_arrays(m: &mut Module, size: u32) {
    let (array, state) = (m.array(16), new_variable(m, 0));
    for row in 0..size {
        let index = m.load(state);
        let element = m.element(array, index);
        let new = mix(m, element, index, row);
        m.store(state, new);
    }
    step(m, state, 0);
}

/// The operation that takes the most machine instructions.
fn wide_divisions(m: &mut Module, size: u32) {
    m.b.capability(Capability::Int64);
    let wide = m.b.type_int(64, 0);
    let [a, b] = [0, 1].map(|row| {
        let word = read(m, row);
        m.typed(Op::SConvert, wide, &[word])
    });
    let last = (0..size).fold(b, |divisor, _| m.typed(Op::SMod, wide, &[a, divisor]));
    let word = m.op(Op::UConvert, &[last]);
    write(m, 0, word);
}

/// A block costs most when a few more values live through it than there are registers.
fn full_registers(m: &mut Module, size: u32) {
    with_live_values(m, 400, |m, variables| {
        for (row, &variable) in (0..size).zip(variables.iter().cycle()) {
            let now = m.load(variable);
            let open = begin_if(m, now, 0);
            write(m, row, now);
            m.end_if(open);
        }
    });
}

/// Nearly every operand is reloaded, and every result stored.
fn everything_spilled(m: &mut Module, size: u32) {
    with_live_values(m, 2000, |m, variables| {
        for index in 0..size {
            let [target, a, b] =
                [1, 701, 1301].map(|stride| variables[(index as usize * stride + stride) % 2000]);
            let operands = [target, a, b].map(|variable| m.load(variable));
            let both = m.op(Op::IMul, &operands[1..]);
            let new = m.op(Op::ISub, &[operands[0], both]);
            m.store(target, new);
        }
    });
}
