//! Puts rocprofv3's rows into the tables, with whatever they refer to.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;

use rocprof_outputs::rocprofv3::{Context, DIMENSIONS, Detail, Dispatch, Kind, Row, code_object_json, symbol_json};
use rocprof_outputs::timeline;
use rocprof_records::{CodeObject, MarkerKind};
use rocprof_run::{ProcessInfo, Run};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::database::{Database, insert};
use super::schema::{self, Table};

pub struct Writer {
    database: Database,
    nid: u32,
    pid: u32,
    strings: FxHashMap<Box<str>, u64>,
    /// The rows that exist in the tables that others refer to, by table and id.
    defined: FxHashSet<(u8, u64)>,
    events: u64,
    latest: u64,
}

impl Writer {
    pub fn create(path: PathBuf, process: &ProcessInfo, context: &Context) -> io::Result<Self> {
        let guid = guid(process);
        let (database, nid, pid) = (Database::create(path, &guid)?, host_hash(process) as u32, process.pid);
        let (strings, defined) = Default::default();
        let mut writer = Self { database, nid, pid, strings, defined, events: 0, latest: process.started };
        writer.facts([("schema_version", "3".into()), ("uuid", schema::suffix(&guid)), ("guid", guid)])?;
        writer.facts(timeline::opening_facts(process))?;
        writer.lane(Table::Queue, 0)?;
        writer.lane(Table::Stream, 0)?;
        writer.describe(process, context).map(|()| writer)
    }

