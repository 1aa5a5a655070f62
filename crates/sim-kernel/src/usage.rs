//! `SCORIA_SIM_USAGE=FILE`: appends to the file what each job has used of the hardware.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};

/// One ring's way into the file, which other rings and processes append to as well.
pub(crate) struct UsageFile {
    file: File,
    known: HashSet<String>,
}

impl UsageFile {
    /// `None` if no file is asked for.
    pub fn from_env() -> io::Result<Option<UsageFile>> {
        let Some(path) = std::env::var_os("SCORIA_SIM_USAGE").filter(|path| !path.is_empty())
        else {
            return Ok(None);
        };
        let open = || {
            let file = OpenOptions::new().create(true).read(true).append(true).open(&path)?;
            let known = io::read_to_string(&file)?.lines().map(str::to_owned).collect();
            Ok(Some(UsageFile { file, known }))
        };
        open().inspect_err(|error| {
            crate::report(format_args!("SCORIA_SIM_USAGE: {}: {error}", path.display()));
        })
    }

    /// Adds the entries that are new in one write, so that lines of two processes do not mix.
    pub fn append(&mut self, entries: impl IntoIterator<Item = String>) {
        let new = entries.into_iter().filter(|entry| self.known.insert(entry.clone()));
        let text: String = new.map(|entry| entry + "\n").collect();
        if let Err(error) = scoria_file_limit::guard(|| self.file.write_all(text.as_bytes())) {
            crate::report(format_args!("SCORIA_SIM_USAGE: {error}"));
        }
    }
}
