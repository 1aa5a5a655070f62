//! The Vulkan driver: entry points, objects and meta operations.
