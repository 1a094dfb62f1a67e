//! PostgreSQL's catalogue.

use std::collections::{BTreeSet, HashMap};

use toolrack_core::prelude::*;

use super::{ForeignKey, Index, StoredTable, is_record, quoted};
use crate::column::{Capacity, Column, ColumnType};

const TABLES: &str = "
    SELECT class.oid::int8 AS id, nspname::text AS schema, relname::text AS name, description AS comment,
           pg_table_is_visible(class.oid) AS is_on_path, relkind IN ('r', 'p') AS is_table,
           relispartition OR class.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
               AS is_internal,
           relrowsecurity AS has_row_security, has_schema_privilege(relnamespace, 'USAGE') AS is_usable
    FROM pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (class.oid, 'pg_class'::regclass, 0)
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    ORDER BY nspname, relname";

/// Each table with a view that reads it. A materialized view counts too.
const VIEWS: &str = "
    SELECT DISTINCT refobjid::int8, ev_class::int8 FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_type = '1'";

const COLUMNS: &str = "
    SELECT attrelid::int8 AS owner, attname::text AS name, atttypid::int8 AS type_id, atttypmod AS modifier,
           description AS comment, attnotnull AS is_required, atthasdef OR attidentity <> '' AS has_default,
           attgenerated <> '' OR attidentity = 'a' AS is_generated,
           has_column_privilege(attrelid, attnum, 'SELECT') AS is_readable
    FROM pg_attribute LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
    WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum";

/// A domain is followed down to the type that it is based on.
const TYPES: &str = "
    WITH RECURSIVE resolved(id, base, modifier, has_default) AS (
        SELECT oid, oid, -1, false FROM pg_type WHERE oid = ANY ($1::oid[])
        UNION ALL
        SELECT id, typbasetype, greatest(modifier, typtypmod), has_default OR typdefault IS NOT NULL
        FROM resolved JOIN pg_type ON oid = base WHERE typtype = 'd')
    SELECT id::int8, modifier, has_default, id <> base AS is_domain, format_type(base, -1) AS name,
           typcategory::text AS category,
           typtype IN ('e', 'r', 'm') OR typcategory = 'I' OR base IN (
               SELECT opcintype FROM pg_opclass JOIN pg_am ON pg_am.oid = opcmethod WHERE opcdefault AND amname = 'btree')
               AS is_comparable,
           ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = base ORDER BY enumsortorder) AS labels
    FROM resolved JOIN pg_type ON oid = base WHERE typtype <> 'd'";

const INDEXES: &str = "
    SELECT indrelid::int8 AS owner, indexrelid::int8 AS id, relname::text AS name, indisprimary AS is_key,
           indpred IS NULL AND indisvalid AND amname IN ('btree', 'hash') AS finds_rows, coalesce(attname::text, '') AS part
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
    CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS part(number, place)
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, number)
    WHERE indrelid = ANY ($1::oid[]) AND place <= indnkeyatts ORDER BY indexrelid, place";

/// The checks and foreign keys of the wanted tables, and the foreign keys to them.
const CONSTRAINTS: &str = "
    SELECT own.conrelid::int8 AS owner, own.oid::int8 AS id, own.conname::text AS name, own.confrelid::int8 AS parent,
           own.confdeltype IN ('c', 'n', 'd') AS cascades_delete, own.confupdtype IN ('c', 'n', 'd') AS cascades_update,
           coalesce(whole.confrelid <> own.confrelid, false) AS is_partial,
           child.attname::text AS part, parent.attname::text AS reference
    FROM pg_constraint AS own LEFT JOIN pg_constraint AS whole ON whole.oid = own.conparentid
    CROSS JOIN unnest(own.conkey, own.confkey) WITH ORDINALITY AS part(number, reference, place)
    JOIN pg_attribute AS child ON (child.attrelid, child.attnum) = (own.conrelid, part.number)
    LEFT JOIN pg_attribute AS parent ON (parent.attrelid, parent.attnum) = (own.confrelid, part.reference)
    WHERE own.contype IN ('c', 'f') AND (own.conrelid = ANY ($1::oid[]) OR own.confrelid = ANY ($1::oid[]))
    ORDER BY own.conname, own.oid, place";

