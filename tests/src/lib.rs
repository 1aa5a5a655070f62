//! Tests that go through the Vulkan loader, on Scoria and on RADV.
