//! The back end: IR to RDNA machine code.

#![forbid(unsafe_code)]
