//! Ids as callers type them: the spaces around one, and its letter case, do not matter.

use std::borrow::Cow;
use std::fmt;

use schemars::{SchemaGenerator, json_schema};
use toolrack_core::prelude::*;

use crate::{Language, Select};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $schema:tt) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The id as the database has it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
                json_schema!($schema)
            }
        }
    };
}

id! {
    /// `C` and three digits or more, such as `C007`.
    CustomerId, { "type": "string", "pattern": r"^\s*[Cc][0-9]{3,17}\s*$" }
}

id! {
    /// An invoice number, such as `INV-2026-0123`. Other programs may number theirs in other ways.
    InvoiceId, { "type": "string", "minLength": 1, "maxLength": 100 }
}

id! {
    /// A ticket number, such as `T1041`. Other programs may number theirs in other ways.
    TicketId, { "type": "string", "minLength": 1, "maxLength": 100 }
}

impl TryFrom<String> for CustomerId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let id = normalize(text, "C");
        match id.strip_prefix('C') {
            Some(digits) if digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit()) => Ok(Self(id)),
            _ => Err("a customer id is C and three digits or more, such as C007"),
        }
    }
}

impl CustomerId {
    /// Fails if there is no such customer. A list asks this only when it is empty, to tell why.
    pub async fn must_exist(&self, db: &Db, language: Language) -> Result<()> {
        let found: Option<String> = db.optional("SELECT id FROM customers WHERE id = $1", self).await?;
        found.map(drop).ok_or_else(|| language.no_customer(self))
    }
}

impl InvoiceId {
    /// Fails if there is no such invoice, or if a `customer` is given and it is not theirs.
    pub async fn must_exist(&self, db: &Db, customer: Option<&CustomerId>, language: Language) -> Result<()> {
        let invoice = Select::new("SELECT id FROM invoices").filter("id =", Some(self))?;
        let found: Option<String> = invoice.filter("customer_id =", customer)?.optional(db).await?;
        found.map(drop).ok_or_else(|| language.no_invoice(self))
    }
}

impl From<String> for InvoiceId {
    fn from(text: String) -> Self {
        Self(normalize(text, "INV"))
    }
}

impl From<String> for TicketId {
    fn from(text: String) -> Self {
        Self(normalize(text, "T"))
    }
}

/// Trims an id. If it is `prefix` and a number, it goes to upper case; an id of another form keeps its case.
fn normalize(mut text: String, prefix: &str) -> String {
    if text.trim().len() < text.len() {
        text = text.trim().into();
    }
    if text.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-').eq_ignore_ascii_case(prefix) {
        text.make_ascii_uppercase();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn customer_ids_are_normalized_or_refused() {
        let read = |text: &str| CustomerId::try_from(text.to_string()).ok().map(|id| id.0);
        for (typed, id) in [("c007", "C007"), (" C007\u{3000}", "C007"), ("C1000", "C1000")] {
            assert_eq!(read(typed).as_deref(), Some(id));
        }
        for typed in ["7", "C7", "", "C00x", "C-007", "C００７", "*"] {
            assert_eq!(read(typed), None, "{typed}");
        }
    }

    #[test]
    fn only_ids_of_our_own_form_change_case() {
        assert_eq!(InvoiceId::from(" inv-2026-10000 ".to_string()).as_str(), "INV-2026-10000");
        assert_eq!(InvoiceId::from("in_1Abc".to_string()).as_str(), "in_1Abc");
        assert_eq!(TicketId::from("t1041".to_string()).as_str(), "T1041");
    }
}
