//! What a node will dispatch: the evidence by which its packets are known.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rocprof_recorder::demangle;
use rocprof_recorder::guest::lock;
use rocprof_records::TextId;
use rustc_hash::FxHashMap;

use super::arguments::{Buffer, Layout, layout_of};
use super::getters::{CopyParameters, FillParameters, Getters, KernelParameters};
use crate::Backend;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Work {
    #[default]
    None,
    Kernel(KernelWork),
    Transfer(Transfer),
}

/// What a dispatch packet says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub symbol: TextId,
    pub workgroup: [u32; 3],
    /// Whole workgroups.
    pub workgroups: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelWork {
    pub shape: Shape,
    pub name: TextId,
    pub layout: Layout,
    /// The bytes of the arguments in `layout`, one after another.
    pub values: Vec<u8>,
}

/// A copy or a fill. HIP runs it as kernels of its own, on a copy engine or on the CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    pub is_fill: bool,
    /// 0 if it is not known.
    pub bytes: u64,
    /// Those of its source and destination that are known.
    pub regions: Vec<Region>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    /// The start of the allocation: HIP 5 gives its kernels that, and an offset.
    pub base: u64,
}

impl Region {
    pub fn may_be_meant_by(&self, pointer: u64) -> bool {
        self.addresses.contains(&pointer) || pointer == self.base
    }
}

impl Work {
    /// # Safety
    /// HIP must have accepted `parameters` for a node during the call in progress, or have just given them to us.
    pub unsafe fn kernel(backend: &Backend, hip: &Getters, parameters: &KernelParameters) -> Self {
        // SAFETY: passed on from the caller.
        let Some(symbol) = (unsafe { hip.symbol(parameters) }) else { return Self::None };
        let (mut layout, mut values) = (layout_of(&symbol), Vec::new());
        // SAFETY: HIP has read as much: a pointer for each argument, or else the buffer and its size, which come
        // second and fourth in `extra`.
        unsafe {
            if parameters.arguments != 0 {
                for (index, argument) in layout.iter().enumerate() {
                    let value = *(parameters.arguments as *const *const u8).add(index);
                    values.extend(std::slice::from_raw_parts(value, argument.size as usize));
                }
            } else if parameters.extra != 0 {
                let [_, buffer, _, size] = *(parameters.extra as *const [usize; 4]);
                let size = *(size as *const usize);
                layout =
                    layout.iter().copied().take_while(|it| it.offset as usize + it.size as usize <= size).collect();
                Buffer::new(buffer as *const u8).append_values(&layout, &mut values);
            } else {
                layout = Layout::default();
            }
        }
        let KernelParameters { workgroup, workgroups, .. } = *parameters;
        Self::Kernel(KernelWork {
            shape: Shape { symbol: backend.recorder.text(&symbol), workgroup, workgroups },
            name: name_of(backend, symbol),
            layout,
            values,
        })
    }
}

impl Transfer {
    pub fn fill(backend: &Backend, parameters: &FillParameters) -> Self {
        let (row, rows) = (parameters.width.saturating_mul(parameters.element_bytes.into()), parameters.height.max(1));
        let extent = parameters.pitch.saturating_mul(rows - 1).saturating_add(row);
        let regions = vec![region(backend, parameters.destination, extent)];
        Self { is_fill: true, bytes: row.saturating_mul(rows), regions }
    }

    pub fn copy(backend: &Backend, pointers: impl IntoIterator<Item = u64>, bytes: u64) -> Self {
        Self {
            is_fill: false,
            bytes,
            regions: pointers.into_iter().map(|start| region(backend, start, bytes)).collect(),
        }
    }

    /// Only a copy of one row between plain pointers has regions.
    pub fn volume(backend: &Backend, &CopyParameters { source, destination, extent, .. }: &CopyParameters) -> Self {
        let is_row = extent[1..] == [1, 1]
            && [source, destination].iter().all(|side| side.array == 0 && side.position == [0; 3]);
        let pointers = [source.pointer, destination.pointer].into_iter().filter(|_| is_row);
        Self::copy(backend, pointers, extent.into_iter().fold(1, u64::saturating_mul))
    }
}

fn region(backend: &Backend, start: u64, bytes: u64) -> Region {
    let base = backend.runtime.pointer_info(start).map(|info| info.agentBaseAddress as u64).filter(|&base| base != 0);
    Region { addresses: start..start.saturating_add(bytes), base: base.unwrap_or(start) }
}

/// The same id as the kernel's dispatches have.
fn name_of(backend: &Backend, symbol: String) -> TextId {
    static NAMES: LazyLock<Mutex<FxHashMap<String, TextId>>> = LazyLock::new(Mutex::default);
    *lock(&NAMES).entry(symbol).or_insert_with_key(|symbol| backend.recorder.text(&demangle(symbol)))
}
