//! Loading whole tables with `COPY`, and reading them back to check them.

use std::hash::{DefaultHasher, Hash, Hasher};

use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend::{self, CopyData};
use tokio::sync::mpsc::Receiver;
use toolrack_core::db::{Tx, Value};
use toolrack_core::{Error, Result};

use super::Transaction;
use super::connection::Connection;
use super::decode::{self, Decoder, without_scale};
use super::encode::write_text;
use super::errors::{DriverError, DriverResult};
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

impl Transaction {
    /// Loads `chunks` of lines, each with the number of rows so far, which goes to `progress`.
    pub(crate) async fn load(
        mut self,
        table: &str,
        columns: &[String],
        chunks: Receiver<(String, u64)>,
        progress: impl Fn(u64),
    ) -> Result<Self> {
        let sql = format!("COPY {} ({}) FROM STDIN", quoted(table), quoted_list(columns));
        self.connection().copy_in(&sql, chunks, progress).await.map_err(|error| match error {
            DriverError::Server(error) => {
                Error::internal(format!("{error} ({})", error.context.as_ref().unwrap_or(&sql)))
            }
            error => error.into_error(&sql),
        })?;
        Ok(self)
    }

    /// Summarizes a table as plugins would read it.
    pub(crate) async fn digest(mut self, table: &str, columns: &[String]) -> Result<(Self, Digest)> {
        let sql = format!("SELECT {} FROM {}", quoted_list(columns), quoted(table));
        let digest = self.connection().digest(&sql).await.map_err(|error| error.into_error(&sql))?;
        Ok((self, digest))
    }
}

impl Connection {
    async fn copy_in(
        &mut self,
        sql: &str,
        mut chunks: Receiver<(String, u64)>,
        progress: impl Fn(u64),
    ) -> DriverResult<()> {
        self.start_request()?;
        frontend::query(sql, &mut self.socket.output)?;
        let Message::CopyInResponse(_) = self.socket.request().await? else { return Err(DriverError::unexpected()) };
        while let Some((lines, rows)) = chunks.recv().await {
            CopyData::new(lines.as_bytes())?.write(&mut self.socket.output);
            self.socket.flush_while_listening().await?;
            progress(rows);
        }
        frontend::copy_done(&mut self.socket.output);
        self.read_reply(None).await.map(drop)
    }

    /// Reads row by row, since a table may be larger than any result is allowed to be.
    async fn digest(&mut self, sql: &str) -> DriverResult<Digest> {
        // SQLite has an array only as its text.
        let as_stored = |decoder| if matches!(decoder, Decoder::Array(..)) { Decoder::Text } else { decoder };
        let decoders: Vec<_> = self.prepare(sql).await?.columns.decoders.into_iter().map(as_stored).collect();
        self.start_request()?;
        frontend::query(sql, &mut self.socket.output)?;
        let (mut digest, mut cells, mut line) = (Digest::default(), Vec::new(), String::new());
        loop {
            match self.socket.request().await? {
                Message::DataRow(row) => decode::row(&row, &decoders, &mut cells, &mut 0)?,
                Message::CommandComplete(_) => return self.read_reply(None).await.map(|_| digest),
                _ => continue,
            }
            // Nor does SQLite keep a number's scale.
            for (cell, decoder) in cells.iter_mut().zip(&decoders) {
                if let (Value::Decimal(digits) | Value::Text(digits), Decoder::StoredDecimal) = (cell, decoder) {
                    digits.truncate(without_scale(digits).len());
                }
            }
            digest.add(&cells, &mut line);
            cells.clear();
            line.clear();
        }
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
