//! Objects and their handles. A handle is the address of a [`Slot`], so there is no handle map.
//!
//! A command only borrows the objects that it is given, and the borrow ends when it returns. What
//! must last longer, such as a framebuffer's attachments, is shared through an `Arc`. So nothing in
//! the driver can reach an object after the application has destroyed it.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use ash::vk::{self, Handle};

use crate::Allocator;
use crate::private_data::PrivateData;

/// A driver type that stands behind a Vulkan handle. Any thread may use or destroy it.
pub trait Object: Sized + Send + Sync + 'static {
    type Handle: Handle + Copy;

    /// Called when a command that was dispatched on this object has panicked.
    fn poison(&self) {}
}

/// An object that entry points may take as `&mut`. Any other changes through locks or atomics.
///
/// # Safety
/// Vulkan requires external synchronisation of the handle in every command that has it as a
/// parameter (`externsync="true"` in `vk.xml`).
pub unsafe trait Exclusive: Object {
    /// Called before a command that is dispatched on this object, by its
    /// [announcing](crate::Entry::announcing) form.
    fn announce(&mut self, _own: &PrivateData, _command: &str) {}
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

/// An object that a command was given, for when the command needs its handle too.
pub struct Ref<'call, T>(NonNull<Slot<T>>, PhantomData<&'call T>);

impl<'call, T: Object> Ref<'call, T> {
    /// The object behind `handle`, or `None` for the null handle.
    ///
    /// # Safety
    /// `handle` is null, or came from an [`Owned<T>`] that lives throughout `'call`. Meanwhile
    /// nothing but the result makes a `&mut` to the object.
    pub unsafe fn from_handle(handle: T::Handle) -> Option<Self> {
        let slot =
            NonNull::new(ptr::with_exposed_provenance_mut::<Slot<T>>(handle.as_raw() as usize))?;
        // SAFETY: the caller's promise.
        let tag = unsafe { (*slot.as_ptr()).tag };
        debug_assert_eq!(tag, T::Handle::TYPE, "handle of another type");
        Some(Self(slot, PhantomData))
    }

    pub fn handle(&self) -> T::Handle {
        handle_of(self.0)
    }

    pub fn get(&self) -> &'call T {
        // SAFETY: the promise made to `from_handle`.
        unsafe { &(*self.0.as_ptr()).value }
    }

    /// # Safety
    /// The command that was given the object has it externally synchronised, and makes no other
    /// use of it while the result is in use.
    pub unsafe fn into_mut(self) -> &'call mut T {
        // SAFETY: the caller's promise.
        unsafe { &mut (*self.0.as_ptr()).value }
    }
}

fn handle_of<T: Object>(slot: NonNull<Slot<T>>) -> T::Handle {
    T::Handle::from_raw(slot.as_ptr().expose_provenance() as u64)
}

/// An object in memory from an [`Allocator`]. Dropping it destroys the object.
pub struct Owned<T>(NonNull<Slot<T>>);

// SAFETY: an `Owned` is a box.
unsafe impl<T: Send> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Owned<T> {}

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
        Ok(Self(slot))
    }

    /// Takes an object back from the application.
    ///
    /// # Safety
    /// `handle` is null or came from [`Owned::into_handle`], and is not used again.
    pub unsafe fn from_handle(handle: T::Handle) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ref::from_handle(handle) }.map(|object| Self(object.0))
    }

    /// Gives the object to the application.
    pub fn into_handle(self) -> T::Handle {
        std::mem::ManuallyDrop::new(self).handle()
    }

    pub fn handle(&self) -> T::Handle {
        handle_of(self.0)
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: we own the object. A command has it as `&mut` only while Vulkan keeps every other
        // command from it and from its owner, as it does a command buffer's pool.
        unsafe { &(*self.0.as_ptr()).value }
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we are borrowed exclusively, and Vulkan lets no command use an object while its
        // owner is reset or destroyed.
        unsafe { &mut (*self.0.as_ptr()).value }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let slot = self.0;
        // SAFETY: we own the slot, which `new` took from the allocator that it holds.
        unsafe {
            let allocator = slot.as_ref().allocator;
            slot.drop_in_place();
            allocator.free(slot);
        }
    }
}
