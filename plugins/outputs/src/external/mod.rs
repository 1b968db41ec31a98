//! A user's own plugin, through the C interface in `include/rocprof_rs_plugin.h`.

#![allow(unsafe_code)]

mod abi;

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use rocprof_plugin_api::{Destination, Plugin, Report};
use rocprof_records::{ApiCall, Marker, MarkerKind, Record, Submitted, TextId, volume};
use rocprof_run::{Columns, Completeness, Operation, ProcessInfo, Range, Run, arguments_text, names};
use rustc_hash::FxHashMap;

/// Says why the library at `path` cannot be used as a plugin, so that a run can be refused before it starts.
pub fn check_plugin_library(path: &Path) -> io::Result<()> {
    abi::Table::load(path).map(drop)
}

pub struct External {
    table: abi::Table,
    state: *mut c_void,
    texts: FxHashMap<TextId, CString>,
    kernel_names: FxHashMap<u32, CString>,
    counter_names: Vec<CString>,
    counter_pointers: Vec<*const c_char>,
    latest: u64,
}

// SAFETY: the header promises only that calls for one process never overlap, not that they share a thread.
unsafe impl Send for External {}

impl External {
    pub fn open(path: &Path, destination: &Destination, process: &ProcessInfo) -> io::Result<Self> {
        let table = abi::Table::load(path)?;
        let [host, simulated, directory, stem] = [
            process.host.as_bytes(),
            process.simulated.as_deref().unwrap_or_default().as_bytes(),
            Path::new(".").join(destination.create_directory()?).as_os_str().as_bytes(),
            destination.stem().unwrap_or_default().as_bytes(),
        ]
        .map(c_string);
        let description = abi::Process {
            host: host.as_ptr(),
            simulated: simulated.as_ptr(),
            directory: directory.as_ptr(),
            stem: stem.as_ptr(),
            pid: process.pid,
            rank: process.rank.map_or(-1, u32::cast_signed),
        };
        let mut state = ptr::null_mut();
        // SAFETY: both pointers, and the strings, outlive the call.
        result(table.open.map(|open| unsafe { open(&description, &mut state) }))?;
        let (texts, kernel_names, counter_names, counter_pointers) = Default::default();
        Ok(Self { table, state, texts, kernel_names, counter_names, counter_pointers, latest: 0 })
    }

    /// Valid for as long as the plugin is.
    fn text(&mut self, process: &ProcessInfo, id: TextId) -> *const c_char {
        self.texts.entry(id).or_insert_with(|| c_string(process.text(id).as_bytes())).as_ptr()
    }

    /// `argument` must point only at what outlives the call.
    fn call<Argument>(&self, callback: abi::Callback<Argument>, argument: Option<&Argument>) -> io::Result<()> {
        // SAFETY: the state is the one that `open` made, and `close` is taken out of the table when it is called.
        result(callback.map(|callback| unsafe { callback(self.state, argument.map_or(ptr::null(), ptr::from_ref)) }))
    }

    fn send_event(&mut self, texts: [&str; 3], event: abi::Event) -> io::Result<()> {
        let texts = texts.map(|text| c_string(text.as_bytes()));
        let [domain, name, label] = texts.each_ref().map(|text| text.as_ptr());
        self.latest = self.latest.max(event.end);
        self.call(self.table.event, Some(&abi::Event { domain, name, label, ..event }))
    }
}

impl Plugin for External {
    fn request(&self, columns: &mut Columns) {
        columns.ranges = true;
    }

    fn range(&mut self, range: &Range) -> io::Result<()> {
        let kind = if range.opening.kind == MarkerKind::MARK { abi::MARK } else { abi::RANGE };
        let (Marker { thread, time: start, .. }, end) = (range.opening, range.end);
        self.send_event(["ROCTX", &range.message, ""], abi::Event { kind, thread, start, end, ..Default::default() })
    }

    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        let Record::ApiCall(call) = *record else { return Ok(()) };
        let ApiCall { api, function, thread, start, end, correlation, .. } = call;
        let event = abi::Event { kind: abi::API_CALL, thread, start, end, correlation, ..Default::default() };
        self.send_event([names::api(api), run.process.text(function), &arguments_text(&run.arguments(&call))], event)
    }

    fn activity(&mut self, run: &Run, &Operation { submitted, start, end, .. }: &Operation<'_>) -> io::Result<()> {
        let Submitted { api, operation, label, thread, correlation, bytes, .. } = *submitted;
        let kernel = run.process.kernel_of(submitted);
        let name = if kernel.is_empty() { run.process.text(operation) } else { kernel };
        let event = abi::Event { kind: abi::ACTIVITY, thread, start, end, correlation, bytes, ..Default::default() };
        self.send_event([names::api(api), name, run.process.text(label)], event)
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        let process = &run.process;
        if self.counter_names.len() != process.counter_columns.len() {
            self.counter_names = process.counter_columns.iter().map(|name| c_string(name.as_bytes())).collect();
            self.counter_pointers = self.counter_names.iter().map(|name| name.as_ptr()).collect();
        }
        let (submitted, kernel) = (dispatch.submitted, process.kernel(dispatch.submitted.kernel));
        self.latest = self.latest.max(dispatch.end);
        let name = self.kernel_names.entry(submitted.kernel).or_insert_with(|| c_string(kernel.full_name.as_bytes()));
        let description = abi::Dispatch {
            name: name.as_ptr(),
            symbol: self.text(process, kernel.record.symbol),
            label: self.text(process, submitted.label),
            counter_names: self.counter_pointers.as_ptr(),
            counters: dispatch.counters.as_ptr(),
            id: submitted.id,
            start: dispatch.start,
            end: dispatch.end,
            correlation: submitted.correlation,
            grid: volume(submitted.grid),
            gpu: submitted.gpu,
            queue: submitted.queue,
            thread: submitted.thread,
            workgroup: volume(submitted.workgroup).try_into().unwrap_or(u32::MAX),
            lds_bytes: process.allocated_lds(submitted),
            scratch_bytes: submitted.scratch_bytes,
            arch_vgprs: kernel.record.arch_vgprs,
            accum_vgprs: kernel.record.accum_vgprs,
            sgprs: kernel.record.sgprs,
            wave_size: kernel.record.wave_size,
            caveats: dispatch.caveats.0,
            counter_count: dispatch.counter_row(0).len().min(self.counter_pointers.len()) as u32,
            counter_rows: dispatch.rows as u32,
        };
        self.call(self.table.dispatch, Some(&description))
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the state is the one that `open` made.
        result(self.table.flush.map(|flush| unsafe { flush(self.state) }))
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        run.ranges.unclosed(self.latest).try_for_each(|range| self.range(&range))?;
        let Completeness { submitted, recorded, filtered, unfinished, lost, untimed, .. } = run.completeness;
        let filtered = filtered.saturating_add(untimed);
        let is_complete = run.completeness.is_complete().into();
        let close = self.table.close.take();
        self.call(close, Some(&abi::Counts { submitted, recorded, filtered, unfinished, lost, is_complete }))?;
        Ok(Report::default())
    }
}

impl Drop for External {
    fn drop(&mut self) {
        // It has failed already, and that is what the user is told.
        let _ = self.call(self.table.close, None);
    }
}

/// Names come from C strings, so only a forged capture has a NUL in one.
fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

fn result(status: Option<c_int>) -> io::Result<()> {
    status.filter(|&errno| errno != 0).map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
}