    #[inline]
    pub fn add(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()> {
        let (&Row { start, end, thread: tid, .. }, nid, pid) = (row, self.nid, self.pid);
        self.latest = self.latest.max(end);
        if self.is_new(Table::Thread, tid.into()) {
            insert!(self.database, Table::Thread, { id: tid, nid: nid, pid: pid, tid: tid })?;
        }
        let event_id = self.event(row)?;
        if let Detail::Call(arguments) = row.detail {
            for (position, (name, value)) in (0_u32..).zip(arguments) {
                insert!(self.database, Table::Argument, {
                    event_id: event_id, position: position, type: value.type_name(), name: *name, value: value.to_string(),
                })?;
            }
        }
        match row.detail {
            Detail::Dispatch(ref dispatch) => self.dispatch(context, row, dispatch, event_id),
            Detail::Marker(MarkerKind::MARK) if row.kind == Kind::MARKER => {
                if self.is_new(Table::Track, tid.into()) {
                    let name_id = self.string(row.kind.name)?;
                    insert!(self.database, Table::Track, { id: tid, nid: nid, pid: pid, tid: tid, name_id: name_id })?;
                }
                insert!(self.database, Table::Sample, { track_id: tid, timestamp: start, event_id: event_id })
            }
            Detail::Call(_) | Detail::Marker(_) => insert!(self.database, Table::Region, {
                nid: nid, pid: pid, tid: tid, start: start, end: end, name_id: self.string(row.operation)?,
                event_id: event_id,
            }),
            Detail::Copy { from, to, bytes } => insert!(self.database, Table::Copy, {
                nid: nid, pid: pid, tid: tid, start: start, end: end, name_id: self.string(row.name)?, dst_agent_id: to,
                src_agent_id: from, size: bytes, stream_id: self.lane(Table::Stream, row.stream.into())?,
                event_id: event_id,
            }),
            Detail::Allocation { owner, address, bytes } => insert!(self.database, Table::Allocation, {
                nid: nid, pid: pid, tid: tid, agent_id: owner, start: start, end: end, address: address, size: bytes,
                type: if row.operation.ends_with("FREE") { "FREE" } else { "ALLOC" },
                level: if row.operation.contains("VMEM") { "VIRTUAL" } else { "REAL" },
                queue_id: 0_u32, stream_id: 0_u32, event_id: event_id,
            }),
        }
    }

    pub fn commit(&mut self) -> io::Result<()> {
        self.database.commit()
    }

    pub fn finish(mut self, context: &Context, run: &Run) -> io::Result<PathBuf> {
        self.describe(&run.process, context)?;
        self.facts(timeline::closing_facts(run))?;
        self.commit().map(|()| self.database.path)
    }

    #[inline]
    fn event(&mut self, row: &Row<'_>) -> io::Result<u64> {
        // As in rocprofv3, work on a device is its own parent, and a rename's number is its external correlation.
        let (parent, external) = match row.detail {
            Detail::Dispatch(dispatch) => (row.correlation, dispatch.rename),
            Detail::Copy { .. } => (row.correlation, 0),
            _ => (0, 0),
        };
        let message = (row.kind == Kind::MARKER).then(|| json!({"message": row.name}).to_string());
        self.events += 1;
        insert!(self.database, Table::Event, {
            category_id: self.string(row.kind.name)?, stack_id: row.correlation, parent_stack_id: parent,
            correlation_id: external, extdata: message,
        })?;
        Ok(self.events)
    }

    #[inline]
    fn dispatch(&mut self, context: &Context, row: &Row<'_>, dispatch: &Dispatch<'_>, event_id: u64) -> io::Result<()> {
        let (&Dispatch { submitted, kernel, id, .. }, nid, pid) = (dispatch, self.nid, self.pid);
        if self.is_new(Table::Symbol, submitted.kernel.into()) {
            let (style, record) = (context.dialect.kernel_names, kernel.record);
            let (code_object_id, code) = (self.code_object(dispatch.code_object)?, kernel.code);
            let if_known = |value: u64| (code.object != 0).then_some(value);
            insert!(self.database, Table::Symbol, {
                id: submitted.kernel, nid: nid, pid: pid, code_object_id: code_object_id,
                kernel_object: if_known(code.object), kernarg_segment_size: if_known(record.argument_bytes.into()),
                kernarg_segment_alignment: if_known(code.argument_alignment.into()),
                group_segment_size: if_known(record.lds_bytes.into()),
                private_segment_size: if_known(record.scratch_bytes.into()),
                kernel_name: &*kernel.symbol, display_name: style.of(&kernel.symbol, &kernel.name),
                sgpr_count: record.sgprs, arch_vgpr_count: record.arch_vgprs, accum_vgpr_count: record.accum_vgprs,
                extdata: symbol_json(submitted.kernel, kernel, style).to_string(),
            })?;
        }
        let ([x, y, z], [width, height, depth]) = (submitted.grid, submitted.workgroup);
        insert!(self.database, Table::Dispatch, {
            id: id, nid: nid, pid: pid, tid: row.thread, agent_id: submitted.gpu, kernel_id: submitted.kernel,
            dispatch_id: id, queue_id: self.lane(Table::Queue, dispatch.queue)?,
            stream_id: self.lane(Table::Stream, row.stream.into())?, start: row.start, end: row.end,
            private_segment_size: submitted.scratch_bytes, group_segment_size: submitted.lds_bytes,
            workgroup_size_x: width, workgroup_size_y: height, workgroup_size_z: depth,
            grid_size_x: x, grid_size_y: y, grid_size_z: z,
            region_name_id: self.string(if dispatch.rename == 0 { "" } else { row.name })?, event_id: event_id,
        })?;
        for counter in dispatch.counters {
            let (about, is_derived) = (counter.about, !counter.about.formula.is_empty());
            if self.is_new(Table::Counter, counter.id.into()) {
                insert!(self.database, Table::Counter, {
                    id: counter.id, nid: nid, pid: pid, agent_id: submitted.gpu, target_arch: "GPU", name: counter.name,
                    symbol: counter.name, description: &*about.description, component: "rocm", value_type: "ABS",
                    block: &*about.block, expression: &*about.formula, is_constant: false, is_derived: is_derived,
                })?;
            }
            let mut units = about.units.get(&submitted.gpu).into_iter().flatten();
            for &value in counter.instances {
                let place = DIMENSIONS.iter().zip(units.next().into_iter().flatten());
                let place = Value::from_iter(place.map(|(&(name, _), &index)| (name, index))).to_string();
                insert!(self.database, Table::CounterValue, { event_id: event_id, pmc_id: counter.id, value: value, extdata: place })?;
            }
        }
        Ok(())
    }

    /// Defines a code object. A symbol must name one, so row 0 stands for those that are not known.
    fn code_object(&mut self, known: Option<&(CodeObject, String)>) -> io::Result<u32> {
        let object = known.map(|(object, _)| object);
        let id = object.map_or(0, |it| it.id);
        if self.is_new(Table::CodeObject, id.into()) {
            insert!(self.database, Table::CodeObject, {
                id: id, nid: self.nid, pid: self.pid, agent_id: object.map(|it| it.gpu),
                uri: known.map(|(_, uri)| uri.as_str()), load_base: object.map(|it| it.load_base),
                load_size: object.map(|it| it.load_size), load_delta: object.map(|it| it.load_delta as u64),
                storage_type: object.map(|it| if it.memory_size == 0 { "FILE" } else { "MEMORY" }),
                extdata: known.map_or(json!({}), code_object_json).to_string(),
            })?;
        }
        Ok(id)
    }

    /// Writes the host, the process and its agents, over what was known of them before. The environment can hold secrets.
    fn describe(&mut self, process: &ProcessInfo, context: &Context) -> io::Result<()> {
        let (nid, pid, start, end) = (self.nid, self.pid, process.started, self.latest);
        let (host, [release, version, hardware, domain]) =
            (&*process.host, process.system.names.each_ref().map(String::as_str));
        insert!(self.database, Table::Node, {
            id: nid, hash: host_hash(process), machine_id: host, system_name: "Linux", hostname: host, release: release,
            version: version, hardware_name: hardware, domain_name: domain,
        })?;
        insert!(self.database, Table::Process, {
            id: pid, nid: nid, ppid: process.system.parent_pid, pid: pid, init: start, fini: end, start: start, end: end,
            command: process.command.join(" "),
        })?;
        context.agents.0.iter().try_for_each(|agent| {
            let [name, vendor, product, model] = agent.names.each_ref().map(String::as_str);
            insert!(self.database, Table::Agent, {
                id: agent.node, nid: nid, pid: pid, type: agent.type_name(), absolute_index: agent.node,
                logical_index: agent.index, type_index: agent.type_index, uuid: agent.number("device_id"), name: name,
                model_name: model, vendor_name: vendor, product_name: product, user_name: product,
                extdata: agent.to_json().to_string(),
            })
        })
    }

    fn facts(&mut self, facts: impl IntoIterator<Item = (&'static str, String)>) -> io::Result<()> {
        facts
            .into_iter()
            .try_for_each(|(tag, value)| insert!(self.database, Table::Metadata, { tag: tag, value: value }))
    }

    /// Defines a queue or a stream.
    #[inline]
    fn lane(&mut self, table: Table, id: u64) -> io::Result<u64> {
        if self.is_new(table, id) {
            let kind = if matches!(table, Table::Queue) { "Queue" } else { "Stream" };
            let name = if id == 0 { format!("Default {kind}") } else { format!("{kind} {id}") };
            insert!(self.database, table, { id: id, nid: self.nid, pid: self.pid, name: name })?;
        }
        Ok(id)
    }

    #[inline]
    fn string(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u64 + 1;
        self.strings.insert(text.into(), id);
        insert!(self.database, Table::String, { id: id, string: text }).map(|()| id)
    }

    #[inline]
    fn is_new(&mut self, table: Table, id: u64) -> bool {
        self.defined.insert((table as u8, id))
    }
}

/// A version 7 UUID of the process's start. The rest is a hash, so that converting a capture gives the live run's.
fn guid(process: &ProcessInfo) -> String {
    let (milliseconds, rest) = (process.started_wall / 1_000_000, process.started_wall % 1_000_000);
    let hash = hash(&(&process.host, process.pid, process.started_wall, process.part));
    let (high, low, fraction) = (milliseconds >> 16, milliseconds & 0xffff, rest * 0x1000 / 1_000_000);
    format!("{high:08x}-{low:04x}-7{fraction:03x}-{:04x}-{:012x}", 0x8000 | hash >> 50, hash & 0xffff_ffff_ffff)
}

/// It must fit SQLite's signed integers.
fn host_hash(process: &ProcessInfo) -> u64 {
    hash(&process.host) >> 1
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
