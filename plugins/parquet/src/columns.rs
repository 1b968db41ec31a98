//! The table's columns, and the rows that wait to be written.

use std::fs::File;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::Type;
use rocprof_records::{Caveats, FIRST_REPORTED_ID, Submitted, volume};
use rocprof_run::{Operation, ProcessInfo, Span, names};
use rustc_hash::FxHashMap;

pub const TEXTS: [&str; 3] = ["kernel", "label", "caveats"];
/// Those that grow from row to row, and so are stored as differences.
pub const RUNNING: [&str; 6] = ["dispatch", "time", "start_ns", "end_ns", "correlation", "graph_launch"];

type Number = fn(&Row, &ProcessInfo) -> Option<u64>;

const NUMBERS: [(&str, Number); 18] = [
    ("pid", |_, process| Some(process.pid.into())),
    ("dispatch", |row, _| Some(row.submitted.id).filter(|_| row.submitted.is_dispatch())),
    ("time", |row, process| row.span?.start.checked_add(process.started_wall)?.checked_sub(process.started)),
    ("start_ns", |row, _| Some(row.times?.0)),
    ("end_ns", |row, _| Some(row.times?.1)),
    ("duration_ns", |row, _| row.span.map(Span::length)),
    ("weight", |row, _| Some(row.submitted.pick.weight().into())),
    ("gpu", |row, _| Some(row.submitted.gpu.into())),
    ("queue", |row, _| Some(row.submitted.queue.into())),
    ("thread", |row, _| Some(row.submitted.thread.into())),
    ("grid", |row, _| Some(volume(row.submitted.grid))),
    ("workgroup", |row, _| Some(volume(row.submitted.workgroup))),
    ("lds_bytes", |row, process| Some(process.allocated_lds(&row.submitted).into())),
    ("scratch_bytes", |row, _| Some(row.submitted.scratch_bytes.into())),
    ("arch_vgprs", |row, process| Some(process.kernel(row.submitted.kernel).record.arch_vgprs.into())),
    ("correlation", |row, _| Some(row.submitted.correlation)),
    ("graph_launch", |row, _| Some(row.submitted.graph_launch.into())),
    ("graph_node", |row, _| row.submitted.node().filter(|&(_, is_sure)| is_sure).map(|(node, _)| node.into())),
];

struct Row {
    submitted: Submitted,
    /// As the device gave them, if it finished.
    times: Option<(u64, u64)>,
    span: Option<Span>,
    caveats: Caveats,
}

#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    /// A column for each counter. NaN stands for "unavailable".
    counters: Vec<Vec<f64>>,
}

type Group<'a> = SerializedRowGroupWriter<'a, File>;

pub fn schema(process: &ProcessInfo) -> Result<Type> {
    let texts = TEXTS.map(|name| (name.to_owned(), Physical::BYTE_ARRAY, Some(LogicalType::String)));
    let numbers = NUMBERS.map(|(name, _)| {
        (name.to_owned(), Physical::INT64, (name == "time").then(|| LogicalType::timestamp(true, TimeUnit::NANOS)))
    });
    // A metric of the user's could otherwise have the name of another column.
    let counters = process.counter_columns.iter().map(|name| (format!("counter_{name}"), Physical::DOUBLE, None));
    let fields = texts.into_iter().chain(numbers).chain(counters).map(|(name, physical, logical)| {
        let field = Type::primitive_type_builder(&name, physical).with_repetition(Repetition::OPTIONAL);
        field.with_logical_type(logical).build().map(Into::into)
    });
    Type::group_type_builder("kernels").with_fields(fields.collect::<Result<_>>()?).build()
}

impl Rows {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn first_id(&self) -> String {
        match self.rows.first().map_or(0, |row| row.submitted.id) {
            id @ FIRST_REPORTED_ID.. => format!("r{}", id - FIRST_REPORTED_ID),
            id => id.to_string(),
        }
    }

    pub fn push(&mut self, submitted: &Submitted, finished: Option<&Operation<'_>>, process: &ProcessInfo) {
        let values = finished.filter(|it| !it.counters.is_empty()).map_or(&[][..], Operation::whole_counters);
        self.counters.resize(process.counter_columns.len(), Vec::new());
        for (column, &value) in self.counters.iter_mut().zip(values) {
            column.resize(self.rows.len(), f64::NAN);
            column.push(value);
        }
        let (times, span) = (finished.map(|it| (it.start, it.end)), finished.and_then(Operation::span));
        let caveats = finished.map_or(Caveats::NONE, |it| it.caveats);
        self.rows.push(Row { submitted: *submitted, times, span, caveats });
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.counters.iter_mut().for_each(Vec::clear);
    }

    pub fn write(&self, group: &mut Group<'_>, process: &ProcessInfo, basenames: bool) -> Result<()> {
        let name = |id| names::shown(names::without_suffix(&process.kernel(id).name), basenames).to_owned();
        self.write_texts(group, |row| row.submitted.kernel, name)?;
        self.write_texts(group, |row| row.submitted.label, |id| process.text(id).to_owned())?;
        let caveats = |caveats: Option<Caveats>| caveats.map_or_else(|| "unfinished".to_owned(), names::caveats);
        self.write_texts(group, |row| row.times.map(|_| row.caveats), caveats)?;
        for (_, number) in NUMBERS {
            write::<Int64Type>(group, self.rows.iter().map(|row| number(row, process).map(u64::cast_signed)))?;
        }
        for index in 0..process.counter_columns.len() {
            let value = |row| self.counters.get(index)?.get(row).copied().filter(|value: &f64| !value.is_nan());
            write::<DoubleType>(group, (0..self.len()).map(value))?;
        }
        Ok(())
    }

    /// Rows with the same `key` share one copy of its text.
    fn write_texts<Key: Copy + Eq + std::hash::Hash>(
        &self,
        group: &mut Group<'_>,
        key: fn(&Row) -> Key,
        text: impl Fn(Key) -> String,
    ) -> Result<()> {
        let mut texts = FxHashMap::<Key, ByteArray>::default();
        let mut shared = |key| texts.entry(key).or_insert_with(|| text(key).into_bytes().into()).clone();
        write::<ByteArrayType>(group, self.rows.iter().map(|row| Some(shared(key(row)))))
    }
}

/// Writes the group's next column.
fn write<Kind: DataType>(group: &mut Group<'_>, cells: impl Iterator<Item = Option<Kind::T>>) -> Result<()> {
    let mut is_present = Vec::new();
    let values: Vec<_> = cells.inspect(|cell| is_present.push(cell.is_some().into())).flatten().collect();
    let mut column = group.next_column()?.ok_or_else(|| ParquetError::General("the counters have changed".into()))?;
    column.typed::<Kind>().write_batch(&values, Some(&is_present), None)?;
    column.close()
}
