//! The machine's CPUs and GPUs, as rocprofv3 describes and numbers them.

use std::collections::BTreeMap;

use rocprof_records::Vendor;
use rocprof_run::{GpuInfo, ProcessInfo};
use rocprof_settings::AgentIndex;
use serde_json::{Map, Value, json};

/// The columns of `agent_info` between its type and its names. In lower case, most are the driver's properties.
#[rustfmt::skip]
pub const NUMBER_COLUMNS: [&str; 46] = [
    "Cpu_Cores_Count", "Simd_Count", "Cpu_Core_Id_Base", "Simd_Id_Base", "Max_Waves_Per_Simd", "Lds_Size_In_Kb",
    "Gds_Size_In_Kb", "Num_Gws", "Wave_Front_Size", "Num_Xcc", "Cu_Count", "Array_Count", "Num_Shader_Banks",
    "Simd_Arrays_Per_Engine", "Cu_Per_Simd_Array", "Simd_Per_Cu", "Max_Slots_Scratch_Cu", "Gfx_Target_Version",
    "Vendor_Id", "Device_Id", "Location_Id", "Domain", "Drm_Render_Minor", "Num_Sdma_Engines", "Num_Sdma_Xgmi_Engines",
    "Num_Sdma_Queues_Per_Engine", "Num_Cp_Queues", "Max_Engine_Clk_Ccompute", "Max_Engine_Clk_Fcompute",
    "Sdma_Fw_Version", "Fw_Version", "Capability", "Cu_Per_Engine", "Max_Waves_Per_Cu", "Family_Id",
    "Workgroup_Max_Size", "Grid_Max_Size", "Local_Mem_Size", "Hive_Id", "Gpu_Id", "Workgroup_Max_Dim_X",
    "Workgroup_Max_Dim_Y", "Workgroup_Max_Dim_Z", "Grid_Max_Dim_X", "Grid_Max_Dim_Y", "Grid_Max_Dim_Z",
];
pub const NAME_COLUMNS: [&str; 4] = ["Name", "Vendor_Name", "Product_Name", "Model_Name"];

/// The same on every AMD GPU, and not among the driver's properties.
#[rustfmt::skip]
const LIMITS: [(&str, u64); 8] = [
    ("workgroup_max_size", 1024), ("workgroup_max_dim_x", 1024), ("workgroup_max_dim_y", 1024), ("workgroup_max_dim_z", 1024),
    ("grid_max_size", 0xffff_ffff), ("grid_max_dim_x", 0x7fff_ffff), ("grid_max_dim_y", 0xffff), ("grid_max_dim_z", 0xffff),
];

/// The fields of `capability`, each with its first bit and its width, from `hsakmttypes.h`.
#[rustfmt::skip]
const CAPABILITIES: [(&str, u32, u32); 23] = [
    ("HotPluggable", 0, 1), ("HSAMMUPresent", 1, 1), ("SharedWithGraphics", 2, 1), ("QueueSizePowerOfTwo", 3, 1),
    ("QueueSize32bit", 4, 1), ("QueueIdleEvent", 5, 1), ("VALimit", 6, 1), ("WatchPointsSupported", 7, 1),
    ("WatchPointsTotalBits", 8, 4), ("DoorbellType", 12, 2), ("AQLQueueDoubleMap", 14, 1), ("DebugTrapSupported", 15, 1),
    ("WaveLaunchTrapOverrideSupported", 16, 1), ("WaveLaunchModeSupported", 17, 1),
    ("PreciseMemoryOperationsSupported", 18, 1), ("DEPRECATED_SRAM_EDCSupport", 19, 1), ("Mem_EDCSupport", 20, 1),
    ("RASEventNotify", 21, 1), ("ASICRevision", 22, 4), ("SRAM_EDCSupport", 26, 1), ("SVMAPISupported", 27, 1),
    ("CoherentHostAccess", 28, 1), ("DebugSupportedFirmware", 29, 1),
];

