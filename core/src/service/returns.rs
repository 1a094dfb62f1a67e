//! What each kind of method, and a `#[plugin]` function, may return.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Body, Json, Message, Plugin, Result, schema};

#[diagnostic::on_unimplemented(
    message = "a query or mutation cannot return `{Self}`",
    label = "not a result type",
    note = "return the prelude's `Result<T>`, where `T` has `#[derive(Serialize, JsonSchema)]`; `?` converts other errors"
)]
pub trait ToolReturn {
    fn schema() -> Value;

    fn convert(self) -> Result<Json>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> ToolReturn for Result<T> {
    fn schema() -> Value {
        schema::output_of::<T>()
    }

    fn convert(self) -> Result<Json> {
        Ok(serde_json::value::to_raw_value(&self?)?)
    }
}

#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    label = "not a resource's body",
    note = "return `Result<String>`, or `Result<Vec<u8>>` for bytes"
)]
pub trait ResourceReturn {
    fn convert(self) -> Result<Body>;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Body>> ResourceReturn for Result<T> {
    fn convert(self) -> Result<Body> {
        self.map(Into::into)
    }
}

#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    label = "not a prompt's messages",
    note = "return `Result<String>` for one message from the user, or `Result<Vec<Message>>`"
)]
pub trait PromptReturn {
    fn convert(self) -> Result<Vec<Message>>;
}

#[diagnostic::do_not_recommend]
impl PromptReturn for Result<String> {
    fn convert(self) -> Result<Vec<Message>> {
        Ok(vec![Message::user(self?)])
    }
}

#[diagnostic::do_not_recommend]
impl PromptReturn for Result<Vec<Message>> {
    fn convert(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "a completion cannot return `{Self}`",
    label = "not a list of suggestions",
    note = "return `Result<Vec<String>>`"
)]
pub trait CompletionReturn {
    fn convert(self) -> Result<Vec<String>>;
}

#[diagnostic::do_not_recommend]
impl CompletionReturn for Result<Vec<String>> {
    fn convert(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "a `#[plugin]` function cannot return `{Self}`",
    label = "not a plugin",
    note = "return `Result<Plugin>`, as in `Ok(Plugin::new().service(..))`"
)]
pub trait FactoryReturn {
    fn convert(self) -> Result<Plugin>;
}

#[diagnostic::do_not_recommend]
impl FactoryReturn for Result<Plugin> {
    fn convert(self) -> Self {
        self
    }
}
