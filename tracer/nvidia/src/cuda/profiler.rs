//! CUPTI's range profiler, from CUDA 12.6: a chip's metrics, and their values for one kernel at a time.
//!
//! Layouts are those of `cupti_profiler_host.h`, `cupti_range_profiler.h` and `cupti_target.h`.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::mem::offset_of;

use rocprof_recorder::functions;
use rocprof_recorder::library::{Library, c_bytes, text_from};

use super::abi::Handle;

const NO_PERMISSION: [u32; 2] = [35, 40];
const PERMISSION_ADVICE: &str = "the driver lets only administrators read this GPU's counters. Run as root, in a \
    container with --cap-add=SYS_ADMIN, or have `options nvidia NVreg_RestrictProfilingToAdminUsers=0` put in \
    /etc/modprobe.d and reboot. On a virtual GPU, the hypervisor must allow profiling";
/// Each kernel is a range, and CUPTI runs it again, from saved memory, as often as its metrics need.
const AUTO_RANGE: u32 = 1;
const KERNEL_REPLAY: u32 = 2;

type Text = *const c_char;

/// Each function takes one structure, which begins with its size up to the end of its last field.
macro_rules! parameters {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[repr(C)]
        pub(crate) struct $name { size: usize, private: usize, $($field: $type),* }

        impl Default for $name {
            fn default() -> Self {
                let ends = [16, $(offset_of!(Self, $field) + size_of::<$type>()),*];
                // SAFETY: the fields are numbers and raw pointers.
                Self { size: ends[ends.len() - 1], ..unsafe { std::mem::zeroed() } }
            }
        }
    )*};
}

parameters! {
    Nothing {}
    ChipName { device: usize, name: Text }
    NewHost { profiler_kind: u32, chip: Text, available: *const u8, host: Handle }
    BaseMetrics { host: Handle, kind: u32, names: *const Text, count: usize }
    Properties { host: Handle, name: Text, description: Text, unit: Text, dimension: Text, kind: u32 }
    Metrics { host: Handle, names: *const Text, count: usize }
    ImageSize { host: Handle, bytes: usize }
    Image { owner: Handle, bytes: usize, image: *mut u8 }
    Evaluation { host: Handle, data: *const u8, bytes: usize, range: usize, names: *const Text, count: usize, values: *mut f64 }
    Enable { context: Handle, session: Handle }
    OfSession { session: Handle }
    DataSize { session: Handle, names: *const Text, count: usize, ranges: usize, tree_nodes: u32, bytes: usize }
    Config {
        session: Handle, config_bytes: usize, config: *const u8, data_bytes: usize, data: *mut u8, range: u32,
        replay: u32, ranges_per_pass: usize, levels: u16, first_level: u16, pass: usize, target_level: u16
    }
    Stop { session: Handle, pass: usize, target_level: usize, is_complete: u8 }
    Decode { session: Handle, dropped: usize }
    DataInfo { data: *const u8, bytes: usize, ranges: usize }
}

functions! {
    required {
        cuptiGetResultString(u32, &mut Text);
        cuptiProfilerInitialize(&mut Nothing);
        cuptiDeviceGetChipName(&mut ChipName);
        cuptiProfilerHostInitialize(&mut NewHost);
        cuptiProfilerHostGetBaseMetrics(&mut BaseMetrics);
        cuptiProfilerHostGetMetricProperties(&mut Properties);
        cuptiProfilerHostConfigAddMetrics(&mut Metrics);
        cuptiProfilerHostGetConfigImageSize(&mut ImageSize);
        cuptiProfilerHostGetConfigImage(&mut Image);
        cuptiProfilerHostEvaluateToGpuValues(&mut Evaluation);
        cuptiRangeProfilerEnable(&mut Enable);
        cuptiRangeProfilerDisable(&mut OfSession);
        cuptiRangeProfilerGetCounterDataSize(&mut DataSize);
        cuptiRangeProfilerCounterDataImageInitialize(&mut Image);
        cuptiRangeProfilerSetConfig(&mut Config);
        cuptiRangeProfilerStart(&mut OfSession);
        cuptiRangeProfilerStop(&mut Stop);
        cuptiRangeProfilerDecodeData(&mut Decode);
        cuptiRangeProfilerGetCounterDataInfo(&mut DataInfo);
    }
}

