//! Between [`Value`] and PostgreSQL's types, so that a query gives what it does on SQLite.

use std::fmt::Write;

use bytes::{Buf, BytesMut};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta};
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};
use tokio_postgres::{Column, Row};
use toolrack_core::Error;
use toolrack_core::db::{Value, ValueType};

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A value sent as text, which the server reads as whatever type the statement needs.
#[derive(Debug)]
pub(super) struct Parameter<'a>(pub(super) &'a Value);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, _: &Type, output: &mut BytesMut) -> Fallible<IsNull> {
        write_text(self.0, output)?;
        Ok(if *self.0 == Value::Null { IsNull::Yes } else { IsNull::No })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// Writes a value as the server reads it. A boolean is 0 or 1, which suits a number's column too.
pub(super) fn write_text(value: &Value, output: &mut impl Write) -> std::fmt::Result {
    match value {
        Value::Null => Ok(()),
        Value::Boolean(boolean) => write!(output, "{}", u8::from(*boolean)),
        Value::Integer(integer) => write!(output, "{integer}"),
        Value::Real(real) => write!(output, "{real}"),
        Value::Text(text) | Value::Decimal(text) | Value::Json(text) => output.write_str(text),
        Value::List(_) => Err(std::fmt::Error),
        Value::Bytes(bytes) => write!(output, "\\x{}", hex::encode(bytes)),
    }
}

/// The type that the server inferred for a parameter, or a wider one if `value` needs it.
pub(super) fn type_to_hold<'a>(inferred: &'a Type, value: &Value) -> &'a Type {
    let limit = match *inferred {
        Type::INT2 => i16::MAX.into(),
        Type::INT4 => i32::MAX.into(),
        Type::INT8 => i64::MAX,
        _ => return inferred,
    };
    match *value {
        Value::Integer(integer) if integer > limit || integer < -limit - 1 => &Type::INT8,
        Value::Real(real) if real.fract() != 0.0 || real.abs() >= limit as f64 => &Type::FLOAT8,
        _ => inferred,
    }
}

/// The type of a column's cells, if they all have the same, or why they cannot be read.
pub(super) fn value_type(column: &Column) -> Result<Option<ValueType>, String> {
    Ok(Some(match *column.type_() {
        Type::BOOL => ValueType::Boolean,
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => ValueType::Integer,
        Type::FLOAT4 | Type::FLOAT8 => ValueType::Real,
        Type::BYTEA => ValueType::Bytes,
        Type::NUMERIC | Type::VOID => return Ok(None),
        Type::JSONB | Type::UUID | Type::DATE | Type::TIME | Type::TIMESTAMP | Type::TIMESTAMPTZ => ValueType::Text,
        ref other if is_sent_as_text(other) => ValueType::Text,
        _ => return Err(unreadable(column)),
    }))
}

pub(super) fn cell(row: &Row, index: usize) -> Result<Value, Error> {
    let column = &row.columns()[index];
    match row.try_get::<_, Option<Raw>>(index)? {
        Some(Raw(raw)) => decode(column, raw).map_err(|error| Error::internal(error.to_string())),
        None => Ok(Value::Null),
    }
}

