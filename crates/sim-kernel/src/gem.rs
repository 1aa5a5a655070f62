//! Buffer objects: their heaps, their CPU offsets and their GPU mappings.

use std::ops::Range;
use std::sync::Arc;

use scoria_sim_mem::{Mapping, PAGE_SIZE, Pages, Permissions, translated_bits};
use scoria_uapi::amdgpu::{self, GemCreate, GemMetadata, GemMmap, GemVa};
use scoria_uapi::{Errno, Union, drm};

use crate::handles::Handles;
use crate::record::{HIGH_HALF_START, LOW_HALF_END, RESERVED_ADDRESSES};
use crate::user::User;
use crate::{File, require};

const GDS_SIZE: u64 = 64 << 10;
const ON_CHIP_DOMAINS: u64 =
    amdgpu::GEM_DOMAIN_GDS | amdgpu::GEM_DOMAIN_GWS | amdgpu::GEM_DOMAIN_OA;
const DOMAINS: u64 =
    amdgpu::GEM_DOMAIN_CPU | amdgpu::GEM_DOMAIN_GTT | amdgpu::GEM_DOMAIN_VRAM | ON_CHIP_DOMAINS;
const CREATE_FLAGS: u64 = amdgpu::GEM_CREATE_CPU_ACCESS_REQUIRED
    | amdgpu::GEM_CREATE_NO_CPU_ACCESS
    | amdgpu::GEM_CREATE_CPU_GTT_USWC
    | amdgpu::GEM_CREATE_VRAM_CLEARED
    | amdgpu::GEM_CREATE_VM_ALWAYS_VALID
    | amdgpu::GEM_CREATE_EXPLICIT_SYNC
    | amdgpu::GEM_CREATE_DISCARDABLE;
const MAPPING_FLAGS: u32 = amdgpu::VM_DELAY_UPDATE
    | amdgpu::VM_PAGE_READABLE
    | amdgpu::VM_PAGE_WRITEABLE
    | amdgpu::VM_PAGE_EXECUTABLE
    | amdgpu::VM_MTYPE_MASK
    | amdgpu::VM_PAGE_NOALLOC;
const SPARSE_FLAGS: u32 = amdgpu::VM_DELAY_UPDATE | amdgpu::VM_PAGE_PRT;

#[derive(Clone, Copy)]
enum Heap {
    VisibleVram,
    HiddenVram,
    Gtt,
    /// GDS, GWS or OA. Shaders reach these by instructions of their own, but Linux lets them be
    /// mapped like any buffer, and RADV does so.
    OnChip,
}

struct Buffer {
    pages: Arc<Pages>,
    heap: Heap,
    mappable: bool,
    /// Every range in which it may still be mapped for the GPU.
    ranges: Vec<Range<u64>>,
    metadata: Option<Box<GemMetadata>>,
}

#[derive(Default)]
pub(crate) struct Buffers {
    handles: Handles<Buffer>,
    /// Bytes in use, by [`Heap`].
    used: [u64; 4],
}

impl Buffers {
    pub fn pages(&self, handle: u32) -> Result<&Arc<Pages>, Errno> {
        self.handles.get(handle).map(|buffer| &buffer.pages).ok_or(Errno::ENOENT)
    }

    fn vram_used(&self) -> u64 {
        self.used[Heap::VisibleVram as usize] + self.used[Heap::HiddenVram as usize]
    }
}

impl File {
    pub(crate) fn heaps(&self) -> amdgpu::MemoryInfo {
        let (record, buffers) = (self.options.record, self.buffers.lock());
        let heap = |size, heap_usage| amdgpu::HeapInfo {
            total_heap_size: size,
            usable_heap_size: size,
            heap_usage,
            max_allocation: size / 4 * 3,
        };
        amdgpu::MemoryInfo {
            vram: heap(record.vram, buffers.vram_used()),
            cpu_accessible_vram: heap(
                record.visible_vram,
                buffers.used[Heap::VisibleVram as usize],
            ),
            gtt: heap(record.gtt, buffers.used[Heap::Gtt as usize]),
        }
    }

    pub(crate) fn create_buffer(&self, request: &mut GemCreate, _: User) -> Result<(), Errno> {
        require(
            request.domain_flags & !CREATE_FLAGS == 0
                && request.domains & !DOMAINS == 0
                && request.bo_size != 0,
        )?;
        let always_resident = request.domain_flags & amdgpu::GEM_CREATE_VM_ALWAYS_VALID != 0;
        let is_on_chip = request.domains & ON_CHIP_DOMAINS != 0;
        require(!(is_on_chip && always_resident))?;
        let size = request.bo_size.checked_next_multiple_of(PAGE_SIZE).ok_or(Errno::ENOMEM)?;
        let mut buffers = self.buffers.lock();
        let heap = match is_on_chip {
            true => (request.bo_size <= GDS_SIZE).then_some(Heap::OnChip),
            false => self.place(&buffers, request, size),
        };
        let heap = heap.ok_or(Errno::ENOMEM)?;
        let pages = self.pool.allocate(size, always_resident).map_err(|_| Errno::ENOMEM)?;
        buffers.used[heap as usize] += size;
        let mappable = !is_on_chip && request.domain_flags & amdgpu::GEM_CREATE_NO_CPU_ACCESS == 0;
        let handle = buffers.handles.insert(Buffer {
            pages,
            heap,
            mappable,
            ranges: Vec::new(),
            metadata: None,
        });
        *request = GemCreate::default();
        request.set_reply(handle);
        Ok(())
    }

