//! Why a module was refused.

/// A problem, and where the reader met it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("SPIR-V word {word}: {problem}")]
pub struct Error {
    /// The index of the instruction's first word.
    pub word: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("this is not a SPIR-V module")]
    NotSpirv,
    #[error("the instruction is cut short")]
    Truncated,
    #[error("no entry point has that name and stage")]
    NoEntryPoint,
    #[error("%{0} is not {1}")]
    BadId(u32, &'static str),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} {1} is not supported")]
    Unsupported(&'static str, u32),
    #[error("the module is past the limit of {1} {0}")]
    Limit(&'static str, usize),
    #[error(transparent)]
    TooLarge(#[from] scoria_ir::TooLarge),
}

pub(crate) type Result<T> = std::result::Result<T, Problem>;

/// The problem with most ill-typed instructions.
pub(crate) const MISMATCH: Problem =
    Problem::Invalid("an operand or the result has the wrong type");

#[inline]
pub(crate) fn ensure(holds: bool, problem: Problem) -> Result<()> {
    if holds { Ok(()) } else { Err(problem) }
}
