//! What the five CloudLedger plugins share: the tables, money, ids and sample data of a billing back office.
//!
//! Other programs write to the same tables. So a status is read as plain text, whatever it is, and
//! nothing here is cached.

#![warn(missing_docs)]

mod id;
mod language;
mod money;
mod sample;
mod schema;
mod scope;
mod search;
mod select;

pub use id::{CustomerId, InvoiceId, TicketId};
pub use language::{Language, Settings};
pub use money::{Amount, Yuan};
pub use schema::schema;
pub use scope::Scope;
pub use search::{Customer, Search};
pub use select::Select;
