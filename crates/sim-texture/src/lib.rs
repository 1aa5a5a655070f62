//! The simulator's texture units and texel codecs.
