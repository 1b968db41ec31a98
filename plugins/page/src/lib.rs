//! The HTML page: one file that needs nothing else. Analyses add their figures as named parts of JSON, and the scripts
//! in `web` show a view for each kind of part that is there.

mod script;
mod texts;

use std::io::{self, Write};

use rocprof_run::ProcessInfo;
use serde_json::{Value, json};

pub use texts::{Texts, cut};

const TEMPLATE: &str = include_str!("../web/page.html");
const STYLE: &str = include_str!("../web/style.css");

#[derive(Debug, Default)]
pub struct Page {
    parts: String,
}

impl Page {
    /// Whether a file that starts with `head` is such a page, which may therefore be replaced.
    pub fn is_start_of_one(head: &str) -> bool {
        head.contains("<title>rocprof-rs</title>")
    }

    /// Says which program ran, and where.
    pub fn introduce(&mut self, process: &ProcessInfo) {
        let mut gpus: Vec<&str> = process.gpus.iter().map(|gpu| cut(&gpu.product, 60)).collect();
        gpus.sort_unstable();
        gpus.dedup();
        let about = json!({
            "command": cut(&process.command.join(" "), 2000),
            "gpus": gpus,
            "simulated": process.simulated,
            "host": process.host,
            "started": process.started_wall / 1_000_000,
            "version": env!("CARGO_PKG_VERSION"),
        });
        self.add("about", &about);
    }

    pub fn add(&mut self, name: &'static str, data: &Value) {
        self.parts += &part(name, data);
    }

    /// Adds a part if it fits in `room` bytes, and takes its size from those. Returns whether it did.
    pub fn add_within(&mut self, name: &'static str, data: &Value, room: &mut usize) -> bool {
        let part = part(name, data);
        let Some(left) = room.checked_sub(part.len()) else { return false };
        *room = left;
        self.parts += &part;
        true
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (head, tail) = TEMPLATE.split_once("<script></script>").unwrap_or_default();
        let head = head.replace("<style></style>", &format!("<style>\n{STYLE}</style>"));
        write!(out, "{head}{}<script type=\"module\">\n{}</script>{tail}", self.parts, script::joined())
    }
}

/// The first of `items` that take no more than `room` bytes of a page together.
pub fn first_within(mut room: usize, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let fits = |item: &Value| room.checked_sub(encode(item).len() + 1).map(|left| room = left).is_some();
    items.into_iter().take_while(fits).collect()
}

fn part(name: &str, data: &Value) -> String {
    format!("<script type=\"application/json\" data-part=\"{name}\">{}</script>\n", encode(data))
}

/// Without a `<`, no name can end the element that holds it.
fn encode(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}
