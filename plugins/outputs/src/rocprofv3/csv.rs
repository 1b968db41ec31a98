//! rocprofv3's CSV: a file for each domain that has rows, one for counters, and one for the agents.

use std::io;
use std::path::PathBuf;

use rocprof_plugin_api::{Destination, Report, Sink};
use rocprof_records::volume;
use rocprof_run::Run;

use super::agents::{Agents, NAME_COLUMNS, NUMBER_COLUMNS};
use super::numbers::{percentage, scientific, statistic};
use super::row::{Context, Detail, Dispatch, Domain, Format, Row};
use super::statistics::{Durations, Statistics};
use crate::launch_cache::LaunchCache;
use crate::text::Append;

const CALLS: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const KERNELS: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,\
    Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,\
    Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
const COPIES: &str =
    "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
const ALLOCATIONS: &str =
    "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,End_Timestamp";
const COUNTERS: &str = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Id,\
    Kernel_Name,Workgroup_Size,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Counter_Name,\
    Counter_Value,Start_Timestamp,End_Timestamp";
const STATISTICS: &str = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev";

/// Each file's kind and columns: the domains in their order, and then the counters.
const FILES: [(&str, &str); 9] = [
    ("hsa_api_trace", CALLS),
    ("hip_api_trace", CALLS),
    ("marker_api_trace", CALLS),
    ("kernel_trace", KERNELS),
    ("memory_copy_trace", COPIES),
    ("memory_allocation_trace", ALLOCATIONS),
    ("rccl_api_trace", CALLS),
    ("ompt_trace", CALLS),
    ("counter_collection", COUNTERS),
];
const COUNTER_FILE: usize = Domain::ALL.len();

pub struct Csv {
    files: Files,
    launches: LaunchCache<8>,
    statistics: Option<Statistics>,
}

struct Files {
    destination: Destination,
    /// Created before any other, so that the process with this plain name has all the plain names.
    agents: Option<Sink>,
    tables: [Option<Sink>; FILES.len()],
}

impl Files {
    #[inline]
    fn table(&mut self, index: usize) -> io::Result<&mut Sink> {
        match &mut self.tables[index] {
            Some(sink) => Ok(sink),
            none => {
                if self.agents.is_none() {
                    let columns = [&["Node_Id", "Logical_Node_Id", "Agent_Type"], &NUMBER_COLUMNS[..], &NAME_COLUMNS];
                    self.agents = Some(create(&self.destination, "agent_info", &columns.concat().join(","))?);
                }
                Ok(none.insert(create(&self.destination, FILES[index].0, FILES[index].1)?))
            }
        }
    }
}

fn create(destination: &Destination, kind: &str, columns: &str) -> io::Result<Sink> {
    let mut sink = destination.trace(kind, "csv")?;
    sink.record(|out| _ = out.text("\"").text(&columns.replace(',', "\",\"")).text("\"\n"))?;
    Ok(sink)
}

impl Csv {
    pub fn new(destination: &Destination, has_statistics: bool) -> Self {
        let files = Files { destination: destination.clone(), agents: None, tables: Default::default() };
        Self { files, launches: LaunchCache::default(), statistics: has_statistics.then(Statistics::default) }
    }

    /// What repeats from launch to launch is kept as three pieces, after the lengths of the first and the last.
    #[inline]
    fn kernel(&mut self, context: &Context, row: &Row<'_>, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let (submitted, pair) = (dispatch.submitted, |high: u32, low: u32| u64::from(high) << 32 | u64::from(low));
        let ([x, y, z], [width, height, depth]) = (submitted.grid, submitted.workgroup.map(u32::from));
        let key = [
            x,
            y,
            z,
            pair(width << 16 | height, depth),
            pair(submitted.kernel, dispatch.rename),
            pair(submitted.lds_bytes, submitted.scratch_bytes),
            pair(submitted.gpu, submitted.queue),
            pair(row.stream, row.thread),
        ];
        let launch = self.launches.get_by(key, |out| {
            out.bytes(&[0, 0]).quoted(row.kind.name).text(",").quoted(&context.agent_label(submitted.gpu));
            write_numbers(out, [dispatch.queue, row.stream.into(), row.thread.into()]).text(",");
            let head = out.len();
            out.text(",").number(submitted.kernel).text(",").quoted(row.name).text(",");
            let middle = out.len();
            write_numbers(write_resources(out, dispatch), [width.into(), height.into(), depth.into(), x, y, z])
                .text("\n");
            (out[0], out[1]) = (head as u8, (out.len() - middle) as u8);
        });
        let (head, rest) = launch.split_at(launch[0].into());
        let (middle, tail) = rest.split_at(rest.len() - usize::from(launch[1]));
        self.files.table(Domain::Kernel as usize)?.record(|out| {
            out.bytes(&head[2..]).number(dispatch.id).bytes(middle).number(row.correlation);
            out.text(",").number(row.start).text(",").number(row.end).bytes(tail);
        })
    }

