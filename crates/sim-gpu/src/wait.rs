//! Waiting for a value that another ring, or the host, is to write.

use std::time::{Duration, Instant};

use scoria_hw::pm4::WaitFunction;
use scoria_sim_events::{Event, Test};
use scoria_sim_mem::Fault;

use crate::Job;

const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The test of a value's masked bits against the reference.
pub fn test(function: WaitFunction, reference: u32, mask: u32) -> Result<Test, Fault> {
    Ok(Test { compare: comparison(function)?, reference, mask })
}

fn comparison(function: WaitFunction) -> Result<fn(&u32, &u32) -> bool, Fault> {
    Ok(match function {
        WaitFunction::ALWAYS => |_, _| true,
        WaitFunction::LESS => u32::lt,
        WaitFunction::LEQUAL => u32::le,
        WaitFunction::EQUAL => u32::eq,
        WaitFunction::NOTEQUAL => u32::ne,
        WaitFunction::GEQUAL => u32::ge,
        WaitFunction::GREATER => u32::gt,
        other => return Err(Fault::illegal(format!("wait function {other:?}"))),
    })
}

/// Repeats `is_done` for at most `limit`, which is how long Linux lets a job of the ring run. The time
/// in which another job of its gang works does not count, since that is long only here.
pub fn poll(
    job: &Job,
    limit: Duration,
    address: u64,
    mut is_done: impl FnMut() -> Result<bool, Fault>,
) -> Result<(), Fault> {
    if is_done()? {
        return Ok(());
    }
    let (start, mut observer) = (Instant::now(), job.inspector.observer());
    let (mut idle_since, mut is_announced) = (start, false);
    let result = job.gang.rest(|| {
        loop {
            job.check_cancel()?;
            if job.gang.has_failed() {
                return Err(Fault::cancelled());
            }
            if job.gang.is_working() {
                idle_since = Instant::now();
            }
            let idle = idle_since.elapsed();
            if idle > limit {
                let message = format!("waited {limit:?} for a value at {address:#x}");
                return Err(Fault::hang(message).about(address));
            }
            // Two rings may both be asleep when one already has its value.
            if !is_announced && (!job.gang.has_several() || idle > 4 * LONGEST_SLEEP) {
                observer.observe(Event::Polling(true));
                is_announced = true;
            }
            std::thread::sleep((start.elapsed() / 8).min(LONGEST_SLEEP));
            if is_done()? {
                return Ok(());
            }
        }
    });
    observer.observe(Event::Polling(false));
    result
}
