//! Has the C compiler check every declaration against libdrm's copies of the kernel's headers.

use std::process::Command;

use crate::{amdgpu, drm, sync_file};

/// Returns the compiler's complaints about the facts that do not hold.
fn check(facts: &[(String, u64)]) -> Result<(), String> {
    let mut source = String::from(
        "#include <stddef.h>\n#include <fcntl.h>\n#include <amdgpu_drm.h>\n\
         #include <linux/dma-buf.h>\n#include <linux/sync_file.h>\n",
    );
    for (expression, value) in facts {
        source += &format!(
            "_Static_assert((unsigned long long)({expression}) == {value}ull, \"{expression}\");\n"
        );
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let headers =
        concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../../target/oracles/usr/include/libdrm");
    let output =
        Command::new("cc").args(["-fsyntax-only", headers]).arg(file.path()).output().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[test]
fn sizes_offsets_constants_and_requests_match_the_c_headers() {
    // DRM ignores the size in a request, and `drm-ffi`'s structs may be newer than the headers'.
    const SIZE_BITS: u64 = 0x3fff << 16;
    let core = drm::requests()
        .into_iter()
        .map(|(name, request)| (format!("{name} & ~{SIZE_BITS}ull"), request & !SIZE_BITS))
        .collect();
    let driver = [amdgpu::layouts(), amdgpu::values(), amdgpu::requests()];
    let requests = [
        ("SYNC_IOC_MERGE", sync_file::IOC_MERGE),
        ("DMA_BUF_IOCTL_EXPORT_SYNC_FILE", sync_file::DMA_BUF_EXPORT),
        ("DMA_BUF_IOCTL_IMPORT_SYNC_FILE", sync_file::DMA_BUF_IMPORT),
    ];
    let requests = requests.map(|(name, request)| (name.into(), request.into())).into();
    let sync = [sync_file::layouts(), sync_file::values(), requests];
    if let Err(complaints) = check(&[core, driver.concat(), sync.concat()].concat()) {
        panic!("{complaints}\n(tools/oracles unpacks the headers)");
    }
}

#[test]
fn a_wrong_size_is_caught() {
    let complaints = check(&[("sizeof(struct drm_gem_close)".into(), 12)]).unwrap_err();
    assert!(complaints.contains("assertion failed"), "{complaints}");
}
