//! The files in which the driver describes the machine. Node 0 is the CPU, and each GPU hangs off it by PCIe.

use super::tree::Tree;
use crate::model::{FIRST_RENDER_MINOR, Gpu, LDS_BYTES, Model};
use crate::settings::Settings;
use std::sync::OnceLock;

pub const KFD_DEVICE: &str = "/dev/kfd";
pub const RENDER_DEVICE: &str = "/dev/dri/renderD";
const MODULE: &str = "/sys/module/amdgpu";
const MODULE_LIST: &str = "/proc/modules";
const ROOT: &str = "/sys/devices/virtual/kfd/kfd";
const ROOT_ALIAS: &str = "/sys/class/kfd/kfd";
/// rocm-smi and RCCL find a GPU's place on the PCI bus through these.
const CARDS: &str = "/sys/class/drm";
const PCI_FOLDERS: [&str; 3] = ["/sys/devices/pci0000:", "/sys/class/pci_bus/0000:", "/sys/bus/pci/devices/0000:"];
const FIRST_BUS: usize = 0x10;
/// 64-bit AQL doorbells, watch points, firmware that reports exceptions, SRAM ECC and shared virtual memory.
const CAPABILITIES: u64 = 0x2c40_2280;

/// Whether the path is the simulated driver's to answer for, be it there or not.
pub fn owns(path: &str) -> bool {
    let bus = |folder| usize::from_str_radix(path.strip_prefix(folder)?.get(..2)?, 16).ok();
    let gpu = PCI_FOLDERS.into_iter().find_map(bus).and_then(|bus| bus.checked_sub(FIRST_BUS));
    [KFD_DEVICE, RENDER_DEVICE, MODULE, MODULE_LIST, ROOT, ROOT_ALIAS, CARDS]
        .iter()
        .any(|prefix| path.starts_with(prefix))
        || gpu.is_some_and(|gpu| Settings::get().is_some_and(|settings| gpu < settings.gpus))
}

pub fn tree() -> Option<&'static Tree> {
    static TREE: OnceLock<Tree> = OnceLock::new();
    let settings = Settings::get()?;
    Some(TREE.get_or_init(|| Tree::of_machine(settings)))
}

fn unique_id(gpu: Gpu) -> u64 {
    0x5151_0000_0000_0000 + gpu.node() as u64
}

impl Tree {
    fn of_machine(settings: &Settings) -> Self {
        let mut tree = Self::default();
        tree.links.insert(ROOT_ALIAS.into(), ROOT.into());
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
            tree.add_card(gpu, settings.model);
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
            ("version_major", 0),
            ("version_minor", 0),
            ("node_from", from as u64),
            ("node_to", to as u64),
            ("weight", 20),
            ("min_latency", 0),
            ("max_latency", 0),
            ("min_bandwidth", 312),
            ("max_bandwidth", 32_000),
            ("recommended_transfer_size", 0),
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

    fn add_card(&mut self, gpu: Gpu, model: &Model) {
        let bus = format!("{:02x}", FIRST_BUS + gpu.0);
        let [bridge, bus_link, device_link] = PCI_FOLDERS.map(|folder| format!("{folder}{bus}"));
        let device = format!("{bridge}/0000:{bus}:00.0");
        let files = [
            ("class", "0x038000".into()),
            ("vendor", "0x1002".into()),
            ("device", format!("{:#06x}", model.device_id)),
            ("subsystem_vendor", "0x1002".into()),
            ("subsystem_device", format!("{:#06x}", model.device_id)),
            ("revision", "0x00".into()),
            ("numa_node", "0".into()),
            ("max_link_speed", "16.0 GT/s PCIe".into()),
            ("max_link_width", "16".into()),
            ("unique_id", format!("{:x}", unique_id(gpu))),
            ("product_name", model.marketing_name.to_string_lossy().into_owned()),
            ("mem_info_vram_total", model.memory_bytes.to_string()),
            ("pp_dpm_sclk", format!("0: {}Mhz *", model.clock_mhz)),
            ("pp_dpm_mclk", "0: 1600Mhz *".into()),
        ];
        self.files.extend(files.map(|(name, contents)| (format!("{device}/{name}"), contents + "\n")));
        for (kind, minor) in [("card", gpu.0), ("renderD", FIRST_RENDER_MINOR + gpu.0)] {
            let folder = format!("{device}/drm/{kind}{minor}");
            self.files.insert(format!("{folder}/dev"), format!("226:{minor}\n"));
            self.links.insert(format!("{folder}/device"), device.clone());
            self.links.insert(format!("{CARDS}/{kind}{minor}"), folder);
        }
        let bus_folder = format!("{bridge}/pci_bus/0000:{bus}");
        self.links.insert(format!("{bus_folder}/device"), bridge);
        self.links.insert(bus_link, bus_folder);
        self.links.insert(device_link + ":00.0", device);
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
            ("location_id", ((FIRST_BUS + gpu.0) as u64) << 8),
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
            ("unique_id", unique_id(gpu)),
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
