//! The line of the file on which each key is written.

use std::collections::HashMap;

use toml::de::{DeTable, DeValue};

use crate::problems::child;

/// Line numbers by dotted key. They hold nothing of the file's values.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Lines(HashMap<String, usize>);

impl Lines {
    /// Empty if `text` is not TOML.
    pub(crate) fn of(text: &str) -> Self {
        let mut lines = Self::default();
        let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        if let Ok(table) = DeTable::parse(text) {
            lines.add_table("", table.get_ref(), &|offset| breaks.partition_point(|end| *end < offset) + 1);
        }
        lines
    }

    /// The line of `key`, or for one that is not in the file, of the nearest table that would hold it.
    pub(crate) fn find(&self, key: &str) -> Option<usize> {
        let parents = key.rmatch_indices(['.', '[']).map(|(end, _)| &key[..end]);
        [key].into_iter().chain(parents).find_map(|key| self.0.get(key).copied())
    }

    fn add_table(&mut self, parent: &str, table: &DeTable<'_>, line_at: &impl Fn(usize) -> usize) {
        for (name, value) in table {
            self.add(child(parent, name.get_ref()), name.span().start, value.get_ref(), line_at);
        }
    }

    fn add(&mut self, key: String, offset: usize, value: &DeValue<'_>, line_at: &impl Fn(usize) -> usize) {
        match value {
            DeValue::Table(table) => self.add_table(&key, table, line_at),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{key}[{index}]"), item.span().start, item.get_ref(), line_at);
                }
            }
            _ => {}
        }
        self.0.insert(key, line_at(offset));
    }
}
