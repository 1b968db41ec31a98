//! The kernels seen so far. Each is demangled, defined and tested against the filter once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};

use rocprof_records::{Kernel, TextId};
use rocprof_settings::Filter;
use rustc_hash::FxHashMap;

use crate::demangle::demangle;
use crate::guest::{lock, read, write};
use crate::publisher::Publisher;
use crate::sampler::Samplers;
use crate::texts::Texts;

/// What a kernel allocates per work-item, wave or workgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Registers {
    pub arch_vgprs: u32,
    pub accum_vgprs: u32,
    pub sgprs: u32,
    pub wave_size: u32,
    pub argument_bytes: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

pub struct KnownKernel {
    pub id: u32,
    /// The id of `name`.
    pub name_id: TextId,
    pub symbol_id: TextId,
    pub symbol: Box<str>,
    pub name: Box<str>,
    selected: bool,
    selected_with_label: RwLock<FxHashMap<TextId, bool>>,
    launches: AtomicU64,
    pub(crate) samplers: Samplers,
}

/// Keyed by content, so that a module that is loaded again and again costs no memory.
#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<(TextId, Registers), &'static KnownKernel>>);

impl Kernels {
    pub fn find(
        &self,
        symbol: &str,
        registers: Registers,
        filter: &Filter,
        texts: &Texts,
        publisher: &Publisher,
    ) -> &'static KnownKernel {
        let symbol_id = texts.id(symbol, publisher);
        if let Some(kernel) = lock(&self.0).get(&(symbol_id, registers)) {
            return kernel;
        }
        let name = demangle(symbol);
        let name_id = texts.id(&name, publisher);
        let mut kernels = lock(&self.0);
        let id = kernels.len() as u32 + 1;
        kernels.entry((symbol_id, registers)).or_insert_with(|| {
            let Registers { arch_vgprs, accum_vgprs, sgprs, wave_size, argument_bytes, lds_bytes, scratch_bytes } =
                registers;
            let record = Kernel {
                id,
                symbol: symbol_id,
                name: name_id,
                arch_vgprs,
                accum_vgprs,
                sgprs,
                wave_size,
                argument_bytes,
                lds_bytes,
                scratch_bytes,
            };
            publisher.define(&record, &[]);
            Box::leak(Box::new(KnownKernel {
                id,
                name_id,
                symbol_id,
                selected: filter.selects_name(symbol, &name),
                symbol: symbol.into(),
                name: name.into(),
                selected_with_label: RwLock::default(),
                launches: AtomicU64::new(0),
                samplers: Samplers::default(),
            }))
        })
    }
}

impl KnownKernel {
    /// Applies the filters on names and iterations to one more launch.
    #[inline]
    pub(crate) fn is_selected(&self, label: TextId, filter: &Filter, texts: &Texts) -> bool {
        let label_matters = label != TextId::NONE && filter.tests_names();
        let by_name = if label_matters { self.is_selected_with(label, filter, texts) } else { self.selected };
        by_name && (!filter.has_iteration_range() || filter.selects_iteration(self.launches.fetch_add(1, Relaxed) + 1))
    }

    fn is_selected_with(&self, label: TextId, filter: &Filter, texts: &Texts) -> bool {
        if let Some(&known) = read(&self.selected_with_label).get(&label) {
            return known;
        }
        let selected = filter.selects_with_label(&self.symbol, &self.name, &texts.get(label));
        write(&self.selected_with_label).insert(label, selected);
        selected
    }
}
