//! Joins the page's modules into one script, since a single file has nowhere to import them from.

macro_rules! modules {
    ($($path:literal)*) => { [$(include_str!(concat!("../web/", $path, ".js"))),*] };
}

/// Each comes after those that it imports. They end up in one scope, so no two may declare the same name.
const MODULES: [&str; 22] = modules!(
    "shared/format" "shared/data" "shared/address" "shared/parts" "shared/surface" "shared/lanes" "shared/table"
    "run/causes" "run/step" "run/verdict" "run/kernels" "run/flame" "run/ranks" "run/memory"
    "graph/model" "graph/layout" "graph/diagram" "graph/launch" "graph/advice" "graph/nodes" "graph/view"
    "main"
);

pub fn joined() -> String {
    let (mut script, mut is_importing) = (String::new(), false);
    for line in MODULES.iter().flat_map(|module| module.split_inclusive('\n')) {
        if is_importing || line.starts_with("import ") {
            is_importing = !line.trim_end().ends_with(';');
        } else {
            script += line.strip_prefix("export ").unwrap_or(line);
        }
    }
    script
}
