//! Tests that go through the Vulkan loader, one module for each subject.

mod arithmetic;
mod caches;
mod compression;
mod compute;
mod descriptors;
mod discovery;
mod draw;
mod feedback;
mod graphics_state;
mod libraries;
mod library;
mod present;
mod queries;
mod queues;
mod random;
mod rasterizer;
mod recording;
mod settings;
mod sharing;
mod stages;
mod texture;
mod transfer;
mod versions;
mod vertex_input;
mod vkcube;
mod ycbcr;
