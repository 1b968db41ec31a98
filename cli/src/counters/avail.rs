//! `rocprofv3 --list-avail`.

use std::io::{self, Write};

use rocprof_counters::{Catalog, Gpu, Meaning};
use rocprof_text::terminal::escape;

pub fn write_gpu(out: &mut dyn Write, catalog: &Catalog, gpu: &Gpu) -> io::Result<()> {
    writeln!(out, "GPU:{}\nName:{}", gpu.ordinal, gpu.architecture)?;
    for (name, definition) in catalog.iter() {
        let (source, extents) = match &definition.meaning {
            Meaning::Hardware { block, .. } => {
                let Some(found) = gpu.blocks.get(block) else { continue };
                (("Block", block.clone()), [found.instances, gpu.engines_of(block), gpu.shape.xccs])
            }
            // A metric's values are summed before anything shows them.
            Meaning::Derived { formula, .. } => (("Expression", formula.trim().to_owned()), [1; 3]),
        };
        let dimensions = ["INSTANCE", "SHADER_ENGINE", "XCC"].into_iter().zip(extents);
        let dimensions: Vec<_> = (dimensions.filter(|&(name, extent)| name == "INSTANCE" || extent > 1))
            .map(|(name, extent)| format!("DIMENSION_{name}[0:{}]", extent.saturating_sub(1)))
            .collect();
        let description = ("Description", definition.description.clone().unwrap_or_default());
        for (key, value) in
            [("Counter_Name", name.to_owned()), description, source, ("Dimensions", dimensions.join(" "))]
        {
            writeln!(out, "{key:20}:\t{}", escape(&value))?;
        }
        writeln!(out)?;
    }
    Ok(())
}
