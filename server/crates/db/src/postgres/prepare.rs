//! Which statements a plugin may prepare, and finding the types of their parameters.

use tokio_postgres::Statement;
use tokio_postgres::error::{DbError, ErrorPosition, SqlState};
use tokio_postgres::types::Type;

use super::errors::Fault;
use super::link::Link;
use crate::failure::NOT_ALLOWED;

/// A kind of statement that can neither end a transaction nor change the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It reads or changes rows.
    Data,
    /// It changes or inspects tables.
    Utility,
}

impl Kind {
    /// The first word is enough: the server refuses to prepare more than one statement, and only a
    /// `CALL` or a `DO` can run code that commits.
    pub(super) fn of(sql: &str) -> Result<Self, &'static str> {
        match first_word(sql).to_ascii_uppercase().as_str() {
            "SELECT" | "WITH" | "VALUES" | "TABLE" | "INSERT" | "UPDATE" | "DELETE" | "MERGE" => Ok(Self::Data),
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "ANALYZE" | "EXPLAIN" | "SHOW" => Ok(Self::Utility),
            _ => Err(NOT_ALLOWED),
        }
    }
}

/// Skips blanks, opening parentheses and comments, which nest.
fn first_word(sql: &str) -> &str {
    let (mut rest, mut depth) = (sql.as_bytes(), 0_usize);
    loop {
        rest = match rest {
            [b'/', b'*', rest @ ..] => {
                depth += 1;
                rest
            }
            [b'*', b'/', rest @ ..] if depth > 0 => {
                depth -= 1;
                rest
            }
            [_, rest @ ..] if depth > 0 => rest,
            [b'-', b'-', ..] => &rest[rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len())..],
            [byte, rest @ ..] if byte.is_ascii_whitespace() || *byte == b'(' => rest,
            _ => break,
        };
    }
    let length = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    &sql[sql.len() - rest.len()..][..length]
}

impl Link {
    /// Prepares a statement, even one whose parameters the server cannot type unaided.
    ///
    /// SQLite takes `$1 IS NULL OR status = $1`, but PostgreSQL wants the first use to settle the
    /// type. So each use that it objects to is blanked out of a probe, and the rest settle it.
    pub(super) async fn prepare(&mut self, sql: &str) -> Result<Statement, Fault> {
        let (mut probe, mut types) = (sql.to_owned(), Vec::new());
        loop {
            match self.try_prepare(&probe, &types).await {
                Ok(statement) if probe == sql => return Ok(statement),
                Ok(statement) => {
                    types.splice(..statement.params().len().min(types.len()), statement.params().iter().cloned());
                    break;
                }
                Err(Fault::Server(error)) if work_around(&error, &mut probe, &mut types).is_some() => {}
                Err(fault) => return Err(fault),
            }
        }
        self.try_prepare(sql, &types).await
    }

    async fn try_prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement, Fault> {
        if !self.in_transaction {
            return self.wire.drive(self.client.prepare_typed(sql, types)).await;
        }
        self.script("SAVEPOINT prepare").await?;
        let result = self.wire.drive(self.client.prepare_typed(sql, types)).await;
        match result {
            Ok(_) => self.script("RELEASE prepare").await?,
            Err(Fault::Server(_)) => self.script("ROLLBACK TO prepare; RELEASE prepare").await?,
            Err(_) => {}
        }
        result
    }
}

/// Changes `probe` or `types` to get past `error`, if it is about the type of a parameter.
fn work_around(error: &DbError, probe: &mut String, types: &mut Vec<Type>) -> Option<()> {
    if ![SqlState::AMBIGUOUS_PARAMETER, SqlState::INDETERMINATE_DATATYPE].contains(error.code()) {
        return None;
    }
    let number = placeholder(&error.message()[error.message().find('$')?..])?;
    if types.len() < number {
        types.resize(number, Type::UNKNOWN);
    }
    match error.position() {
        Some(&ErrorPosition::Original(position)) => {
            let (start, _) = probe.char_indices().nth((position as usize).checked_sub(1)?)?;
            let end = start + 1 + placeholder(&probe[start..])?.to_string().len();
            probe.replace_range(start..end, " NULL ");
        }
        // No use of it says anything, so any type will do.
        _ if types[number - 1] == Type::UNKNOWN => types[number - 1] = Type::TEXT,
        _ => return None,
    }
    Some(())
}

/// The number of the placeholder that `text` starts with.
fn placeholder(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('$')?.split(|character: char| !character.is_ascii_digit()).next()?;
    digits.parse::<u16>().ok().filter(|&number| number > 0).map(usize::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_do_not_hide_the_kind_of_a_statement() {
        for sql in ["/* 注 /* SELECT */ SELECT */ commit", "-- SELECT\rEND", ";SELECT 1", "/* SELECT", "", "注"] {
            assert!(Kind::of(sql).is_err(), "{sql}");
        }
        for sql in ["select 1", "-- COMMIT\n(SELECT 1)", "/* a /* b */ c */ WITH t AS (SELECT 1) TABLE t"] {
            assert_eq!(Kind::of(sql), Ok(Kind::Data), "{sql}");
        }
    }
}
