//! The databases, which only the command has: rocprofv3's in `rocpd`, and here the `sqlite` plugin's, which `schema.sql`
//! and `arguments.sql` describe.

mod connection;
mod rocpd;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rocprof_outputs::timeline;
use rocprof_plugin_api::{Destination, Opened, Plugin, Report};
use rocprof_records::{
    ApiCall, Caveats, Collective, Communicator, Direction, Gpu, Kernel, MarkerKind, OperationKind, Pattern, Record,
    Submitted, volume,
};
use rocprof_run::{Columns, Operation, ProcessInfo, Range, Run, Value, names};
use rocprof_settings::{Domain, PluginChoice, Settings};
use rocprof_text::terminal::error_at;
use rusqlite::{Connection, ToSql, params};

use crate::connection::connect;
use crate::rocpd::Rocpd;

/// Where a database's header counts its commits, in two copies.
const CHANGE_COUNTERS: [u64; 2] = [24, 92];

/// Like [`rocprof_outputs::open`], but with the databases.
pub fn open_with_others(settings: &Settings, process: &ProcessInfo, destination: &Destination) -> Opened {
    let mut plugins = rocprof_outputs::open(settings, process, destination);
    let is_chosen = settings.output.plugins.contains(&PluginChoice::Sqlite);
    plugins.extend(is_chosen.then(|| rocprof_outputs::named("sqlite", Sqlite::open(settings, process))));
    let is_chosen = settings.output.plugins.contains(&PluginChoice::Rocpd);
    plugins.extend(is_chosen.then(|| rocprof_outputs::named("rocpd", Ok(Rocpd::open(settings, process, destination)))));
    plugins
}

struct Sqlite {
    connection: Connection,
    path: PathBuf,
    basenames: bool,
    /// Whether the tables for arguments and collectives exist.
    has_arguments: bool,
}

impl Sqlite {
    fn open(settings: &Settings, process: &ProcessInfo) -> io::Result<Self> {
        let (_, path) = Destination::new(settings, process).trace_file("results", "db")?;
        let mut plugin =
            Self { connection: connect(&path)?, path, basenames: settings.output.basenames, has_arguments: false };
        plugin.run(include_str!("schema.sql"))?;
        if Domain::has_any_arguments(process.traced) {
            plugin.run(include_str!("arguments.sql"))?;
            plugin.has_arguments = true;
        }
        plugin.insert_facts(&[("pid", process.pid.to_string())])?;
        plugin.insert_facts(&timeline::opening_facts(process))?;
        plugin.flush()?;
        Ok(plugin)
    }

    fn run(&self, statements: &str) -> io::Result<()> {
        self.connection.execute_batch(statements).map_err(|error| error_at(&self.path, error))
    }

    fn insert(&self, statement: &str, values: &[&dyn ToSql]) -> io::Result<()> {
        let inserted = self.connection.prepare_cached(statement).and_then(|mut statement| statement.execute(values));
        inserted.map(drop).map_err(|error| error_at(&self.path, error))
    }

    fn insert_facts(&self, facts: &[(&str, String)]) -> io::Result<()> {
        facts
            .iter()
            .try_for_each(|(name, value)| self.insert("INSERT INTO metadata VALUES (?,?)", params![name, value]))
    }

    fn insert_gpu(&self, process: &ProcessInfo, gpu: &Gpu) -> io::Result<()> {
        let [architecture, product, identity] =
            [gpu.architecture, gpu.product, gpu.identity].map(|id| process.text(id));
        self.insert(
            "REPLACE INTO gpus VALUES (?,?,?,?,?,?,?)",
            params![gpu.id, gpu.ordinal, architecture, product, identity, gpu.compute_units, gpu.xccs],
        )
    }

