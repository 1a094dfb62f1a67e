//! The descriptions in Chinese.

pub(crate) const DESCRIPTIONS: &[(&str, &str)] = &[
    ("RefundService", "云簿的退款申请。"),
    (
        "create_refund_request",
        "请主管为一张已付（paid）的发票退还全部或部分款项。主管批准之前不会付款。同一张发票的各条申请合计不得超过发票金额。\
         发票、金额和原因都相同的申请若仍在待审，则直接返回那一条。",
    ),
    ("create_refund_request.invoice_id", "为哪张发票退款，例如 INV-2026-0123。"),
    ("create_refund_request.amount_yuan", "退多少元（不是分），最多两位小数。"),
    ("create_refund_request.reason", "为什么退，附上主管审批所需的证据。"),
    (
        "list_refund_requests",
        "列出退款申请及其审批结果，新的在前。若 has_more 为 true，把最后一条的 id 填入 before，即可接着看更早的。",
    ),
    ("list_refund_requests.customer_id", "只列这位客户的申请，例如 C007。"),
    ("list_refund_requests.invoice_id", "只列这张发票的申请，例如 INV-2026-0123。"),
    ("list_refund_requests.status", "只列这种状态的申请。"),
    ("list_refund_requests.limit", "最多列几条。"),
    ("list_refund_requests.before", "只列 id 小于此数的申请。"),
    ("refund_policy", "云簿在什么情况下退款，退多少。"),
    ("RefundReceipt", "一条正在等待主管审批的申请。"),
    ("RefundReceipt.status", "总是 pending_approval（待审批）。"),
    ("RefundReceipt.amount_yuan", "以元计的金额，带两位小数。"),
    ("RefundRequest", "一条退款申请。"),
    ("RefundRequest.customer_id", "发票所属的客户；发票已被删除时为 null。"),
    ("RefundRequest.amount_yuan", "以元计的金额，带两位小数。"),
    ("RefundRequest.status", "例如 pending_approval（待审批）、approved（已批准）、rejected（已驳回）。"),
    ("RefundRequestPage", "退款申请列表，可能未列全。"),
];
