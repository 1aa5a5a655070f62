//! Merging loads and stores.

use expect_test::expect;
use scoria_ir::opt::vectorize_memory;

use crate::{after, assert_unchanged};

#[test]
fn neighbours_merge_and_the_later_store_wins() {
    let text = "%i = load_input.b32 _
        %base = shl.b32 %i, 4
        %next = iadd.b32 %base, 4
        %y = load.b32 _, %next align=4
        %x = load.b32 _, %base align=4
        store _, 4, 0 space=Shared align=4
        store _, 0, %x space=Shared align=16
        store _, 4, %y space=Shared align=4";
    expect![[r#"
        %1 = load_input.b32 _
        %2 = shl.b32 %1, 4
        %3 = load.b32x2 _, %2 align=16
        store _, 0, %3 space=Shared align=16
    "#]]
    .assert_eq(&after(vectorize_memory, text));
}

#[test]
fn nothing_merges_across_what_may_change_or_observe_it() {
    for between in ["store _, %i, 0 align=4", "barrier", "%a = atomic.b32 _, %i, 1, _ align=4"] {
        let loads = format!(
            "%i = load_input.b32 _\n%x = load.b32 _, 0 align=4\n{between}\n%y = load.b32 _, 4 align=4"
        );
        assert_unchanged(
            vectorize_memory,
            &format!("{loads}\nstore_output %i, %x\nstore_output _, %y"),
        );
    }
    for between in [
        "%x = load.b32 _, %i align=4\nstore _, 8, %x space=Shared align=4",
        "store _, %i, 0 align=4",
        "demote true",
    ] {
        let stores = format!(
            "%i = load_input.b32 _\nstore _, 0, %i align=4\n{between}\nstore _, 4, 2 align=4"
        );
        assert_unchanged(vectorize_memory, &stores);
    }
}

#[test]
fn stores_with_a_gap_stay_apart() {
    assert_unchanged(vectorize_memory, "store _, 0, 1 align=4\nstore _, 8, 2 align=4");
}

#[test]
fn a_constant_is_not_loaded_for_a_lane_that_leaves_before_it() {
    let text = |leaving: &str| {
        format!(
            "loop
              %x = load.b32 _, 0 align=4 access=1
              %c = ieq.b1 %x, 0
              if %c
                {leaving}
              else
              end_if
              %y = load.b32 _, 4 align=4 access=1
              store_output _, %y
            end_loop"
        )
    };
    for leaving in ["break", "terminate true"] {
        assert_unchanged(vectorize_memory, &text(leaving));
    }
    for staying in ["demote true", "loop\nstore_output _, 1\nbreak\nend_loop"] {
        assert!(after(vectorize_memory, &text(staying)).contains("load.b32x2"), "{staying}");
    }
}
