//! How each C parameter and result of a command becomes a Rust one. See the crate's table.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use ash::vk::{self, Handle};

use crate::input::slice;
use crate::private_data::PrivateData;
use crate::{Allocator, Enumeration, Exclusive, In, Object, Out, OutBytes, Owned, Ref, Reply};

/// What earlier parameters of a call say about later ones.
#[derive(Default)]
pub struct Lengths {
    count: usize,
    capacity: *mut u32,
}

/// A parameter of an entry point.
pub trait Param {
    type Raw: Copy;

    /// The same type, borrowing for `'call`.
    type Lent<'call>;

    /// The type of the handle, if the parameter is one.
    const HANDLE: vk::ObjectType = vk::ObjectType::UNKNOWN;

    /// # Safety
    /// `raw` meets the valid-usage rules of the command, and the result does not outlive the call.
    unsafe fn from_raw(raw: Self::Raw, lengths: &mut Lengths) -> Self;

    /// Tells the object that its command has panicked.
    ///
    /// # Safety
    /// As for `from_raw`.
    unsafe fn poison(_raw: Self::Raw) {}

    /// Tells the object which of its commands is about to run.
    ///
    /// # Safety
    /// As for `from_raw`.
    unsafe fn announce(_raw: Self::Raw, _command: &str) {}
}

macro_rules! first_type {
    ($first:ty $(, $other:ty)?) => {
        $first
    };
}

/// Implements [`Param`] by one expression, which rests on the safety contract of `from_raw`. A type
/// that borrows gives its [`Param::Lent`] after `as`.
macro_rules! params {
    ($([$($generics:tt)*] $type:ty $(as $lent:ty)?: $raw:ty = |$value:pat_param, $lengths:pat_param| $body:expr;)*) => {$(
        impl<$($generics)*> Param for $type {
            type Raw = $raw;
            type Lent<'call> = first_type!($($lent,)? $type);

            #[inline]
            #[allow(unused_unsafe)]
            unsafe fn from_raw($value: $raw, $lengths: &mut Lengths) -> Self {
                // SAFETY: the caller promises valid usage, which is what each conversion assumes.
                unsafe { $body }
            }
        }
    )*};
}

/// The length of the arrays that follow it among the parameters.
pub struct Count<T = u32>(PhantomData<T>);

/// The in-and-out count of the [`Enumeration`] that follows it.
pub struct Capacity(());

/// A parameter that is passed on as it is.
pub struct Raw<T>(pub T);

/// An element of an array parameter, with its C type.
pub trait Element {
    type Raw;
}

impl<T> Element for In<T> {
    type Raw = T;
}

impl Element for u8 {
    type Raw = c_void;
}

