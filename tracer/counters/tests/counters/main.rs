mod formulas;
mod metrics_file;
mod passes;
mod table;
mod values;
mod yaml;

use rocprof_counters::{Block, Catalog, Definitions, Error, Event, Gpu, Pass, Shape};

/// A GPU with the blocks that AMD's aqlprofile reports.
fn gpu(architecture: &str) -> Gpu {
    let (xccs, shader_engines, compute_units, channels) = match architecture {
        "gfx942" | "gfx950" => (8, 32, 304, 16),
        _ => (1, 8, 104, 32),
    };
    let blocks = [
        ("CPC", 0, 1, 2),
        ("CPF", 1, 1, 2),
        ("GRBM", 3, 1, 2),
        ("SPI", 5, 1, 6),
        ("SQ", 6, 1, 8),
        ("TA", 10, 16, 2),
        ("TCA", 11, 32, 4),
        ("TCC", 12, channels, 4),
        ("TCP", 13, 16, 4),
        ("TD", 14, 16, 2),
        ("GL2C", 27, 16, 4),
    ];
    Gpu {
        architecture: architecture.into(),
        ordinal: 0,
        shape: Shape { xccs, shader_engines, compute_units, simds: compute_units * 4, wave_size: 64 },
        blocks: blocks.map(|(name, id, instances, registers)| (name.into(), Block { id, instances, registers })).into(),
    }
}

fn built_in(architecture: &str) -> Catalog {
    Definitions::default().catalog(architecture).unwrap()
}

fn from_file(content: impl AsRef<[u8]>, architecture: &str) -> Result<Catalog, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.xml");
    std::fs::write(&path, content).unwrap();
    Definitions::load(Some(&path))?.catalog(architecture)
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn pass(line: &str, architecture: &str) -> Result<Pass, Error> {
    Pass::new(&words(line), &built_in(architecture), &gpu(architecture))
}

/// The raw values of a GPU on which `read` gives an event's count on each XCC, instance and shader engine.
fn raw_values(pass: &Pass, gpu: &Gpu, read: impl Fn(Event, [u64; 3]) -> u64) -> Vec<u64> {
    let mut samples = Vec::new();
    for xcc in 0..gpu.shape.xccs {
        for &event in &pass.events {
            let (block, _) = gpu.blocks.iter().find(|(_, block)| block.id == event.block).unwrap();
            let places = (0..gpu.engines_of(block)).map(|engine| [xcc, event.instance, engine].map(u64::from));
            samples.extend(places.map(|place| (event, read(event, place))));
        }
    }
    pass.raw_values(&samples)
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(4);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "`{message}` lacks `{expected}`");
}
