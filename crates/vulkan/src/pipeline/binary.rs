//! `VK_KHR_pipeline_binary`. A binary holds the machine code of one thing that creating a pipeline compiles.
//!
//! A pipeline that is made from binaries has no modules, so its keys cannot be hashed to find them. It takes them in the
//! order in which it would compile, which is the order in which they were captured.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use scoria_binary::Digest;
use scoria_host::heap;
use scoria_pipeline::{Mapping, Module, PipelineKey};
use scoria_runtime::{
    Allocator, AnyPipelineInfo, Enumeration, In, Object, Owned, PipelineInfo, Raw, Reply,
    entry_points, newer, write_blob,
};
use serde::{Deserialize, Serialize};

use super::{Pipeline, Request, graphics, key, rays, stored};
use crate::device::{Device, DeviceState, destroy};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct PipelineBinary {
    pub(super) digest: Digest,
    pub(super) contents: Arc<Contents>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub code: scoria_binary::Pipeline,
    /// Of each stage of a graphics library, since a link may have to compile it again.
    sources: Vec<(Module, Vec<Mapping>)>,
}

impl Object for PipelineBinary {
    type Handle = newer::PipelineBinaryKHR;
}

impl PipelineBinary {
    pub(super) fn new(
        digest: Digest,
        code: &scoria_binary::Pipeline,
        retained: Option<&PipelineKey>,
    ) -> Self {
        let stages = retained.map_or(&[][..], PipelineKey::stages);
        let sources = stages.iter().map(|it| (it.module.clone(), it.mappings.clone())).collect();
        PipelineBinary { digest, contents: Arc::new(Contents { code: code.clone(), sources }) }
    }

    /// Gives a key back what its create info left out.
    pub(super) fn restore(&self, key: PipelineKey) -> PipelineKey {
        let (mut stages, state) = key.into_parts();
        for (stage, source) in stages.iter_mut().zip(&self.contents.sources) {
            (stage.module, stage.mappings) = source.clone();
        }
        PipelineKey::new(stages, state)
    }
}

/// The binaries that go into one pipeline, and those that come out of it.
pub(super) struct Binaries<'a> {
    unused: Cell<&'a [In<newer::PipelineBinaryKHR>]>,
    /// `None` unless the application asks for them.
    captured: Option<RefCell<Vec<PipelineBinary>>>,
}

impl<'a> Binaries<'a> {
    pub fn new(given: &'a [In<newer::PipelineBinaryKHR>], captures: bool) -> Self {
        Binaries { unused: Cell::new(given), captured: captures.then(RefCell::default) }
    }

    pub fn next(&self) -> Option<&'a PipelineBinary> {
        let (next, rest) = self.unused.get().split_first()?;
        self.unused.set(rest);
        Some(next.get())
    }

    /// For what can be named without a module.
    pub fn find(&self, digest: impl FnOnce() -> Digest) -> Option<&'a PipelineBinary> {
        let digest = std::cell::LazyCell::new(digest);
        self.unused.get().iter().map(In::get::<PipelineBinary>).find(|it| it.digest == *digest)
    }

    pub fn capture(&self, binary: impl FnOnce() -> PipelineBinary) {
        self.captured.as_ref().inspect(|captured| captured.borrow_mut().push(binary()));
    }

    pub fn into_captured(self) -> Vec<PipelineBinary> {
        self.captured.map(RefCell::into_inner).unwrap_or_default()
    }
}

fn write_key(out: &mut newer::PipelineBinaryKeyKHR, digest: Digest) {
    (out.key, out.key_size) = (digest.0, digest.0.len() as u32);
}

/// With no create info, the key is that of this build and card.
fn get_key(
    device: &Device,
    info: Option<&In<newer::PipelineCreateInfoKHR>>,
    out: &mut Reply<newer::PipelineBinaryKeyKHR>,
) -> Result {
    let card = device.physical.info.card;
    let digest = match info.map(In::any) {
        None => Digest::of(card, &()),
        Some(AnyPipelineInfo::Compute(info)) => Digest::of(card, &key::compute(device, info)),
        Some(AnyPipelineInfo::Graphics(info)) => graphics::digest(device, info)?,
        Some(AnyPipelineInfo::Rays(info)) => rays::digest(device, info),
    };
    write_key(out, digest);
    Ok(())
}

