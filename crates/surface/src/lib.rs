//! Image layout: swizzle modes and mip chains.

#![forbid(unsafe_code)]