    /// Falls back as Linux does, to hidden VRAM and then to GTT. Nothing is evicted to make room.
    fn place(&self, buffers: &Buffers, request: &GemCreate, size: u64) -> Option<Heap> {
        let record = self.options.record;
        let fits = |heap: Heap, limit: u64| size <= limit - buffers.used[heap as usize];
        if request.domains & amdgpu::GEM_DOMAIN_VRAM != 0
            && size <= record.vram - buffers.vram_used()
        {
            let for_cpu = request.domain_flags & amdgpu::GEM_CREATE_CPU_ACCESS_REQUIRED != 0;
            let visible = for_cpu && fits(Heap::VisibleVram, record.visible_vram);
            return Some(if visible { Heap::VisibleVram } else { Heap::HiddenVram });
        }
        fits(Heap::Gtt, record.gtt).then_some(Heap::Gtt)
    }

    /// Linux keeps a closed buffer's contents while a CPU mapping of it remains; ours turn to zeros.
    pub(crate) fn close_buffer(&self, request: &mut drm::GemClose, _: User) -> Result<(), Errno> {
        let mut buffers = self.buffers.lock();
        let buffer = buffers.handles.remove(request.handle).ok_or(Errno::EINVAL)?;
        buffers.used[buffer.heap as usize] -= buffer.pages.size();
        for range in buffer.ranges {
            self.space.clear(range, Some(&buffer.pages));
        }
        Ok(())
    }

    pub(crate) fn buffer_mmap_offset(&self, request: &mut GemMmap, _: User) -> Result<(), Errno> {
        let buffers = self.buffers.lock();
        let buffer = buffers.handles.get(request.handle).ok_or(Errno::ENOENT)?;
        request.set_reply(buffer.mappable.then(|| buffer.pages.offset()).ok_or(Errno::EPERM)?);
        Ok(())
    }

    pub(crate) fn buffer_metadata(&self, request: &mut GemMetadata, _: User) -> Result<(), Errno> {
        let mut buffers = self.buffers.lock();
        let buffer = buffers.handles.get_mut(request.handle).ok_or(Errno::ENOENT)?;
        match request.op {
            amdgpu::GEM_METADATA_OP_SET_METADATA
                if request.data_size_bytes as usize <= size_of_val(&request.data) =>
            {
                buffer.metadata = Some(Box::new(*request));
            }
            amdgpu::GEM_METADATA_OP_GET_METADATA => {
                let stored = buffer.metadata.as_deref().copied().unwrap_or_default();
                *request = GemMetadata { handle: request.handle, op: request.op, ..stored };
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    pub(crate) fn change_mapping(&self, request: &mut GemVa, _: User) -> Result<(), Errno> {
        let va = translated_bits(request.va_address);
        require(
            request.va_address >= RESERVED_ADDRESSES
                && !(LOW_HALF_END..HIGH_HALF_START).contains(&request.va_address),
        )?;
        require(va.saturating_add(request.map_size) <= (1 << 48) - RESERVED_ADDRESSES)?;
        let is_sparse = request.flags & amdgpu::VM_PAGE_PRT != 0;
        require(request.flags & !if is_sparse { SPARSE_FLAGS } else { MAPPING_FLAGS } == 0)?;
        require((va | request.offset_in_bo | request.map_size).is_multiple_of(PAGE_SIZE))?;
        let range = va..va + request.map_size;

        let mut buffers = self.buffers.lock();
        let buffer = match is_sparse || request.operation == amdgpu::VA_OP_CLEAR {
            true => None,
            false => Some(buffers.handles.get_mut(request.handle).ok_or(Errno::ENOENT)?),
        };
        match (request.operation, buffer) {
            (amdgpu::VA_OP_MAP, buffer) => self.map(request, range, buffer),
            (amdgpu::VA_OP_REPLACE, buffer) => {
                self.space.clear(range.clone(), None);
                self.map(request, range, buffer)
            }
            (amdgpu::VA_OP_CLEAR | amdgpu::VA_OP_UNMAP, None) => {
                self.space.clear(range, None);
                Ok(())
            }
            (amdgpu::VA_OP_UNMAP, Some(buffer)) => {
                if !self.space.unmap(va, &buffer.pages) {
                    return Err(Errno::ENOENT);
                }
                buffer.ranges.retain(|mapped| *mapped != range);
                Ok(())
            }
            _ => Err(Errno::EINVAL),
        }
    }

    fn map(
        &self,
        request: &GemVa,
        range: Range<u64>,
        buffer: Option<&mut Buffer>,
    ) -> Result<(), Errno> {
        let (va, size) = (range.start, request.map_size);
        let Some(buffer) = buffer else {
            return self.space.map_unbacked(va, size, &self.pool).map_err(|_| Errno::EINVAL);
        };
        let permissions = Permissions {
            read: request.flags & amdgpu::VM_PAGE_READABLE != 0,
            write: request.flags & amdgpu::VM_PAGE_WRITEABLE != 0,
            execute: request.flags & amdgpu::VM_PAGE_EXECUTABLE != 0,
        };
        let pages = buffer.pages.clone();
        self.space
            .map(Mapping { va, size, pages, offset: request.offset_in_bo, permissions })
            .map_err(|_| Errno::EINVAL)?;
        buffer.ranges.push(range);
        Ok(())
    }
}
