//! A metrics file, from its text to the values of its metrics.

use rocprof_counters::{Block, Definitions, Gpu, Layout, Pass, Shape, split};

/// The first line is a `pmc:` line's names, and the rest is the file.
pub fn definitions(bytes: &[u8]) {
    let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else { return };
    let (line, file) = (String::from_utf8_lossy(&bytes[..end]), &bytes[end + 1..]);
    if may_include_from_elsewhere(file) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("metrics.xml");
    std::fs::write(&path, file).unwrap();
    let gpu = gpu();
    let Ok(catalog) = Definitions::load(Some(&path)).and_then(|it| it.catalog(&gpu.architecture)) else { return };
    let names: Vec<&str> = line.split_whitespace().collect();
    let Ok(split) = split(&names, &[(&catalog, &gpu)]) else { return };
    for names in &split.passes {
        let layout = Pass::new(names, &catalog, &gpu).expect("each part of a split fits").layout;
        let layout = Layout::from_json(layout.to_json().as_bytes()).expect("the collector reads every layout");
        let raw: Vec<u64> = (0..layout.raw_len() as u64).collect();
        for xcc in [None, Some(1)] {
            assert!(layout.evaluate(&raw, xcc, 1000).iter().all(|value| value.is_finite()));
        }
    }
}

/// Keeps the reader inside the temporary folder. Zeros are dropped to see through UTF-16.
fn may_include_from_elsewhere(file: &[u8]) -> bool {
    let text = String::from_utf8_lossy(file).replace('\0', "");
    text.split_once("#include").is_some_and(|(_, rest)| rest.contains('/'))
}

fn gpu() -> Gpu {
    let blocks = [("GRBM", 3, 1, 2), ("SQ", 6, 1, 8), ("TA", 10, 16, 2), ("TCC", 12, 32, 4), ("TCP", 13, 16, 4)];
    Gpu {
        architecture: "gfx90a".into(),
        ordinal: 0,
        shape: Shape { xccs: 2, shader_engines: 8, compute_units: 104, simds: 416, wave_size: 64 },
        blocks: blocks.map(|(name, id, instances, registers)| (name.into(), Block { id, instances, registers })).into(),
    }
}
