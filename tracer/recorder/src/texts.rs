//! Names travel once, and are then referred to by id.

use std::sync::{Arc, RwLock};

use rocprof_records::{Text, TextId};
use rustc_hash::FxHashMap;

use crate::guest::{read, write};
use crate::publisher::Publisher;

#[derive(Default)]
pub struct Texts(RwLock<Table>);

#[derive(Default)]
struct Table {
    ids: FxHashMap<Arc<str>, TextId>,
    by_id: Vec<Arc<str>>,
}

impl Texts {
    pub fn id(&self, text: &str, publisher: &Publisher) -> TextId {
        if let Some(&id) = read(&self.0).ids.get(text) {
            return id;
        }
        let Table { ids, by_id } = &mut *write(&self.0);
        *ids.entry(text.into()).or_insert_with_key(|text| {
            by_id.push(text.clone());
            let id = TextId(by_id.len() as u32);
            publisher.define(&Text { id, reserved: 0 }, text.as_bytes());
            id
        })
    }

    pub fn get(&self, id: TextId) -> Arc<str> {
        read(&self.0).by_id.get((id.0 as usize).wrapping_sub(1)).cloned().unwrap_or_default()
    }
}
