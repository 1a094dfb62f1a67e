//! The rules that keep an invoice from being refunded more than was paid.

use toolrack_cloudledger::{Language, Yuan, say};
use toolrack_core::prelude::*;

/// An invoice, and how much of it has been asked back.
#[derive(Deserialize)]
pub(crate) struct Balance {
    id: String,
    pub(crate) customer_id: String,
    status: String,
    amount_cents: i64,
    /// Every request but the rejected ones. One with a status that we do not know may yet be paid.
    requested_cents: i64,
    /// The part of that which is no longer pending.
    granted_cents: i64,
    approved_cents: i64,
}

impl Balance {
    /// Reads an invoice's balance, and keeps other requests and decisions from it until the transaction ends.
    pub(crate) async fn lock(tx: &Tx, invoice_id: &str) -> Result<Option<Self>> {
        tx.lock(&format!("cloudledger invoice {invoice_id}")).await?;
        let balance = "SELECT id, customer_id, status, amount_cents, requested_cents, granted_cents, approved_cents \
            FROM invoices, ( \
                SELECT CAST(coalesce(sum(amount_cents), 0) AS BIGINT) AS requested_cents, \
                       CAST(coalesce(sum(amount_cents) FILTER (WHERE status <> 'pending_approval'), 0) AS BIGINT) \
                           AS granted_cents, \
                       CAST(coalesce(sum(amount_cents) FILTER (WHERE status = 'approved'), 0) AS BIGINT) \
                           AS approved_cents \
                FROM refund_requests WHERE invoice_id = $1 AND status <> 'rejected' \
            ) AS requests WHERE id = $1";
        tx.optional(balance, invoice_id).await
    }

    /// Checks that `cents` more may be requested.
    pub(crate) fn allow_request(&self, cents: i64, language: Language) -> Result<()> {
        self.must_be_paid(language)?;
        let left = self.amount_cents.saturating_sub(self.requested_cents).max(0);
        if cents <= left {
            return Ok(());
        }
        let (id, left, amount, requested) = (&self.id, Yuan(left), Yuan(self.amount_cents), Yuan(self.requested_cents));
        Err(Error::conflict(say!(
            language,
            "At most {left} yuan more can be requested: invoice {id} is for {amount} yuan, \
             and {requested} yuan is already pending or approved.",
            "最多还能申请 {left} 元：发票 {id} 共 {amount} 元，其中 {requested} 元已在待审或已获批准。",
        )))
    }

    /// Checks that a pending request for `cents` may be paid. The invoice may have changed since it
    /// was filed, and another program may have filed it without these rules.
    pub(crate) fn allow_approval(&self, cents: i64, language: Language) -> Result<()> {
        self.must_be_paid(language)?;
        let left = self.amount_cents.saturating_sub(self.granted_cents).max(0);
        if (1..=left).contains(&cents) {
            return Ok(());
        }
        let (id, asked, left) = (&self.id, Yuan(cents), Yuan(left));
        Err(Error::conflict(say!(
            language,
            "{asked} yuan cannot be refunded: a refund is at least 0.01 yuan, and invoice {id} has {left} yuan left. \
             Reject this request.",
            "无法退还 {asked} 元：退款至少为 0.01 元，而发票 {id} 还剩 {left} 元可退。请驳回这条申请。",
        )))
    }

    /// Whether approving `cents` more refunds the whole invoice.
    pub(crate) fn is_covered_by(&self, cents: i64) -> bool {
        self.approved_cents.saturating_add(cents) >= self.amount_cents
    }

    fn must_be_paid(&self, language: Language) -> Result<()> {
        let Self { id, status, .. } = self;
        if status == "paid" {
            return Ok(());
        }
        Err(Error::conflict(say!(
            language,
            "Invoice {id} has the status {status}. Only a paid invoice can be refunded.",
            "发票 {id} 目前为 {status}，不能退款；退款只适用于已付（paid）的发票。",
        )))
    }
}
