//! Completes a method's value: loads each relation once for all its parents, level by level, and
//! then writes the values into the gaps that the projection left.
//!
//! Parents with one key share one value until that last step. So a query that multiplies takes
//! little memory while it loads, and is stopped as soon as its text passes the limit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::try_join_all;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use toolrack_core::{BoxFuture, Error, ErrorKind, Json};
use toolrack_engine::{AdmittedRelation, Failure, Request};

use super::plan::{RelationCall, ValuePlan};
use super::projection::{Keys, Projected, ProjectionError};

/// How many relations one query loads at a time. Each may hold a whole result until it is projected.
const CONCURRENT_LOADS: usize = 8;

/// What the methods and relations of one query share.
pub(super) struct Execution<'a> {
    request: &'a Request,
    /// What the reply may still take. Everything that is projected is in the reply at least once.
    pub(super) bytes_left: AtomicUsize,
    loads: Semaphore,
}

/// A relation that is admitted, with those below it.
pub(super) struct Load<'a> {
    call: &'a RelationCall,
    admitted: AdmittedRelation,
    within: Vec<Load<'a>>,
}

/// A method's value, as the reply has it.
pub(super) struct Completed {
    pub(super) text: String,
    pub(super) failed_relations: Vec<FailedRelation>,
}

/// A relation that is null for every parent at its place.
pub(super) struct FailedRelation {
    /// `Type.field`.
    pub(super) name: String,
    pub(super) error: Error,
    /// The way from the method's value to the first of those nulls.
    pub(super) path: Vec<Value>,
}

pub(super) enum CompletionError {
    TooLarge,
    /// The value cannot be shown, for this reason.
    Unreadable(Error),
}

struct TooLarge;

/// Projected values, and what became of each relation that has gaps in them.
#[derive(Default)]
struct Resolved {
    projected: Projected,
    relations: Vec<Loaded>,
}

enum Loaded {
    Values(Resolved),
    /// The failure is taken when its first gap is filled.
    Failed(Option<FailedRelation>),
}

impl<'a> Load<'a> {
    /// Pairs the relations of a value with `admitted`, which is in the order of `QueryPlan::relations`.
    pub(super) fn all(value: &'a ValuePlan, admitted: &mut impl Iterator<Item = AdmittedRelation>) -> Vec<Self> {
        let load = |call: &'a RelationCall| {
            Some(Self { call, admitted: admitted.next()?, within: Self::all(&call.value, admitted) })
        };
        value.relations.iter().map_while(load).collect()
    }
}

impl<'a> Execution<'a> {
    pub(super) fn new(request: &'a Request, limit: usize) -> Self {
        Self { request, bytes_left: limit.into(), loads: Semaphore::new(CONCURRENT_LOADS) }
    }

    /// Projects the value of the method `name`, and adds its relations.
    pub(super) async fn complete(
        &self,
        name: &str,
        plan: &ValuePlan,
        value: Json,
        loads: Vec<Load<'_>>,
    ) -> Result<Completed, CompletionError> {
        let (projected, keys) = self.project(name, plan, &[value])?;
        if projected.gaps.is_empty() {
            return Ok(Completed { text: projected.text, failed_relations: Vec::new() });
        }
        let mut resolved = self.resolve(projected, keys, loads).await.map_err(|TooLarge| CompletionError::TooLarge)?;
        let counted = resolved.bytes();
        let limit = counted + self.bytes_left.load(Ordering::Relaxed);
        let mut output = Output { text: String::with_capacity(limit.min(2 * counted)), limit, failures: Vec::new() };
        resolved.write(0, &mut output).map_err(|TooLarge| CompletionError::TooLarge)?;
        let repeated = output.text.len().saturating_sub(counted);
        self.bytes_left.fetch_sub(repeated, Ordering::Relaxed);
        self.request.reserve_result(repeated).map_err(CompletionError::Unreadable)?;
        Ok(output.finish())
    }

    /// Projects values at once, so that a query never holds more than a reply's worth of them.
    fn project(&self, name: &str, plan: &ValuePlan, values: &[Json]) -> Result<(Projected, Keys), CompletionError> {
        match plan.projection.apply(values, plan.relations.len(), self.bytes_left.load(Ordering::Relaxed)) {
            Ok((projected, keys)) => {
                self.bytes_left.fetch_sub(projected.text.len(), Ordering::Relaxed);
                Ok((projected, keys))
            }
            Err(ProjectionError::TooLarge) => Err(CompletionError::TooLarge),
            Err(ProjectionError::Mismatch(cause)) => {
                let error = Error::internal(format!("the value of {name} does not fit its schema: {cause}"));
                Err(CompletionError::Unreadable(explain(&self.request.conceal(error))))
            }
        }
    }

