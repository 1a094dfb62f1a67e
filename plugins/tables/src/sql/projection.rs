//! The columns that a statement selects, and its rows written as JSON straight from their cells.

use std::sync::Arc;

use serde::Serializer;
use toolrack_core::db::Value;
use toolrack_core::prelude::*;

use super::joined;
use crate::column::Column;
use crate::model::Table;

pub(crate) struct Projection<'a> {
    /// Those that are shown, then those that only the order needs.
    columns: Vec<&'a Column>,
    shown: usize,
}

impl<'a> Projection<'a> {
    /// The visible columns that were asked for. With no selection there are none.
    pub(crate) fn new(table: &'a Table, selection: Option<&Selection>) -> Self {
        let is_selected = |column: &&Column| selection.is_some_and(|selection| selection.has(&column.field));
        let columns: Vec<_> = table.columns.values().map(Arc::as_ref).filter(is_selected).collect();
        Self { shown: columns.len(), columns }
    }

    pub(crate) fn all(table: &'a Table) -> Self {
        Self::new(table, Some(&Selection::all()))
    }

    /// Selects a column, shown or not, and gives its place in a row.
    pub(crate) fn include(&mut self, column: &'a Column) -> usize {
        self.columns.iter().position(|known| std::ptr::eq(*known, column)).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    pub(crate) fn sql(&self, scope: &str) -> String {
        if self.columns.is_empty() {
            "1".into()
        } else {
            joined(self.columns.iter().map(|column| column.within(scope)), ", ")
        }
    }

    pub(crate) fn row<'r>(&'r self, cells: &'r [Value]) -> Row<'r> {
        Row { columns: &self.columns[..self.shown], cells }
    }
}

pub(crate) struct Row<'a> {
    columns: &'a [&'a Column],
    cells: &'a [Value],
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.columns.iter().zip(self.cells).map(|(column, cell)| (&column.field, column.kind.show(cell))),
        )
    }
}
