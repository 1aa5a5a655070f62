//! Command streams: state emission, draws, dispatches and cache flushes.
