//! Files, folders and symbolic links that exist only in memory.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node<'a> {
    File(&'a str),
    Link(&'a str),
    Folder,
}

/// Paths are absolute, and so are links' targets. A folder exists if something is in it.
#[derive(Default)]
pub struct Tree {
    pub files: BTreeMap<String, String>,
    pub links: BTreeMap<String, String>,
}

impl Tree {
    /// The path without links, `.` and `..`. A link at its end is followed only if `follow` says so.
    pub fn resolve(&self, path: &str, follow: bool) -> String {
        let (mut resolved, mut parts) = (String::new(), path.split('/').peekable());
        while let Some(part) = parts.next() {
            match part {
                "" | "." => {}
                ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
                name => resolved.extend(["/", name]),
            }
            if let Some(target) = self.links.get(&resolved).filter(|_| follow || parts.peek().is_some()) {
                resolved.clone_from(target);
            }
        }
        resolved
    }

    pub fn node(&self, path: &str, follow: bool) -> Option<Node<'_>> {
        let path = self.resolve(path, follow);
        let leaf = self.files.get(&path).map(|text| Node::File(text));
        let leaf = leaf.or_else(|| self.links.get(&path).map(|target| Node::Link(target)));
        leaf.or_else(|| self.inside(path).next().map(|_| Node::Folder))
    }

    pub fn list(&self, path: &str) -> Option<BTreeSet<(&str, Node<'_>)>> {
        Some(self.inside(self.resolve(path, true)).collect::<BTreeSet<_>>()).filter(|entries| !entries.is_empty())
    }

    fn inside(&self, folder: String) -> impl Iterator<Item = (&str, Node<'_>)> {
        let files = self.files.iter().map(|(path, text)| (path, Node::File(text)));
        let links = self.links.iter().map(|(path, target)| (path, Node::Link(target)));
        files.chain(links).filter_map(move |(path, node)| {
            let rest = path.strip_prefix(&folder)?.strip_prefix('/')?;
            Some(rest.split_once('/').map_or((rest, node), |(name, _)| (name, Node::Folder)))
        })
    }
}
