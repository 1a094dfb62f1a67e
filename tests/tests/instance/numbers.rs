//! A decimal argument never passes through a double, whichever way it arrives.

use toolrack_tests::{Project, Revision, json};

const TOOL: &str = "create_refund_request";
const AMOUNT: &str = "9.999999999999999999";
const REFUSAL: &str = "it has too many digits, and nothing is rounded";

/// JSON text with the amount as a bare number. A parsed value could not hold it.
fn with_amount(json: &toolrack_tests::Value) -> String {
    json.to_string().replace(r#""AMOUNT""#, AMOUNT)
}

#[tokio::test]
async fn an_amount_that_a_double_would_round_is_refused_on_every_surface() {
    let project = Project::new(
        "[databases.ledger]\nurl = 'ledger.db'\nsample_data = true\n\
         [apps.ledger]\nplugins = ['cloudledger-refunds']\ndatabase = 'ledger'\nexpose = ['tools', 'compose', 'rest']",
    );
    let refund = json!({ "invoice_id": "INV-2026-0123", "amount_yuan": "AMOUNT", "reason": "Charged twice" });
    let query = "mutation($amount_yuan: Decimal!, $invoice_id: String!, $reason: String!) { RefundService { \
                 create_refund_request(amount_yuan: $amount_yuan, invoice_id: $invoice_id, reason: $reason) { status } } }";
    let calls = [
        json!({ "name": TOOL, "arguments": refund }),
        json!({ "name": TOOL, "arguments": with_amount(&refund) }),
        json!({ "name": "compose_query", "arguments": { "app_name": "ledger", "query": query, "variables": refund } }),
    ];

    let server = project.serve().await;
    let mut stdio = project.stdio(Revision::Legacy).await;
    let mut replies = vec![project.run(&["call", TOOL, &with_amount(&refund)]).failure(1)];
    let rest = server.post("/api/ledger/refund-requests").header("content-type", "application/json");
    replies.push(rest.body(with_amount(&refund)).send().await.unwrap().text().await.unwrap());
    for call in calls {
        let message = with_amount(&Revision::Legacy.request(99, "tools/call", call.clone()));
        let http = server.mcp(Revision::Legacy).prepare("tools/call", call).body(message.clone());
        replies.push(http.send().await.unwrap().text().await.unwrap());
        stdio.send_line(message);
        replies.push(stdio.receive().await.unwrap().to_string());
    }
    for reply in replies {
        assert!(reply.contains(REFUSAL), "{reply}");
    }
}
