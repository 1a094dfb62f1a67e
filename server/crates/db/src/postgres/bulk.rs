//! Loading whole tables with `COPY`, and reading them back to check them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use tokio::sync::mpsc::Receiver;
use toolrack_core::db::{Tx, Value};
use toolrack_core::{Error, Result};

use super::Turn;
use super::errors::Fault;
use super::values::{cell, write_text};
use crate::statement::{quoted, quoted_list};

/// A summary of rows, in `COPY`'s text form, that their order does not change.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    sum: u64,
}

impl Digest {
    /// Adds a row, and appends it to `output` as a line for `COPY`.
    pub(crate) fn add(&mut self, row: &[Value], output: &mut String) {
        let start = output.len();
        for value in row {
            let mut escaped = Escaped(output);
            match value {
                Value::Null => output.push_str("\\N"),
                value => write_text(value, &mut escaped).expect("writing to a string cannot fail"),
            }
            output.push('\t');
        }
        output.pop();
        output.push('\n');

        let mut hasher = DefaultHasher::new();
        output[start..].hash(&mut hasher);
        self.sum = self.sum.wrapping_add(hasher.finish());
        self.rows += 1;
    }
}

struct Escaped<'a>(&'a mut String);

impl std::fmt::Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        for character in text.chars() {
            match character {
                '\\' => self.0.push_str("\\\\"),
                '\t' => self.0.push_str("\\t"),
                '\n' => self.0.push_str("\\n"),
                '\r' => self.0.push_str("\\r"),
                other => self.0.push(other),
            }
        }
        Ok(())
    }
}

impl Turn {
    /// Loads `chunks` of lines, each with the number of rows so far, which goes to `progress`.
    pub(crate) async fn load(
        mut self,
        table: &str,
        columns: &[String],
        mut chunks: Receiver<(String, u64)>,
        progress: impl Fn(u64),
    ) -> Result<Self> {
        let sql = format!("COPY {} ({}) FROM STDIN", quoted(table), quoted_list(columns));
        let link = self.link();
        let request = async {
            let mut sink = pin!(link.client.copy_in::<_, Bytes>(&sql).await?);
            while let Some((lines, rows)) = chunks.recv().await {
                sink.send(lines.into()).await?;
                progress(rows);
            }
            sink.finish().await
        };
        link.wire.drive(request).await.map_err(|fault| match &fault {
            Fault::Server(error) => Error::internal(format!("{fault} ({})", error.where_().unwrap_or(&sql))),
            _ => fault.into_error(&sql),
        })?;
        Ok(self)
    }

    /// Summarizes a table as plugins would read it.
    pub(crate) async fn digest(mut self, table: &str, columns: &[String]) -> Result<(Self, Digest)> {
        let sql = format!("SELECT {} FROM {}", quoted_list(columns), quoted(table));
        let link = self.link();
        let request = async {
            let mut rows = pin!(link.client.query_raw(&sql, std::iter::empty::<i64>()).await?);
            let (mut digest, mut line) = (Digest::default(), String::new());
            while let Some(row) = rows.try_next().await? {
                let cells = (0..row.len()).map(|index| cell(&row, index)).collect::<Result<Vec<_>>>()?;
                line.clear();
                digest.add(&cells, &mut line);
            }
            Ok::<_, Fault>(digest)
        };
        let digest = link.wire.drive(request).await.map_err(|fault| fault.into_error(&sql))?;
        Ok((self, digest))
    }
}

/// Moves a table's sequences past the ids that were written by hand, and past `floor`.
pub(crate) async fn advance_sequences(tx: &Tx, table: &str, floor: i64) -> Result<()> {
    let table = quoted(table);
    let sql = "SELECT attname, pg_get_serial_sequence($1, attname) FROM pg_attribute \
               WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
    for (column, sequence) in tx.all::<(String, Option<String>)>(sql, &table).await? {
        let Some(sequence) = sequence else { continue };
        let sql = format!(
            "SELECT setval($1, highest) FROM (SELECT greatest(max({}), $2::bigint) AS highest FROM {table}) AS ids \
             WHERE highest > coalesce(pg_sequence_last_value($1), 0)",
            quoted(&column)
        );
        tx.execute(&sql, (sequence, floor)).await?;
    }
    Ok(())
}
