//! What a descriptor of a shared object says about itself: the name of its file in RAM.

use std::ffi::c_int;
use std::fmt;
use std::os::fd::RawFd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Buffer,
    SyncObject,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Kind::Buffer => "scoria-sim-buffer",
            Kind::SyncObject => "scoria-sim-sync-object",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub kind: Kind,
    /// Of the contents.
    pub size: u64,
    /// Where the object is, if the file is only an empty stand-in.
    pub segment: Option<c_int>,
}

impl Label {
    /// `None` unless `fd` is one of our objects, of this kind.
    pub fn of(fd: RawFd, kind: Kind) -> Option<Label> {
        let link = std::fs::read_link(format!("/proc/thread-self/fd/{fd}")).ok()?;
        let name = link.to_str()?.strip_prefix("/memfd:")?.strip_suffix(" (deleted)")?;
        let mut numbers = name.strip_prefix(kind.prefix())?.strip_prefix(' ')?.split(' ');
        let size =
            numbers.next()?.parse().ok().filter(|size| size % 4096 == 0 && *size < 1 << 48)?;
        Some(Label { kind, size, segment: numbers.next().map(str::parse).transpose().ok()? })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.prefix(), self.size)?;
        self.segment.map_or(Ok(()), |id| write!(f, " {id}"))
    }
}
