//! The shared SSA IR: builder, text form, validator, optimisations and interpreter.

#![forbid(unsafe_code)]
