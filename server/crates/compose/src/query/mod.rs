//! `compose_query`, from its text to its answer.
//!
//! 1. [`document`] compiles the text into a [`plan`], or finds it in the cache.
//! 2. [`arguments`] fills in each method's arguments, and the pipeline admits every one.
//! 3. [`run`] runs them, and [`projection`] cuts each value down as it arrives.
//! 4. [`reply`] joins the outcomes.

mod arguments;
mod document;
mod plan;
mod projection;
mod reply;
mod run;
mod validate;
mod variables;

use toolrack_core::{ErrorKind, Object};
use toolrack_engine::{Admitted, Failure, Request};

use crate::answer::{Answer, ErrorType, Refusal};
use crate::apps::ComposeApp;
use crate::limits::Limits;
use arguments::Binder;
pub(crate) use document::Documents;
use plan::Step;
use variables::Variables;

pub(crate) async fn query(
    request: &Request,
    app: &ComposeApp,
    text: &str,
    supplied: &Object,
) -> Result<Answer, Refusal> {
    let limits = Limits::from(&request.instance.config.limits);
    let graph = app.graph()?;
    let document = app.documents.get(graph, &limits, text)?;
    let variables = Variables::new(&document.declared, supplied)?;
    let plan = document.plan(graph, &limits, &variables)?;

    let calls = admit(request, Binder::new(&graph.schema, &limits, &variables), &plan.steps)?;
    let outcomes = run::run(request, &plan.steps, calls, limits.result_bytes).await;
    Ok(reply::answer(&plan, outcomes, limits.result_bytes))
}

fn admit(request: &Request, mut binder: Binder<'_>, steps: &[Step]) -> Result<Vec<Admitted>, Refusal> {
    let mut calls = Vec::with_capacity(steps.len());
    for step in steps {
        calls.push((&step.method.tool, binder.arguments(step).map_err(|refusal| refusal.at(&step.method.path))?));
    }
    let admitted = request.admit_all(calls).map_err(|(index, failure)| match index {
        Some(index) => refusal(&failure).at(&steps[index].method.path),
        None => refusal(&failure),
    })?;
    Ok(admitted.into_iter().zip(steps).map(|(call, step)| call.select(step.selection.clone())).collect())
}

fn refusal(failure: &Failure) -> Refusal {
    let kind = if failure.kind() == ErrorKind::Invalid { ErrorType::Validation } else { ErrorType::of(failure.kind()) };
    let retry_after = if let Failure::RateLimited(wait) = failure { Some(*wait) } else { None };
    Refusal { kind, message: failure.to_string(), retry_after }
}
