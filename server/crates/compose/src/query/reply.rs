//! Writes what became of each method as one answer.

use serde_json::{Value, json};
use toolrack_core::Error;

use super::plan::{Plan, Step};
use super::projection::{close, open_key};
use crate::answer::{Answer, ErrorType, Refusal};

/// What became of one method.
pub(super) enum Outcome {
    /// It returned this, already projected.
    Value(String),
    /// It returned more than the reply has room for.
    TooLarge,
    /// It returned something that cannot be shown, for this reason.
    Unreadable(Error),
    Failed(Error),
    /// It waits for a person, under this approval id.
    Held(String),
    /// It did not run, because an earlier mutation failed or is held.
    Skipped,
}

/// The answer to a query that ran. `outcomes` is in the order of the plan's steps.
pub(super) fn answer(plan: &Plan, mut outcomes: Vec<Outcome>, limit: usize) -> Answer {
    if !outcomes.iter().any(|outcome| matches!(outcome, Outcome::TooLarge)) {
        let (text, is_error) = write(plan, &outcomes, limit);
        if text.len() <= limit || !outcomes.iter().any(|outcome| matches!(outcome, Outcome::Value(_))) {
            return Answer::written(text, is_error);
        }
    }
    // A query can be asked again, but this is the only word of what a mutation did.
    if !plan.steps.iter().any(|step| step.method.writes()) {
        return Refusal::new(ErrorType::Execution, too_large(limit).message()).into();
    }
    for (step, outcome) in plan.steps.iter().zip(&mut outcomes) {
        if !step.method.writes() && matches!(outcome, Outcome::Value(_)) {
            *outcome = Outcome::TooLarge;
        }
    }
    let (text, is_error) = write(plan, &outcomes, limit);
    Answer::written(text, is_error)
}

/// Unlike a method's own value, which is measured whole, the reply shrinks with the selection.
fn too_large(limit: usize) -> Error {
    Error::invalid(format!("{} Selecting fewer fields or methods also helps.", Error::too_large(limit).message()))
}

/// The text of the answer, and whether it is a failure.
fn write(plan: &Plan, outcomes: &[Outcome], limit: usize) -> (String, bool) {
    let mut notes = Vec::new();
    for (service, steps) in &plan.services {
        let results = plan.steps[steps.clone()].iter().zip(&outcomes[steps.clone()]);
        notes.extend(results.filter_map(|(step, outcome)| Note::of(service, step, outcome, limit)));
    }
    let failures = || notes.iter().filter(|note| note.failure.is_some());
    let failed_mutation = failures().find(|note| note.step.method.writes());
    let cause = failed_mutation.or(failures().next().filter(|_| failures().count() == outcomes.len()));

    let size = |outcome: &Outcome| if let Outcome::Value(value) = outcome { value.len() + 48 } else { 320 };
    let mut text = String::with_capacity(128 + outcomes.iter().map(size).sum::<usize>());
    match cause {
        None => text.push_str(r#"{"success":true"#),
        Some(note) => {
            let error = Value::from(note.summary(plan, outcomes));
            let error_type = note.failure.unwrap_or(ErrorType::Execution).as_str();
            text += &format!(r#"{{"success":false,"error":{error},"error_type":"{error_type}""#);
        }
    }
    text.push_str(r#","data":"#);
    write_data(&mut text, plan, outcomes);
    if !notes.is_empty() {
        text += &format!(r#","errors":{}"#, notes.iter().map(Note::entry).collect::<Value>());
    }
    text.push_str(match (cause, notes.is_empty()) {
        (Some(_), _) => "}",
        (None, true) => r#","hint":"Every method ran."}"#,
        (None, false) => r#","hint":"Some methods are null in `data`. `errors` says why."}"#,
    });
    (text, cause.is_some())
}

fn write_data(text: &mut String, plan: &Plan, outcomes: &[Outcome]) {
    text.push('{');
    for (service, steps) in &plan.services {
        open_key(text, service);
        text.push('{');
        for (step, outcome) in plan.steps[steps.clone()].iter().zip(&outcomes[steps.clone()]) {
            open_key(text, &step.key);
            text.push_str(if let Outcome::Value(value) = outcome { value } else { "null" });
            text.push(',');
        }
        close(text, '}');
        text.push(',');
    }
    close(text, '}');
}

/// Why a method is null in `data`.
struct Note<'a> {
    service: &'a str,
    step: &'a Step,
    code: &'static str,
    message: String,
    /// `None` if the method did not fail.
    failure: Option<ErrorType>,
    approval_id: Option<&'a str>,
}

impl<'a> Note<'a> {
    fn of(service: &'a str, step: &'a Step, outcome: &'a Outcome, limit: usize) -> Option<Self> {
        let note = |code, message| Self { service, step, code, message, failure: None, approval_id: None };
        let failed =
            |code, error: &Error| Self { failure: Some(ErrorType::of(error.kind())), ..note(code, error.to_string()) };
        let omitted = |why: &str| note("RESULT_OMITTED", format!("It took effect, so do not repeat it. {why}"));
        Some(match (outcome, step.method.writes()) {
            (Outcome::Value(_), _) => return None,
            (Outcome::TooLarge, false) => failed("QUERY_FAILED", &too_large(limit)),
            (Outcome::Failed(error) | Outcome::Unreadable(error), false) => failed("QUERY_FAILED", error),
            (Outcome::Failed(error), true) => failed("MUTATION_FAILED", error),
            (Outcome::TooLarge, true) => {
                omitted(&format!("Its value does not fit in a reply of {limit} bytes (limits.result_bytes)."))
            }
            (Outcome::Unreadable(error), true) => omitted(error.message()),
            (Outcome::Held(id), _) => {
                let message = format!("It waits for a person's approval. get_approval tells the outcome of {id}.");
                Self { approval_id: Some(id), ..note("APPROVAL_PENDING", message) }
            }
            (Outcome::Skipped, _) => {
                note("SKIPPED_PRIOR_FAILURE", "It did not run, because an earlier mutation failed or is held.".into())
            }
        })
    }

    fn entry(&self) -> Value {
        let mut extensions = json!({ "code": self.code, "service_method": self.step.method.path });
        if let Some(id) = self.approval_id {
            extensions["approval_id"] = id.into();
        }
        json!({ "message": self.message, "path": [self.service, self.step.key.as_str()], "extensions": extensions })
    }

    /// The `error` of a query that this method made fail.
    fn summary(&self, plan: &Plan, outcomes: &[Outcome]) -> String {
        let took_effect = |(step, outcome): (&Step, &Outcome)| {
            step.method.writes() && matches!(outcome, Outcome::Value(_) | Outcome::TooLarge | Outcome::Unreadable(_))
        };
        let warning = match plan.steps.iter().zip(outcomes).any(took_effect) {
            true => " The mutations before it took effect, so do not repeat them.",
            false => "",
        };
        format!("{} failed: {}{warning}", self.step.method.path, self.message)
    }
}
