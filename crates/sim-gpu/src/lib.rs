//! The simulator's command processor, geometry engine, rasteriser, and colour and depth blocks.
