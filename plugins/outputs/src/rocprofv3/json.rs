//! rocprofv3's JSON. Each of its long arrays grows in a nameless file, and they are put together at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use rocprof_plugin_api::{Destination, Report, Sink};
use rocprof_records::CodeObject;
use rocprof_run::{CounterInfo, KernelInfo, Run};
use rocprof_settings::{KernelNames, PluginChoice, Settings};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::agents::Agent;
use super::row::{Context, DIMENSIONS, Detail, Dispatch, Domain, Format, Kind, Row};
use super::statistics::{Durations, Statistics};
use crate::text::Append;

/// The arrays after those of the domains.
const COUNTERS: usize = Domain::ALL.len();
const MESSAGES: usize = COUNTERS + 1;
/// Those that we never fill.
const EMPTY_ARRAYS: &str =
    r#""scratch_memory":[],"rocdecode_api":[],"rocjpeg_api":[],"pc_sample_host_trap":[],"pc_sample_stochastic":[]"#;

pub struct Json {
    destination: Destination,
    settings: Settings,
    /// Created with the first row, so that a process has either all the plain names or none.
    sink: Option<Sink>,
    arrays: [Option<BufWriter<File>>; MESSAGES + 1],
    element: Vec<u8>,
    /// The number of each operation, by the number of its kind.
    operations: BTreeMap<u8, FxHashMap<Box<str>, usize>>,
    renames: BTreeMap<u32, String>,
    counted_gpus: BTreeSet<u32>,
    statistics: Option<Statistics>,
    latest: u64,
}

impl Json {
    pub fn new(destination: &Destination, settings: &Settings) -> Self {
        let has_summary = settings.output.stats || settings.rocprofv3.as_ref().is_some_and(|it| it.summary.is_wanted());
        let numbered = |kind: Kind| (kind.number, kind.operations().iter().map(|&name| name.into()).zip(0..).collect());
        Self {
            destination: destination.clone(),
            settings: settings.clone(),
            sink: None,
            arrays: Default::default(),
            element: Vec::new(),
            operations: Kind::ALL.into_iter().map(numbered).collect(),
            renames: BTreeMap::new(),
            counted_gpus: BTreeSet::new(),
            statistics: has_summary.then(Statistics::default),
            latest: 0,
        }
    }