    fn insert_kernel(&self, process: &ProcessInfo, kernel: &Kernel) -> io::Result<()> {
        let &Kernel { id, arch_vgprs, accum_vgprs, sgprs, wave_size, .. } = kernel;
        let (full_name, symbol) = (&*process.kernel(id).full_name, process.text(kernel.symbol));
        let name = names::shown(full_name, self.basenames);
        self.insert(
            "REPLACE INTO kernel_symbols VALUES (?,?,?,?,?,?,?,?)",
            params![id, name, full_name, symbol, arch_vgprs, accum_vgprs, sgprs, wave_size],
        )
    }

    fn insert_dispatch(&self, run: &Run, submitted: &Submitted, finished: Option<&Operation<'_>>) -> io::Result<()> {
        let &Submitted { kernel, gpu, queue, thread, scratch_bytes, .. } = submitted;
        let lds_bytes = run.process.allocated_lds(submitted);
        let [id, grid, workgroup, correlation] =
            [submitted.id, volume(submitted.grid), volume(submitted.workgroup), submitted.correlation]
                .map(u64::cast_signed);
        for call in run.exchange(submitted).filter(|_| self.has_arguments).into_iter().flat_map(|it| it.calls) {
            self.insert("INSERT INTO collective_dispatches VALUES (?,?)", params![call.correlation.cast_signed(), id])?;
        }
        let label = Some(submitted.label.0).filter(|&id| id != 0);
        let launch = Some(submitted.graph_launch).filter(|&launch| launch != 0);
        let (node, is_sure) = submitted.node().unzip();
        let (start, end) = finished.map(|it| (it.start.cast_signed(), it.end.cast_signed())).unzip();
        let duration = finished.filter(|it| !it.caveats.has(Caveats::BAD_TIMES)).map(|it| it.duration().cast_signed());
        let caveats = match finished {
            None => Some("unfinished".to_owned()),
            Some(dispatch) => (dispatch.caveats != Caveats::NONE).then(|| names::caveats(dispatch.caveats)),
        };
        let unsure = (is_sure == Some(false)).then(|| "unsure node".to_owned());
        let caveats = caveats.into_iter().chain(unsure).reduce(|first, second| format!("{first}, {second}"));
        let launched = params![id, kernel, label, gpu, queue, thread, grid, workgroup, lds_bytes, scratch_bytes];
        let ran = params![correlation, launch, node, start, end, duration, caveats];
        self.insert("INSERT INTO dispatches VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", &[launched, ran].concat())
    }

    fn insert_collective(&self, call: &Collective) -> io::Result<()> {
        let [correlation, sequence, count, bytes] =
            [call.correlation, call.sequence, call.count, call.bytes].map(u64::cast_signed);
        let (Communicator { id, rank, ranks }, peer) = (call.communicator, call.peer_plus_one.checked_sub(1));
        let (id, sequence) = (Value::Address(id).to_string(), Some(sequence).filter(|&it| it != 0));
        self.insert(
            "INSERT INTO collective_records VALUES (?,?,?,?,?,?,?,?,?,?)",
            params![correlation, call.function.0, id, rank, ranks, sequence, count, call.data_type.0, peer, bytes],
        )
    }

    fn insert_call(&self, run: &Run, call: &ApiCall) -> io::Result<()> {
        let [start, end, correlation] = [call.start, call.end, call.correlation].map(u64::cast_signed);
        for (position, (name, value)) in (0_u32..).zip(run.arguments(call)).filter(|_| self.has_arguments) {
            let value: rusqlite::types::Value = match value {
                Value::Unsigned(number @ ..0x8000_0000_0000_0000) => number.cast_signed().into(),
                Value::Signed(number) => number.into(),
                Value::Real(number) => number.into(),
                _ => value.to_string().into(),
            };
            self.insert("INSERT INTO call_arguments VALUES (?,?,?,?)", params![correlation, position, name, value])?;
        }
        self.insert(
            "INSERT INTO call_records VALUES (?,?,?,?,?,?)",
            params![names::api(call.api), call.function.0, call.thread, start, end, correlation],
        )
    }
}

