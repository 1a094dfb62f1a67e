//! The language of descriptions and messages, and the messages that several plugins give.

use toolrack_core::prelude::*;

use crate::{CustomerId, InvoiceId, schema};

/// The settings of every CloudLedger plugin.
#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The language of descriptions and messages.
    #[serde(default)]
    pub language: Language,
}

/// English or Chinese.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment would turn the schema's plain list of names into a `oneOf`")]
pub enum Language {
    #[default]
    En,
    Zh,
}

/// Formats the English or the Chinese text: `say!(language, "No {id}.", "没有 {id}。")`.
#[macro_export]
macro_rules! say {
    ($language:expr, $english:literal, $chinese:literal $(,)?) => {
        match $language {
            $crate::Language::En => format!($english),
            $crate::Language::Zh => format!($chinese),
        }
    };
}

impl Language {
    /// Completes a plugin: adds the shared tables and, for Chinese, puts `chinese` in place of the
    /// doc comments. See [`Plugin::translate`] for the keys.
    pub fn finish(self, plugin: Plugin, chinese: &[(&str, &str)]) -> Result<Plugin> {
        let mut plugin = plugin.schema(schema());
        if self == Self::En {
            return Ok(plugin);
        }
        for (page, _) in chinese.iter().filter(|(key, _)| key.ends_with("Page")) {
            let (result, has_more) = (format!("{page}.result"), format!("{page}.has_more"));
            plugin =
                plugin.translate(&[(&result, "各条记录。"), (&has_more, "仅在后面还有记录时出现，值为 true。")])?;
        }
        plugin.translate(chinese)
    }

    /// The error for a customer who does not exist, or whom the caller may not see.
    pub fn no_customer(self, id: &CustomerId) -> Error {
        Error::not_found(say!(
            self,
            "Customer {id} was not found. Search by name or email to get the right id.",
            "没有找到客户 {id}。请按姓名或邮箱搜索，取得正确的编号。",
        ))
    }

    /// The error for an invoice that does not exist, or that the caller may not see.
    pub fn no_invoice(self, id: &InvoiceId) -> Error {
        Error::not_found(say!(
            self,
            "Invoice {id} was not found. Take the number from the customer's list of invoices.",
            "没有找到发票 {id}。请从该客户的发票列表中取发票号。",
        ))
    }
}
