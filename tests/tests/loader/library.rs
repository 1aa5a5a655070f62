//! What the driver's shared library shows to, and needs from, the process that loads it.

use std::process::Command;

use scoria_tests::{repository, run_to_end};

fn inspect(tool: &str, arguments: &[&str]) -> String {
    run_to_end(
        Command::new(tool)
            .args(arguments)
            .arg(repository().join("target/release/libvulkan_scoria.so")),
    )
    .unwrap()
}

#[test]
fn only_the_loader_interface_is_exported() {
    let symbols = inspect("nm", &["--dynamic", "--defined-only", "--just-symbols"]);
    assert!(symbols.contains("vk_icdGetInstanceProcAddr"));
    assert!(symbols.lines().all(|symbol| symbol.starts_with("vk_icd")), "{symbols}");
}

#[test]
fn nothing_but_the_c_runtime_is_linked() {
    let headers = inspect("objdump", &["--private-headers"]);
    let needed: Vec<&str> = headers
        .lines()
        .filter_map(|line| line.trim().strip_prefix("NEEDED"))
        .map(str::trim)
        .collect();
    let is_runtime = |name: &&str| {
        ["libc.", "libm.", "libgcc_s.", "ld-linux"].iter().any(|start| name.starts_with(start))
    };
    assert!(!needed.is_empty() && needed.iter().all(is_runtime), "{needed:?}");
}
