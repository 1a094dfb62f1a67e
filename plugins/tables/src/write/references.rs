//! A foreign key that a write sets must name a row that the caller can see.

use toolrack_core::db::Value;
use toolrack_core::prelude::*;

use super::{Action, Write};
use crate::model::{Link, Pair};
use crate::names::listed;
use crate::sql::{Access, Source, where_clause};

impl Write<'_> {
    pub(super) async fn check_references(&self, tx: &Tx) -> Result<()> {
        for link in self.table.parents.values() {
            let assigned = |pair: &Pair| self.assignments.iter().find(|(column, _)| column.name == pair.from.name);
            let values: Vec<_> = link.pairs.iter().map(|pair| assigned(pair).map(|(_, value)| value)).collect();
            // A key with a null in it names no row.
            if values.iter().all(Option::is_none) || values.contains(&Some(&Value::Null)) {
                continue;
            }
            let mut left_out = link.pairs.iter().zip(&values).filter(|(_, value)| value.is_none());
            if self.action == Action::Create && values.contains(&None) {
                if left_out.all(|(pair, _)| pair.from.has_default) {
                    let fields = visible_fields(link);
                    return Err(Error::invalid(format!(
                        "A default cannot complete the foreign key {fields}. Give all of it."
                    )));
                }
                continue;
            }
            if !self.names_visible_row(tx, link, &values).await? {
                let (fields, parent) = (visible_fields(link), self.blank.model.target(link));
                let (service, list) = (&parent.service, parent.list_method());
                return Err(Error::conflict(match fields.is_empty() {
                    true => "A value from your context names no row that you can see. Ask the operator to correct it."
                        .into(),
                    false => format!("No row of {service} matches {fields}. Check it against `{list}`."),
                }));
            }
        }
        Ok(())
    }

    /// A part of the key that has no new value is read from the row that is being changed.
    async fn names_visible_row(&self, tx: &Tx, link: &Link, values: &[Option<&Value>]) -> Result<bool> {
        let ((mut statement, conditions), table) = (self.target.clone(), &self.table.sql);
        let hidden = link.pairs.iter().map(|pair| &pair.to.sql);
        let Source { sql, alias } = statement.source(self.blank.model.target(link), hidden, Access::Lookup)?;
        let (mut matches, mut unless_null) = (Vec::new(), String::new());
        for (pair, value) in link.pairs.iter().zip(values) {
            let (mut own, related) = statement.sides(link, pair, table, &alias);
            match value {
                Some(value) => own = statement.bind((*value).clone()) + &pair.collation,
                None => unless_null += &format!("{} IS NULL OR ", pair.from.within(table)),
            }
            matches.push(format!("{related} = {own}"));
        }
        let mut sql = format!("SELECT {unless_null}EXISTS (SELECT 1 FROM {sql}{})", where_clause(matches));
        if self.action == Action::Update {
            sql += &format!(" FROM {table}{}", where_clause(conditions));
        }
        let answer = statement.run(tx, &sql).await?.deserialize().next();
        answer.unwrap_or_else(|| Err(self.not_found()))
    }
}

fn visible_fields(link: &Link) -> String {
    listed(link.pairs.iter().filter(|pair| pair.from.is_visible()).map(|pair| &pair.from.field))
}
