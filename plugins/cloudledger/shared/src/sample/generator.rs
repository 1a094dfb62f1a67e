//! Makes up the customers, with their subscriptions, invoices and tickets.
//!
//! Every row depends on all the draws before it, so their order and number must not change.

use std::ops::RangeInclusive;

use chrono::{Days, Months, NaiveDate};
use toolrack_core::db::Value;

use super::random::Random;
use super::{Batch, USUAL_CUSTOMERS};

const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 10, 12).unwrap();

/// Each plan, with its cents for a seat and a month.
const PLANS: [(&str, u32); 3] = [("基础版", 4900), ("专业版", 9900), ("企业版", 29900)];

const SURNAMES: [char; 20] = [
    '王', '李', '张', '刘', '陈', '杨', '黄', '赵', '吴', '周', '徐', '孙', '马', '朱', '胡', '郭', '何', '林', '罗',
    '高',
];

const GIVEN_NAMES: [&str; 18] =
    ["伟", "芳", "娜", "敏", "静", "磊", "洋", "艳", "勇", "军", "杰", "涛", "明", "超", "霞", "平", "刚", "桂英"];

#[rustfmt::skip]
const COMPANIES: [&str; 15] = [
    "星河餐饮", "青木设计", "远山物流", "蓝鲸教育", "启明科技", "禾丰农业", "半岛咖啡", "云杉律所",
    "北辰贸易", "小满花店", "知行咨询", "海盐文创", "长风汽修", "鹿鸣影视", "白塔印务",
];

pub(super) struct Generator {
    random: Random,
    batch: Batch,
    last_invoice: u64,
    last_ticket: u64,
}

/// What later rows need to know of a customer.
struct Account {
    id: String,
    subscription_id: String,
    company: String,
    plan: &'static str,
    seats: u32,
    cents: u32,
}

struct Invoice {
    id: String,
    issued: NaiveDate,
    paid: Option<NaiveDate>,
}

impl Generator {
    pub(super) fn new() -> Self {
        Self { random: Random::new(42), batch: Batch::default(), last_invoice: 0, last_ticket: 1000 }
    }

    /// The thirty customers, of whom C007 was charged twice and has written in about it.
    pub(super) fn usual_customers(&mut self) -> Batch {
        let accounts: Vec<_> = (1..=USUAL_CUSTOMERS).map(|number| self.customer(number)).collect();
        let (charged_twice, first) = &accounts[6];
        let second = self.invoice(charged_twice, first.issued, first.paid.or(Some(first.issued)));
        for _ in 0..40 {
            let (account, latest) = &accounts[self.random.between(0, 29) as usize];
            self.any_ticket(account, latest);
        }
        let body = format!(
            "你好,10 月 8 号我被扣了两次款,{} 和 {} 金额一模一样,麻烦把多扣的那笔退给我。",
            first.id, second.id
        );
        self.ticket(charged_twice, "重复扣款", body, TODAY);
        std::mem::take(&mut self.batch)
    }

    /// Further customers, with four tickets to every three, as the usual ones have.
    pub(super) fn more_customers(&mut self, numbers: RangeInclusive<u64>) -> Batch {
        for number in numbers {
            let (account, latest) = self.customer(number);
            for _ in 0..self.random.pick(&[0, 1, 3]) {
                self.any_ticket(&account, &latest);
            }
        }
        std::mem::take(&mut self.batch)
    }

