//! The kernels seen so far. Each is demangled, defined and tested against the filter once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};

use rocprof_records::{Kernel, TextId};
use rustc_hash::FxHashMap;

use crate::Recorder;
use crate::demangle::demangle;
use crate::guest::{lock, read, write};

/// What a kernel allocates per work-item or wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Registers {
    pub arch_vgprs: u32,
    pub accum_vgprs: u32,
    pub sgprs: u32,
    pub wave_size: u32,
}

pub struct KnownKernel {
    pub id: u32,
    /// The id of `name`.
    pub name_id: TextId,
    pub symbol: Box<str>,
    pub name: Box<str>,
    selected: bool,
    selected_with_label: RwLock<FxHashMap<TextId, bool>>,
    launches: AtomicU64,
}

/// Keyed by content, so that a module that is loaded again and again costs no memory.
#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<(TextId, Registers), &'static KnownKernel>>);

impl Recorder {
    /// The kernel with this symbol. It takes locks, so back ends keep the answer.
    pub fn kernel(&self, symbol: &str, registers: Registers) -> &'static KnownKernel {
        let key = (self.text(symbol), registers);
        if let Some(kernel) = lock(&self.kernels.0).get(&key) {
            return kernel;
        }
        let name = demangle(symbol);
        let name_id = self.text(&name);
        let mut kernels = lock(&self.kernels.0);
        let id = kernels.len() as u32 + 1;
        kernels.entry(key).or_insert_with(|| {
            let Registers { arch_vgprs, accum_vgprs, sgprs, wave_size } = registers;
            let record =
                Kernel { id, symbol: key.0, name: name_id, arch_vgprs, accum_vgprs, sgprs, wave_size, reserved: 0 };
            self.define(&record, &[]);
            Box::leak(Box::new(KnownKernel {
                id,
                name_id,
                selected: self.filter.selects_name(symbol, &name),
                symbol: symbol.into(),
                name: name.into(),
                selected_with_label: RwLock::default(),
                launches: AtomicU64::new(0),
            }))
        })
    }

    /// Applies the filters to a launch that a runtime reports afterwards, and that has no dispatch id.
    pub fn selects_work(&self, kernel: &KnownKernel, gpu_ordinal: u32, label: TextId) -> bool {
        self.selects(kernel, label) && self.filter.selects_gpu(gpu_ordinal)
    }

    /// Applies the filters on names and iterations to one more launch.
    #[inline]
    pub(crate) fn selects(&self, kernel: &KnownKernel, label: TextId) -> bool {
        let label_matters = label != TextId::NONE && self.filter.tests_names();
        let by_name = if label_matters { self.selects_with_label(kernel, label) } else { kernel.selected };
        by_name
            && (!self.filter.has_iteration_range()
                || self.filter.selects_iteration(kernel.launches.fetch_add(1, Relaxed) + 1))
    }

    fn selects_with_label(&self, kernel: &KnownKernel, label: TextId) -> bool {
        if let Some(&known) = read(&kernel.selected_with_label).get(&label) {
            return known;
        }
        let text = lock(&self.text_by_id).get(label.0 as usize - 1).cloned().unwrap_or_default();
        let selected = self.filter.selects_with_label(&kernel.symbol, &kernel.name, &text);
        write(&kernel.selected_with_label).insert(label, selected);
        selected
    }
}
