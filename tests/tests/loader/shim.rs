//! The shim, as programs other than drivers meet it.

use scoria_tests::{Driver, run_to_end};

fn python(script: &str) -> String {
    let start = "import os; node = '/dev/dri/renderD128'";
    run_to_end(Driver::Scoria.command("python3").args(["-c", &format!("{start}\n{script}")]))
        .unwrap()
}

#[test]
fn a_program_built_for_an_old_glibc_sees_the_card() {
    let call = "ctypes.CDLL(None)['__xstat64'](1, node.encode(), (ctypes.c_char * 256)())";
    assert_eq!(python(&format!("import ctypes; print({call})")), "0\n");
}

#[test]
fn a_script_can_ask_whether_it_may_use_the_card() {
    let script = "test -r /dev/dri/renderD128 -a -w /dev/dri/renderD128 -a ! -r /dev/dri/card0";
    for shell in ["sh", "bash"] {
        run_to_end(Driver::Scoria.command(shell).args(["-c", script])).unwrap();
    }
    run_to_end(Driver::Scoria.command("env").args(script.split(' '))).unwrap();
}

#[test]
fn nodes_that_were_not_ended_by_a_close_do_not_pile_up() {
    let counts = python(
        "for copies in range(4):
             os.dup2(0, os.open(node, os.O_RDWR))
             print(len(os.listdir('/proc/self/fd')) - copies)",
    );
    let counts: Vec<_> = counts.lines().collect();
    assert_eq!(counts, [counts[0]; 4]);
}
