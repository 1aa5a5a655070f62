//! The RDNA instruction set: one opcode table, with its encoder, decoder and disassembler.

#![forbid(unsafe_code)]
