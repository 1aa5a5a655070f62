//! Endless waves, and the budget that ends them.

use super::*;

fn trips(body: &str, waves: usize) -> u32 {
    trips_within(10, body, waves)
}

/// A loop that counts its trips in `s4`, as far as a budget lets the first of some waves go.
fn trips_within(budget: u32, body: &str, waves: usize) -> u32 {
    let source = format!("s_mov_b32 s4, 0\ntop: s_add_u32 s4, s4, 1\n{body}\ns_branch top");
    let mut bench = Bench::wave64(&source);
    bench.cores = Cores::new(Card::NAVI21, Options { strict: true, budget });
    bench.begin(waves);
    let fault = bench.try_run().unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Hang);
    let advice = format!("raise that with SCORIA_SIM=budget={budget}0\n");
    assert!(fault.to_string().contains(&advice), "{fault}");
    bench.sgpr(4)
}

#[test]
fn work_that_takes_longer_spends_more_of_the_budget() {
    let add = "v_add_f32 v1, v1, v0";
    let load = "global_load_ubyte v1, v0, s[0:1]\ns_waitcnt vmcnt(0)";
    assert_eq!(trips(add, 1), trips(add, 1));
    assert!(trips(add, 1) > 10 * trips(&format!("s_round_mode 3\n{add}"), 1));
    assert!(trips(add, 1) > 10 * trips(load, 1));
    assert!(trips(&format!("s_mov_b64 exec, 1\n{load}"), 1) > 4 * trips(load, 1));
}

#[test]
fn accesses_that_stay_in_a_few_pages_spend_less_than_those_that_move_on() {
    // Each lane has a line of its own, in a buffer of no size.
    let trips = |pages: u32| {
        let body = format!(
            "s_mov_b64 s[8:9], 0\ns_mov_b32 s10, 0\ns_mov_b32 s11, 0x31014fac
             s_and_b32 s5, s4, {}\ns_lshl_b32 s5, s5, 18\nv_lshlrev_b32 v1, 12, v0
             buffer_store_dword v0, v1, s[8:11], s5 offen",
            pages / 64 - 1
        );
        trips_within(200, &body, 1)
    };
    assert!(trips(64) > 3 * trips(1 << 19));
}

#[test]
fn a_workgroup_that_may_take_the_tasks_of_others_gets_more() {
    let body = |returns| {
        format!("v_mov_b32 v1, 0\nglobal_atomic_add {returns}\ns_waitcnt vmcnt(0)\ns_barrier")
    };
    let [counts, takes] =
        ["v1, v0, s[0:1]", "v2, v1, v0, s[0:1] glc"].map(|it| trips(&body(it), 1));
    assert!(takes > 10 * counts);
}

#[test]
fn the_waves_of_a_workgroup_spend_one_budget() {
    for body in ["", "s_barrier", "s_sleep 1"] {
        assert!(trips(body, 1) > 8 * trips(body, 16), "{body}");
    }
}

/// Runs a workgroup on each of four threads, with so many trips each, and gives how they ended and
/// how many trips they had left.
fn side_by_side(trips: u32) -> [(Result<u64, Fault>, u32); 4] {
    let source = "top: s_sub_u32 s4, s4, 1\ns_cmp_lg_u32 s4, 0\ns_cbranch_scc1 top";
    let cancel = AtomicBool::new(false);
    let watchdog = Watchdog::new(&cancel);
    let run = || {
        let mut bench = Bench::wave64(source);
        bench.group.wave_mut(0).sgprs_mut()[4] = trips;
        (bench.group.run(&bench.cores, &mut bench.port, &watchdog), bench.sgpr(4))
    };
    std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(run)).map(|run| run.join().unwrap()))
}

#[test]
fn only_one_of_many_endless_workgroups_runs_out() {
    let mut done = side_by_side(u32::MAX).map(|(outcome, left)| {
        assert_eq!(outcome.unwrap_err().kind(), FaultKind::Hang);
        u32::MAX - left
    });
    done.sort_unstable();
    // One that started first but was held up may take over from another, so two can go far.
    assert!(done[0] < done[3] / 16, "{done:?}");
    for (outcome, left) in side_by_side(done[3] / 4 * 3) {
        assert_eq!((outcome.is_ok(), left), (true, 0));
    }
}