/// Calls a function with these fields set, and gives back the whole structure.
macro_rules! call {
    ($profiler:expr, $function:ident, $name:ident { $($field:ident: $value:expr),* }) => {{
        let mut parameters = $name { $($field: $value,)* ..Default::default() };
        // SAFETY: handles are CUPTI's own, and each pointer is to memory of the size given that outlives its use.
        let status = unsafe { ($profiler.0.$function)(&mut parameters) };
        $profiler.check(stringify!($function), status).map(|()| parameters)
    }};
}

#[derive(Clone)]
pub struct Profiler(Functions);

/// `CUpti_MetricType`.
#[derive(Clone, Copy)]
pub enum MetricKind {
    Counter,
    Ratio,
    Throughput,
}

/// One GPU's metrics, and those of them that are to be collected.
pub struct Chip {
    profiler: Profiler,
    host: Handle,
    pub name: String,
    chosen: Vec<CString>,
    config: Vec<u8>,
}

/// The profiler on one context.
pub struct Session {
    handle: Handle,
    data: Vec<u8>,
}

/// # Safety
/// It must be null or a C string.
unsafe fn owned(text: Text) -> String {
    // SAFETY: the caller vouches for it.
    String::from_utf8_lossy(unsafe { c_bytes(text) }).into_owned()
}

impl Profiler {
    pub fn start(cupti: &Library) -> Result<Self, String> {
        let functions = Functions::find(cupti).map_err(|why| format!("counters need CUPTI 12.6 or later: {why}"))?;
        // CUPTI asks for these by name alone, and the loader may not look in its folder.
        for name in ["libnvperf_host.so", "libnvperf_target.so"] {
            Library::open(&cupti.path.with_file_name(name));
        }
        let profiler = Self(functions);
        call!(profiler, cuptiProfilerInitialize, Nothing {}).map(|_| profiler)
    }

    pub fn chip(&self, device: u32) -> Result<Chip, String> {
        let name = call!(self, cuptiDeviceGetChipName, ChipName { device: device as usize })?.name;
        let host = call!(self, cuptiProfilerHostInitialize, NewHost { chip: name })?.host;
        // SAFETY: CUPTI keeps the name.
        Ok(Chip { profiler: self.clone(), host, name: unsafe { owned(name) }, chosen: Vec::new(), config: Vec::new() })
    }

    fn check(&self, step: &str, status: u32) -> Result<(), String> {
        // SAFETY: CUPTI checks the number.
        let name = || text_from(|name| unsafe { (self.0.cuptiGetResultString)(status, name) });
        match status {
            0 => Ok(()),
            _ if NO_PERMISSION.contains(&status) => Err(PERMISSION_ADVICE.into()),
            _ => Err(format!("{step} failed with {}", name().unwrap_or(format!("error {status}")))),
        }
    }
}

impl Chip {
    /// Without the endings that say how to sum them up.
    pub fn metrics(&self, kind: MetricKind) -> Result<Vec<String>, String> {
        let list =
            call!(self.profiler, cuptiProfilerHostGetBaseMetrics, BaseMetrics { host: self.host, kind: kind as u32 })?;
        // SAFETY: CUPTI keeps that many names.
        Ok((0..list.count).map(|at| unsafe { owned(*list.names.add(at)) }).collect())
    }

    /// `None` if the chip has no such metric.
    pub fn description(&self, name: &str) -> Option<String> {
        let name = CString::new(name).ok()?;
        let found = call!(
            self.profiler,
            cuptiProfilerHostGetMetricProperties,
            Properties { host: self.host, name: name.as_ptr() }
        );
        // SAFETY: CUPTI keeps the text.
        found.ok().map(|properties| unsafe { owned(properties.description) })
    }

