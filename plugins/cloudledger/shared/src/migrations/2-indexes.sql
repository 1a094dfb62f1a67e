CREATE INDEX IF NOT EXISTS cloudledger_subscriptions_by_customer ON subscriptions (customer_id, started_at, id);

-- It holds every column of the list, so the table itself is not read.
CREATE INDEX IF NOT EXISTS cloudledger_invoices_by_customer
    ON invoices (customer_id, issued_at, id, status, amount_cents, paid_at);

CREATE INDEX IF NOT EXISTS cloudledger_tickets_by_date ON tickets (created_at, id);
CREATE INDEX IF NOT EXISTS cloudledger_tickets_by_status ON tickets (status, created_at, id);
CREATE INDEX IF NOT EXISTS cloudledger_tickets_by_customer ON tickets (customer_id, created_at, id);

CREATE INDEX IF NOT EXISTS cloudledger_refunds_by_invoice ON refund_requests (invoice_id, status, amount_cents);
CREATE INDEX IF NOT EXISTS cloudledger_refunds_by_status ON refund_requests (status, id);
