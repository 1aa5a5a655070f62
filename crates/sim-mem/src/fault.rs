//! The one error type of the simulated GPU.

use std::fmt;

use crate::Access;

/// Why a job stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An address is not mapped, or its mapping forbids the access.
    Page { va: u64, access: Access },
    /// One wave or one wait lasted too long.
    Hang,
    /// The job uses something that silicon may well do, but the simulator does not model.
    Unmodelled,
    /// The job is malformed: an illegal opcode, a packet cut short.
    Illegal,
    /// The job breaks the named rule, which silicon punishes and only `strict` checks.
    Strict(&'static str),
    /// The device was closed while the job ran.
    Cancelled,
}

/// A job's end, with a report for a person. It is one pointer wide, to keep `Result`s small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<(FaultKind, String)>);

impl Fault {
    #[cold]
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault(Box::new((kind, message.into())))
    }

    pub fn hang(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Hang, message)
    }

    pub fn unmodelled(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Unmodelled, message)
    }

    pub fn illegal(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Illegal, message)
    }

    /// `rule` is a short, stable name such as `missing-wait`.
    pub fn strict(rule: &'static str, message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Strict(rule), message)
    }

    pub fn cancelled() -> Fault {
        Fault::new(FaultKind::Cancelled, "the device was closed")
    }

    pub fn kind(&self) -> FaultKind {
        self.0.0
    }

    /// Adds a line that says where it happened. Each layer adds its own, innermost first.
    #[cold]
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Fault {
        self.0.1 += &format!("\n    in {place}");
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, message) = &*self.0;
        match kind {
            FaultKind::Page { .. } => write!(f, "page fault: {message}"),
            FaultKind::Hang => write!(f, "hang: {message}"),
            FaultKind::Unmodelled => write!(f, "not modelled: {message}"),
            FaultKind::Illegal => write!(f, "illegal: {message}"),
            FaultKind::Strict(rule) => write!(f, "strict [{rule}]: {message}"),
            FaultKind::Cancelled => write!(f, "cancelled: {message}"),
        }
    }
}

impl std::error::Error for Fault {}