    fn resolve<'f>(
        &'f self,
        projected: Projected,
        keys: Keys,
        loads: Vec<Load<'f>>,
    ) -> BoxFuture<'f, Result<Resolved, TooLarge>> {
        let loading = try_join_all(loads.into_iter().zip(keys).map(|(load, keys)| self.load(load, keys)));
        Box::pin(async { Ok(Resolved { projected, relations: loading.await? }) })
    }

    async fn load(&self, Load { call, admitted, within }: Load<'_>, keys: Vec<Json>) -> Result<Loaded, TooLarge> {
        if keys.is_empty() {
            return Ok(Loaded::Values(Resolved::default()));
        }
        match self.fetch(call, admitted, keys).await {
            Ok((projected, _)) if projected.gaps.is_empty() => {
                Ok(Loaded::Values(Resolved { projected, relations: Vec::new() }))
            }
            Ok((projected, keys)) => self.resolve(projected, keys, within).await.map(Loaded::Values),
            Err(CompletionError::TooLarge) => Err(TooLarge),
            Err(CompletionError::Unreadable(error)) => {
                Ok(Loaded::Failed(Some(FailedRelation { name: call.relation.path.clone(), error, path: Vec::new() })))
            }
        }
    }

    async fn fetch(
        &self,
        call: &RelationCall,
        admitted: AdmittedRelation,
        keys: Vec<Json>,
    ) -> Result<(Projected, Keys), CompletionError> {
        let _permit = self.loads.acquire().await;
        if self.bytes_left.load(Ordering::Relaxed) == 0 {
            return Err(CompletionError::TooLarge);
        }
        let loaded = self.request.load(admitted, call.value.selection.clone(), keys).await;
        let mut values = loaded.map_err(|failure| CompletionError::Unreadable(explain(&failure)))?;
        if call.relation.field.ty.is_list() {
            for value in values.iter_mut().filter(|value| value.get() == "null") {
                *value = RawValue::from_string("[]".into()).expect("it is JSON");
            }
        }
        self.project(&call.relation.path, &call.value, &values)
    }
}

/// A failure as a query reports it.
pub(super) fn explain(failure: &Failure) -> Error {
    match failure.kind() {
        ErrorKind::Question => Error::invalid(
            "It needs an answer from a person, which a compose query cannot ask for. \
             Call it as a tool of its own, if the app exposes one.",
        ),
        kind => Error::new(kind, failure.to_string()),
    }
}

impl Resolved {
    fn bytes(&self) -> usize {
        let within = |loaded: &Loaded| if let Loaded::Values(values) = loaded { values.bytes() } else { 0 };
        self.projected.text.len() + self.relations.iter().map(within).sum::<usize>()
    }

    /// Writes one of the values, with its gaps filled.
    fn write(&mut self, index: usize, output: &mut Output) -> Result<(), TooLarge> {
        let (mut rest, gaps) = self.projected.value(index);
        for gap in gaps {
            output.push(&self.projected.text[rest.start..gap.offset])?;
            rest.start = gap.offset;
            match &mut self.relations[gap.relation] {
                Loaded::Values(values) => values.write(gap.key, output)?,
                Loaded::Failed(failure) => {
                    output.failures.extend(failure.take().map(|failure| (output.text.len(), failure)));
                    output.push("null")?;
                }
            }
        }
        output.push(&self.projected.text[rest])
    }
}

struct Output {
    text: String,
    limit: usize,
    /// Each with the offset of its first null, in order.
    failures: Vec<(usize, FailedRelation)>,
}

impl Output {
    fn push(&mut self, text: &str) -> Result<(), TooLarge> {
        if self.text.len() + text.len() > self.limit {
            return Err(TooLarge);
        }
        self.text.push_str(text);
        Ok(())
    }

    fn finish(mut self) -> Completed {
        if !self.failures.is_empty() {
            add_paths(&self.text, &self.text, &mut self.failures);
        }
        Completed { text: self.text, failed_relations: self.failures.into_iter().map(|(_, failure)| failure).collect() }
    }
}

/// Extends the path of each failure with the way to its offset through `value`, a part of `whole`.
/// Finding paths afterwards spares the queries that do not fail from keeping track of them.
fn add_paths(whole: &str, value: &str, failures: &mut [(usize, FailedRelation)]) {
    let children: Vec<(Value, &RawValue)> = match serde_json::from_str::<Vec<&RawValue>>(value) {
        Ok(items) => items.into_iter().enumerate().map(|(index, item)| (index.into(), item)).collect(),
        Err(_) => {
            let fields = serde_json::from_str::<HashMap<&str, &RawValue>>(value).unwrap_or_default();
            fields.into_iter().map(|(key, field)| (key.into(), field)).collect()
        }
    };
    for (step, child) in children {
        let start = child.get().as_ptr().addr() - whole.as_ptr().addr();
        let [first, end] =
            [start, start + child.get().len()].map(|bound| failures.partition_point(|(offset, _)| *offset < bound));
        if first < end {
            failures[first..end].iter_mut().for_each(|(_, failure)| failure.path.push(step.clone()));
            add_paths(whole, child.get(), &mut failures[first..end]);
        }
    }
}
