//! Starting a program with a shim, and seeing it to its end.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

/// Far beyond what any test needs; it only turns a hang into a failure.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// The variables that preload `library`, and find other libraries in `folder`.
///
/// A library that is not found is only warned of, and the program then gets the real GPU.
/// `LD_PRELOAD` splits at spaces, so it gets the name and `LD_LIBRARY_PATH` the folder.
pub fn preloading(library: &Path, folder: &Path) -> [(&'static str, OsString); 2] {
    let [library, folder] = [library, folder].map(|path| std::path::absolute(path).unwrap());
    assert!(library.is_file(), "{} is missing", library.display());
    let folders = std::env::join_paths([library.parent().unwrap(), &folder]);
    let folders = folders.expect("no folder's name has a colon");
    [("LD_PRELOAD", library.file_name().unwrap().into()), ("LD_LIBRARY_PATH", folders)]
}

/// Runs a program and returns all that it printed: as `Err` if it failed, hung, or drew a report
/// from the simulator.
pub fn run_to_end(command: &mut Command) -> Result<String, String> {
    let mut log = tempfile::tempfile().unwrap();
    command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let started = Instant::now();
    let status = loop {
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None if started.elapsed() > TIME_LIMIT => child.kill().unwrap(),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let mut bytes = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut bytes)).unwrap();
    let output = String::from_utf8_lossy(&bytes);
    if status.success() && !output.contains("scoria-sim:") {
        Ok(output.into())
    } else {
        let hung = if started.elapsed() > TIME_LIMIT { "it hung; " } else { "" };
        Err(format!("{output}\n({hung}{status})"))
    }
}
