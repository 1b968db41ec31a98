//! Puts closures into the runtime's table of functions. A hook takes its types from the entry that it replaces.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::backend::Backend;

static BACKEND: AtomicPtr<Backend> = AtomicPtr::new(std::ptr::null_mut());

/// Must come before any hook is installed.
pub fn set_backend(backend: &'static Backend) {
    BACKEND.store(std::ptr::from_ref(backend).cast_mut(), Release);
}

/// The latest back end, even if its runtime has shut down.
pub fn backend() -> Option<&'static Backend> {
    // SAFETY: the pointer is null or that of a leaked box.
    unsafe { BACKEND.load(Acquire).as_ref() }
}

/// Replaces each named function of `$api`. The hook gets the back end and the [`Call`].
macro_rules! hook {
    ($api:ident: $($name:ident),+ => |$backend:pat_param, $call:ident| $body:expr) => {$(
        $api.$name = $crate::hooks::table::wrapper(|backend| backend.runtime.api.$name, |$backend, $call| $body);
    )+};
}

/// A C function that runs `hook`. `below` finds the one that it stands for. Neither closure may capture anything.
pub fn wrapper<F: Function>(
    below: impl Fn(&Backend) -> F + Copy,
    hook: impl Fn(&'static Backend, Call<F>) -> F::Output + Copy,
) -> F {
    F::from_closure(move |arguments| {
        // SAFETY: hooks are installed only once there is a back end, and it is never cleared.
        let backend = unsafe { backend().unwrap_unchecked() };
        hook(backend, Call { function: below(backend), arguments })
    })
}

/// A call that the program has made.
pub struct Call<F: Function> {
    pub function: F,
    pub arguments: F::Arguments,
}

impl<F: Function> Call<F> {
    pub fn pass_on(self) -> F::Output {
        // SAFETY: it is the program's own call, made once.
        unsafe { self.function.call(self.arguments) }
    }
}

/// A C function, with its arguments as a tuple.
pub trait Function: Copy {
    type Arguments: Copy;
    type Output;

    unsafe fn call(self, arguments: Self::Arguments) -> Self::Output;
    fn from_closure<C: Fn(Self::Arguments) -> Self::Output + Copy>(closure: C) -> Self;
}

/// Implements it for this many arguments and for every smaller number.
macro_rules! functions {
    ($($type:ident)*) => {
        #[allow(non_snake_case)]
        impl<R, $($type: Copy),*> Function for unsafe extern "C" fn($($type),*) -> R {
            type Arguments = ($($type,)*);
            type Output = R;

            unsafe fn call(self, ($($type,)*): Self::Arguments) -> R {
                // SAFETY: passed on from the caller.
                unsafe { self($($type),*) }
            }

            fn from_closure<C: Fn(Self::Arguments) -> R + Copy>(_: C) -> Self {
                extern "C" fn run<C: Fn(($($type,)*)) -> R, R, $($type),*>($($type: $type),*) -> R {
                    const { assert!(size_of::<C>() == 0) };
                    // SAFETY: the closure has no data and is `Copy`, so this is a copy of the one that we were given.
                    unsafe { std::mem::zeroed::<C>()(($($type,)*)) }
                }
                run::<C, R, $($type),*>
            }
        }
        functions!(@fewer $($type)*);
    };
    (@fewer $($first:ident $($type:ident)*)?) => { $(functions!($($type)*);)? };
}
functions!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10);
