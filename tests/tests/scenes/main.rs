//! Scenes that need the newer stages, on Scoria and on RADV. They must draw the same, and
//! the time model says what each costs. `--nocapture` shows its estimates.

mod cost;
mod meshes;
mod rays;
mod structures;