    /// Settles what is collected.
    pub fn choose(&mut self, metrics: &[String]) -> Result<(), String> {
        self.chosen = metrics.iter().map(|name| CString::new(&**name).unwrap_or_default()).collect();
        let (Self { profiler, host, .. }, names) = (&*self, self.names());
        call!(
            profiler,
            cuptiProfilerHostConfigAddMetrics,
            Metrics { host: *host, names: names.as_ptr(), count: names.len() }
        )?;
        let mut config =
            vec![0; call!(profiler, cuptiProfilerHostGetConfigImageSize, ImageSize { host: *host })?.bytes];
        call!(
            profiler,
            cuptiProfilerHostGetConfigImage,
            Image { owner: *host, bytes: config.len(), image: config.as_mut_ptr() }
        )?;
        self.config = config;
        Ok(())
    }

    fn names(&self) -> Vec<Text> {
        self.chosen.iter().map(|name| name.as_ptr()).collect()
    }

    /// The context must be this thread's, and on this GPU.
    pub fn open(&self, context: Handle) -> Result<Session, String> {
        let (profiler, names) = (&self.profiler, self.names());
        let handle = call!(profiler, cuptiRangeProfilerEnable, Enable { context: context })?.session;
        let size = call!(
            profiler,
            cuptiRangeProfilerGetCounterDataSize,
            DataSize { session: handle, names: names.as_ptr(), count: names.len(), ranges: 1, tree_nodes: 1 }
        )?;
        Ok(Session { handle, data: vec![0; size.bytes] })
    }

    pub fn close(&self, session: Session) {
        let _ = call!(self.profiler, cuptiRangeProfilerDisable, OfSession { session: session.handle });
    }

    /// Counts the context's next kernel.
    pub fn begin(&self, session: &mut Session) -> Result<(), String> {
        let (profiler, handle, bytes, data) =
            (&self.profiler, session.handle, session.data.len(), session.data.as_mut_ptr());
        call!(
            profiler,
            cuptiRangeProfilerCounterDataImageInitialize,
            Image { owner: handle, bytes: bytes, image: data }
        )?;
        call!(
            profiler,
            cuptiRangeProfilerSetConfig,
            Config {
                session: handle,
                config_bytes: self.config.len(),
                config: self.config.as_ptr(),
                data_bytes: bytes,
                data: data,
                range: AUTO_RANGE,
                replay: KERNEL_REPLAY,
                ranges_per_pass: 1,
                levels: 1,
                first_level: 1,
                target_level: 1
            }
        )?;
        call!(profiler, cuptiRangeProfilerStart, OfSession { session: handle }).map(drop)
    }

    /// Waits for that kernel, and gives a value for each chosen metric, or `None` if no kernel ran.
    pub fn end(&self, session: &mut Session) -> Result<Option<Vec<f64>>, String> {
        let (profiler, names, Session { handle, data }) = (&self.profiler, self.names(), session);
        call!(profiler, cuptiRangeProfilerStop, Stop { session: *handle })?;
        call!(profiler, cuptiRangeProfilerDecodeData, Decode { session: *handle })?;
        let info =
            call!(profiler, cuptiRangeProfilerGetCounterDataInfo, DataInfo { data: data.as_ptr(), bytes: data.len() })?;
        if info.ranges == 0 {
            return Ok(None);
        }
        let mut values = vec![f64::NAN; names.len()];
        call!(
            profiler,
            cuptiProfilerHostEvaluateToGpuValues,
            Evaluation {
                host: self.host,
                data: data.as_ptr(),
                bytes: data.len(),
                names: names.as_ptr(),
                count: names.len(),
                values: values.as_mut_ptr()
            }
        )?;
        Ok(Some(values))
    }
}

const _: () = {
    assert!(offset_of!(NewHost, host) == 40 && offset_of!(Properties, kind) == 56);
    assert!(offset_of!(DataSize, bytes) == 56 && offset_of!(Evaluation, values) == 64);
    assert!(offset_of!(Config, pass) == 80 && offset_of!(Config, target_level) == 88);
};
