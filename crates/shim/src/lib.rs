//! Preloaded into a program, shows the simulated card as a DRM render node.
