//! The context value `customer_scope`, which confines a caller to one customer.
//!
//! A record outside the scope must give exactly the reply that a missing one gives.

use toolrack_core::prelude::*;

use crate::{CustomerId, Language};

/// Whose records a caller may see: one customer's, or everyone's if the value is `*` or not set.
///
/// Take it as `Confined<Scope>`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Option<String>")]
pub struct Scope(Option<CustomerId>);

impl TryFrom<Option<String>> for Scope {
    type Error = &'static str;

    fn try_from(value: Option<String>) -> Result<Self, Self::Error> {
        let customer = value.filter(|text| text != "*").map(CustomerId::try_from).transpose();
        customer.map(Self).map_err(|_| "it must be a customer id, such as C007, or * for every customer")
    }
}

impl Scope {
    /// The one customer, if the caller is confined to one.
    pub fn customer(&self) -> Option<&CustomerId> {
        self.0.as_ref()
    }

    /// Whether the caller may see the records of this customer.
    pub fn allows(&self, customer_id: &str) -> bool {
        self.customer().is_none_or(|own| own.as_str() == customer_id)
    }

    /// The customer to filter a list by, given the one that the caller asked for.
    pub fn narrow<'a>(&'a self, asked: Option<&'a CustomerId>, language: Language) -> Result<Option<&'a CustomerId>> {
        match asked {
            Some(id) if !self.allows(id.as_str()) => Err(language.no_customer(id)),
            _ => Ok(asked.or(self.customer())),
        }
    }
}