#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub node: u32,
    pub is_gpu: bool,
    /// Its place among all agents, and among those of its type.
    pub index: u32,
    pub type_index: u32,
    /// As in [`NAME_COLUMNS`].
    pub names: [String; 4],
    /// Whether the process can use it.
    is_visible: bool,
    numbers: BTreeMap<String, u64>,
}

/// In order of node.
#[derive(Clone, Debug, Default)]
pub struct Agents(pub Vec<Agent>);

impl Agents {
    /// Where no driver has described them, as on NVIDIA, they are the process's GPUs and one CPU.
    pub fn of(process: &ProcessInfo) -> Self {
        let mut agents: Vec<_> = process.agents.iter().map(|(it, text)| Agent::described(it, text, process)).collect();
        let undescribed =
            process.gpus.iter().filter(|gpu| process.agents.iter().all(|(it, _)| it.node != gpu.record.id));
        agents.extend(undescribed.map(|gpu| Agent::of_gpu(gpu, process)));
        if agents.iter().all(|agent| agent.is_gpu) {
            let node = (0..).find(|&node| agents.iter().all(|agent| agent.node != node)).unwrap_or_default();
            let names = ["", "CPU", "", ""].map(str::to_owned);
            agents.push(Agent { node, names, is_visible: true, ..Agent::default() });
        }
        agents.sort_by_key(|agent| agent.node);
        let mut counts = [0, 0];
        for (agent, index) in agents.iter_mut().zip(0..) {
            (agent.index, agent.type_index) = (index, counts[usize::from(agent.is_gpu)]);
            counts[usize::from(agent.is_gpu)] += 1;
        }
        Self(agents)
    }

    pub fn get(&self, node: u32) -> Option<&Agent> {
        self.0.iter().find(|agent| agent.node == node)
    }

    /// The node that stands for the host in a copy.
    pub fn host(&self) -> u32 {
        self.0.iter().find(|agent| !agent.is_gpu).map_or(0, |agent| agent.node)
    }

    /// The word and the number by which tables name a node.
    pub fn label(&self, node: u32, style: AgentIndex) -> (&'static str, u32) {
        match (self.get(node), style) {
            (Some(agent), AgentIndex::Relative) => ("Agent", agent.index),
            (Some(agent), AgentIndex::TypeRelative) => (agent.type_name(), agent.type_index),
            _ => ("Agent", node),
        }
    }
}

impl Agent {
    /// The id of a node in JSON, where 0 stands for none.
    pub fn handle(node: u32) -> u64 {
        u64::from(node) + 1
    }