    /// Adds what `write` appends to an array.
    fn push(&mut self, array: usize, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.element.clear();
        write(self.element.text(if self.arrays[array].is_some() { ",\n" } else { "\n" }));
        let file = match &mut self.arrays[array] {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(
                64 << 10,
                tempfile::tempfile_in(self.destination.create_directory()?)?,
            )),
        };
        file.write_all(&self.element)
    }

    fn copy_array(&mut self, array: usize, sink: &mut Sink) -> io::Result<()> {
        sink.write_all(b"[")?;
        if let Some(mut file) = self.arrays[array].take() {
            file.rewind()?;
            io::copy(file.get_mut(), sink)?;
        }
        sink.write_all(b"]")
    }

    fn operation(&mut self, row: &Row<'_>) -> usize {
        let known = self.operations.entry(row.kind.number).or_default();
        known.get(row.operation).copied().unwrap_or_else(|| {
            known.insert(row.operation.into(), known.len());
            known.len() - 1
        })
    }

    /// The tables that decode `kind` and `operation`.
    fn kinds(&self) -> Vec<Value> {
        let mut kinds = vec![json!({"kind": "NONE", "operations": []}); usize::from(Kind::MARKER.number) + 1];
        for kind in Kind::ALL {
            let names: BTreeMap<_, _> =
                self.operations[&kind.number].iter().map(|(name, number)| (number, name)).collect();
            kinds[usize::from(kind.number)] =
                json!({"kind": kind.name, "operations": names.values().collect::<Vec<_>>()});
        }
        kinds
    }

    fn metadata(&self, context: &Context, run: &Run) -> io::Result<Value> {
        let (process, output, summary) = (&run.process, &self.settings.output, &context.dialect.summary);
        let [release, version, hardware, domain] = &process.system.names;
        let has = |plugin| output.plugins.contains(&plugin);
        Ok(json!({
            "node": {"id": 0, "hash": 0, "hostname": process.host, "system_name": "Linux", "release": release,
                "version": version, "hardware_name": hardware, "domain_name": domain},
            "pid": process.pid, "init_time": process.started, "fini_time": self.latest, "command": process.command,
            "config": {
                "output_path": self.destination.create_directory()?.to_string_lossy(), "output_file": self.destination.stem(),
                "raw_output_path": output.directory.as_ref().map(|it| it.to_string_lossy()), "raw_output_file": output.stem,
                "summary": summary.of_all, "summary_per_domain": summary.of_each_domain, "summary_groups": summary.groups,
                "summary_unit": summary.unit.as_ref().map_or("nsec", |(name, _)| name),
                "summary_file": summary.output.as_deref().unwrap_or("stdout"), "summary_output": summary.is_wanted(),
                "csv_output": has(PluginChoice::FILE), "json_output": true, "pftrace_output": has(PluginChoice::Perfetto),
                "otf2_output": false, "kernel_rename": self.settings.kernel_rename,
                "group_by_queue": context.dialect.group_by_queue,
            },
            "rocprof_rs": crate::timeline::opening_facts(process).into_iter().chain(crate::timeline::closing_facts(run)).collect::<BTreeMap<_, _>>(),
        }))
    }

    fn counters(&self, run: &Run) -> Vec<Value> {
        let describe = |gpu: u32, (name, about): (&String, &CounterInfo), id: u32| {
            let units = about.units.get(&gpu).map_or(&[][..], Vec::as_slice);
            let size = |axis: usize| units.iter().map(|unit| u64::from(unit[axis]) + 1).max().unwrap_or(1);
            let axes: Vec<_> = DIMENSIONS.into_iter().enumerate().filter(|(axis, _)| size(*axis) > 1).collect();
            let dimensions =
                axes.iter().map(|&(axis, (name, id))| json!({"id": id, "instance_size": size(axis), "name": name}));
            let instances = units.iter().zip(0..).map(|(unit, number): (_, u32)| {
                let place = axes.iter().map(|&(axis, (name, _))| json!({"dimension_name": name, "index": unit[axis]}));
                json!({"instance_id": number, "counter_id": id, "dimensions": place.collect::<Value>()})
            });
            json!({
                "agent_id": {"handle": Agent::handle(gpu)}, "id": {"handle": id}, "name": name, "is_constant": 0,
                "is_derived": u8::from(!about.formula.is_empty()), "description": about.description,
                "block": about.block, "expression": about.formula, "dimensions": dimensions.collect::<Value>(),
                "dimension_ids": axes.iter().map(|(_, (_, id))| *id).collect::<Value>(),
                "instances": instances.collect::<Value>(),
            })
        };
        let columns = run.process.counter_columns.iter().zip(&run.process.counter_infos).zip(1..);
        let of_gpu = |&gpu: &u32| columns.clone().map(move |(column, id)| describe(gpu, column, id));
        self.counted_gpus.iter().flat_map(of_gpu).collect()
    }

    fn summary(&self) -> Vec<Value> {
        let Some(statistics) = &self.statistics else { return Vec::new() };
        let of_domain = |domain| {
            let (mut stats, names) = (durations(&statistics.total(domain)), statistics.ranked(&[domain]));
            stats["operations"] =
                names.iter().map(|(name, _, it)| json!({"key": name, "value": durations(it)})).collect();
            json!({"domain": domain.label(), "stats": stats})
        };
        statistics.domains().map(of_domain).collect()
    }
}

