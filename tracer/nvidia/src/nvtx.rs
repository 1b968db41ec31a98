//! NVTX ranges and marks. Each copy of NVTX in the program hands us a table, in which we put our functions.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_markers::Details;
use rocprof_recorder::guest::{guard, lock};
use rocprof_recorder::library::c_bytes;
use rocprof_records::PayloadKind;

pub type GetExportTable = unsafe extern "C" fn(u32) -> *const c_void;

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: u32 = 1;
const DOMAIN_MODULE: u32 = 5;
/// What push and pop return without a tool, and so with us.
const NO_DEPTH: c_int = -2;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    _size: usize,
    module_table: unsafe extern "C" fn(u32, &mut *const *mut *const (), &mut u32) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _size_category_and_color: [u32; 4],
    payload_type: u32,
    payload: u64,
    message_type: u32,
    message: *const c_void,
}

/// A message in one of the forms that NVTX takes. Our handles of domains and registered strings are C strings.
trait Message: Copy {
    /// # Safety
    /// It must be null or valid while the result lives.
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]>;

    /// # Safety
    /// It must be null or valid.
    unsafe fn payload(self) -> (PayloadKind, u64) {
        Default::default()
    }
}

type Narrow = *const c_char;
type Wide = *const u32;
type Event = *const Attributes;

impl Message for Narrow {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller vouches for it.
        unsafe { c_bytes(self) }.into()
    }
}

impl Message for Wide {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller vouches for it, and reading stops at the first zero.
        let units = (0..).map_while(|at| unsafe { self.add(at).as_ref() }.copied().filter(|&unit| unit != 0));
        let text: String = units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        text.into_bytes().into()
    }
}

impl Message for Event {
    /// By the numbers of `nvtxPayloadType_t`.
    unsafe fn payload(self) -> (PayloadKind, u64) {
        // SAFETY: the caller vouches for it.
        match unsafe { self.as_ref() }.map(|event| (event.payload_type, event.payload)) {
            Some((1, bits)) => (PayloadKind::UNSIGNED, bits),
            Some((2, bits)) => (PayloadKind::SIGNED, bits),
            Some((3, bits)) => (PayloadKind::REAL, bits),
            Some((4, bits)) => (PayloadKind::UNSIGNED, (bits as u32).into()),
            Some((5, bits)) => (PayloadKind::SIGNED, i64::from(bits as i32) as u64),
            Some((6, bits)) => (PayloadKind::REAL, f64::from(f32::from_bits(bits as u32)).to_bits()),
            _ => Default::default(),
        }
    }

    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller vouches for it, and its type says what the message is.
        unsafe {
            match self.as_ref().map(|event| (event.message_type, event.message)) {
                Some((1 | 3, message)) => (message as Narrow).bytes(),
                Some((2, message)) => (message as Wide).bytes(),
                _ => Cow::default(),
            }
        }
    }
}

/// Fills NVTX's tables, by the numbers of `NvtxCallbackIdCore` and `NvtxCallbackIdCore2`.
///
/// # Safety
/// The argument must be what NVTX passed to `InitializeInjectionNvtx2`.
pub unsafe fn attach(export_table: GetExportTable) -> bool {
    macro_rules! table {
        ($($id:literal => $function:expr),*) => { &[$(($id, $function as *const ())),*] };
    }
    let core: &[(u32, *const ())] = table![
        1 => mark::<Event>, 2 => mark::<Narrow>, 3 => mark::<Wide>,
        4 => start::<Event>, 5 => start::<Narrow>, 6 => start::<Wide>, 7 => stop,
        8 => push::<Event>, 9 => push::<Narrow>, 10 => push::<Wide>, 11 => pop
    ];
    let domains: &[(u32, *const ())] = table![
        1 => mark_in, 2 => start_in::<Event>, 3 => stop_in, 4 => push_in::<Event>, 5 => pop_in,
        10 => register_in::<Narrow>, 11 => register_in::<Wide>, 12 => register::<Narrow>, 13 => register::<Wide>
    ];
    // SAFETY: a module's table has `size` pointers, each null or to the variable that holds a function.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS_TABLE).cast::<Callbacks>().as_ref() else { return false };
        for (module, functions) in [(CORE_MODULE, core), (DOMAIN_MODULE, domains)] {
            let (mut table, mut size) = (std::ptr::null(), 0);
            (callbacks.module_table)(module, &mut table, &mut size);
            for &(id, function) in functions.iter().filter(|&&(id, _)| id < size) {
                if let Some(slot) = (*table.add(id as usize)).as_mut() {
                    *slot = function;
                }
            }
        }
    }
    true
}

