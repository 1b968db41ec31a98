//! What a stream has defined so far: the process, its names, GPUs and kernels.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_records::{
    Agent, Api, CodeObject, Frame, Gpu, Kernel, KernelCode, OperationKind, Process, Record, Submitted, TextId, Traced,
    UNKNOWN_KERNEL, Vendor, Warning,
};
use rustc_hash::FxHashMap;

use crate::names;

#[derive(Clone, Debug, Default)]
pub struct ProcessInfo {
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: String,
    pub system: SystemInfo,
    pub command: Vec<String>,
    /// `NAME=value` for each variable that the output names refer to, as the process itself had them.
    pub variables: Vec<String>,
    /// The simulated GPU's model, if the run was simulated.
    pub simulated: Option<String>,
    pub traced: Traced,
    /// The N of `--sample`.
    pub sample: Option<u32>,
    /// 0 unless the stream starts in the middle of the run. The files that hold the beginning must then be kept.
    pub part: u32,
    /// For a dump, the warning that says why it was made.
    pub dump: Option<String>,
    pub started: u64,
    /// Nanoseconds since 1970 at `started`.
    pub started_wall: u64,
    pub runtimes: Vec<(Vendor, Arc<str>)>,
    pub gpus: Vec<GpuInfo>,
    /// With the properties of each. Only AMD's driver describes any.
    pub agents: Vec<(Agent, String)>,
    /// The counter columns, in output order. They are settled before the first dispatch.
    pub counter_columns: Vec<String>,
    /// One for each of those.
    pub counter_infos: Vec<CounterInfo>,
    /// By id, with the URI of each.
    pub code_objects: BTreeMap<u32, (CodeObject, String)>,
    texts: FxHashMap<TextId, Arc<str>>,
    kernels: FxHashMap<u32, KernelInfo>,
    unknown_kernel: KernelInfo,
}

/// Blank where a capture does not say.
#[derive(Clone, Debug, Default)]
pub struct SystemInfo {
    pub parent_pid: Option<u32>,
    /// The kernel's release and version, the machine's type and its domain.
    pub names: [String; 4],
}

#[derive(Clone, Debug)]
pub struct GpuInfo {
    pub record: Gpu,
    pub architecture: Arc<str>,
    pub product: Arc<str>,
    pub identity: Arc<str>,
}

/// What a counter column holds. A text that does not apply, or that an old capture lacks, is empty.
#[derive(Clone, Debug, Default)]
pub struct CounterInfo {
    pub description: String,
    pub block: String,
    pub formula: String,
    /// By GPU, the XCC, block instance and shader engine of each of its [units](crate::Operation::units).
    pub units: BTreeMap<u32, Vec<[u32; 3]>>,
}

#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub record: Kernel,
    /// All zeros if that is not known.
    pub code: KernelCode,
    pub symbol: Arc<str>,
    pub name: Arc<str>,
    /// The name as tables of dispatches spell it; see [`names::with_suffix`].
    pub full_name: Arc<str>,
}

impl Default for KernelInfo {
    fn default() -> Self {
        let name = Arc::<str>::from(UNKNOWN_KERNEL);
        Self {
            record: Kernel::default(),
            code: KernelCode::default(),
            symbol: name.clone(),
            full_name: name.clone(),
            name,
        }
    }
}

impl ProcessInfo {
    /// What the first of a stream's records says.
    pub fn of(records: &[u64]) -> Self {
        let mut process = Self::default();
        Frame::first(records).and_then(Frame::decode).inspect(|record| process.learn(record));
        process
    }

    /// Takes in what `record` defines, if anything.
    pub fn learn(&mut self, record: &Record<'_>) {
        match *record {
            Record::Process(process, tail) => self.introduce(process, tail),
            Record::System(system, tail) => {
                let mut names = tail.split(|&byte| byte == 0).map(String::from_utf8_lossy);
                let names = std::array::from_fn(|_| names.next().unwrap_or_default().into_owned());
                self.system = SystemInfo { parent_pid: Some(system.parent_pid), names };
            }
            Record::Text(text, bytes) => _ = self.texts.insert(text.id, String::from_utf8_lossy(bytes).into()),
            Record::Warning(_, text) if text.starts_with(Warning::DUMP.as_bytes()) => {
                self.dump = Some(String::from_utf8_lossy(text).into_owned());
            }
            Record::Runtime(runtime) => {
                let runtime = (runtime.vendor, self.shared_text(runtime.description));
                if !self.runtimes.contains(&runtime) {
                    self.runtimes.push(runtime);
                }
            }
            Record::Gpu(record) if self.gpu(record.id).is_none() => self.gpus.push(GpuInfo {
                record,
                architecture: self.shared_text(record.architecture),
                product: self.shared_text(record.product),
                identity: self.shared_text(record.identity),
            }),
            Record::Agent(agent, properties) if self.agents.iter().all(|(known, _)| known.node != agent.node) => {
                self.agents.push((agent, String::from_utf8_lossy(properties).into_owned()));
            }
            Record::Kernel(record) => {
                let (symbol, name) = (self.shared_text(record.symbol), self.shared_text(record.name));
                let full_name = names::with_suffix(&name, &symbol).into();
                self.kernels
                    .insert(record.id, KernelInfo { record, code: KernelCode::default(), symbol, name, full_name });
            }
            Record::KernelCode(code) => _ = self.kernels.entry(code.kernel).and_modify(|kernel| kernel.code = code),
            Record::CodeObject(object, uri) => {
                self.code_objects.insert(object.id, (object, String::from_utf8_lossy(uri).into_owned()));
            }
            _ => {}
        }
    }