fn from_disk_cache<I: PipelineInfo>(
    device: &Device,
    info: &In<I>,
    make: fn(&Request, &In<I>) -> Result<Pipeline>,
) -> Result<Vec<PipelineBinary>> {
    let mut request = Request::new(device, info, None);
    request.flags |= vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
    request.binaries = Binaries::new(&[], true);
    match make(&request, info) {
        Ok(_) => Ok(request.binaries.into_captured()),
        Err(Error(vk::Result::PIPELINE_COMPILE_REQUIRED)) => {
            Err(newer::PIPELINE_BINARY_MISSING_KHR.into())
        }
        Err(error) => Err(error),
    }
}

fn from_bytes(device: &DeviceState, bytes: &[u8]) -> Result<PipelineBinary> {
    heap::check_room(bytes.len().saturating_mul(2))?;
    let (digest, contents) =
        stored::read(device, bytes).ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
    Ok(PipelineBinary { digest, contents })
}

/// One that fails gets the null handle, and the first error is returned.
fn create(
    device: &Device,
    info: &In<newer::PipelineBinaryCreateInfoKHR>,
    allocator: Allocator,
    out: &mut Reply<newer::PipelineBinaryHandlesInfoKHR>,
) -> Result<vk::Result> {
    let all_made = |binaries: Vec<PipelineBinary>| binaries.into_iter().map(Ok).collect();
    let binaries: Result<Vec<Result<PipelineBinary>>> = if let Some(stored) = info.keys_and_data() {
        Ok(stored.data().iter().map(|data| from_bytes(device, data.bytes())).collect())
    } else if let Some(pipeline) = info.optional::<Pipeline>(|info| &info.pipeline) {
        Ok(all_made(pipeline.captured.lock().clone()))
    } else {
        match info.create_info().expect("a binary has one of three sources").any() {
            AnyPipelineInfo::Compute(info) => from_disk_cache(device, info, super::compute),
            AnyPipelineInfo::Graphics(info) => from_disk_cache(device, info, graphics::create),
            AnyPipelineInfo::Rays(info) => from_disk_cache(device, info, rays::create_one),
        }
        .map(all_made)
    };
    let places = out.p_pipeline_binaries;
    let room = if places.is_null() { 0 } else { out.pipeline_binary_count as usize };
    let (binaries, mut result) = match binaries {
        Ok(binaries) => (binaries, Ok(())),
        Err(error) => (Vec::from_iter((0..room).map(|_| Err(error))), Err(error)),
    };
    let handles = binaries.into_iter().enumerate().map(|(index, binary)| {
        let hand_over = |binary: PipelineBinary| {
            Ok(Owned::new(binary, allocator.or(device.allocator))?.into_handle())
        };
        match binary
            .and_then(|it| if index < room { hand_over(it) } else { Ok(Default::default()) })
        {
            Err(error) if index < room => {
                result = result.and(Err(error));
                Default::default()
            }
            handle => handle.unwrap_or_default(),
        }
    });
    // SAFETY: VUID-VkPipelineBinaryHandlesInfoKHR-pPipelineBinaries-parameter.
    let status = unsafe { Enumeration::new(&mut out.pipeline_binary_count, places) }.fill(handles);
    result.map(|()| status)
}

fn get_data(
    device: &Device,
    info: &In<newer::PipelineBinaryDataInfoKHR>,
    key: &mut Reply<newer::PipelineBinaryKeyKHR>,
    size: &mut Reply<usize>,
    Raw(data): Raw<*mut c_void>,
) -> vk::Result {
    let binary: &PipelineBinary = info.object(|info| &info.pipeline_binary);
    let bytes = stored::write(device, binary.digest, &binary.contents);
    write_key(key, binary.digest);
    // SAFETY: VUID-vkGetPipelineBinaryDataKHR-pPipelineBinaryData-parameter.
    let status = unsafe { write_blob(&bytes, size, data) };
    **size = bytes.len();
    if status == vk::Result::INCOMPLETE { newer::ERROR_NOT_ENOUGH_SPACE_KHR } else { status }
}

fn release(
    _: &Device,
    info: &In<newer::ReleaseCapturedPipelineDataInfoKHR>,
    _: Allocator,
) -> vk::Result {
    *info.object::<Pipeline>(|info| &info.pipeline).captured.lock() = Vec::new();
    vk::Result::SUCCESS
}

entry_points! {
    extension("VK_KHR_pipeline_binary") {
        PFN_vkCreatePipelineBinariesKHR => create,
        PFN_vkDestroyPipelineBinaryKHR => destroy::<PipelineBinary>,
        PFN_vkGetPipelineBinaryDataKHR => get_data,
        PFN_vkGetPipelineKeyKHR => get_key,
        PFN_vkReleaseCapturedPipelineDataKHR => release,
    }
}
