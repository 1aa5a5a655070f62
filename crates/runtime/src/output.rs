//! Results that go to the application. Its memory is uninitialised, so it is written, never read.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use ash::vk::{self, Handle, TaggedStructure};

use crate::input::find_in_chain;
use crate::{Object, Owned};

/// A place for one result.
pub struct Out<'a, T>(pub(crate) &'a mut MaybeUninit<T>);

impl<T> Out<'_, T> {
    pub fn write(self, value: T) {
        self.0.write(value);
    }
}

/// Places for as many results as the preceding [`Count`](crate::Count) says.
pub type OutArray<'a, T> = &'a mut [MaybeUninit<T>];

/// Room for results that lie a stride apart. The bytes between them stay the application's, whose
/// other threads may be using them, so there is no reference to the whole.
pub struct OutBytes<'a>(*mut u8, usize, PhantomData<&'a mut [u8]>);

impl OutBytes<'_> {
    /// # Safety
    /// `start` has room for `size` bytes while the result lives.
    pub(crate) unsafe fn new(start: *mut c_void, size: usize) -> Self {
        OutBytes(start.cast(), size, PhantomData)
    }

    pub fn size(&self) -> usize {
        self.1
    }

    #[inline]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset <= self.1 && bytes.len() <= self.1 - offset, "a result has no room");
        // SAFETY: the promise made to `new`, and the check above.
        unsafe { self.0.add(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
}

/// Makes an object for each place and writes its handle there. If one fails, those made so far are
/// destroyed and every place gets the null handle, as `vkAllocate*` requires.
pub fn write_all_or_none<T: Object, E>(
    places: OutArray<T::Handle>,
    make: impl FnMut(usize) -> Result<Owned<T>, E>,
) -> Result<Vec<Owned<T>>, E> {
    places.fill(MaybeUninit::new(T::Handle::from_raw(0)));
    let objects: Vec<_> = (0..places.len()).map(make).collect::<Result<_, E>>()?;
    for (place, object) in places.iter_mut().zip(&objects) {
        place.write(object.handle());
    }
    Ok(objects)
}

/// The two-call protocol for bytes: with no `data`, reports the size. Bytes that do not all fit are
/// of no use, so none is written then.
///
/// # Safety
/// `data` is null, or has room for `size` bytes.
pub unsafe fn write_blob(blob: &[u8], size: &mut usize, data: *mut c_void) -> vk::Result {
    if !data.is_null() {
        if *size < blob.len() {
            *size = 0;
            return vk::Result::INCOMPLETE;
        }
        // SAFETY: the caller's promise, and the check above.
        unsafe { data.cast::<u8>().copy_from_nonoverlapping(blob.as_ptr(), blob.len()) };
    }
    *size = blob.len();
    vk::Result::SUCCESS
}

/// A result with a `pNext` chain. Assign its fields one by one, so that the chain stays whole.
#[repr(transparent)]
pub struct Reply<T>(T);

impl<T: TaggedStructure> Reply<T> {
    /// # Safety
    /// The `pNext` chain of `value` is valid while the result lives.
    pub unsafe fn new(value: &mut T) -> &mut Self {
        // SAFETY: `Reply` is transparent.
        unsafe { &mut *std::ptr::from_mut(value).cast() }
    }

    /// The structure of type `U` in the `pNext` chain.
    pub fn find<U: TaggedStructure>(&mut self) -> Option<&mut U> {
        // SAFETY: the structure's `sType` says that it is a `U`.
        self.find_raw(U::STRUCTURE_TYPE).map(|found| unsafe { &mut *found.cast() })
    }

    /// The address of the structure of the given type in the `pNext` chain.
    pub fn find_raw(&mut self, s_type: vk::StructureType) -> Option<*mut c_void> {
        // SAFETY: a tagged structure starts with a header, and a valid one has a valid chain.
        unsafe { find_in_chain(std::ptr::from_ref(self).cast(), s_type) }
    }
}

impl<T> Deref for Reply<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Reply<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Vulkan's two-call enumeration: first the count, then as many elements as there is room for.
pub struct Enumeration<'a, T> {
    pub(crate) count: &'a mut MaybeUninit<u32>,
    pub(crate) room: Option<&'a mut [MaybeUninit<T>]>,
}

impl<'a, T> Enumeration<'a, T> {
    /// For a count and an array that are fields of a structure.
    ///
    /// # Safety
    /// `array` is null, or has room for `count` elements that are ours for `'a`.
    pub unsafe fn new(count: &'a mut u32, array: *mut T) -> Self {
        // SAFETY: the caller's promise; only a whole number is ever written to the count.
        unsafe {
            let room = (!array.is_null()).then(|| crate::param::places(array, *count as usize));
            Enumeration { room, count: &mut *std::ptr::from_mut(count).cast() }
        }
    }

    /// Returns `SUCCESS`, or `INCOMPLETE` if some items did not fit.
    pub fn fill(self, items: impl IntoIterator<Item = T>) -> vk::Result {
        self.each(items, |place, item| {
            place.write(item);
        })
    }

    /// As [`fill`](Self::fill), for elements with a `pNext` chain.
    pub fn fill_with<I>(
        self,
        items: impl IntoIterator<Item = I>,
        mut write: impl FnMut(&mut Reply<T>, I),
    ) -> vk::Result
    where
        T: TaggedStructure,
    {
        // SAFETY: the application sets `sType` and `pNext` in each element; `Reply` is transparent.
        self.each(items, |place, item| write(unsafe { &mut *place.as_mut_ptr().cast() }, item))
    }

    fn each<I>(
        self,
        items: impl IntoIterator<Item = I>,
        mut write: impl FnMut(&mut MaybeUninit<T>, I),
    ) -> vk::Result {
        let mut items = items.into_iter();
        let written = match self.room {
            Some(room) => room.iter_mut().zip(&mut items).map(|(p, item)| write(p, item)).count(),
            None => items.by_ref().count(),
        };
        self.count.write(written as u32);
        if items.next().is_some() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enumerate(room: Option<usize>) -> (vk::Result, u32) {
        let mut count = MaybeUninit::new(99);
        let mut places = [MaybeUninit::uninit(); 8];
        let room = room.map(|n| &mut places[..n]);
        let result = Enumeration { count: &mut count, room }.fill([1, 2, 3]);
        // SAFETY: initialised above.
        (result, unsafe { count.assume_init() })
    }

    #[test]
    fn enumeration_counts_then_fills_what_fits() {
        assert_eq!(enumerate(None), (vk::Result::SUCCESS, 3));
        assert_eq!(enumerate(Some(0)), (vk::Result::INCOMPLETE, 0));
        assert_eq!(enumerate(Some(2)), (vk::Result::INCOMPLETE, 2));
        assert_eq!(enumerate(Some(3)), (vk::Result::SUCCESS, 3));
        assert_eq!(enumerate(Some(8)), (vk::Result::SUCCESS, 3));
    }
}
