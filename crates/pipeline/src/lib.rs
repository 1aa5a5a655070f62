//! Shaders to binaries: descriptor lowering, stage linking and cache keys.

#![forbid(unsafe_code)]
