//! Standing between a program and whoever wants to end it.

use std::io;
use std::mem::zeroed;
use std::process::{Child, ExitStatus};

/// Waits for `child`. A request to end is passed on to it, so that it is never left running and we
/// still get to say what the simulator reported. The process must have no other thread.
pub fn wait_passing_on(child: &mut Child) -> io::Result<ExitStatus> {
    // SAFETY: zeros make an empty set, and the calls touch nothing else but this thread's mask.
    let awaited = unsafe {
        let mut set = zeroed();
        for signal in [libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        set
    };
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: zeros make a valid `siginfo_t`. The child has not been reaped, so the id is its.
        unsafe {
            let mut info: libc::siginfo_t = zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // What the terminal sends has reached the child already.
            if signal > 0 && signal != libc::SIGCHLD && info.si_code != libc::SI_KERNEL {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}
