//! CUPTI and the CUDA driver, as far as we use them. Both are found at run time, so building needs no CUDA.

pub mod abi;
mod cupti;
mod driver;
mod search;

pub use cupti::{ActivityRecord, Cupti};
pub use driver::{Driver, Topology, work_items};
pub use search::find_cupti;

/// Declares a table of a library's functions. Each returns 0 for success; an optional one may be missing.
macro_rules! functions {
    (required { $($name:ident($($argument:ty),*);)* } optional { $($newer:ident($($newer_argument:ty),*);)* }) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) -> u32,)*
            $($newer: Option<unsafe extern "C" fn($($newer_argument),*) -> u32>,)*
        }

        impl Functions {
            fn find(library: &Library) -> Result<Self, String> {
                let symbol = |name: &str| std::ffi::CString::new(name).unwrap_or_default();
                let missing = |name: &str| format!("{} has no {name}", library.path.display());
                // SAFETY: the tables give the signatures in NVIDIA's headers.
                unsafe {
                    Ok(Self {
                        $($name: library.function(&symbol(stringify!($name))).ok_or_else(|| missing(stringify!($name)))?,)*
                        $($newer: library.function(&symbol(stringify!($newer))),)*
                    })
                }
            }
        }
    };
}
use functions;

/// What a call wrote to its result parameter, if it succeeded.
fn output<T: Default>(call: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut value = T::default();
    (call(&mut value) == 0).then_some(value)
}

/// The text in a buffer that C filled.
fn text_in(buffer: &[u8]) -> String {
    std::ffi::CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