impl Format for Json {
    fn row(&mut self, _: &Context, row: &Row<'_>) -> io::Result<()> {
        if self.sink.is_none() {
            self.sink = Some(self.destination.trace("results", "json")?);
        }
        self.statistics.iter_mut().for_each(|statistics| statistics.add(row));
        self.latest = self.latest.max(row.end);
        match row.detail {
            Detail::Marker(_) if row.kind == Kind::MARKER => self.push(MESSAGES, |out| {
                let _ = write!(out, r#"{{"key":{},"value":{}}}"#, row.correlation, json!(row.name));
            })?,
            Detail::Dispatch(dispatch) => {
                if dispatch.rename != 0 {
                    self.renames.entry(dispatch.rename).or_insert_with(|| row.name.to_owned());
                }
                if !dispatch.counters.is_empty() {
                    self.counted_gpus.insert(dispatch.submitted.gpu);
                    self.push(COUNTERS, |out| write_counters(out, row, &dispatch))?;
                }
            }
            _ => {}
        }
        let operation = self.operation(row);
        if row.is_traced() {
            self.push(row.kind.domain as usize, |out| write_record(out, row, operation))
        } else {
            Ok(())
        }
    }

    fn finish(&mut self, context: &Context, run: &Run) -> io::Result<Report> {
        let Some(mut sink) = self.sink.take() else { return Ok(Report::default()) };
        let agents: Vec<_> = context.agents.0.iter().map(Agent::to_json).collect();
        let renames: Vec<_> = self.renames.iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
        // Ids count up, so only a damaged capture has one beyond their number.
        let ids = 0..=run.process.kernels().count() as u32;
        let symbols: Vec<_> =
            ids.map(|id| symbol_json(id, run.process.kernel(id), context.dialect.kernel_names)).collect();
        let (blank, known) = (Default::default(), &run.process.code_objects);
        let code_objects = (0..=known.len() as u32).map(|id| code_object_json(known.get(&id).unwrap_or(&blank)));
        let counters = self.counters(run);
        let dimensions = counters.iter().filter_map(|counter| counter["dimensions"].as_array()).flatten();
        let dimensions: BTreeMap<_, _> =
            dimensions.map(|it| ((it["id"].as_u64(), it["instance_size"].as_u64()), it)).collect();
        let dimensions: Value = dimensions.into_values().cloned().collect();
        let members = [
            ("metadata", self.metadata(context, run)?),
            ("agents", agents.into()),
            ("counters", counters.into()),
            ("code_objects", code_objects.collect()),
            ("kernel_symbols", symbols.into()),
            ("host_functions", json!([{"size": 0, "host_function_id": 0, "kernel_id": 0, "code_object_id": 0}])),
            ("summary", self.summary().into()),
        ];
        write!(sink, r#"{{"rocprofiler-sdk-tool":[{{"#)?;
        members.iter().try_for_each(|(name, value)| writeln!(sink, r#""{name}":{value},"#))?;
        write!(sink, r#""strings":{{"callback_records":[],"buffer_records":{},"#, json!(self.kinds()))?;
        write!(
            sink,
            r#""correlation_id":{{"external":{}}},"counters":{{"dimension_ids":{dimensions}}},"#,
            json!(renames)
        )?;
        write!(sink, r#""pc_sample_instructions":[],"pc_sample_comments":[],"att_filenames":[],"#)?;
        write!(sink, r#""code_object_snapshot_filenames":[],"marker_api":"#)?;
        self.copy_array(MESSAGES, &mut sink)?;
        write!(sink, "}},\n\"callback_records\":{{\"counter_collection\":")?;
        self.copy_array(COUNTERS, &mut sink)?;
        write!(sink, "}},\n\"buffer_records\":{{{EMPTY_ARRAYS}")?;
        for domain in Domain::ALL {
            write!(sink, ",\n\"{}\":", domain.key())?;
            self.copy_array(domain as usize, &mut sink)?;
        }
        writeln!(sink, "}}}}]}}")?;
        sink.finish().map(Report::of_files)
    }
}

/// A code object and its URI in the JSON output. Element 0 is blank.
pub fn code_object_json((it, uri): &(CodeObject, String)) -> Value {
    let (size, agent) = if it.id == 0 { (0, 0) } else { (88, Agent::handle(it.gpu)) };
    // None, a file or memory.
    let storage = u8::from(it.id != 0) + u8::from(it.memory_size != 0);
    json!({
        "size": size, "code_object_id": it.id, "agent_id": {"handle": agent}, "uri": uri, "load_base": it.load_base,
        "load_size": it.load_size, "load_delta": it.load_delta, "storage_type": storage,
        "memory_base": it.memory_base, "memory_size": it.memory_size,
    })
}

/// A kernel's object in the JSON output. Element 0 is blank.
pub fn symbol_json(id: u32, kernel: &KernelInfo, style: KernelNames) -> Value {
    let (record, name) =
        (kernel.record, |style: KernelNames| if id == 0 { "" } else { style.of(&kernel.symbol, &kernel.name) });
    let code = kernel.code;
    json!({
        "size": if id == 0 { 0 } else { 88 }, "kernel_id": id, "code_object_id": code.code_object,
        "kernel_name": name(KernelNames::Mangled), "kernel_object": code.object,
        "kernel_code_entry_byte_offset": code.entry_offset,
        "kernel_address": {"handle": code.object.wrapping_add_signed(code.entry_offset)},
        "kernarg_segment_alignment": code.argument_alignment, "kernarg_segment_size": record.argument_bytes,
        "group_segment_size": record.lds_bytes, "private_segment_size": record.scratch_bytes,
        "sgpr_count": record.sgprs, "arch_vgpr_count": record.arch_vgprs, "accum_vgpr_count": record.accum_vgprs,
        "formatted_kernel_name": name(style), "demangled_kernel_name": name(KernelNames::Demangled),
        "truncated_kernel_name": name(KernelNames::Truncated),
    })
}

fn durations(it: &Durations) -> Value {
    json!({
        "count": it.count, "sum": u64::try_from(it.sum).unwrap_or(u64::MAX), "sqr": it.squares as f64, "min": it.min,
        "max": it.max, "mean": it.mean(), "stddev": it.variance().sqrt(), "variance": it.variance(),
    })
}

/// `size` is that of AMD's structure, which readers only test for being positive.
fn write_record(out: &mut Vec<u8>, row: &Row<'_>, operation: usize) {
    out.text(r#"{"size":184,"kind":"#).number(row.kind.number).text(r#","operation":"#).number(operation);
    write_times(out.text(r#","thread_id":"#).number(row.thread).text(","), row);
    match row.detail {
        Detail::Dispatch(dispatch) => write_dispatch(out, &dispatch),
        Detail::Copy { from, to, bytes } => {
            write_handle(out, "src_agent_id", Agent::handle(from));
            write_handle(out, "dst_agent_id", Agent::handle(to)).text(r#","bytes":"#).number(bytes);
        }
        Detail::Allocation { owner, address, bytes } => {
            write_handle(out, "agent_id", owner.map_or(0, Agent::handle));
            out.text(&format!(r#","address":"{address:#018x}","allocation_size":{bytes}"#));
        }
        Detail::Call([]) | Detail::Marker(_) => {}
        Detail::Call(arguments) => {
            let describe = |(name, value): &(&str, rocprof_run::Value<'_>)| json!({"type": value.type_name(), "name": name, "value": value.to_string()});
            out.text(r#","args":"#).text(&Value::from_iter(arguments.iter().map(describe)).to_string());
        }
    }
    write_handle(out, "stream_id", row.stream.into()).text("}");
}

fn write_counters(out: &mut Vec<u8>, row: &Row<'_>, dispatch: &Dispatch<'_>) {
    write_handle(out.text(r#"{"thread_id":"#).number(row.thread), "stream_id", row.stream.into());
    write_dispatch(write_times(out.text(r#","dispatch_data":{"size":128,"#), row), dispatch);
    out.text(r#"},"records":["#);
    let records =
        dispatch.counters.iter().flat_map(|counter| counter.instances.iter().map(|value| (counter.id, value)));
    for (index, (id, value)) in records.enumerate() {
        out.text(if index == 0 { "" } else { "," }).text(r#"{"counter_id":{"handle":"#).number(id);
        let _ = write!(out, r#"}},"value":{}}}"#, json!(value));
    }
    out.text("]}");
}

fn write_times<'a>(out: &'a mut Vec<u8>, row: &Row<'_>) -> &'a mut Vec<u8> {
    let rename = if let Detail::Dispatch(dispatch) = row.detail { dispatch.rename } else { 0 };
    out.text(r#""correlation_id":{"internal":"#).number(row.correlation).text(r#","external":"#).number(rename);
    out.text(r#"},"start_timestamp":"#).number(row.start).text(r#","end_timestamp":"#).number(row.end)
}

fn write_dispatch(out: &mut Vec<u8>, dispatch: &Dispatch<'_>) {
    let submitted = dispatch.submitted;
    write_handle(out.text(r#","dispatch_info":{"size":72"#), "agent_id", Agent::handle(submitted.gpu));
    write_handle(out, "queue_id", dispatch.queue).text(r#","kernel_id":"#).number(submitted.kernel);
    out.text(r#","dispatch_id":"#)
        .number(dispatch.id)
        .text(r#","private_segment_size":"#)
        .number(submitted.scratch_bytes);
    out.text(r#","group_segment_size":"#).number(submitted.lds_bytes);
    for (name, [x, y, z]) in [("workgroup_size", submitted.workgroup.map(u64::from)), ("grid_size", submitted.grid)] {
        out.text(",\"")
            .text(name)
            .text(r#"":{"x":"#)
            .number(x)
            .text(r#","y":"#)
            .number(y)
            .text(r#","z":"#)
            .number(z)
            .text("}");
    }
    out.text("}");
}

fn write_handle<'a>(out: &'a mut Vec<u8>, name: &str, handle: u64) -> &'a mut Vec<u8> {
    out.text(",\"").text(name).text(r#"":{"handle":"#).number(handle).text("}")
}
