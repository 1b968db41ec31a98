//! The files in which the driver describes the machine. Node 0 is the CPU, and each GPU hangs off it by PCIe.

use crate::model::{FIRST_RENDER_MINOR, Gpu, LDS_BYTES, Model};
use crate::settings::Settings;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub const KFD_DEVICE: &str = "/dev/kfd";
pub const RENDER_DEVICE: &str = "/dev/dri/renderD";
const MODULE: &str = "/sys/module/amdgpu";
const MODULE_LIST: &str = "/proc/modules";
const ROOT: &str = "/sys/devices/virtual/kfd/kfd";
const ROOT_ALIAS: &str = "/sys/class/kfd/kfd";
/// 64-bit AQL doorbells, watch points and firmware that reports exceptions, but no shared virtual memory.
const CAPABILITIES: u64 = 0x2040_2280;

/// Whether the path is the simulated driver's to answer for, be it there or not.
pub fn owns(path: &str) -> bool {
    [KFD_DEVICE, RENDER_DEVICE, MODULE, MODULE_LIST, ROOT, ROOT_ALIAS].iter().any(|prefix| path.starts_with(prefix))
}

pub fn file(path: &str) -> Option<&'static str> {
    tree()?.files.get(&canonical(path)).map(String::as_str)
}

/// A folder's entries, each with whether it is a folder too.
pub fn folder(path: &str) -> Option<BTreeSet<(&'static str, bool)>> {
    let prefix = canonical(path) + "/";
    let inside = tree()?.files.keys().filter_map(|file| file.strip_prefix(&prefix));
    let entries: BTreeSet<_> =
        inside.map(|rest| rest.split_once('/').map_or((rest, false), |(name, _)| (name, true))).collect();
    (!entries.is_empty()).then_some(entries)
}

fn canonical(path: &str) -> String {
    path.replacen(ROOT_ALIAS, ROOT, 1).split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
}

fn tree() -> Option<&'static Tree> {
    static TREE: OnceLock<Tree> = OnceLock::new();
    let settings = Settings::get()?;
    Some(TREE.get_or_init(|| Tree::new(settings)))
}

#[derive(Default)]
struct Tree {
    files: BTreeMap<String, String>,
}

impl Tree {
    fn new(settings: &Settings) -> Self {
        let mut tree = Self::default();
        tree.files.insert(KFD_DEVICE.into(), String::new());
        tree.files.insert(format!("{MODULE}/initstate"), "live\n".into());
        tree.files.insert(format!("{MODULE}/holders/."), String::new());
        tree.files.insert(MODULE_LIST.into(), "amdgpu 4096 0 - Live 0x0000000000000000\n".into());
        tree.add("generation_id", "1");
        tree.add("system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0");
        tree.add_cpu(settings.gpus);
        for gpu in (0..settings.gpus).map(Gpu) {
            tree.files.insert(format!("{RENDER_DEVICE}{}", FIRST_RENDER_MINOR + gpu.0), char::from(gpu.0 as u8).into());
            tree.add_gpu(gpu, settings.model);
            tree.add_link(0, gpu.0, gpu.node());
            tree.add_link(gpu.node(), 0, 0);
        }
        tree
    }

    fn add(&mut self, path: &str, contents: &str) {
        self.files.insert(format!("{ROOT}/topology/{path}"), format!("{contents}\n"));
    }

    fn add_properties(&mut self, folder: &str, properties: &[(&str, u64)]) {
        let lines: Vec<_> = properties.iter().map(|(name, value)| format!("{name} {value}")).collect();
        self.add(&format!("nodes/{folder}/properties"), &lines.join("\n"));
    }

    fn add_node(&mut self, node: usize, id: u32, name: &str, properties: &[(&str, u64)]) {
        self.add(&format!("nodes/{node}/gpu_id"), &id.to_string());
        self.add(&format!("nodes/{node}/name"), name);
        self.add_properties(&node.to_string(), properties);
    }

    fn add_memory(&mut self, node: usize, heap_type: u64, bytes: u64, width: u64) {
        let properties =
            [("heap_type", heap_type), ("size_in_bytes", bytes), ("flags", 0), ("width", width), ("mem_clk_max", 1600)];
        self.add_properties(&format!("{node}/mem_banks/0"), &properties);
    }

    fn add_link(&mut self, from: usize, index: usize, to: usize) {
        let properties = [
            ("type", 2),
            ("node_from", from as u64),
            ("node_to", to as u64),
            ("weight", 20),
            ("min_bandwidth", 312),
            ("max_bandwidth", 32_000),
            ("flags", 1),
        ];
        self.add_properties(&format!("{from}/io_links/{index}"), &properties);
    }

    fn add_cpu(&mut self, gpus: usize) {
        let cores = rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count());
        let properties = [
            ("cpu_cores_count", cores.into()),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", gpus as u64),
            ("cpu_core_id_base", 0),
            ("max_engine_clk_ccompute", 3000),
        ];
        self.add_node(0, 0, "", &properties);
        let host = rustix::system::sysinfo();
        self.add_memory(0, 0, host.totalram * u64::from(host.mem_unit), 64);
    }

    fn add_gpu(&mut self, gpu: Gpu, model: &Model) {
        let (node, first_simd) = (gpu.node(), 0x8000_0000 + 0x1000 * gpu.0 as u64);
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", u64::from(model.compute_units) * 4),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", 1),
            ("cpu_core_id_base", 0),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", 8),
            ("lds_size_in_kb", (LDS_BYTES >> 10).into()),
            ("gds_size_in_kb", 0),
            ("num_gws", 64),
            ("wave_front_size", 64),
            ("array_count", model.engines().into()),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", model.compute_units_per_engine.into()),
            ("simd_per_cu", 4),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", model.gfx_target_version.into()),
            ("vendor_id", 0x1002),
            ("device_id", model.device_id.into()),
            ("location_id", (0x10 + gpu.0 as u64) << 8),
            ("domain", 0),
            ("drm_render_minor", (FIRST_RENDER_MINOR + gpu.0) as u64),
            ("hive_id", 0),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", 0),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            ("max_engine_clk_fcompute", model.clock_mhz.into()),
            ("local_mem_size", 0),
            ("fw_version", model.firmware_version.into()),
            ("capability", CAPABILITIES),
            ("sdma_fw_version", 8),
            ("unique_id", 0x5151_0000_0000_0000 + node as u64),
            ("num_xcc", model.xccs.into()),
            ("max_engine_clk_ccompute", 3000),
        ];
        self.add_node(node, gpu.id(), model.name, &properties);
        self.add_memory(node, 1, model.memory_bytes, 4096);
        for (index, kib) in [model.l1_kib, model.l2_kib].into_iter().enumerate() {
            const GPU_DATA_CACHE: u64 = 9;
            let properties = [
                ("processor_id_low", first_simd),
                ("level", index as u64 + 1),
                ("size", kib.into()),
                ("cache_line_size", 128),
                ("type", GPU_DATA_CACHE),
            ];
            self.add_properties(&format!("{node}/caches/{index}"), &properties);
        }
    }
}
