//! Running a test once for each driver. The loader and the shim are chosen when a process starts,
//! so the test binary runs itself again, for the one test, in each environment.

use crate::{Driver, Gpu, run_to_end};

const CHILD_MARK: &str = "SCORIA_TEST_CHILD";
/// Printed by the child, so that a filter that matched no test cannot pass.
const FINISHED: &str = "the test body finished";

/// A driver, and variables to set on top of its own.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a>(pub Driver, pub &'a [(&'a str, &'a str)]);

/// Runs `body` on RADV, old and new, and on Scoria. Call it once, from a `#[test]` function.
pub fn on_both_drivers(body: impl FnOnce(&Gpu)) {
    on(&[Setup(Driver::Radv, &[]), Setup(Driver::Scoria, &[])], body);
}

/// The same, and then on the later generations: on RADV for one, and on Scoria for each.
pub fn on_each_generation(body: impl FnOnce(&Gpu)) {
    let [navi31, strix1] = [[("SCORIA_SIM", "navi31,strict")], [("SCORIA_SIM", "strix1,strict")]];
    let setups = [
        Setup(Driver::Radv, &[]),
        Setup(Driver::Radv, &navi31),
        Setup(Driver::Scoria, &[]),
        Setup(Driver::Scoria, &navi31),
        Setup(Driver::Scoria, &strix1),
    ];
    on(&setups, body);
}

/// Runs `body` on the new RADV and on Scoria, for RDNA 2 and 3. It is for what the old RADV lacks or gets wrong.
pub fn on_new_radv_and_scoria(body: impl FnOnce(&Gpu)) {
    let navi31 = [("SCORIA_SIM", "navi31,strict")];
    let setups = [Driver::NewRadv, Driver::Scoria].map(|it| [Setup(it, &[]), Setup(it, &navi31)]);
    on(setups.as_flattened(), body);
}

/// Whether this is the process that [`on`] has started to run a test's body.
pub fn is_child() -> bool {
    std::env::var_os(CHILD_MARK).is_some()
}

/// Runs `body` in each set-up. Call it once, from a `#[test]` function.
///
/// A set-up of RADV with no variables stands for both the old RADV and the new.
pub fn on(setups: &[Setup<'_>], body: impl FnOnce(&Gpu)) {
    if is_child() {
        body(&Gpu::open());
        return println!("{FINISHED}");
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has its name");
    let mut failures = String::new();
    let has_plain_radv = setups.iter().any(|setup| matches!(setup, Setup(Driver::Radv, [])));
    let new_radv = has_plain_radv.then_some(&Setup(Driver::NewRadv, &[]));
    for setup @ Setup(driver, variables) in setups.iter().chain(new_radv) {
        let mut command = driver.command(std::env::current_exe().unwrap());
        command
            .args(["--exact", test, "--include-ignored", "--nocapture"])
            .env(CHILD_MARK, "1")
            .envs(variables.iter().copied());
        match run_to_end(&mut command) {
            Ok(output) if output.contains(FINISHED) => print!("{output}"),
            Ok(output) | Err(output) => {
                failures += &format!("\n==== failed on {setup:?}\n{output}")
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
