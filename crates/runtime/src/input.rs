//! Structures that come from the application.

use std::ffi::c_void;
use std::ops::Deref;

use ash::vk::{self, Handle, TaggedStructure};

use crate::{Object, Ref};

/// A value that meets Vulkan's valid-usage rules: its pointers, handles and `pNext` chain may be
/// followed. Pointer fields have methods of the same name without the `p_`.
#[repr(transparent)]
pub struct In<T>(pub(crate) T);

impl<T> In<T> {
    /// # Safety
    /// `value` meets the valid-usage rules of its type while the result lives.
    pub unsafe fn new(value: &T) -> &Self {
        // SAFETY: `In` is transparent.
        unsafe { &*std::ptr::from_ref(value).cast() }
    }

    /// A field, which is as valid as the whole. One that the specification says to ignore in some
    /// cases is asked for only in the others.
    #[inline(always)]
    pub fn field<U>(&self, field: impl FnOnce(&T) -> &U) -> &In<U> {
        let field = field(&self.0);
        let offset = std::ptr::from_ref(field).addr().wrapping_sub(std::ptr::from_ref(self).addr());
        assert!(offset < size_of::<T>(), "the value is no part of the structure");
        // SAFETY: valid usage of a structure includes that of its fields.
        unsafe { In::new(field) }
    }

    /// The object behind a handle field that may not be null.
    pub fn object<O: Object>(&self, field: impl FnOnce(&T) -> &O::Handle) -> &O {
        self.field(field).get()
    }

    /// The object behind a handle field that may be null.
    pub fn optional<O: Object>(&self, field: impl FnOnce(&T) -> &O::Handle) -> Option<&O> {
        self.field(field).try_get()
    }
}

impl<H: Handle + Copy> In<H> {
    fn try_ref<O: Object<Handle = H>>(&self) -> Option<Ref<'_, O>> {
        // SAFETY: a valid handle is null, or one of ours that is alive as long as `self` is valid.
        unsafe { Ref::from_handle(self.0) }
    }

    pub fn to_ref<O: Object<Handle = H>>(&self) -> Ref<'_, O> {
        self.try_ref().expect("a required handle is null")
    }

    pub fn try_get<O: Object<Handle = H>>(&self) -> Option<&O> {
        self.try_ref().map(|object| object.get())
    }

    pub fn get<O: Object<Handle = H>>(&self) -> &O {
        self.to_ref().get()
    }
}

impl<T: TaggedStructure> In<T> {
    /// The structure of type `U` in the `pNext` chain.
    pub fn find<U: TaggedStructure>(&self) -> Option<&In<U>> {
        // SAFETY: the structure's `sType` says that it is a `U`.
        self.find_raw(U::STRUCTURE_TYPE).map(|found| unsafe { &*found.cast() })
    }

    /// The address of the structure of the given type in the `pNext` chain.
    pub fn find_raw(&self, s_type: vk::StructureType) -> Option<*const c_void> {
        // SAFETY: a tagged structure starts with a header, and a valid one has a valid chain.
        unsafe { find_in_chain(std::ptr::from_ref(self).cast(), s_type) }.map(|p| p.cast_const())
    }
}

impl<T> Deref for In<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// # Safety
/// `head` points to a structure with a valid `pNext` chain.
pub(crate) unsafe fn find_in_chain(
    head: *const vk::BaseOutStructure,
    s_type: vk::StructureType,
) -> Option<*mut c_void> {
    // SAFETY: the caller's promise; each link starts with a header, whatever its type.
    unsafe {
        let mut link = (*head).p_next;
        while !link.is_null() && (*link).s_type != s_type {
            link = (*link).p_next;
        }
        (!link.is_null()).then_some(link.cast())
    }
}

/// A C array as a slice. With no elements, or where it is optional, the pointer may be null.
///
/// # Safety
/// `pointer` is null, or `count` is zero, or there are `count` elements that last for `'a`.
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize) -> &'a [T] {
    if pointer.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(pointer, count) }
}