    pub fn type_name(&self) -> &'static str {
        if self.is_gpu { "GPU" } else { "CPU" }
    }

    /// One of [`NUMBER_COLUMNS`], in any case; 0 if nothing gave it.
    pub fn number(&self, column: &str) -> u64 {
        self.numbers.get(&column.to_ascii_lowercase()).copied().unwrap_or(0)
    }

    /// Its object in the JSON output. Memory banks, caches and links are not recorded, so their lists are empty.
    pub fn to_json(&self) -> Value {
        let plain = NUMBER_COLUMNS.iter().filter(|column| !column.contains("_Dim_"));
        let mut fields: Map<_, _> = plain.map(|it| (it.to_ascii_lowercase(), self.number(it).into())).collect();
        fields.extend(NAME_COLUMNS.iter().zip(&self.names).map(|(it, name)| (it.to_ascii_lowercase(), json!(name))));
        let dimensions =
            |of: &str| Map::from_iter(["x", "y", "z"].map(|it| (it.into(), self.number(&format!("{of}_{it}")).into())));
        let capability = |(name, first, width): (&str, u32, u32)| {
            (name.to_owned(), json!(self.number("capability") >> first & ((1 << width) - 1)))
        };
        let uuid = u128::from(self.number("unique_id")).to_le_bytes().into_iter().enumerate();
        let visible = u8::from(self.is_visible);
        let Value::Object(rest) = json!({
            "size": 312, "id": {"handle": Self::handle(self.node)}, "type": 1 + u8::from(self.is_gpu),
            "node_id": self.node, "logical_node_id": self.index, "logical_node_type_id": self.type_index,
            "gpu_index": if self.is_gpu { i64::from(self.type_index) } else { -1 },
            "sdma_fw_version": {"uCodeSDMA": self.number("sdma_fw_version"), "uCodeRes": 0},
            "fw_version": {"uCode": self.number("fw_version"), "Major": 0, "Minor": 0, "Stepping": 0},
            "capability": Map::from_iter(CAPABILITIES.map(capability)),
            "workgroup_max_dim": dimensions("workgroup_max_dim"), "grid_max_dim": dimensions("grid_max_dim"),
            "runtime_visibility": {"hsa": visible, "hip": visible, "rccl": visible, "rocdecode": visible},
            "uuid": {"bytes": Map::from_iter(uuid.map(|(index, byte)| (format!("value{index}"), byte.into())))},
            "mem_banks_count": 0, "caches_count": 0, "io_links_count": 0, "mem_banks": [], "caches": [], "io_links": [],
        }) else {
            unreachable!("the literal is an object")
        };
        fields.extend(rest);
        fields.into()
    }

    fn described(record: &rocprof_records::Agent, properties: &str, process: &ProcessInfo) -> Self {
        let pairs = properties.lines().filter_map(|line| line.split_once(' '));
        let numbers = pairs.filter_map(|(name, value)| Some((name.to_owned(), value.trim().parse().ok()?))).collect();
        let mut agent = Self { node: record.node, numbers, ..Self::default() };
        let ratio = |above: u64, column| above.checked_div(agent.number(column)).unwrap_or(0);
        let (cores, version) = (agent.number("cpu_cores_count"), agent.number("gfx_target_version"));
        let units = ratio(agent.number("simd_count"), "simd_per_cu");
        let engines = ratio(agent.number("array_count"), "simd_arrays_per_engine");
        let derived = [
            ("cu_count", if cores > 0 { cores } else { units }),
            ("num_xcc", agent.number("num_xcc").max(1)),
            ("num_shader_banks", engines),
            ("cu_per_engine", units.checked_div(engines).unwrap_or(0)),
            ("max_waves_per_cu", agent.number("simd_per_cu").saturating_mul(agent.number("max_waves_per_simd"))),
            ("fw_version", agent.number("fw_version") & 0x3ff),
            ("sdma_fw_version", agent.number("sdma_fw_version") & 0x3ff),
            ("family_id", record.family.into()),
            ("gpu_id", record.driver_id.into()),
        ];
        (agent.is_gpu, agent.is_visible) = (cores == 0, cores > 0 || process.gpu(record.node).is_some());
        let limits = LIMITS.into_iter().filter(|_| cores == 0);
        agent.numbers.extend(derived.into_iter().chain(limits).map(|(name, value)| (name.to_owned(), value)));
        let name = match process.text(record.name) {
            "" if agent.is_gpu => format!("gfx{}{}{:x}", version / 10_000 % 100, version / 100 % 100, version % 100),
            name => name.to_owned(),
        };
        let vendor = if agent.is_gpu { "AMD" } else { "CPU" };
        agent.names = [&*name, vendor, process.text(record.product), process.text(record.model)].map(str::to_owned);
        agent
    }

    fn of_gpu(gpu: &GpuInfo, process: &ProcessInfo) -> Self {
        let is_nvidias = process.runtimes.iter().any(|(vendor, _)| *vendor == Vendor::NVIDIA);
        let numbers = [("cu_count", gpu.record.compute_units), ("num_xcc", gpu.record.xccs)];
        Self {
            node: gpu.record.id,
            is_gpu: true,
            is_visible: true,
            names: [&*gpu.architecture, if is_nvidias { "NVIDIA" } else { "AMD" }, &gpu.product, ""].map(str::to_owned),
            numbers: numbers.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect(),
            ..Self::default()
        }
    }
}
