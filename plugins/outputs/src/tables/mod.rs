//! The `file` and `cli` plugins: a line per record, in a file per kind of record.

mod csv;
mod listing;

use std::io;

pub use csv::{Csv, write_csv_text};
pub use listing::Listing;
use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::{Activity, Api, ApiCall, Marker, Record, Traced};

use crate::{Destination, Sink};

/// One of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Results,
    HipCalls,
    HsaCalls,
    CudaCalls,
    HipActivity,
    HsaActivity,
    CudaActivity,
    Markers,
}

impl Kind {
    const COUNT: usize = Self::Markers as usize + 1;

    /// The files that exist even if they stay empty, when this is traced.
    const PROMISED: [(Traced, Self); 7] = [
        (Traced::KERNELS, Self::Results),
        (Traced::HIP_API, Self::HipCalls),
        (Traced::HSA_API, Self::HsaCalls),
        (Traced::CUDA_API, Self::CudaCalls),
        (Traced::HIP_ACTIVITY, Self::HipActivity),
        (Traced::HSA_ACTIVITY, Self::HsaActivity),
        (Traced::MARKERS, Self::Markers),
    ];

    fn of_call(api: Api) -> Self {
        match api {
            Api::HSA => Self::HsaCalls,
            Api::CUDA => Self::CudaCalls,
            _ => Self::HipCalls,
        }
    }

    fn of_activity(api: Api) -> Self {
        match api {
            Api::HSA => Self::HsaActivity,
            Api::CUDA => Self::CudaActivity,
            _ => Self::HipActivity,
        }
    }

    /// Its part of the file name, and its rows' `Domain`.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Results => ("results", ""),
            Self::HipCalls => ("hip_api_trace", "HIP_API_DOMAIN"),
            Self::HsaCalls => ("hsa_api_trace", "HSA_API_DOMAIN"),
            Self::CudaCalls => ("cuda_api_trace", "CUDA_API_DOMAIN"),
            Self::HipActivity => ("hcc_ops_trace", "HIP_OPS_DOMAIN"),
            Self::HsaActivity => ("async_copy_trace", "HSA_OPS_DOMAIN"),
            Self::CudaActivity => ("cuda_ops_trace", "CUDA_OPS_DOMAIN"),
            Self::Markers => ("roctx_trace", "ROCTX_DOMAIN"),
        }
    }

    fn file_name(self) -> &'static str {
        self.names().0
    }

    fn domain(self) -> &'static str {
        self.names().1
    }
}

/// How records are spelled.
pub trait Style: Send {
    const PLUGIN: &str;

    /// Whether all kinds share standard output.
    fn prints(destination: &Destination) -> bool;
    fn create(destination: &Destination, kind: Kind) -> io::Result<Sink>;
    fn header(&self, out: &mut Vec<u8>, kind: Kind, process: &ProcessInfo);
    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>);
    fn call(&self, out: &mut Vec<u8>, process: &ProcessInfo, call: &ApiCall);
    fn activity(&self, out: &mut Vec<u8>, process: &ProcessInfo, activity: &Activity);
    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str);
}

pub struct Tables<S> {
    style: S,
    destination: Destination,
    prints: bool,
    sinks: [Option<Sink>; Kind::COUNT],
    has_header: [bool; Kind::COUNT],
}

impl<S: Style> Tables<S> {
    pub fn open(style: S, destination: &Destination, process: &ProcessInfo) -> io::Result<Self> {
        let mut tables = Self {
            style,
            destination: destination.clone(),
            prints: S::prints(destination),
            sinks: Default::default(),
            has_header: Default::default(),
        };
        for (_, kind) in Kind::PROMISED.into_iter().filter(|(traced, _)| process.traced.has(*traced)) {
            if kind == Kind::Results && process.traced.has(Traced::COUNTERS) && !tables.prints {
                // Its columns are not known yet.
                tables.sinks[kind as usize] = Some(S::create(destination, kind)?);
            } else {
                tables.write(kind, process, |_, _| {})?;
            }
        }
        Ok(tables)
    }

    #[inline]
    fn write(&mut self, kind: Kind, process: &ProcessInfo, row: impl FnOnce(&mut S, &mut Vec<u8>)) -> io::Result<()> {
        let sink = match &mut self.sinks[if self.prints { 0 } else { kind as usize }] {
            Some(sink) => sink,
            none if self.prints => none.insert(Sink::standard_output()?),
            none => none.insert(S::create(&self.destination, kind)?),
        };
        if !std::mem::replace(&mut self.has_header[kind as usize], true) {
            sink.record(|out| self.style.header(out, kind, process))?;
            sink.flush()?;
        }
        sink.record(|out| row(&mut self.style, out))
    }
}

impl<S: Style> Plugin for Tables<S> {
    fn name(&self) -> &str {
        S::PLUGIN
    }

    fn record(&mut self, process: &ProcessInfo, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::ApiCall(call) => {
                self.write(Kind::of_call(call.api), process, |style, out| style.call(out, process, call))
            }
            Record::Activity(work) => {
                self.write(Kind::of_activity(work.api), process, |style, out| style.activity(out, process, work))
            }
            Record::Marker(marker, message) => self.write(Kind::Markers, process, |style, out| {
                style.marker(out, marker, &String::from_utf8_lossy(message));
            }),
            _ => Ok(()),
        }
    }

    fn dispatch(&mut self, process: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        self.write(Kind::Results, process, |style, out| style.dispatch(out, process, dispatch))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sinks.iter_mut().flatten().try_for_each(Sink::flush)
    }

    fn finish(&mut self, process: &ProcessInfo, _: &Completeness) -> io::Result<Report> {
        if process.traced.has(Traced::KERNELS) {
            self.write(Kind::Results, process, |_, _| {})?;
        }
        let mut report = Report::default();
        for sink in self.sinks.iter_mut().flatten() {
            report.files.extend(sink.finish()?);
        }
        Ok(report)
    }
}

/// Whether rows say which XCC they are about.
fn has_xcc_index(process: &ProcessInfo) -> bool {
    process.traced.has(Traced::INDIVIDUAL_XCC) && !process.counter_columns.is_empty()
}
