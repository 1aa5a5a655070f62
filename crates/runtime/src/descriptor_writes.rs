//! The descriptors of a write or of an update template. Pointers of the other kinds may dangle.

use std::ffi::c_void;

use ash::vk::{self, *};

use crate::In;
use crate::input::slice;

/// The one array of a `VkWriteDescriptorSet` that its descriptor type selects.
pub enum DescriptorWrites<'a> {
    /// Which of the two handles in each element is valid depends on the type and the layout.
    Images(&'a [In<DescriptorImageInfo>]),
    Buffers(&'a [In<DescriptorBufferInfo>]),
    TexelBuffers(&'a [In<BufferView>]),
    Structures(&'a [In<AccelerationStructureKHR>]),
    /// The contents of an inline uniform block.
    Bytes(&'a [u8]),
}

impl DescriptorWrites<'_> {
    /// # Safety
    /// Of the three arrays, the one that `kind` selects has `count` valid elements.
    #[inline]
    unsafe fn select(
        kind: DescriptorType,
        [images, buffers, views]: [*const c_void; 3],
        count: usize,
    ) -> Self {
        use vk::DescriptorType as T;
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                T::UNIFORM_TEXEL_BUFFER | T::STORAGE_TEXEL_BUFFER => {
                    Self::TexelBuffers(slice(views.cast(), count))
                }
                T::UNIFORM_BUFFER
                | T::STORAGE_BUFFER
                | T::UNIFORM_BUFFER_DYNAMIC
                | T::STORAGE_BUFFER_DYNAMIC => Self::Buffers(slice(buffers.cast(), count)),
                _ => Self::Images(slice(images.cast(), count)),
            }
        }
    }

    /// One element, as an update template finds it; for an inline uniform block, four bytes.
    ///
    /// # Safety
    /// `element` points to a valid element of the type that `kind` selects.
    pub unsafe fn one(kind: DescriptorType, element: *const c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                DescriptorType::INLINE_UNIFORM_BLOCK => Self::Bytes(slice(element.cast(), 4)),
                DescriptorType::ACCELERATION_STRUCTURE_KHR => {
                    Self::Structures(slice(element.cast(), 1))
                }
                _ => Self::select(kind, [element; 3], 1),
            }
        }
    }
}

impl In<WriteDescriptorSet<'_>> {
    #[inline]
    pub fn descriptors(&self) -> DescriptorWrites<'_> {
        if self.descriptor_type == DescriptorType::INLINE_UNIFORM_BLOCK {
            let block = self.find::<WriteDescriptorSetInlineUniformBlock>();
            return DescriptorWrites::Bytes(block.map_or(&[], |block| block.data()));
        }
        if self.descriptor_type == DescriptorType::ACCELERATION_STRUCTURE_KHR {
            let given = self.find::<WriteDescriptorSetAccelerationStructureKHR>();
            let handles = given
                .expect("VUID-VkWriteDescriptorSet-descriptorType-02382")
                .p_acceleration_structures;
            // SAFETY: the same rule gives the array as many elements as the write has.
            return DescriptorWrites::Structures(unsafe {
                slice(handles.cast(), self.descriptor_count as usize)
            });
        }
        let arrays =
            [self.p_image_info.cast(), self.p_buffer_info.cast(), self.p_texel_buffer_view.cast()];
        // SAFETY: valid usage requires the array that goes with the descriptor type.
        unsafe {
            DescriptorWrites::select(self.descriptor_type, arrays, self.descriptor_count as usize)
        }
    }
}