/// A type's modifier has its length or precision added to this.
const MODIFIER_OFFSET: i64 = 4;

#[derive(Deserialize)]
struct TableRow {
    id: i64,
    schema: String,
    name: String,
    comment: Option<String>,
    is_on_path: bool,
    is_table: bool,
    is_internal: bool,
    has_row_security: bool,
    is_usable: bool,
}

#[derive(Deserialize)]
struct ColumnRow {
    owner: i64,
    name: String,
    type_id: i64,
    modifier: i64,
    comment: Option<String>,
    is_required: bool,
    has_default: bool,
    is_generated: bool,
    is_readable: bool,
}

#[derive(Deserialize)]
struct TypeRow {
    id: i64,
    modifier: i64,
    has_default: bool,
    is_domain: bool,
    name: String,
    category: String,
    is_comparable: bool,
    labels: Vec<String>,
}

#[derive(Deserialize)]
struct IndexRow {
    owner: i64,
    id: i64,
    name: String,
    is_key: bool,
    finds_rows: bool,
    part: String,
}

#[derive(Deserialize)]
struct ConstraintRow {
    owner: i64,
    id: i64,
    name: String,
    parent: i64,
    cascades_delete: bool,
    cascades_update: bool,
    is_partial: bool,
    part: String,
    reference: Option<String>,
}

pub(super) async fn read(db: &Db, is_wanted: impl Fn(&StoredTable) -> bool) -> Result<Vec<StoredTable>> {
    let listed: Vec<TableRow> = db.all(TABLES, ()).await?;
    let mut tables: Vec<_> = listed.iter().map(table).collect();
    let positions: HashMap<i64, usize> = listed.iter().map(|row| row.id).zip(0..).collect();
    let wanted: Vec<_> =
        listed.iter().zip(&tables).filter(|(_, table)| is_wanted(table)).map(|(row, _)| row.id).collect();

    let mut views = vec![Vec::new(); tables.len()];
    for (read, view) in db.all::<(i64, i64)>(VIEWS, ()).await? {
        if let Some((&read, &view)) = positions.get(&read).zip(positions.get(&view)) {
            views[read].push(view);
        }
    }
    pass_to_views(&mut tables, &views, |table| &mut table.holds_records);
    pass_to_views(&mut tables, &views, |table| &mut table.has_row_security);

    let columns: Vec<ColumnRow> = db.all(COLUMNS, (&wanted,)).await?;
    let type_ids: BTreeSet<_> = columns.iter().map(|row| row.type_id).collect();
    let types: Vec<TypeRow> = db.all(TYPES, (Vec::from_iter(type_ids),)).await?;
    let types: HashMap<_, _> = types.iter().map(|row| (row.id, row)).collect();
    for row in columns {
        let Some((&position, stored_type)) = positions.get(&row.owner).zip(types.get(&row.type_id)) else { continue };
        tables[position].columns.push(column(row, stored_type));
    }

    for parts in db.all::<IndexRow>(INDEXES, (&wanted,)).await?.chunk_by(|a, b| a.id == b.id) {
        let Some(&position) = positions.get(&parts[0].owner) else { continue };
        let (table, columns) = (&mut tables[position], parts.iter().map(|row| row.part.clone()).collect::<Vec<_>>());
        table.constraints.push((parts[0].name.clone(), columns.clone()));
        if parts[0].is_key {
            table.row_id = columns.iter().map(|name| quoted(name)).collect();
            table.primary_key.clone_from(&columns);
        }
        table.indexes.extend(parts[0].finds_rows.then(|| Index { columns, ..Index::default() }));
    }

    for parts in db.all::<ConstraintRow>(CONSTRAINTS, (&wanted,)).await?.chunk_by(|a, b| a.id == b.id) {
        let first = &parts[0];
        let Some(&position) = positions.get(&first.owner) else { continue };
        let (table, columns) = (&mut tables[position], parts.iter().map(|row| row.part.clone()).collect::<Vec<_>>());
        table.constraints.push((first.name.clone(), columns.clone()));
        table.foreign_keys.extend(positions.get(&first.parent).map(|&parent| ForeignKey {
            columns,
            parent,
            references: parts.iter().filter_map(|row| row.reference.clone()).collect(),
            cascades_delete: first.cascades_delete,
            cascades_update: first.cascades_update,
            is_partial: first.is_partial,
        }));
    }
    Ok(tables)
}

