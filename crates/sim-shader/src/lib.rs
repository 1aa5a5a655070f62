//! The simulator's shader cores.
