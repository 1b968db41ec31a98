//! Where each kernel's arguments lie, from the metadata of its code object. HIP gives pointers to a node's
//! arguments, but neither their number nor their sizes.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, RwLock};

use rocprof_recorder::guest::{read, write};
use rustc_hash::FxHashMap;

use super::code_object::{Argument, kernel_arguments};

pub type Signature = Arc<[Argument]>;

/// By a hash of the kernel's symbol, since a library's symbols run to megabytes. Where kernels share an entry it
/// holds the arguments that they all start with, which are safe to read for any of them.
#[derive(Default)]
pub struct Signatures(RwLock<FxHashMap<u64, Signature>>);

impl Signatures {
    pub fn learn(&self, code_object: &[u8]) {
        for (symbol, arguments) in kernel_arguments(code_object) {
            let shorten = |known: &mut Signature| *known = common_start(known, &arguments).into();
            write(&self.0).entry(key(symbol)).and_modify(shorten).or_insert_with(|| arguments.into());
        }
    }

    /// Empty if it is not known.
    pub fn of(&self, symbol: &str) -> Signature {
        read(&self.0).get(&key(symbol)).cloned().unwrap_or_default()
    }
}

pub fn common_start<'a>(one: &'a [Argument], other: &[Argument]) -> &'a [Argument] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}

/// The buffer that a dispatch's arguments are in.
#[derive(Clone, Copy)]
pub struct Buffer(*const u8);

impl Buffer {
    /// # Safety
    /// The CPU must be able to read the arguments of every signature that this is used with, unless it is null.
    pub unsafe fn new(address: *const u8) -> Self {
        Self(address)
    }

    /// Appends the arguments' bytes, without the padding between them.
    pub fn append_values(self, signature: &[Argument], values: &mut Vec<u8>) {
        for argument in signature.iter().filter(|_| !self.0.is_null()) {
            // SAFETY: promised by whoever made `self`.
            values.extend(unsafe {
                std::slice::from_raw_parts(self.0.add(argument.offset as usize), argument.size as usize)
            });
        }
    }

    pub fn pointers(self, signature: &[Argument]) -> Vec<u64> {
        let pointers: Vec<_> = signature.iter().copied().filter(|argument| argument.is_pointer).collect();
        let mut values = Vec::new();
        self.append_values(&pointers, &mut values);
        values.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }
}

fn key(symbol: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(symbol)
}