impl Plugin for Sqlite {
    fn request(&self, columns: &mut Columns) {
        columns.ranges = true;
    }

    fn activity(&mut self, run: &Run, activity: &Operation<'_>) -> io::Result<()> {
        let Operation { submitted: work, start, end, .. } = *activity;
        let kernel = (work.kind == OperationKind::KERNEL).then(|| run.process.kernel(work.kernel));
        let kernel_name = kernel.map_or(0, |kernel| kernel.record.name.0);
        let [bytes, start, end, correlation] = [work.bytes, start, end, work.correlation].map(u64::cast_signed);
        let (api, kind) = (names::api(work.api), names::operation_kind(work.kind));
        let direction = (work.direction != Direction::UNKNOWN).then(|| names::direction(work.direction));
        let what = params![api, kind, work.operation.0, kernel_name, work.label.0, direction, bytes];
        let ran = params![work.gpu, work.stream_or_queue(), work.thread, start, end, correlation];
        self.insert("INSERT INTO activity_records VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", &[what, ran].concat())
    }

    fn range(&mut self, range: &Range) -> io::Result<()> {
        let opening = range.opening;
        let kind = match opening.kind {
            MarkerKind::MARK => "mark",
            MarkerKind::PUSH => "push/pop",
            _ => "start/stop",
        };
        let [id, start, end] = [opening.range, opening.time, range.end].map(u64::cast_signed);
        self.insert(
            "INSERT INTO markers VALUES (?,?,?,?,?,?)",
            params![kind, range.message, opening.thread, id, start, range.is_closed.then_some(end)],
        )
    }

    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        let process = &run.process;
        match record {
            Record::Text(text, _) => {
                self.insert("REPLACE INTO texts VALUES (?,?)", params![text.id.0, process.text(text.id)])
            }
            Record::Gpu(gpu) => self.insert_gpu(process, gpu),
            Record::Kernel(kernel) => self.insert_kernel(process, kernel),
            Record::ApiCall(call) => self.insert_call(run, call),
            Record::Collective(call) if self.has_arguments && call.pattern != Pattern::JOIN => {
                self.insert_collective(call)
            }
            Record::Warning(_, message) => self.insert_facts(&[("warning", String::from_utf8_lossy(message).into())]),
            Record::CounterLayout(..) => (0_u32..)
                .zip(&process.counter_columns)
                .try_for_each(|(id, name)| self.insert("REPLACE INTO counter_names VALUES (?,?)", params![id, name])),
            _ => Ok(()),
        }
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        self.insert_dispatch(run, dispatch.submitted, Some(dispatch))?;
        let id = dispatch.submitted.id.cast_signed();
        for row in 0..dispatch.rows {
            let xcc = (dispatch.rows > 1).then_some(row as u32);
            for (counter, value) in (0_u32..).zip(dispatch.counter_row(row)) {
                // SQLite stores NaN, an unavailable value, as NULL.
                self.insert("INSERT INTO counter_values VALUES (?,?,?,?)", params![id, xcc, counter, value])?;
            }
        }
        Ok(())
    }

    fn unfinished(&mut self, run: &Run, submitted: &Submitted) -> io::Result<()> {
        self.insert_dispatch(run, submitted, None)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.run("COMMIT; BEGIN;")
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        run.ranges.unclosed(0).try_for_each(|range| self.range(&range))?;
        self.insert_facts(&timeline::closing_facts(run))?;
        self.run("COMMIT;")?;
        // Nothing else in the file depends on when it was flushed. The count is for readers, and there was none.
        let file = File::options().write(true).open(&self.path)?;
        CHANGE_COUNTERS.iter().try_for_each(|&offset| file.write_all_at(&1_u32.to_be_bytes(), offset))?;
        Ok(Report::of_files([self.path.clone()]))
    }
}
