//! Sample data: thirty customers that are always the same, and as many more as are asked for.

mod generator;
mod random;
#[cfg(test)]
mod tests;

use toolrack_core::db::Value;
use toolrack_core::prelude::*;

use crate::search;
use generator::Generator;

const USUAL_CUSTOMERS: u64 = 30;
const CUSTOMERS_PER_BATCH: u32 = 5000;
const ROWS_PER_INSERT: usize = 200;

pub(crate) async fn fill(tx: Tx, sample: Sample) -> Result<()> {
    let total = sample.size.unwrap_or(USUAL_CUSTOMERS);
    search::clear(&tx).await?;
    let mut generator = Generator::new();
    let mut done = total.min(USUAL_CUSTOMERS);
    generator.usual_customers().keep_first(done).insert(&tx).await?;
    sample.report(done, total);
    while done < total {
        let last = total.min(done + u64::from(CUSTOMERS_PER_BATCH));
        generator.more_customers(done + 1..=last).insert(&tx).await?;
        done = last;
        sample.report(done, total);
    }
    Ok(())
}

/// The rows of some customers, in the order of each table's columns.
#[derive(Default)]
struct Batch {
    customers: Vec<[Value; 5]>,
    subscriptions: Vec<[Value; 8]>,
    invoices: Vec<[Value; 7]>,
    tickets: Vec<[Value; 6]>,
}

impl Batch {
    fn keep_first(mut self, count: u64) -> Self {
        self.customers.truncate(count as usize);
        let is_kept = |customer_id: &Value| self.customers.iter().any(|customer| customer[0] == *customer_id);
        self.subscriptions.retain(|row| is_kept(&row[1]));
        self.invoices.retain(|row| is_kept(&row[1]));
        self.tickets.retain(|row| is_kept(&row[1]));
        self
    }

    async fn insert(self, tx: &Tx) -> Result<()> {
        insert(tx, "customers", &self.customers).await?;
        insert(tx, "subscriptions", &self.subscriptions).await?;
        insert(tx, "invoices", &self.invoices).await?;
        insert(tx, "tickets", &self.tickets).await?;
        search::apply_changes(tx, CUSTOMERS_PER_BATCH).await
    }
}

async fn insert<const WIDTH: usize>(tx: &Tx, table: &str, rows: &[[Value; WIDTH]]) -> Result<()> {
    let statement = |rows: usize| {
        let row = |row| (1..=WIDTH).map(|column| format!("${}", row * WIDTH + column)).collect::<Vec<_>>().join(",");
        format!("INSERT INTO {table} VALUES ({})", (0..rows).map(row).collect::<Vec<_>>().join("),("))
    };
    // Two statements for each table, however many rows: each new one is compiled and then cached.
    let (chunks, rest) = rows.as_chunks::<ROWS_PER_INSERT>();
    if !chunks.is_empty() {
        let many = statement(ROWS_PER_INSERT);
        for chunk in chunks {
            tx.rows(&many, chunk.as_flattened()).await?;
        }
    }
    let one = statement(1);
    for row in rest {
        tx.rows(&one, row).await?;
    }
    Ok(())
}
