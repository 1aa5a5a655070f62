//! What surrounds every entry point and thread root: no panic gets out, and events reach our log.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use tracing::Dispatch;
use tracing::dispatcher::DefaultGuard;

static LOG: OnceLock<Dispatch> = OnceLock::new();

/// Sends the events of guarded code to `log`. It is the default only while such code runs, so the
/// process gets no global subscriber from us. The first call wins.
pub fn set_log(log: impl FnOnce() -> Dispatch) {
    LOG.get_or_init(log);
}

/// Runs `body`, and returns `None` if it panicked.
#[inline(always)]
pub fn guarded<R>(body: impl FnOnce() -> R) -> Option<R> {
    let log = LOG.get().map(enter);
    let result = catch_unwind(AssertUnwindSafe(body)).map_err(report).ok();
    if let Some(log) = log {
        leave(log);
    }
    result
}

// Out of line, so that a command pays only a test for the log that it almost never has.
#[cold]
fn enter(log: &Dispatch) -> Box<DefaultGuard> {
    Box::new(tracing::dispatcher::set_default(log))
}

#[cold]
fn leave(_: Box<DefaultGuard>) {}

#[cold]
fn report(payload: Box<dyn std::any::Any + Send>) {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    tracing::error!("internal error: {message}");
}