    /// Adds a customer with a subscription and invoices, and returns the latest of those too.
    fn customer(&mut self, number: u64) -> (Account, Invoice) {
        let name = format!("{}{}", self.random.pick(&SURNAMES), self.random.pick(&GIVEN_NAMES));
        let firm = COMPANIES[((number - 1) % 15) as usize];
        let company = match (number - 1) / 15 + 1 {
            1 => firm.into(),
            2 => format!("{firm}二店"),
            branch => format!("{firm}{branch}店"),
        };
        let created = TODAY - self.days(60, 700);
        let (plan, price) = self.random.pick(&PLANS);
        let (cycle, months) = self.random.pick(&[("monthly", 1), ("monthly", 1), ("yearly", 12)]);
        let seats = self.random.pick(&[1, 2, 3, 5, 8, 12]);
        let status = match self.random.fraction() * 100.0 {
            ..70.0 => "active",
            ..80.0 => "trialing",
            ..90.0 => "past_due",
            _ => "canceled",
        };
        let mut started = created + self.days(0, 20);
        // A draw that nothing uses, but that the rows after it depend on.
        self.random.between(1, 30 * months);

        let (id, subscription_id) = (format!("C{number:03}"), format!("S{number:03}"));
        let account = Account { id, subscription_id, company, plan, seats, cents: price * seats * months };
        let periods = self.random.between(3, 5);
        let latest = self.bill(&account, 0);
        for period in 1..periods {
            started = started.min(self.bill(&account, 30 * months * period).issued);
        }

        let email = format!("user{number:03}@example.com");
        self.batch.customers.push([text(&account.id), text(name), text(email), text(&account.company), text(created)]);
        self.batch.subscriptions.push([
            text(&account.subscription_id),
            text(&account.id),
            text(plan),
            text(cycle),
            Value::Integer(seats.into()),
            text(status),
            text(started),
            text(latest.issued + Months::new(months)),
        ]);
        (account, latest)
    }

    /// Adds the invoice of a period. Only the present period's may be unpaid.
    fn bill(&mut self, account: &Account, days_ago: u32) -> Invoice {
        let issued = TODAY - self.days(days_ago, days_ago + 5);
        let is_paid = days_ago > 0 || self.random.pick(&[true, true, false]);
        let paid = is_paid.then(|| issued + self.days(0, 3));
        self.invoice(account, issued, paid)
    }

    fn invoice(&mut self, account: &Account, issued: NaiveDate, paid: Option<NaiveDate>) -> Invoice {
        self.last_invoice += 1;
        let id = format!("INV-2026-{:04}", self.last_invoice);
        self.batch.invoices.push([
            text(&id),
            text(&account.id),
            text(&account.subscription_id),
            Value::Integer(account.cents.into()),
            text(if paid.is_some() { "paid" } else { "open" }),
            text(issued),
            paid.map_or(Value::Null, text),
        ]);
        Invoice { id, issued, paid }
    }

    fn any_ticket(&mut self, account: &Account, latest: &Invoice) {
        let (Account { company, plan, .. }, invoice) = (account, &latest.id);
        let seats = account.seats.saturating_sub(2).max(1);
        let (subject, body) = match self.random.between(0, 7) {
            0 => (
                "重复扣款",
                format!("你好,我这个月的账单好像扣了两次,{invoice} 和另一笔金额一样,麻烦帮我查一下,多扣的要退给我。"),
            ),
            1 => (
                "申请退款",
                format!("我们公司下个月起不再使用云簿了,年付还剩几个月,想问能不能退剩下的钱?发票号 {invoice}。"),
            ),
            2 => ("席位数量不对", format!("我们只有 {seats} 个人在用,但账单上好像按更多席位收费了,能核对一下吗?")),
            3 => ("发票抬头修改", format!("上个月的发票抬头写错了,应该是「{company}有限公司」,能重开吗?")),
            4 => ("导出报表报错", "导出年度报表的时候一直提示 ERR_EXPORT_TIMEOUT,换了浏览器也一样。".into()),
            5 => ("升级套餐", format!("想从{plan}升级到企业版,中途升级怎么计费?")),
            6 => ("登录不了", "收到的验证码一直提示过期,已经试了五六次了,急!".into()),
            _ => ("取消订阅", "请帮我取消订阅,不要再自动续费了。".into()),
        };
        let created = TODAY - self.days(0, 14);
        self.ticket(account, subject, body, created);
    }

    fn ticket(&mut self, account: &Account, subject: &str, body: String, created: NaiveDate) {
        self.last_ticket += 1;
        let id = format!("T{}", self.last_ticket);
        self.batch.tickets.push([text(id), text(&account.id), text(subject), text(body), text("open"), text(created)]);
    }

    fn days(&mut self, fewest: u32, most: u32) -> Days {
        Days::new(self.random.between(fewest, most).into())
    }
}

fn text(value: impl ToString) -> Value {
    Value::Text(value.to_string())
}