/// A cell in the server's binary form.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Fallible<Self> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn decode(column: &Column, mut raw: &[u8]) -> Fallible<Value> {
    let kind = column.type_();
    Ok(match *kind {
        Type::BOOL => Value::Boolean(raw.try_get_u8()? != 0),
        Type::INT2 => Value::Integer(raw.try_get_i16()?.into()),
        Type::INT4 => Value::Integer(raw.try_get_i32()?.into()),
        Type::INT8 => Value::Integer(raw.try_get_i64()?),
        Type::OID => Value::Integer(raw.try_get_u32()?.into()),
        // By way of its digits, or 0.1 would come back as 0.10000000149.
        Type::FLOAT4 => Value::Real(raw.try_get_f32()?.to_string().parse()?),
        Type::FLOAT8 => Value::Real(raw.try_get_f64()?),
        Type::NUMERIC => number(raw, column.table_oid().is_some())?,
        Type::BYTEA => Value::Bytes(raw.into()),
        Type::VOID => Value::Null,
        // After a byte that gives the version of the format.
        Type::JSONB => Value::Text(str::from_utf8(raw.get(1..).unwrap_or_default())?.into()),
        Type::UUID => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
            Value::Text(groups.map(|group| hex::encode(raw.get(group).unwrap_or_default())).join("-"))
        }
        Type::DATE => {
            let days = raw.try_get_i32()?;
            moment(TimeDelta::days(days.into()), |moment| moment.date().to_string())
        }
        Type::TIME => Value::Text((NaiveTime::MIN + TimeDelta::microseconds(raw.try_get_i64()?)).to_string()),
        Type::TIMESTAMP => moment(TimeDelta::microseconds(raw.try_get_i64()?), |moment| moment.to_string()),
        Type::TIMESTAMPTZ => moment(TimeDelta::microseconds(raw.try_get_i64()?), |moment| {
            moment.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)
        }),
        _ if is_sent_as_text(kind) => Value::Text(str::from_utf8(raw)?.into()),
        _ => return Err(unreadable(column).into()),
    })
}

fn is_sent_as_text(kind: &Type) -> bool {
    matches!(*kind, Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::CHAR | Type::NAME | Type::JSON | Type::XML)
        || matches!(kind.kind(), Kind::Enum(_))
        || kind.name() == "citext"
}

fn unreadable(column: &Column) -> String {
    format!(
        "the column `{0}` has the type {1}, which cannot be read: write CAST({0} AS TEXT)",
        column.name(),
        column.type_()
    )
}

/// The server counts from 2000, and marks its two infinities with the extremes of the count.
fn moment(since_2000: TimeDelta, show: impl Fn(NaiveDateTime) -> String) -> Value {
    const EPOCH: NaiveDateTime = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap().and_time(NaiveTime::MIN);
    Value::Text(match EPOCH.checked_add_signed(since_2000) {
        Some(moment) => show(moment),
        None if since_2000 > TimeDelta::zero() => "infinity".into(),
        None => "-infinity".into(),
    })
}

/// A `numeric`, which is also what `SUM` and `AVG` of integers give. A whole or stored number that
/// neither an integer nor a float can hold becomes text rather than lose digits.
fn number(mut raw: &[u8], is_stored: bool) -> Fallible<Value> {
    let (count, weight) = (raw.try_get_u16()?, i32::from(raw.try_get_i16()?));
    let (sign, scale) = (raw.try_get_u16()?, raw.try_get_u16()?);
    let mut text = match sign {
        0x0000 => String::new(),
        0x4000 => String::from("-"),
        0xD000 => return Ok(Value::Real(f64::INFINITY)),
        0xF000 => return Ok(Value::Real(f64::NEG_INFINITY)),
        _ => return Ok(Value::Real(f64::NAN)),
    };
    // The digits are in base 10,000, and the first is multiplied by 10,000 to the power `weight`.
    let digits = (0..count).map(|_| raw.try_get_u16()).collect::<Result<Vec<_>, _>>()?;
    let digit = |power: i32| usize::try_from(weight - power).ok().and_then(|index| digits.get(index)).unwrap_or(&0);
    write!(text, "{}", digit(weight.max(0)))?;
    for power in (0..weight).rev() {
        write!(text, "{:04}", digit(power))?;
    }
    if scale == 0 {
        return Ok(text.parse().map_or(Value::Text(text), Value::Integer));
    }
    text.push('.');
    for power in 1..=i32::from(scale.div_ceil(4)) {
        write!(text, "{:04}", digit(-power))?;
    }
    let text = text.trim_end_matches('0').trim_end_matches('.');
    let real: f64 = text.parse()?;
    Ok(if is_stored && real.to_string() != text { Value::Text(text.into()) } else { Value::Real(real) })
}