    fn counters(&mut self, context: &Context, row: &Row<'_>, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let (mut head, submitted) = (Vec::new(), dispatch.submitted);
        head.number(row.correlation)
            .text(",")
            .number(dispatch.id)
            .text(",")
            .quoted(&context.agent_label(submitted.gpu));
        let numbers =
            [dispatch.queue, context.pid.into(), row.thread.into(), volume(submitted.grid), submitted.kernel.into()];
        write_numbers(&mut head, numbers).text(",").quoted(row.name).text(",").number(volume(submitted.workgroup));
        write_resources(&mut head, dispatch).text(",");
        self.files.table(COUNTER_FILE)?.record(|out| {
            for counter in dispatch.counters {
                out.bytes(&head).quoted(counter.name).text(",");
                if counter.value >= 1.0 {
                    out.counter(counter.value)
                } else {
                    out.text(&scientific(counter.value, 8))
                };
                write_numbers(out, [row.start, row.end]).text("\n");
            }
        })
    }

    fn write_statistics(&self, statistics: &Statistics) -> io::Result<Vec<PathBuf>> {
        let write = |kind: &str, rows: Vec<(&str, Durations)>| {
            let whole = Durations::total(rows.iter().map(|(_, durations)| durations));
            let mut sink = create(&self.files.destination, &format!("{kind}_stats"), STATISTICS)?;
            for (name, it) in rows {
                sink.record(|out| {
                    out.quoted(name).text(",").number(it.count).text(",").number(it.sum);
                    out.text(",").text(&statistic(it.mean())).text(",").text(&percentage(it.percent_of(&whole)));
                    write_numbers(out, [it.min, it.max]).text(",").text(&statistic(it.variance().sqrt())).text("\n");
                })?;
            }
            sink.finish()
        };
        let (mut files, mut totals) = (Vec::new(), Vec::new());
        for domain in statistics.domains() {
            let rows = statistics.ranked(&[domain]).into_iter().map(|(name, _, durations)| (name, durations));
            files.extend(write(FILES[domain as usize].0.trim_end_matches("_trace"), rows.collect())?);
            totals.push((domain.label(), statistics.total(domain)));
        }
        totals.sort_by_key(|(_, durations)| std::cmp::Reverse(durations.sum));
        if !totals.is_empty() {
            files.extend(write("domain", totals)?);
        }
        Ok(files)
    }
}

impl Format for Csv {
    #[inline]
    fn row(&mut self, context: &Context, row: &Row<'_>) -> io::Result<()> {
        if let Some(statistics) = &mut self.statistics {
            statistics.add(row);
        }
        if let Detail::Dispatch(dispatch) = &row.detail {
            if !dispatch.counters.is_empty() {
                self.counters(context, row, dispatch)?;
            }
            return if dispatch.is_traced { self.kernel(context, row, dispatch) } else { Ok(()) };
        }
        self.files.table(row.kind.domain as usize)?.record(|out| {
            out.text("\"").text(row.kind.name).text("\",").quoted(row.name).text(",");
            match row.detail {
                Detail::Copy { from, to, .. } => {
                    out.number(row.stream).text(",").quoted(&context.agent_label(from));
                    out.text(",").quoted(&context.agent_label(to))
                }
                Detail::Allocation { owner, address, bytes } => {
                    out.quoted(&owner.map(|node| context.agent_label(node)).unwrap_or_default());
                    out.text(",").number(bytes).text(",").quoted(&format!("{address:#018x}"))
                }
                _ => out.number(context.pid).text(",").number(row.thread),
            };
            write_numbers(out, [row.correlation, row.start, row.end]).text("\n");
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.files.tables.iter_mut().flatten().try_for_each(Sink::flush)
    }

    fn finish(&mut self, context: &Context, _: &Run) -> io::Result<Report> {
        let mut files = Vec::new();
        if let Some(sink) = &mut self.files.agents {
            sink.record(|out| write_agents(out, &context.agents))?;
        }
        for sink in self.files.tables.iter_mut().chain([&mut self.files.agents]).flatten() {
            files.extend(sink.finish()?);
        }
        if let Some(statistics) = &self.statistics {
            files.extend(self.write_statistics(statistics)?);
        }
        Ok(Report::of_files(files))
    }
}

/// Each with a comma before it.
#[inline]
fn write_numbers(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = u64>) -> &mut Vec<u8> {
    numbers.into_iter().fold(out, |out, number| out.text(",").number(number))
}

fn write_resources<'a>(out: &'a mut Vec<u8>, dispatch: &Dispatch<'_>) -> &'a mut Vec<u8> {
    let (&Dispatch { submitted, lds_bytes, .. }, kernel) = (dispatch, dispatch.kernel.record);
    write_numbers(
        out,
        [lds_bytes, submitted.scratch_bytes, kernel.arch_vgprs, kernel.accum_vgprs, kernel.sgprs].map(u64::from),
    )
}

fn write_agents(out: &mut Vec<u8>, agents: &Agents) {
    for agent in &agents.0 {
        out.number(agent.node).text(",").number(agent.index).text(",").quoted(agent.type_name());
        write_numbers(out, NUMBER_COLUMNS.map(|column| agent.number(column)));
        agent.names.iter().fold(&mut *out, |out, name| out.text(",").quoted(name)).text("\n");
    }
}
