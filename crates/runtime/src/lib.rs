//! Vulkan plumbing with no hardware in it.