/// Passes on a message, as `domain: message` if it has a domain.
unsafe fn with_text(domain: Narrow, message: impl Message, take: impl FnOnce(Details, &[u8])) {
    // SAFETY: both come straight from the program's call.
    guard(|| unsafe {
        let (text, domain) = (message.bytes(), (!domain.is_null()).then(|| c_bytes(domain)));
        let named = domain.map(|domain| [domain, &text].join(&b": "[..]));
        take(Details { domain, payload: message.payload() }, named.as_deref().unwrap_or(&text))
    });
}

unsafe extern "C" fn mark<M: Message>(message: M) {
    // SAFETY: as in `with_text`.
    unsafe { with_text(std::ptr::null(), message, rocprof_markers::mark_with) }
}

unsafe extern "C" fn mark_in(domain: Narrow, message: Event) {
    // SAFETY: as in `with_text`.
    unsafe { with_text(domain, message, rocprof_markers::mark_with) }
}

unsafe extern "C" fn push<M: Message>(message: M) -> c_int {
    // SAFETY: as in `with_text`.
    unsafe { push_in(std::ptr::null(), message) }
}

unsafe extern "C" fn push_in<M: Message>(domain: Narrow, message: M) -> c_int {
    // SAFETY: as in `with_text`.
    unsafe { with_text(domain, message, rocprof_markers::push_with) };
    NO_DEPTH
}

unsafe extern "C" fn pop_in(domain: Narrow) -> c_int {
    // SAFETY: it is null or a handle of ours.
    guard(|| rocprof_markers::pop_in((!domain.is_null()).then(|| unsafe { c_bytes(domain) })));
    NO_DEPTH
}

extern "C" fn pop() -> c_int {
    guard(rocprof_markers::pop);
    NO_DEPTH
}

unsafe extern "C" fn start<M: Message>(message: M) -> u64 {
    // SAFETY: as in `with_text`.
    unsafe { start_in(std::ptr::null(), message) }
}

unsafe extern "C" fn start_in<M: Message>(domain: Narrow, message: M) -> u64 {
    static LAST_RANGE: AtomicU64 = AtomicU64::new(0);
    let range = LAST_RANGE.fetch_add(1, Relaxed) + 1;
    // SAFETY: as in `with_text`.
    unsafe { with_text(domain, message, |details, text| rocprof_markers::start_with(details, range, text)) };
    range
}

extern "C" fn stop(range: u64) {
    guard(|| rocprof_markers::stop(range));
}

extern "C" fn stop_in(_domain: Narrow, range: u64) {
    stop(range);
}

/// Keeps one copy of a name for good. The copy is its handle.
unsafe extern "C" fn register<M: Message>(name: M) -> Narrow {
    static NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let handle = guard(|| {
        // SAFETY: it comes straight from the program's call.
        let (name, mut names) = (CString::new(unsafe { name.bytes() }).ok()?, lock(&NAMES));
        names.insert(name.clone());
        names.get(&name).map(|name| name.as_ptr())
    });
    handle.flatten().unwrap_or(std::ptr::null())
}

unsafe extern "C" fn register_in<M: Message>(_domain: Narrow, name: M) -> Narrow {
    // SAFETY: it comes straight from the program's call.
    unsafe { register(name) }
}
