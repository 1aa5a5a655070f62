//! Promotion, if-conversion, unrolling and dead code: a case that each changes, and one that it must not.

use expect_test::expect;
use scoria_ir::opt::{drop_unreachable_counts, flatten_ifs, hoist_loads, unroll_loops};
use scoria_ir::{optimize, remove_dead_code};

use crate::{after, assert_unchanged, shader};

#[test]
fn locals_become_phis() {
    let text = "local b32 1
        store_local 0, 1
        loop
          %old = load_local.b32 0
          %done = elect.b1
          if %done
            break
          else
          end_if
          %new = imul.b32 %old, 3
          store_local 0, %new
        end_loop
        %last = load_local.b32 0
        store_output _, %last";
    expect![[r#"
        loop
          %1 = loop_phi.b32 1, %3
          %2 = elect.b1
          if %2
            break
          else
          end_if
          %3 = imul.b32 %1, 3
        end_loop
        %4 = exit_phi.b32 %1
        store_output _, %4
    "#]]
    .assert_eq(&after(optimize, text));
}

#[test]
fn a_value_used_after_its_scope_leaves_through_a_phi() {
    let text = "%c = elect.b1
        if %c
          %x = load.b32 _, 0 align=4
        else
        end_if
        store_output _, %x";
    expect![[r#"
        %1 = elect.b1
        if %1
          %2 = load.b32 _, 0 align=4
        else
        end_if
        %3 = phi.b32 %2, undef
        store_output _, %3
    "#]]
    .assert_eq(&after(optimize, text));
}

fn indexed_array(len: u32, element: impl Fn(u32) -> String) -> scoria_ir::Shader {
    let stores: String =
        (0..len).map(|index| format!("store_local {index}, {}\n", element(index))).collect();
    let mut shader = shader(&format!(
        "local b32 {len}\n%i = load_input.b32 _\n{stores}%x = load_local.b32 %i\nstore_output _, %x"
    ));
    optimize(&mut shader).unwrap();
    shader
}

#[test]
fn an_indexed_array_lives_where_it_is_cheapest() {
    let varying = |index| if index == 0 { "%i".into() } else { format!("{index}") };
    let homes = [
        indexed_array(8, varying),
        indexed_array(20, varying),
        indexed_array(20, |index| format!("{index}")),
    ];
    assert_eq!(
        homes.map(|shader| (shader.scratch_size, shader.constant_data.len())),
        [(0, 0), (80, 0), (0, 80)]
    );
}

#[test]
fn a_short_if_becomes_a_select_and_a_conditional_discard() {
    let text = "%c = is_helper.b1
        %x = load_input.b32 _
        if %c
          %y = fmul.b32 %x, %x
        else
          terminate true
        end_if
        %z = phi.b32 %y, %x
        store_output _, %z";
    expect![[r#"
        %1 = is_helper.b1
        %2 = load_input.b32 _
        %3 = fmul.b32 %2, %2
        %4 = not.b1 %1
        terminate %4
        %5 = select.b32 %1, %3, %2
        store_output _, %5
    "#]]
    .assert_eq(&after(flatten_ifs, text));
}

#[test]
fn an_if_that_guards_a_load_stays() {
    let text = "%c = elect.b1\nif %c\n%x = load.b32 _, 0 align=4 access=1\nelse\nend_if\n%y = phi.b32 %x, 0\nstore_output _, %y";
    assert_unchanged(flatten_ifs, text);
}

fn counted_loop(bound: &str, extra: &str, exits: &str) -> String {
    format!(
        "%n = load_input.b32 _
        loop
          %i = loop_phi.b32 1, %next
          %done = uge.b1 %i, {bound}
          if %done
            break
          else
          end_if
          {extra}
          store _, %i, %n align=1
          %next = shl.b32 %i, 1
        end_loop
        %last = exit_phi.b32 {exits}
        store_output _, %last"
    )
}

#[test]
fn a_counted_loop_unrolls_whatever_its_step() {
    expect![[r#"
        %1 = load_input.b32 _
        store _, 1, %1 align=1
        store _, 2, %1 align=1
        store _, 4, %1 align=1
        store_output _, 8
    "#]]
    .assert_eq(&after(unroll_loops, &counted_loop("5", "", "%i")));
}

#[test]
fn a_loop_that_may_leave_early_unrolls_inside_a_single_pass() {
    let early = "%found = ieq.b1 %n, %i\nif %found\nbreak\nelse\nend_if";
    expect![[r#"
        %1 = load_input.b32 _
        loop
          %2 = ieq.b1 %1, 1
          if %2
            break
          else
          end_if
          store _, 1, %1 align=1
          %3 = ieq.b1 %1, 2
          if %3
            break
          else
          end_if
          store _, 2, %1 align=1
          break
        end_loop
        %4 = exit_phi.b32 1, 2, 0
        store_output _, %4
    "#]]
    .assert_eq(&after(unroll_loops, &counted_loop("3", early, "0, %i")));
}

#[test]
fn a_loop_with_an_unknown_or_unreached_bound_stays() {
    assert_unchanged(unroll_loops, &counted_loop("%n", "", "%i"));
    assert_unchanged(unroll_loops, &counted_loop("-1", "", "%i"));
}

#[test]
fn a_loop_that_feeds_nothing_is_removed_whole() {
    let text = "loop\n%i = loop_phi.b32 0, %j\n%j = iadd.b32 %i, 1\n%c = elect.b1\nif %c\nbreak\nelse\nend_if\nend_loop\nbarrier";
    assert_eq!(after(remove_dead_code, text), "barrier\n");
}

#[test]
fn what_feeds_an_invariant_output_becomes_exact() {
    let text = "%x = load_input.b32 _
        %y = fmul.b32 %x, %x !invariant
        %z = fadd.b32 %y, %x !invariant
        store_output _, %y slot=Position !exact
        store_output _, %z";
    expect![[r#"
        %1 = load_input.b32 _
        %2 = fmul.b32 %1, %1 !exact !invariant
        %3 = fadd.b32 %1, %2
        store_output _, %2 slot=Position !exact
        store_output _, %3
    "#]]
    .assert_eq(&after(optimize, text));
}

#[test]
fn a_constant_is_loaded_early_only_if_every_lane_would_load_it() {
    let guarded = "loop
          %done = elect.b1
          if %done
            break
          else
          end_if
          %c = any.b1 %done
          if %c
            %x = load.b32 _, 8 align=4 access=1
          else
          end_if
          %y = phi.b32 %x, 0
          store_output _, %y
        end_loop";
    let read = "%first = load.b32 _, 0 align=4 access=1\nstore_output _, %first\n";
    assert_unchanged(hoist_loads, &format!("{read}{guarded}"));
    assert_unchanged(flatten_ifs, &format!("{read}{guarded}"));

    expect![[r#"
        %1 = load.b32 _, 0 align=4 access=1
        loop
          store_output _, %1
        end_loop
    "#]]
    .assert_eq(&after(hoist_loads, &format!("loop\n{read}end_loop")));
}

#[test]
fn a_counter_of_two_words_ends_a_loop_only_if_it_can_run_out() {
    let counting_from = |high: u32| {
        format!(
            "loop
              %high = loop_phi.b32 {high}, %next_high
              %low = loop_phi.b32 7, %next_low
              %none_high = ieq.b1 %high, 0
              %none_low = ieq.b1 %low, 0
              %none = and.b1 %none_high, %none_low
              if %none
                break
              else
              end_if
              %borrow = select.b32 %none_low, 1, 0
              %next_high = isub.b32 %high, %borrow
              %next_low = iadd.b32 %low, 0xffffffff
              store_output _, 1
            end_loop"
        )
    };
    assert_unchanged(drop_unreachable_counts, &counting_from(0));
    assert_unchanged(
        drop_unreachable_counts,
        &counting_from(u32::MAX).replace("%low, 0xffffffff", "%low, 0"),
    );
    expect![[r#"
        loop
          store_output _, 1
        end_loop
    "#]]
    .assert_eq(&after(drop_unreachable_counts, &counting_from(u32::MAX)));
}
