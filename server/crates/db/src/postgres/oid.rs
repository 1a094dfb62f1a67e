//! The ids of the built-in types that are not simply text here. They are the same on every server.

use postgres_protocol::Oid;

/// Leaves a parameter's type for the server to infer.
pub(super) const UNSPECIFIED: Oid = 0;
pub(super) const BOOL: Oid = 16;
pub(super) const BYTEA: Oid = 17;
pub(super) const INT8: Oid = 20;
pub(super) const INT2: Oid = 21;
pub(super) const INT4: Oid = 23;
pub(super) const TEXT: Oid = 25;
pub(super) const OID: Oid = 26;
pub(super) const JSON: Oid = 114;
pub(super) const FLOAT4: Oid = 700;
pub(super) const FLOAT8: Oid = 701;
pub(super) const INT2_ARRAY: Oid = 1005;
pub(super) const INT4_ARRAY: Oid = 1007;
pub(super) const INT8_ARRAY: Oid = 1016;
pub(super) const FLOAT8_ARRAY: Oid = 1022;
pub(super) const TIME: Oid = 1083;
pub(super) const TIMESTAMP: Oid = 1114;
pub(super) const TIMESTAMPTZ: Oid = 1184;
pub(super) const NUMERIC_ARRAY: Oid = 1231;
pub(super) const NUMERIC: Oid = 1700;
pub(super) const VOID: Oid = 2278;
pub(super) const JSONB: Oid = 3802;
