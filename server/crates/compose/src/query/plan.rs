//! What an operation does, with its fragments expanded and its fields merged.

use std::sync::Arc;

use apollo_compiler::ast::{Argument, FieldDefinition};
use apollo_compiler::{Name, Node};
use toolrack_core::Selection;

use super::projection::Projection;
use crate::graph::{Method, Relation};

#[derive(Default)]
pub(super) struct QueryPlan {
    /// The fields of `data`.
    pub(super) data: Vec<(Name, DataField)>,
    /// In the order of the reply.
    pub(super) methods: Vec<MethodCall>,
    pub(super) introspections: Vec<Introspection>,
}

/// A field of `data`, or of a service in it.
pub(super) enum DataField {
    Service(Vec<(Name, DataField)>),
    /// An index into [`QueryPlan::methods`].
    Method(usize),
    /// An index into [`QueryPlan::introspections`].
    Introspection(usize),
    /// JSON that is known beforehand.
    Constant(String),
}

pub(super) struct MethodCall {
    /// The keys of its service and of itself in the reply.
    pub(super) path: [Name; 2],
    pub(super) method: Arc<Method>,
    pub(super) arguments: Vec<Node<Argument>>,
    pub(super) value: ValuePlan,
    /// Its place in the document. That is not its place in the reply if a service is named twice.
    pub(super) position: (usize, usize),
}

/// One place where a relation is selected. It is loaded once, for all the parents there.
pub(super) struct RelationCall {
    pub(super) relation: Arc<Relation>,
    pub(super) arguments: Vec<Node<Argument>>,
    pub(super) value: ValuePlan,
}

/// What becomes of the value of a method or a relation.
pub(super) struct ValuePlan {
    pub(super) projection: Projection,
    /// What its handler is told was asked for.
    pub(super) selection: Selection,
    /// The relations whose parents are in this value. The projection names them by their index.
    pub(super) relations: Vec<RelationCall>,
}

/// `__schema` or `__type`.
pub(super) struct Introspection {
    pub(super) field: Node<FieldDefinition>,
    pub(super) arguments: Vec<Node<Argument>>,
    pub(super) projection: Projection,
}

impl QueryPlan {
    /// Every relation, each followed by those below it.
    pub(super) fn relations(&self) -> Vec<&RelationCall> {
        fn add<'a>(value: &'a ValuePlan, all: &mut Vec<&'a RelationCall>) {
            for call in &value.relations {
                all.push(call);
                add(&call.value, all);
            }
        }
        let mut all = Vec::new();
        self.methods.iter().for_each(|call| add(&call.value, &mut all));
        all
    }
}
