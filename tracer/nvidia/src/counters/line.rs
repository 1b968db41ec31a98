//! What the names of a `pmc:` line mean on one of NVIDIA's chips.

use rocprof_counters::{Combination, Layout};

use crate::cuda::{Chip, MetricKind};

/// Every pass has it, as its first value: CUPTI gives a counted kernel no times of the usual kind.
const DURATION: &str = "gpu__time_duration.sum";

/// A name that means the same on AMD's GPUs.
pub struct Portable {
    pub name: &'static str,
    pub description: &'static str,
    terms: &'static [(f64, &'static str)],
    is_largest: bool,
}

const fn sum(name: &'static str, description: &'static str, terms: &'static [(f64, &'static str)]) -> Portable {
    Portable { name, description, terms, is_largest: false }
}

#[rustfmt::skip]
pub const PORTABLE: [Portable; 9] = [
    sum("ACHIEVED_OCCUPANCY", "Resident warps as a percent of the most that fit",
        &[(1.0, "sm__warps_active.avg.pct_of_peak_sustained_elapsed")]),
    sum("BYTES_READ", "Bytes that the L2 cache read from memory", &[(1.0, "dram__bytes_read.sum")]),
    sum("BYTES_WRITTEN", "Bytes that the L2 cache wrote to memory", &[(1.0, "dram__bytes_write.sum")]),
    sum("KERNEL_DURATION", "Nanoseconds from the kernel's start to its end", &[(1.0, DURATION)]),
    sum("L2_HIT_PERCENT", "Percent of L2 cache requests that hit", &[(1.0, "lts__t_sector_hit_rate.pct")]),
    sum("MATRIX_BUSY", "Percent of GPU time that the tensor cores were busy",
        &[(1.0, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed")]),
    sum("MATRIX_OPERATIONS", "Floating-point operations of the tensor cores", &[
        (1.0, "sm__ops_path_tensor_src_fp8.sum"),
        (1.0, "sm__ops_path_tensor_src_fp16.sum"),
        (1.0, "sm__ops_path_tensor_src_bf16_dst_fp32.sum"),
        (1.0, "sm__ops_path_tensor_src_tf32_dst_fp32.sum"),
        (1.0, "sm__ops_path_tensor_src_fp64.sum"),
    ]),
    sum("OPERATIONS", "32- and 64-bit floating-point operations outside the tensor cores; a multiply-add is two", &[
        (1.0, "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum"),
        (1.0, "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum"),
        (2.0, "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"),
        (1.0, "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum"),
        (1.0, "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum"),
        (2.0, "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"),
    ]),
    Portable { is_largest: true, ..sum("VECTOR_BUSY", "Percent of GPU time that the busiest arithmetic pipeline was busy", &[
        (1.0, "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed"),
        (1.0, "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed"),
        (1.0, "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ]) },
];

/// Each kind of metric, with the endings of which a name needs one.
pub const KINDS: [(MetricKind, &str); 3] = [
    (MetricKind::Counter, ".sum, .avg, .min or .max"),
    (MetricKind::Ratio, ".pct or .ratio"),
    (MetricKind::Throughput, ".avg.pct_of_peak_sustained_elapsed or .avg.pct_of_peak_sustained_active"),
];

impl Portable {
    pub fn formula(&self) -> String {
        let term = |&(weight, name): &(f64, &str)| if weight == 1.0 { name.into() } else { format!("{weight}*{name}") };
        let terms: Vec<String> = self.terms.iter().map(term).collect();
        if self.is_largest { format!("max({})", terms.join(",")) } else { terms.join("+") }
    }

    pub fn is_on(&self, chip: &Chip) -> bool {
        self.terms.iter().all(|(_, metric)| chip.description(metric).is_some())
    }
}

/// Has the chip collect what `names` need. A portable name that it lacks a metric for is blank, after a call to `warn`.
pub fn choose(chip: &mut Chip, names: &[String], warn: impl Fn(&str)) -> Result<Layout, String> {
    let (mut metrics, mut columns) = (vec![DURATION.to_owned()], Vec::<Combination>::new());
    let mut place = |metric: &str| {
        let known = metrics.iter().position(|known| known == metric);
        known.unwrap_or_else(|| (metrics.push(metric.to_owned()), metrics.len() - 1).1)
    };
    for name in names {
        let mut column = Combination { name: name.clone(), ..Combination::default() };
        match PORTABLE.iter().find(|portable| portable.name == name) {
            _ if columns.iter().any(|column| column.name == *name) => continue,
            Some(portable) if portable.is_on(chip) => {
                column.terms = portable.terms.iter().map(|&(weight, metric)| (weight, place(metric))).collect();
                (column.description, column.formula) = (portable.description.into(), portable.formula());
                column.is_largest = portable.is_largest;
            }
            Some(_) => warn(&format!("{name} is blank: {} lacks a metric that it needs", chip.name)),
            None => {
                let description = chip.description(name).filter(|_| name.contains('.'));
                column.description = description.ok_or_else(|| why_unknown(chip, name))?;
                column.terms.push((1.0, place(name)));
            }
        }
        columns.push(column);
    }
    chip.choose(&metrics)?;
    Ok(Layout::of_reals(metrics.len(), columns))
}

fn why_unknown(chip: &Chip, name: &str) -> String {
    let stem = name.split('.').next().unwrap_or(name);
    let has_stem = |kind| chip.metrics(kind).is_ok_and(|metrics| metrics.iter().any(|metric| metric == stem));
    let advice = match KINDS.into_iter().find(|&(kind, _)| has_stem(kind)) {
        Some((_, endings)) => format!("write {stem} with {endings}"),
        None => "--list-counters shows the names".into(),
    };
    format!("unknown counter `{name}` on NVIDIA's {}; {advice}", chip.name)
}
