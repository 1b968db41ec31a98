//! Reads definitions in the layout of rocprofiler-sdk's `counter_defs.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::definition::{Definition, Dialect, Meaning};
use crate::error::Error;
use crate::request::indexed;

/// Definitions by architecture and name. A later file overrides an earlier one.
pub(crate) type Architectures = BTreeMap<String, BTreeMap<String, Definition>>;

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "rocprofiler-sdk")]
    sdk: Sdk,
}

#[derive(Deserialize)]
struct Sdk {
    counters: Vec<Counter>,
}

#[derive(Deserialize)]
struct Counter {
    name: Spanned<String>,
    description: Option<String>,
    definitions: Vec<Variant>,
}

#[derive(Deserialize)]
struct Variant {
    architectures: Vec<String>,
    block: Option<String>,
    event: Option<u32>,
    expression: Option<String>,
}

/// `origin` is what messages call the text.
pub(crate) fn parse(text: &str, origin: &str) -> Result<Architectures, Error> {
    let document: Document = serde_saphyr::from_str(text)
        .map_err(|error| Error::Syntax { place: origin.to_owned(), cause: error.without_snippet().to_string() })?;
    let mut found = Architectures::new();
    for Counter { name, description, definitions } in document.sdk.counters {
        let (place, name) = (format!("{origin}:{}", name.referenced.line()), name.value);
        let refuse = |cause: String| Err(Error::Syntax { place: place.clone(), cause });
        if indexed(&name).is_none() {
            return refuse("a counter needs a name of letters, digits and `_`, which may end in [number]".into());
        }
        let description = description.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        for Variant { architectures, block, event, expression } in definitions {
            let meaning = match (expression, block, event) {
                (Some(formula), None, None) => Meaning::Derived { formula, dialect: Dialect::Yaml },
                (None, Some(block), Some(event)) => Meaning::Hardware { block: block.to_ascii_uppercase(), event },
                _ => return refuse(format!("`{name}` needs either an expression, or a block and an event")),
            };
            let definition = Definition { meaning, description: description.clone(), place: place.clone() };
            for architecture in architectures {
                let names = found.entry(architecture.to_ascii_lowercase()).or_default();
                let earlier = names.entry(name.clone()).or_insert_with(|| definition.clone());
                if earlier.meaning != definition.meaning {
                    return refuse(format!("`{name}` was defined differently for {architecture} at {}", earlier.place));
                }
            }
        }
    }
    Ok(found)
}
