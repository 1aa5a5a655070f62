//! Objects and their handles. A handle is the address of a [`Slot`], so there is no handle map.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use ash::vk::{self, Handle};

use crate::Allocator;
use crate::private_data::PrivateData;

/// A driver type that stands behind a Vulkan handle.
pub trait Object: Sized + 'static {
    type Handle: Handle + Copy;

    /// Called when a command that was dispatched on this object has panicked.
    fn poison(&self) {}

    /// Called before a command that is dispatched on this object, by its
    /// [announcing](crate::Entry::announcing) form.
    fn announce(_this: Ref<Self>, _command: &str) {}
}

/// What the loader expects in the first word of a new dispatchable object (`ICD_LOADER_MAGIC`).
const LOADER_MAGIC: usize = 0x01cd_c0de;

#[repr(C)]
struct Slot<T> {
    /// The loader overwrites this with its dispatch table.
    loader_word: UnsafeCell<usize>,
    tag: vk::ObjectType,
    allocator: Allocator,
    private_data: PrivateData,
    /// Last, so that the fields before it lie alike in every kind of object.
    value: T,
}

/// # Safety
/// `handle` is that of an object of any kind, which is alive throughout `'a`.
pub(crate) unsafe fn private_data<'a>(handle: u64) -> &'a PrivateData {
    // SAFETY: the caller's promise, and the layout of a slot.
    unsafe { &(*ptr::with_exposed_provenance::<Slot<()>>(handle as usize)).private_data }
}

/// A pointer to an object that something else owns. Whoever stores one relies on a lifetime rule
/// of Vulkan: a device outlives its children, an image is alive while a view of it is used.
pub struct Ref<T>(NonNull<Slot<T>>);

// SAFETY: a `Ref` gives only shared access.
unsafe impl<T: Sync> Send for Ref<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Ref<T> {}

impl<T: Object> Ref<T> {
    /// The object behind `handle`, or `None` for the null handle.
    ///
    /// # Safety
    /// `handle` is null or came from an [`Owned<T>`] that outlives every use of the result.
    pub unsafe fn from_handle(handle: T::Handle) -> Option<Self> {
        let slot =
            NonNull::new(ptr::with_exposed_provenance_mut::<Slot<T>>(handle.as_raw() as usize))?;
        // SAFETY: the caller's promise.
        let tag = unsafe { (*slot.as_ptr()).tag };
        debug_assert_eq!(tag, T::Handle::TYPE, "handle of another type");
        Some(Self(slot))
    }

    pub fn handle(self) -> T::Handle {
        T::Handle::from_raw(self.0.as_ptr().expose_provenance() as u64)
    }
}

impl<T> Ref<T> {
    /// # Safety
    /// The object is alive, and is not changed, throughout `'a`.
    pub(crate) unsafe fn as_ref<'a>(self) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &(*self.0.as_ptr()).value }
    }

    /// # Safety
    /// The object is alive, and nothing else uses it, throughout `'a`. Vulkan promises this for
    /// the parameters that it calls externally synchronised.
    pub unsafe fn as_mut<'a>(self) -> &'a mut T {
        // SAFETY: the caller's promise.
        unsafe { &mut (*self.0.as_ptr()).value }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: see the type's comment.
        unsafe { self.as_ref() }
    }
}

/// An object in memory from an [`Allocator`]. Dropping it destroys the object.
pub struct Owned<T>(Ref<T>);

// SAFETY: an `Owned` is a box.
unsafe impl<T: Send> Send for Owned<T> {}

impl<T: Object> Owned<T> {
    pub fn new(value: T, allocator: Allocator) -> Result<Self, vk::Result> {
        let tag = T::Handle::TYPE;
        let slot = allocator.allocate(tag)?;
        // SAFETY: the memory is fresh, and sized and aligned for a slot.
        unsafe {
            slot.write(Slot {
                loader_word: LOADER_MAGIC.into(),
                tag,
                allocator,
                private_data: PrivateData::default(),
                value,
            })
        };
        Ok(Self(Ref(slot)))
    }

    /// Takes an object back from the application.
    ///
    /// # Safety
    /// `handle` is null or came from [`Owned::into_handle`], and is not used again.
    pub unsafe fn from_handle(handle: T::Handle) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ref::from_handle(handle) }.map(Self)
    }

    /// Gives the object to the application.
    pub fn into_handle(self) -> T::Handle {
        std::mem::ManuallyDrop::new(self).handle()
    }

    pub fn handle(&self) -> T::Handle {
        self.0.handle()
    }

    pub fn to_ref(&self) -> Ref<T> {
        self.0
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own the object and are borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let slot = self.0.0;
        // SAFETY: we own the slot, which `new` took from the allocator that it holds.
        unsafe {
            let allocator = slot.as_ref().allocator;
            slot.drop_in_place();
            allocator.free(slot);
        }
    }
}