fn table(row: &TableRow) -> StoredTable {
    let (schema, full_name) = (quoted(&row.schema), format!("{}.{}", row.schema, row.name));
    StoredTable {
        name: if row.is_on_path { row.name.clone() } else { full_name.clone() },
        full_name,
        sql: format!("{schema}.{}", quoted(&row.name)),
        comment: row.comment.clone(),
        is_table: row.is_table,
        is_internal: row.is_internal,
        holds_records: is_record(&row.name),
        has_row_security: row.has_row_security,
        failure: (!row.is_usable).then(|| format!("the role needs USAGE ON SCHEMA {schema}")),
        row_id: vec![quoted("tableoid"), quoted("ctid")],
        ..StoredTable::default()
    }
}

/// Sets a flag on every view, and view of a view, of a table that has it.
fn pass_to_views(tables: &mut [StoredTable], views: &[Vec<usize>], flag: fn(&mut StoredTable) -> &mut bool) {
    let mut pending: Vec<_> = (0..tables.len()).filter(|&position| *flag(&mut tables[position])).collect();
    while let Some(position) = pending.pop() {
        pending.extend(views[position].iter().filter(|&&view| !std::mem::replace(flag(&mut tables[view]), true)));
    }
}

fn column(row: ColumnRow, stored_type: &TypeRow) -> Column {
    let size = usize::try_from(row.modifier.max(stored_type.modifier) - MODIFIER_OFFSET).ok();
    let (mut capacity, mut type_name, mut cast) = (Capacity::Unlimited, stored_type.name.clone(), String::new());
    let kind = match (stored_type.name.as_str(), stored_type.category.as_str()) {
        (name @ ("smallint" | "integer"), _) => {
            capacity = Capacity::Bits(if name == "smallint" { 16 } else { 32 });
            ColumnType::Integer
        }
        ("bigint" | "oid", _) => ColumnType::Integer,
        ("real" | "double precision", _) => ColumnType::Float,
        ("numeric", _) => {
            // A scale that is negative, or above the precision, is left to the database.
            let sizes = size.and_then(|size| Some(((size >> 16).checked_sub(size & 0xffff)?, size & 0xffff)));
            capacity = sizes.map_or(capacity, |(whole, fraction)| Capacity::Digits { whole, fraction });
            ColumnType::Decimal { scale: sizes.map(|(_, fraction)| fraction as u32) }
        }
        ("boolean", _) => ColumnType::Boolean,
        ("date", _) => ColumnType::Date,
        ("timestamp without time zone" | "timestamp with time zone", _) => ColumnType::Timestamp,
        ("uuid", _) => ColumnType::Uuid,
        ("bytea", _) => ColumnType::Bytes,
        ("json" | "jsonb", _) => ColumnType::Json,
        (_, "A") => ColumnType::List,
        (_, "S") => {
            capacity = size.map_or(capacity, Capacity::Characters);
            ColumnType::Text
        }
        _ if !stored_type.is_comparable => {
            (type_name, cast) = ("text".into(), "::text".into());
            ColumnType::Other
        }
        // PostgreSQL finds no operator for a domain over an enum.
        (name, "E") if stored_type.is_domain => {
            cast = format!("::{name}");
            ColumnType::Other
        }
        _ => ColumnType::Other,
    };
    Column {
        sql: quoted(&row.name),
        name: row.name,
        field: String::new(),
        kind,
        type_name,
        cast,
        labels: stored_type.labels.clone(),
        capacity,
        comment: row.comment,
        is_nullable: !row.is_required,
        has_default: row.has_default || stored_type.has_default,
        is_generated: row.is_generated,
        is_loose: false,
        is_indexed: false,
        is_readable: row.is_readable,
    }
}
