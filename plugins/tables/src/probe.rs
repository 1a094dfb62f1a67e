//! Asks the database, without running anything, whether it accepts a view, a rule or a relation.

use std::slice;

use toolrack_core::ErrorKind;
use toolrack_core::prelude::*;

use crate::catalogue::is_record;

/// How many probes go into one statement. Asking once for each would slow a start with many tables.
const BATCH: usize = 250;

/// What follows `SELECT 1 FROM`, split where a placeholder goes.
pub(crate) struct Probe(pub(crate) Vec<String>);

/// For each probe, why it cannot be served, if so.
pub(crate) async fn refusals(db: &Db, probes: &[Probe]) -> Result<Vec<Option<String>>> {
    let mut refusals = Vec::new();
    for batch in probes.chunks(BATCH) {
        let all_pass = refusal(db, batch).await?.is_none();
        for probe in batch {
            refusals.push(if all_pass { None } else { refusal(db, slice::from_ref(probe)).await? });
        }
    }
    Ok(refusals)
}

async fn refusal(db: &Db, probes: &[Probe]) -> Result<Option<String>> {
    let (mut tests, mut placeholders) = (Vec::new(), 0);
    for Probe(pieces) in probes {
        let mut text = pieces[0].clone();
        for piece in &pieces[1..] {
            placeholders += 1;
            text += &format!("${placeholders}{piece}");
        }
        tests.push(format!("EXISTS (SELECT 1 FROM {text})"));
    }
    match db.describe(&format!("SELECT {}", tests.join(", "))).await {
        Ok(report) => Ok(report
            .tables
            .iter()
            .find(|table| is_record(table))
            .map(|table| format!("it reads `{table}`, and the toolrack_* tables are never served"))),
        Err(error) if error.kind() == ErrorKind::Invalid => {
            Ok(Some(format!("the database refuses it: {}", error.message().replace('\n', " "))))
        }
        Err(error) => Err(error),
    }
}
