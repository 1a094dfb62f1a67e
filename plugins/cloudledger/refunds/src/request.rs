//! Reading refund requests, for the list and for the inbox.

use toolrack_cloudledger::{CustomerId, InvoiceId, Select, Yuan};
use toolrack_core::prelude::*;

/// A request to refund all or part of an invoice.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct RefundRequest {
    pub(crate) id: i64,
    pub(crate) invoice_id: String,
    /// The invoice's customer, or null if the invoice has been deleted.
    pub(crate) customer_id: Option<String>,
    pub(crate) amount_cents: i64,
    /// The amount in yuan, with two decimals.
    pub(crate) amount_yuan: Yuan,
    pub(crate) reason: String,
    /// Such as pending_approval, approved or rejected.
    pub(crate) status: String,
    pub(crate) created_at: String,
    pub(crate) decided_at: Option<String>,
    pub(crate) decided_by: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RefundStatus {
    PendingApproval,
    Approved,
    Rejected,
}

/// Selects the columns of a [`RefundRequest`], then `more_columns`, from `request` and its `invoice`.
pub(crate) fn select(
    more_columns: &str,
    customer: Option<&CustomerId>,
    invoice: Option<&InvoiceId>,
    status: Option<RefundStatus>,
) -> Result<Select> {
    // A customer's requests are best reached from their invoices, and `CROSS JOIN` holds SQLite to that.
    let (tables, of_customer) = match customer {
        Some(_) => (
            "invoices AS invoice CROSS JOIN refund_requests AS request",
            "request.invoice_id = invoice.id AND invoice.customer_id =",
        ),
        None => ("refund_requests AS request LEFT JOIN invoices AS invoice ON invoice.id = request.invoice_id", ""),
    };
    // Likewise `|| ''` keeps it from the index of statuses where there is a shorter way.
    let has_status =
        if customer.is_some() || invoice.is_some() { "request.status || '' =" } else { "request.status =" };
    Select::new(&format!(
        "SELECT request.id, request.invoice_id, invoice.customer_id, request.amount_cents, \
         request.amount_cents AS amount_yuan, request.reason, request.status, request.created_at, \
         request.decided_at, request.decided_by{more_columns} FROM {tables}"
    ))
    .filter(of_customer, customer)?
    .filter("request.invoice_id =", invoice)?
    .filter(has_status, status)
}
