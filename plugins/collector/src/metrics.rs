//! Turns a dispatch's raw counter values into the rows and columns that plugins see.

use rocprof_counters::{Column, Layout, is_radeon};
use rocprof_records::{OperationFlags, Traced};
use rocprof_run::{CounterInfo, Operation, ProcessInfo};
use rocprof_text::terminal::escape;
use rustc_hash::{FxHashMap, FxHashSet};

/// No GPU has this many; the bound keeps a damaged capture from asking for billions of rows.
const MAX_XCCS: usize = 256;
const NAMES_IN_A_WARNING: usize = 6;

#[derive(Default)]
pub struct Metrics {
    gpus: FxHashMap<u32, GpuColumns>,
    /// The current dispatch's rows.
    cells: Vec<f64>,
    units: Vec<Vec<f64>>,
    /// For each column, the largest magnitude seen; NaN until it has a value.
    peaks: Vec<f64>,
    unmeasured: u64,
    damage: Option<String>,
}

struct GpuColumns {
    layout: Layout,
    /// Where each of the layout's columns is among the process's, since GPUs of different kinds can order them
    /// differently.
    places: Vec<Option<usize>>,
}

impl Metrics {
    /// The first layout settles the process's columns.
    pub fn learn(&mut self, gpu: u32, json: &[u8], process: &mut ProcessInfo) {
        let layout = match Layout::from_json(json) {
            Ok(layout) => layout,
            Err(error) => return self.damage = Some(error.to_string()),
        };
        if self.gpus.is_empty() {
            // Groups that take turns can have a counter in common.
            let mut seen = FxHashSet::default();
            let columns = layout.columns().iter().filter(|column| seen.insert(&column.name)).cloned();
            let described = |Column { name, description, block, formula, .. }| {
                (name, CounterInfo { description, block, formula, ..CounterInfo::default() })
            };
            (process.counter_columns, process.counter_infos) = columns.map(described).unzip();
            self.peaks = vec![f64::NAN; process.counter_columns.len()];
        }
        let known: FxHashMap<&str, usize> = process.counter_columns.iter().map(String::as_str).zip(0..).collect();
        let places: Vec<_> = layout.column_names().map(|name| known.get(name).copied()).collect();
        for (place, units) in places.iter().zip(layout.columns().iter().map(Column::units)) {
            place.filter(|_| !units.is_empty()).map(|place| process.counter_infos[place].units.insert(gpu, units));
        }
        self.gpus.insert(gpu, GpuColumns { layout, places });
    }

    /// `values` is the tail of the dispatch's `CounterValues`, if it had any.
    #[inline]
    pub fn fill<'a>(&'a mut self, dispatch: &mut Operation<'a>, values: &[u8], process: &ProcessInfo) {
        let per_xcc = process.traced.has(Traced::INDIVIDUAL_XCC);
        if per_xcc {
            dispatch.rows =
                process.gpu(dispatch.submitted.gpu).map_or(1, |gpu| gpu.record.xccs as usize).clamp(1, MAX_XCCS);
        }
        if process.traced.has(Traced::COUNTERS) && !dispatch.submitted.flags.has(OperationFlags::NOT_COUNTED) {
            self.evaluate(dispatch, values, per_xcc);
            (dispatch.counters, dispatch.units) = (&self.cells, &self.units);
        }
    }

    fn evaluate(&mut self, dispatch: &Operation<'_>, values: &[u8], per_xcc: bool) {
        let (width, rows) = (self.peaks.len(), dispatch.rows + usize::from(dispatch.rows > 1));
        self.cells.clear();
        self.units.clear();
        self.cells.resize(rows * width, f64::NAN);
        let raw: Vec<u64> = values.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let Some(gpu) = self.gpus.get(&dispatch.submitted.gpu).filter(|gpu| gpu.layout.raw_len() == raw.len()) else {
            self.unmeasured += 1;
            return;
        };
        for row in 0..rows {
            let columns =
                gpu.layout.evaluate(&raw, (per_xcc && row < dispatch.rows).then_some(row), dispatch.duration());
            let known = gpu.places.iter().zip(columns).filter(|(_, value)| !value.is_nan());
            for (place, value) in known.filter_map(|(place, value)| Some(((*place)?, value))) {
                self.cells[row * width + place] = value;
                self.peaks[place] = self.peaks[place].max(value.abs());
            }
        }
        for (place, units) in gpu.places.iter().zip(gpu.layout.evaluate_units(&raw, dispatch.duration())) {
            if let Some(place) = place.filter(|_| !units.is_empty()) {
                self.units.resize(width, Vec::new());
                self.units[place] = units;
            }
        }
    }

    pub fn warnings(&self, process: &ProcessInfo) -> Vec<String> {
        let blank = (self.unmeasured > 0).then(|| format!("{} kernels have no counter values", self.unmeasured));
        self.damage.as_deref().map(escape).into_iter().chain(blank).chain(self.always_zero(process)).collect()
    }

    fn always_zero(&self, process: &ProcessInfo) -> Option<String> {
        let zero = process.counter_columns.iter().zip(&self.peaks).filter(|(_, peak)| **peak == 0.0);
        let names: Vec<&str> = zero.map(|(name, _)| name.as_str()).collect();
        let (shown, rest) = names.split_at(names.len().min(NAMES_IN_A_WARNING));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let mut counted = self.gpus.keys().filter_map(|&gpu| process.gpu(gpu));
        let advice = if counted.any(|gpu| is_radeon(&gpu.architecture)) {
            "; on Radeon cards most counters need a stable power state: \
             write profile_standard to /sys/class/drm/card<N>/device/power_dpm_force_performance_level"
        } else {
            ""
        };
        (!shown.is_empty()).then(|| format!("0 for every kernel: {}{more}{advice}", escape(&shown.join(", "))))
    }
}

