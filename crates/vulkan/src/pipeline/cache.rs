//! `VkPipelineCache`: compiled pipelines by key, for as long as the object lives.
//!
//! Entries are not serialised. The data of a cache is the header alone, so data that is handed back
//! later has nothing in it to read.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use scoria_pipeline::PipelineKey;
use scoria_runtime::{Allocator, Count, In, Object, Out, Raw, Reply, entry_points, write_blob};

use super::Compiled;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::physical_device::properties::VENDOR_ID;

#[derive(Default)]
pub struct PipelineCache(RwLock<FxHashMap<PipelineKey, Arc<Compiled>>>);

impl Object for PipelineCache {
    type Handle = vk::PipelineCache;
}

impl PipelineCache {
    pub fn get(&self, key: &PipelineKey) -> Option<Arc<Compiled>> {
        self.0.read().get(key).cloned()
    }

    pub fn insert(&self, key: PipelineKey, compiled: Arc<Compiled>) {
        self.0.write().insert(key, compiled);
    }
}

fn create(
    device: &Device,
    _: &In<vk::PipelineCacheCreateInfo>,
    allocator: Allocator,
    out: Out<vk::PipelineCache>,
) -> Result {
    device.create(PipelineCache::default(), allocator, out)
}

fn merge(
    _: &Device,
    cache: &PipelineCache,
    _: Count,
    sources: &[In<vk::PipelineCache>],
) -> vk::Result {
    for source in sources {
        let entries = source.get::<PipelineCache>().0.read().clone();
        cache.0.write().extend(entries);
    }
    vk::Result::SUCCESS
}

fn get_data(
    device: &Device,
    _: &PipelineCache,
    size: &mut Reply<usize>,
    Raw(data): Raw<*mut c_void>,
) -> vk::Result {
    let words = [
        size_of::<vk::PipelineCacheHeaderVersionOne>() as u32,
        vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32,
        VENDOR_ID,
        device.physical.info.device_id,
    ];
    let header =
        [words.map(u32::to_le_bytes).as_flattened(), &device.physical.pipeline_cache_uuid()]
            .concat();
    // SAFETY: VUID-vkGetPipelineCacheData-pData-parameter.
    unsafe { write_blob(&header, size, data) }
}

entry_points! {
    core(1, 0) {
        PFN_vkCreatePipelineCache => create,
        PFN_vkDestroyPipelineCache => destroy::<PipelineCache>,
        PFN_vkGetPipelineCacheData => get_data,
        PFN_vkMergePipelineCaches => merge,
    }
}