    /// The name with this id; empty if there is none.
    pub fn text(&self, id: TextId) -> &str {
        self.texts.get(&id).map_or("", |text| text)
    }

    pub fn kernel(&self, id: u32) -> &KernelInfo {
        self.kernels.get(&id).unwrap_or(&self.unknown_kernel)
    }

    /// Every kernel dispatched so far, filtered out or not, in no particular order.
    pub fn kernels(&self) -> impl Iterator<Item = &KernelInfo> {
        self.kernels.values()
    }

    pub fn gpu(&self, id: u32) -> Option<&GpuInfo> {
        self.gpus.iter().find(|gpu| gpu.record.id == id)
    }

    /// Whether the table of dispatches shows this operation. The trace flags choose tables only through this and the
    /// next two functions.
    #[inline]
    pub fn has_dispatch_row(&self, operation: &Submitted) -> bool {
        operation.is_dispatch() && self.traced.has(Traced::KERNELS)
    }

    /// Whether the table of its API shows it. HIP's shows kernels even beside that of dispatches, as rocprofv2's does.
    #[inline]
    pub fn has_api_row(&self, operation: &Submitted) -> bool {
        operation.api != Api::NONE && (operation.api == Api::HIP || !self.has_dispatch_row(operation))
    }

    /// Whether statistics count this kernel. They take one table, so that none counts twice.
    #[inline]
    pub fn has_kernel_row(&self, kernel: &Submitted) -> bool {
        if self.traced.has(Traced::KERNELS) { kernel.is_dispatch() } else { self.has_api_row(kernel) }
    }

    /// A kernel's name in that table.
    pub fn kernel_name<'a>(&self, kernel: &'a KernelInfo) -> &'a str {
        if self.traced.has(Traced::KERNELS) { &kernel.full_name } else { &kernel.name }
    }

    /// A kernel's whole name for people to read, which is the same whichever flags made the capture.
    pub fn full_title(&self, kernel: u32, label: TextId, basenames: bool) -> String {
        names::labelled(self.text(label), names::without_suffix(&self.kernel(kernel).name), basenames)
    }

    /// The name of an operation's kernel in the table of its API; empty for other work.
    pub fn kernel_of(&self, operation: &Submitted) -> &str {
        if operation.kind == OperationKind::KERNEL { &self.kernel(operation.kernel).name } else { "" }
    }

    /// The LDS that the device set aside for each workgroup, which is what rocprofv2 reports.
    pub fn allocated_lds(&self, dispatch: &Submitted) -> u32 {
        let granule = self.gpu(dispatch.gpu).map_or(0, |gpu| gpu.record.lds_granule);
        dispatch.lds_bytes.checked_next_multiple_of(granule.max(1)).unwrap_or(u32::MAX)
    }

    /// What messages and tracks call the process.
    pub fn title(&self) -> String {
        let place = format!("{}, pid {}", self.host, self.pid);
        self.rank.map_or_else(|| place.clone(), |rank| format!("Rank {rank} ({place})"))
    }

    fn shared_text(&self, id: TextId) -> Arc<str> {
        self.texts.get(&id).cloned().unwrap_or_default()
    }

    fn introduce(&mut self, process: Process, tail: &[u8]) {
        let tail = String::from_utf8_lossy(tail);
        let mut words = tail.split('\0').map(str::to_owned);
        self.host = words.next().unwrap_or_default();
        self.simulated = words.next().filter(|model| !model.is_empty());
        self.command = words.collect();
        self.variables = self.command.split_off(self.command.len().saturating_sub(process.variables as usize));
        self.pid = process.pid;
        self.rank = process.rank_plus_one.checked_sub(1);
        self.traced = process.traced;
        self.sample = Some(process.sample).filter(|&one_in| one_in > 0);
        self.part = process.part;
        self.started = process.started;
        self.started_wall = process.started_wall;
    }
}