#[cfg(test)]
mod tests {
    use rocprof_counters::{Block, Definitions, Pass, Shape};
    use rocprof_records::{Caveats, Gpu, Record, Submitted, Text, TextId};

    use super::*;

    /// The cells of a dispatch with these raw values, and the warnings after it, on a GPU with two XCCs.
    fn collect(architecture: &str, traced: Traced, raw: &[u64]) -> (String, Vec<String>) {
        let gpu = rocprof_counters::Gpu {
            architecture: architecture.into(),
            ordinal: 0,
            shape: Shape { xccs: 2, shader_engines: 2, compute_units: 2, simds: 8, wave_size: 64 },
            blocks: [("SQ".into(), Block { id: 6, instances: 1, registers: 8 })].into(),
        };
        let catalog = Definitions::default().catalog(architecture).unwrap();
        let layout = Pass::new(&["VALUInsts", "SQ_WAVES"], &catalog, &gpu).unwrap().layout;
        let (mut process, mut metrics) = (ProcessInfo::default(), Metrics::default());
        process.traced = traced.with(Traced::COUNTERS, true);
        process.learn(&Record::Text(Text { id: TextId(1), reserved: 0 }, architecture.as_bytes()));
        process.learn(&Record::Gpu(Gpu { architecture: TextId(1), xccs: 2, ..Gpu::default() }));
        metrics.learn(0, layout.to_json().as_bytes(), &mut process);
        let (submitted, caveats) = (&Submitted::default(), Caveats::NONE);
        let mut dispatch = Operation { submitted, start: 0, end: 1, caveats, rows: 1, counters: &[], units: &[] };
        metrics.fill(&mut dispatch, bytemuck::cast_slice(raw), &process);
        (format!("{:?}", dispatch.counters), metrics.warnings(&process))
    }

    #[test]
    fn xccs_are_summed_or_given_a_row_each() {
        assert_eq!(collect("gfx942", Traced::default(), &[10, 1, 50, 2]), ("[3.0, 20.0]".into(), vec![]));
        assert_eq!(collect("gfx942", Traced::INDIVIDUAL_XCC, &[10, 1, 50, 2]).0, "[1.0, 10.0, 2.0, 25.0, 3.0, 20.0]");
    }

    #[test]
    fn missing_values_are_blank_and_zeros_get_a_warning() {
        let (cells, warnings) = collect("gfx942", Traced::default(), &[]);
        assert_eq!((cells.as_str(), warnings[0].as_str()), ("[NaN, NaN]", "1 kernels have no counter values"));
        assert_eq!(collect("gfx942", Traced::default(), &[0, 1, 0, 1]).1, ["0 for every kernel: VALUInsts"]);
        assert!(collect("gfx1100", Traced::default(), &[0; 4]).1[0].contains("profile_standard"));
    }
}
