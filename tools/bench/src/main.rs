//! Compile time and code quality of two Vulkan drivers, side by side.

fn main() {}
