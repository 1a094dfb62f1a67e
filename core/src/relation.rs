//! The trait behind fields that are loaded only when a query selects them.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BoxFuture, Call, Json, Object, Result, Spec};

/// A field that is loaded only if it is selected, once for all its parents.
/// [`#[relations]`](macro@crate::relations) writes this for you.
///
/// ```
/// use serde_json::{json, value::to_raw_value};
/// use toolrack_core::{BoxFuture, Call, Json, Relation, RelationSpec, Result, Spec};
///
/// struct Initial;
///
/// impl Relation for Initial {
///     fn spec(&self) -> RelationSpec {
///         RelationSpec {
///             spec: Spec::new("UserService", "initial", "The first letter of the name."),
///             parent: "User".into(),
///             key: vec!["name".into()],
///             output: json!({ "type": ["string", "null"] }),
///             requires: vec!["list_users".into()],
///         }
///     }
///
///     fn load(&self, _call: Call, keys: Vec<Json>) -> BoxFuture<'_, Result<Vec<Json>>> {
///         let initial = |key: &Json| Ok(to_raw_value(&serde_json::from_str::<String>(key.get())?.chars().next())?);
///         Box::pin(async move { keys.iter().map(initial).collect() })
///     }
/// }
/// ```
pub trait Relation: Send + Sync + 'static {
    /// Describes the relation.
    fn spec(&self) -> RelationSpec;

    /// As [`Tool::check`](crate::Tool::check). It runs before any part of the query.
    fn check(&self, _arguments: &Object) -> Result<()> {
        Ok(())
    }

    /// As [`Tool::reaches`](crate::Tool::reaches).
    fn reaches(&self, _arguments: &Object) -> Vec<String> {
        Vec::new()
    }

    /// Gives one value for each key, in order. Where the value is a list, null stands for an empty one.
    ///
    /// A key is the JSON of the parent's key field, or an array of them if there are several. There
    /// is at least one key, no two are the same, and none has a part that is null: a parent with such
    /// a key gets null or an empty list.
    fn load(&self, call: Call, keys: Vec<Json>) -> BoxFuture<'_, Result<Vec<Json>>>;
}

/// Describes a [`Relation`]. The fields of its [`Spec`] can be used directly, as in `relation.name`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelationSpec {
    /// The name of the field, and what it takes.
    #[serde(flatten)]
    pub spec: Spec,
    /// The named type that gets the field: the `NAME` of `#/$defs/NAME`.
    pub parent: String,
    /// The parent's fields that make its key. Selecting the relation adds them to the parent's
    /// [`Selection`](crate::Selection).
    pub key: Vec<String>,
    /// A JSON Schema of one parent's value.
    pub output: Value,
    /// The tools of this plugin that a caller must be able to call. For any other caller the relation
    /// does not exist. If none is named, it is every query that returns the relation's type.
    #[serde(default)]
    pub requires: Vec<String>,
}

impl Deref for RelationSpec {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl DerefMut for RelationSpec {
    fn deref_mut(&mut self) -> &mut Spec {
        &mut self.spec
    }
}
