//! Reading what the driver and the simulator print.

use std::io::stderr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::unistd::{dup, dup2_stderr};

/// Returns what the process wrote to standard error while `body` ran. A report among that does not
/// fail the test.
pub fn capture_errors(body: impl FnOnce()) -> String {
    let (log, original) = (tempfile::NamedTempFile::new().unwrap(), dup(stderr()).unwrap());
    dup2_stderr(&log).unwrap();
    let outcome = catch_unwind(AssertUnwindSafe(body));
    dup2_stderr(original).unwrap();
    let text = std::fs::read_to_string(log.path()).unwrap();
    assert!(outcome.is_ok(), "{text}");
    text
}
