//! CloudLedger's refund requests. A caller can only ask; a person decides, in the approvals inbox.

mod balance;
mod chinese;
mod inbox;
mod reason;
mod request;

use toolrack_cloudledger::{Amount, CustomerId, InvoiceId, Language, Scope, Settings, Yuan, say};
use toolrack_core::prelude::*;

use balance::Balance;
use inbox::RefundInbox;
use reason::Reason;
use request::{RefundRequest, RefundStatus};

/// CloudLedger: files and lists refund requests, and has the refund policy.
#[plugin]
fn cloudledger_refunds(Settings { language }: Settings) -> Result<Plugin> {
    let advice = say!(
        language,
        "create_refund_request pays nothing: a supervisor decides each request. \
         Read cloudledger://policy/refund first, and never tell a customer that the money has been sent.",
        "create_refund_request 不会付款，每条申请都由主管决定。请先阅读 cloudledger://policy/refund，也不要对客户说钱已经退了。",
    );
    let plugin = Plugin::new().service(RefundService { language }).inbox(RefundInbox { language });
    language.finish(plugin.instructions("create_refund_request", advice), chinese::DESCRIPTIONS)
}

/// A request that now waits for a supervisor.
#[derive(Serialize, JsonSchema)]
struct RefundReceipt {
    refund_request_id: i64,
    /// Always pending_approval.
    status: &'static str,
    /// The amount in yuan, with two decimals.
    amount_yuan: Yuan,
}

struct RefundService {
    language: Language,
}

/// CloudLedger's refund requests.
#[service]
impl RefundService {
    /// Asks a supervisor to refund all or part of a paid invoice. No money moves until they approve.
    /// An invoice's requests cannot add up to more than its amount. Sending the same invoice, amount
    /// and reason again returns the request that is already pending.
    #[mutation(post = "/refund-requests", destructive = false)]
    async fn create_refund_request(
        &self,
        tx: Tx,
        customer_scope: Confined<Scope>,
        /// The invoice to refund, such as INV-2026-0123.
        invoice_id: InvoiceId,
        /// How much, in yuan (not cents), with at most two decimals.
        amount_yuan: Amount,
        /// Why, with the evidence that the supervisor needs.
        reason: Reason,
    ) -> Result<RefundReceipt> {
        let cents = amount_yuan.cents();
        let balance = Balance::lock(&tx, invoice_id.as_str()).await?;
        let balance = balance.filter(|balance| customer_scope.allows(&balance.customer_id));
        let balance = balance.ok_or_else(|| self.language.no_invoice(&invoice_id))?;

        // Models invent a new idempotency key for each retry, so the key alone would not catch one.
        let equal = "SELECT id FROM refund_requests WHERE invoice_id = $1 AND status = 'pending_approval' \
                     AND amount_cents = $2 AND trim(reason) = $3 ORDER BY id LIMIT 1";
        let refund_request_id = match tx.optional(equal, (&invoice_id, cents, &reason)).await? {
            Some(id) => id,
            None => {
                balance.allow_request(cents, self.language)?;
                let insert = "INSERT INTO refund_requests (invoice_id, amount_cents, reason, status, created_at) \
                              VALUES ($1, $2, $3, 'pending_approval', $4) RETURNING id";
                let now = Utc::now().format("%Y-%m-%dT%H:%M:%SZ").to_string();
                tx.one(insert, (&invoice_id, cents, &reason, now)).await?
            }
        };
        Ok(RefundReceipt { refund_request_id, status: "pending_approval", amount_yuan: Yuan(cents) })
    }

    /// Lists refund requests and what was decided, newest first. If `has_more` is true, pass the last
    /// id as `before` to get older ones.
    #[query(get = "/refund-requests")]
    #[expect(clippy::too_many_arguments, reason = "each is an argument of the tool")]
    async fn list_refund_requests(
        &self,
        db: Db,
        customer_scope: Confined<Scope>,
        /// Only this customer's requests, such as C007.
        customer_id: Option<CustomerId>,
        /// Only requests for this invoice, such as INV-2026-0123.
        invoice_id: Option<InvoiceId>,
        /// Only requests with this status.
        status: Option<RefundStatus>,
        /// How many to list at most.
        #[arg(default = 20, min = 1, max = 100)]
        limit: u32,
        /// Only requests with a lower id than this.
        before: Option<i64>,
    ) -> Result<Page<RefundRequest>> {
        let customer = customer_scope.narrow(customer_id.as_ref(), self.language)?;
        let page: Page<RefundRequest> = request::select("", customer, invoice_id.as_ref(), status)?
            .filter("request.id <", before)?
            .page(&db, "request.id DESC", limit)
            .await?;
        if page.result.is_empty() {
            if let Some(customer_id) = &customer_id {
                customer_id.must_exist(&db, self.language).await?;
            }
            if let Some(invoice_id) = &invoice_id {
                invoice_id.must_exist(&db, customer, self.language).await?;
            }
        }
        Ok(page)
    }

    /// When CloudLedger gives a refund, and how much.
    #[resource(uri = "cloudledger://policy/refund")]
    fn refund_policy(&self) -> Result<&'static str> {
        Ok(match self.language {
            Language::En => include_str!("policy.en.txt"),
            Language::Zh => include_str!("policy.zh.txt"),
        })
    }
}
