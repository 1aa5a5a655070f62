//! Buffers that the host can read and write.

use std::marker::PhantomData;

use ash::vk;
use bytemuck::Pod;

use crate::Gpu;

pub struct Buffer<'gpu> {
    pub handle: vk::Buffer,
    /// In bytes.
    pub size: usize,
    mapping: *mut u8,
    gpu: PhantomData<&'gpu Gpu>,
}

impl Gpu {
    /// A coherent, mapped buffer that may be put to any Vulkan 1.0 use, be pointed to, hold a condition or be captured to.
    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Buffer<'_> {
        let buffer = self.blank_buffer(size_of_val(contents));
        buffer.write(contents);
        buffer
    }

    /// The same in the card's own memory, where a program keeps what it draws.
    pub fn local_buffer<T: Pod>(&self, contents: &[T]) -> Buffer<'_> {
        let local = vk::MemoryPropertyFlags::DEVICE_LOCAL;
        let buffer = self.buffer_with(size_of_val(contents), Default::default(), local);
        buffer.write(contents);
        buffer
    }

    /// One in any memory with `size` bytes of anything, which cost nothing until they are touched.
    pub fn blank_buffer(&self, size: usize) -> Buffer<'_> {
        self.buffer_with(size, Default::default(), Default::default())
    }

    /// The same with more uses, in memory with more properties.
    pub fn buffer_with(
        &self,
        size: usize,
        usage: vk::BufferUsageFlags,
        memory: vk::MemoryPropertyFlags,
    ) -> Buffer<'_> {
        let every_use = vk::BufferUsageFlags::from_raw(0x1ff)
            | usage
            | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS
            | vk::BufferUsageFlags::CONDITIONAL_RENDERING_EXT
            | vk::BufferUsageFlags::TRANSFORM_FEEDBACK_BUFFER_EXT;
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(every_use);
        let flags =
            memory | vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory meets the new buffer's requirements, and is bound and mapped once.
        unsafe {
            let handle =
                self.own(self.device.create_buffer(&info, None), ash::Device::destroy_buffer);
            let memory = self.allocate(self.device.get_buffer_memory_requirements(handle), flags);
            self.device.bind_buffer_memory(handle, memory, 0).unwrap();
            let mapping = self
                .device
                .map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
                .unwrap();
            Buffer { handle, size, mapping: mapping.cast(), gpu: PhantomData }
        }
    }

    pub fn address_of(&self, buffer: &Buffer<'_>) -> vk::DeviceAddress {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
        let device = ash::khr::buffer_device_address::Device::new(&self.instance, &self.device);
        // SAFETY: every buffer is made with the usage and the memory for this.
        unsafe { device.get_buffer_device_address(&info) }
    }
}

impl Buffer<'_> {
    pub fn write<T: Pod>(&self, contents: &[T]) {
        self.write_at(0, contents);
    }

    /// `offset` is in bytes.
    pub fn write_at<T: Pod>(&self, offset: usize, contents: &[T]) {
        assert!(offset + size_of_val(contents) <= self.size);
        // SAFETY: the mapping lives as long as the `Gpu`, and has room.
        unsafe {
            self.mapping
                .add(offset)
                .copy_from_nonoverlapping(contents.as_ptr().cast(), size_of_val(contents))
        };
    }

    pub fn read_at<T: Pod>(&self, offset: usize) -> T {
        assert!(offset + size_of::<T>() <= self.size);
        // SAFETY: as in `read`.
        unsafe { self.mapping.add(offset).cast::<T>().read_unaligned() }
    }

    pub fn read<T: Pod>(&self) -> Vec<T> {
        // SAFETY: the mapping lives as long as the `Gpu`, and tests read after waiting for it.
        bytemuck::pod_collect_to_vec(unsafe { std::slice::from_raw_parts(self.mapping, self.size) })
    }
}
