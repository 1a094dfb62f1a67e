//! How each type of parameter is declared and filled.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::signature::Signature;
use crate::call::read_argument;
use crate::db::{Db, Tx};
use crate::{Call, Confined, ContextSpec, FromContext, Object, Patch, Result, Selection, schema};

/// A type that a service method can take.
#[diagnostic::on_unimplemented(
    message = "a service method cannot take `{Self}`",
    label = "not an argument type",
    note = "for an argument, use an owned type with `#[derive(Deserialize, JsonSchema)]`, such as `String` for `&str`",
    note = "the server fills `Db`, `Tx`, `Call`, `Selection` and `FromContext<T>`; an optional context value is `FromContext<Option<T>>`"
)]
pub trait Parameter: Sized {
    const SOURCE: Source;

    fn declare(_signature: &mut Signature, _name: &str) {}

    fn check(_arguments: &Object, _name: &str) -> Result<()> {
        Ok(())
    }

    fn extract(call: &Call, name: &str) -> Result<Self>;
}

/// Where a parameter's value comes from.
pub enum Source {
    Argument,
    Transaction,
    Server,
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for T {
    const SOURCE: Source = Source::Argument;

    fn declare(signature: &mut Signature, name: &str) {
        signature.argument::<T>(name, !accepts_null::<T>());
    }

    fn check(arguments: &Object, name: &str) -> Result<()> {
        read_argument::<T>(arguments, name).map(drop)
    }

    fn extract(call: &Call, name: &str) -> Result<Self> {
        call.argument(name)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for Patch<T> {
    const SOURCE: Source = Source::Argument;

    fn declare(signature: &mut Signature, name: &str) {
        signature.argument::<Option<T>>(name, false);
        signature.keyword(name, schema::CLEARABLE, true.into());
    }

    fn check(arguments: &Object, name: &str) -> Result<()> {
        Option::<T>::check(arguments, name)
    }

    fn extract(call: &Call, name: &str) -> Result<Self> {
        match call.arguments().get(name) {
            None => Ok(Self::Keep),
            Some(Value::Null) => Ok(Self::Clear),
            Some(_) => call.argument(name).map(Self::Set),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for FromContext<T> {
    const SOURCE: Source = Source::Server;

    fn declare(signature: &mut Signature, name: &str) {
        signature.context(context_spec::<T>(name));
    }

    fn extract(call: &Call, name: &str) -> Result<Self> {
        call.context(name).map(Self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for Confined<T> {
    const SOURCE: Source = Source::Server;

    fn declare(signature: &mut Signature, name: &str) {
        signature.context(ContextSpec { confines: true, ..context_spec::<T>(name) });
    }

    fn extract(call: &Call, name: &str) -> Result<Self> {
        call.context(name).map(Self)
    }
}

#[diagnostic::do_not_recommend]
impl Parameter for Db {
    const SOURCE: Source = Source::Server;

    fn declare(signature: &mut Signature, _: &str) {
        signature.spec.uses_database = true;
    }

    fn extract(call: &Call, _: &str) -> Result<Self> {
        call.db()
    }
}

#[diagnostic::do_not_recommend]
impl Parameter for Tx {
    const SOURCE: Source = Source::Transaction;

    fn declare(signature: &mut Signature, _: &str) {
        signature.spec.uses_database = true;
        signature.takes_transaction = true;
    }

    fn extract(call: &Call, _: &str) -> Result<Self> {
        call.tx()
    }
}

#[diagnostic::do_not_recommend]
impl Parameter for Call {
    const SOURCE: Source = Source::Server;

    fn declare(signature: &mut Signature, _: &str) {
        signature.spec.interactive = true;
    }

    fn extract(call: &Call, _: &str) -> Result<Self> {
        Ok(call.clone())
    }
}

#[diagnostic::do_not_recommend]
impl Parameter for Selection {
    const SOURCE: Source = Source::Server;

    fn extract(call: &Call, _: &str) -> Result<Self> {
        Ok(call.selection().clone())
    }
}

fn context_spec<T: DeserializeOwned + JsonSchema>(name: &str) -> ContextSpec {
    ContextSpec { name: name.into(), schema: schema::input_of::<T>(), required: !accepts_null::<T>(), confines: false }
}

fn accepts_null<T: DeserializeOwned>() -> bool {
    T::deserialize(&Value::Null).is_ok()
}