params! {
    [T: Copy] Raw<T>: T = |raw, _| Raw(raw);
    [] Count<u32>: u32 = |raw, lengths| { lengths.count = raw as usize; Count(PhantomData) };
    [] Count<u64>: u64 = |raw, lengths| { lengths.count = raw as usize; Count(PhantomData) };
    [] Count<usize>: usize = |raw, lengths| { lengths.count = raw; Count(PhantomData) };
    [] Capacity: *mut u32 = |raw, lengths| { lengths.capacity = raw; Capacity(()) };
    [] bool: vk::Bool32 = |raw, _| raw != 0;
    [] &PrivateData as &'call PrivateData: u64 = |raw, _| crate::object::private_data(raw);
    [] Allocator: *const vk::AllocationCallbacks<'static> = |raw, _| Allocator::new(raw.as_ref());
    [] Option<&CStr> as Option<&'call CStr>: *const c_char = |raw, _| (!raw.is_null()).then(|| CStr::from_ptr(raw));
    [T: 'static] &In<T> as &'call In<T>: *const T = |raw, _| In::new(&*raw);
    [T: 'static] Option<&In<T>> as Option<&'call In<T>>: *const T =
        |raw, _| raw.as_ref().map(|value| In::new(value));
    [T: Element + 'static] &[T] as &'call [T]: *const T::Raw =
        |raw, lengths| slice(raw.cast(), lengths.count);
    [T: 'static] Out<'_, T> as Out<'call, T>: *mut T = |raw, _| Out(&mut *raw.cast());
    [T: 'static] &mut Reply<T> as &'call mut Reply<T>: *mut T = |raw, _| &mut *raw.cast();
    [T: 'static] Option<&mut Reply<T>> as Option<&'call mut Reply<T>>: *mut T = |raw, _| raw.cast::<Reply<T>>().as_mut();
    [T: 'static] &mut [MaybeUninit<T>] as &'call mut [MaybeUninit<T>]: *mut T =
        |raw, lengths| places(raw, lengths.count);
    [] OutBytes<'_> as OutBytes<'call>: *mut c_void =
        |raw, lengths| OutBytes::new(raw, lengths.count);
    [T: 'static] Enumeration<'_, T> as Enumeration<'call, T>: *mut T = |raw, lengths| Enumeration {
        room: (!raw.is_null()).then(|| places(raw, *lengths.capacity as usize)),
        count: &mut *lengths.capacity.cast(),
    };
}

/// # Safety
/// `count` is zero, or `pointer` has room for `count` elements that are ours for `'a`.
pub(crate) unsafe fn places<'a, T>(pointer: *mut T, count: usize) -> &'a mut [MaybeUninit<T>] {
    if count == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(pointer.cast(), count) }
}

macro_rules! handle_params {
    ($($type:ty as $lent:ty = |$handle:ident| $body:expr;)*) => {$(
        impl<T: Object> Param for $type {
            type Raw = T::Handle;
            type Lent<'call> = $lent;
            const HANDLE: vk::ObjectType = T::Handle::TYPE;

            #[inline]
            unsafe fn from_raw($handle: T::Handle, _: &mut Lengths) -> Self {
                // SAFETY: a valid handle is one of ours, and alive throughout the call. Only a
                // command that destroys the object takes it as `Owned`.
                unsafe { $body }
            }

            unsafe fn poison(handle: T::Handle) {
                // SAFETY: as above; an object that the command owned is gone, so it is left alone.
                if !std::mem::needs_drop::<Self>() && let Some(object) = unsafe { Ref::<T>::from_handle(handle) } {
                    object.get().poison();
                }
            }
        }
    )*};
}

const NULL: &str = "a required handle is null";

handle_params! {
    Ref<'_, T> as Ref<'call, T> = |handle| Ref::<T>::from_handle(handle).expect(NULL);
    &T as &'call T = |handle| Ref::<T>::from_handle(handle).expect(NULL).get();
    Option<&T> as Option<&'call T> = |handle| Ref::<T>::from_handle(handle).map(|it| it.get());
    Option<Owned<T>> as Self = |handle| Owned::from_handle(handle);
}

impl<T: Exclusive> Param for &mut T {
    type Raw = T::Handle;
    type Lent<'call> = &'call mut T;
    const HANDLE: vk::ObjectType = T::Handle::TYPE;

    #[inline]
    unsafe fn from_raw(handle: T::Handle, _: &mut Lengths) -> Self {
        // SAFETY: the handle is valid, and `Exclusive` says that it is externally synchronised.
        unsafe { Ref::from_handle(handle).expect(NULL).into_mut() }
    }

    unsafe fn poison(handle: T::Handle) {
        // SAFETY: our contract is the same.
        unsafe { <&T>::poison(handle) }
    }

    unsafe fn announce(handle: T::Handle, command: &str) {
        // SAFETY: our contract is that of `from_raw`, and private data lies outside the object.
        scoria_host::guard::guarded(|| unsafe {
            let object = Self::from_raw(handle, &mut Lengths::default());
            object.announce(crate::object::private_data(handle.as_raw()), command);
        });
    }
}

macro_rules! plain {
    (values: $($value:ty),*; elements: $($element:ty),*) => {
        params! { $([] $value: $value = |raw, _| raw;)* }
        $(impl Element for $element { type Raw = $element; })*
    };
}

plain! {
    values: u32, i32, u64, usize, f32, vk::CommandBufferResetFlags, vk::CommandPoolResetFlags,
        vk::CommandPoolTrimFlags, vk::DependencyFlags, vk::DescriptorPoolResetFlags, vk::Filter,
        vk::Format, vk::ImageAspectFlags, vk::ImageCreateFlags, vk::ImageLayout, vk::ImageTiling,
        vk::ImageType, vk::ImageUsageFlags, vk::IndexType, vk::MemoryMapFlags,
        vk::PipelineBindPoint, vk::PipelineStageFlags, vk::PipelineStageFlags2,
        vk::QueryControlFlags, vk::QueryResultFlags, vk::SampleCountFlags, vk::ShaderStageFlags,
        vk::StencilFaceFlags, vk::SubpassContents, crate::newer::AddressCommandFlagsKHR;
    elements: u32, u64, vk::ColorBlendEquationEXT, vk::ColorComponentFlags, vk::BufferCopy, vk::BufferImageCopy, vk::ClearAttachment, vk::ClearRect,
        vk::ImageBlit, vk::ImageCopy, vk::ImageResolve, vk::ImageSubresourceRange, vk::Rect2D,
        vk::Viewport
}

/// The result of an entry point.
pub trait Return {
    type Raw;

    /// What the application gets if the command panicked.
    const PANICKED: Self::Raw;

    fn into_raw(self) -> Self::Raw;
}

macro_rules! returns {
    ($([$($generics:tt)*] $type:ty: $raw:ty = |$value:pat_param| $body:expr, else $panicked:expr;)*) => {$(
        impl<$($generics)*> Return for $type {
            type Raw = $raw;
            const PANICKED: $raw = $panicked;

            #[inline]
            fn into_raw(self) -> $raw {
                let $value = self;
                $body
            }
        }
    )*};
}

const UNKNOWN: vk::Result = vk::Result::ERROR_UNKNOWN;

returns! {
    [] (): () = |()| (), else ();
    [] bool: vk::Bool32 = |value| value.into(), else vk::FALSE;
    [] u32: u32 = |value| value, else 0;
    [] u64: u64 = |value| value, else 0;
    [] vk::PFN_vkVoidFunction: vk::PFN_vkVoidFunction = |function| function, else None;
    [] vk::Result: vk::Result = |result| result, else UNKNOWN;
    [E: Into<vk::Result>] Result<(), E>: vk::Result =
        |result| result.map_or_else(E::into, |()| vk::Result::SUCCESS), else UNKNOWN;
    [E: Into<vk::Result>] Result<vk::Result, E>: vk::Result =
        |result| result.unwrap_or_else(E::into), else UNKNOWN;
}
