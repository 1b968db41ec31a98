//! HIP's functions, by the ids and names of the loaded library, and their arguments.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use rocprof_records::TextId;

use super::activity::Operands;
use super::{Hip, handlers};
use crate::graphs;
use crate::memory::Effect;

/// ROCm 7.2 has 449.
const MAX_FUNCTIONS: u32 = 4096;

pub struct Function {
    pub name: &'static str,
    text: OnceLock<TextId>,
    pub(super) stream: Option<usize>,
    pub(super) event: Option<usize>,
    pub(super) operands: Option<Operands>,
    pub(super) effect: Option<Effect>,
    pub(super) graph_call: Option<graphs::Call>,
    pub(super) graph_use: Option<handlers::GraphUse>,
}

impl Function {
    pub fn text(&self, hip: &Hip) -> TextId {
        *self.text.get_or_init(|| hip.recorder.text(self.name))
    }
}

impl Hip {
    #[inline]
    pub(super) fn function(&self, id: u32) -> Option<&Function> {
        self.functions.get_or_init(|| self.read_functions()).get(id as usize)
    }

    fn read_functions(&self) -> Vec<Function> {
        // SAFETY: that is its type, and it answers any id with a string constant.
        let Some(name_of) = (unsafe { self.library.function::<extern "C" fn(u32) -> *const c_char>(c"hipApiName") })
        else {
            self.give_up("it does not name its functions");
            return Vec::new();
        };
        // SAFETY: as above, and the library stays loaded.
        let name = |id| unsafe { CStr::from_ptr(name_of(id)) }.to_str().unwrap_or("unknown");
        let last = (0..MAX_FUNCTIONS).rfind(|&id| name(id) != "unknown").unwrap_or(0);
        let describe = |name| Function {
            name,
            text: OnceLock::new(),
            stream: super::streams::stream_word(name),
            event: super::streams::event_word(name),
            operands: Operands::of(name),
            effect: Effect::of(name),
            graph_call: graphs::Call::named(name)
                .filter(|_| self.recorder.settings.trace.has(rocprof_records::Traced::GRAPHS)),
            graph_use: handlers::GraphUse::of(self, name),
        };
        (0..=last).map(name).map(describe).collect()
    }
}

/// The `args` of a call's `hip_api_data_t`, as in `hip_prof_str.h`. There, a pointer argument is followed by room
/// for what it points to, which HIP leaves unwritten.
#[derive(Clone, Copy)]
pub struct Arguments(*const u64);

impl Arguments {
    /// # Safety
    /// `data` must be a `hip_api_data_t` that outlives the result.
    pub(super) unsafe fn of(data: *const u64) -> Self {
        // SAFETY: the arguments follow the correlation id and the phase.
        Self(unsafe { data.add(2) })
    }

    /// The 64-bit argument `index` words in.
    ///
    /// # Safety
    /// The function must have such an argument there.
    #[inline]
    pub unsafe fn word(self, index: usize) -> u64 {
        // SAFETY: the caller vouches for it.
        unsafe { self.0.add(index).read() }
    }

    /// The product of some sizes, of which 0 stands for an unused dimension in all but the first.
    ///
    /// # Safety
    /// As for [`Self::word`].
    pub unsafe fn product(self, indices: &[usize]) -> u64 {
        // SAFETY: the caller vouches for it.
        volume(indices.iter().map(|&index| unsafe { self.word(index) }))
    }
}

/// Width times height times depth, where HIP takes a height or depth of 0 for 1.
pub fn volume(mut extents: impl Iterator<Item = u64>) -> u64 {
    let width = extents.next().unwrap_or(0);
    extents.fold(width, |volume, extent| volume.saturating_mul(extent.max(1)))
}
