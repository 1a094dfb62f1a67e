//! What others do beside the model: an operator at the inbox, and another program at the database.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolrack_core::BoxFuture;
use toolrack_core::inbox::Verdict;
use toolrack_db::Database;
use toolrack_engine::{ApprovalFilter, Approvals, Caller, Rack, Request, Surface};

use crate::TestApp;

impl TestApp {
    /// The first page of what waits in the inbox, newest first, as the operator `test` sees it.
    pub async fn pending(&self) -> Vec<Value> {
        self.approvals("pending").await
    }

    /// The same for `approved`, `rejected`, `expired`, `failed` or `all`.
    pub async fn approvals(&self, status: &str) -> Vec<Value> {
        let filter = ApprovalFilter { status: Some(status.into()), ..ApprovalFilter::default() };
        let listing =
            Approvals::of(&self.operator()).list(filter).await.unwrap_or_else(|error| panic!("no inbox: {error}"));
        listing.items.iter().map(|item| json!(item)).collect()
    }

    /// Approves an item, and gives it as it now stands, or the text of the refusal.
    pub async fn approve(&self, id: &str) -> Result<Value, String> {
        self.decide(id, Verdict::Approve).await
    }

    /// Rejects an item, and gives it as it now stands, or the text of the refusal.
    pub async fn reject(&self, id: &str, reason: &str) -> Result<Value, String> {
        self.decide(id, Verdict::Reject { reason: reason.into() }).await
    }

    /// Commits one statement on a connection of its own, and gives the number of rows changed.
    pub async fn execute(&self, sql: &str) -> u64 {
        let run = async {
            let transaction = self.database.begin().await?;
            let changed = transaction.tx().execute(sql, ()).await?;
            transaction.commit().await.map(|()| changed)
        };
        run.await.unwrap_or_else(|error| panic!("`{sql}` failed: {error}"))
    }

    /// The rows of a query, on a connection of its own.
    pub async fn rows<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        self.database.reader().all(sql, ()).await.unwrap_or_else(|error| panic!("`{sql}` failed: {error}"))
    }

    /// The database, opened apart from the instance.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// The instance itself, for what the helpers do not cover.
    pub fn rack(&self) -> &Rack {
        &self.rack
    }

    /// Boxed, so that a plugin's tests do not compile the pipeline again.
    fn decide<'a>(&'a self, id: &'a str, verdict: Verdict) -> BoxFuture<'a, Result<Value, String>> {
        Box::pin(async move {
            let decided = Approvals::of(&self.operator()).decide(id, verdict).await;
            decided.map(|item| json!(item)).map_err(|error| error.to_string())
        })
    }

    fn operator(&self) -> Request {
        Request::new(self.rack.instance(), Caller::operator("test").into(), Surface::Cli)
    }
}
