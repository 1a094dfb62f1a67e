//! What several runs of one task add up to.

use serde::Serialize;

use super::conversation::Run;

#[derive(Serialize)]
pub(super) struct Summary<'a> {
    model: &'a str,
    runs: &'a [Run],
    answered: usize,
    mean: Means,
}

#[derive(Serialize)]
struct Means {
    steps: Option<f64>,
    calls: Option<f64>,
    failed_calls: Option<f64>,
    prompt_tokens: Option<f64>,
    completion_tokens: Option<f64>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(model: &'a str, runs: &'a [Run]) -> Self {
        let answered = runs.iter().filter(|run| run.answer.is_some()).count();
        Self { model, runs, answered, mean: Means::mean(runs) }
    }

    pub(super) fn table(&self) -> String {
        let mut rows = vec!["run   answered  steps  calls  failed calls  prompt tokens  completion tokens".to_owned()];
        for (number, run) in (1..).zip(self.runs) {
            let answered = if run.answer.is_some() { "yes" } else { "no" };
            rows.push(Means::mean(std::slice::from_ref(run)).row(&format!("{number}"), answered, 0));
        }
        rows.push(self.mean.row("mean", &format!("{}/{}", self.answered, self.runs.len()), 1));
        rows.join("\n")
    }
}

impl Means {
    fn mean(runs: &[Run]) -> Self {
        let mean = |figure: fn(&Run) -> Option<u64>| {
            let known: Vec<f64> = runs.iter().filter_map(figure).map(|value| value as f64).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        Self {
            steps: mean(|run| Some(run.steps.into())),
            calls: mean(|run| Some(run.calls.len() as u64)),
            failed_calls: mean(|run| Some(run.failed_calls.into())),
            prompt_tokens: mean(|run| run.prompt_tokens),
            completion_tokens: mean(|run| run.completion_tokens),
        }
    }

    fn row(&self, label: &str, answered: &str, decimals: usize) -> String {
        let [steps, calls, failed, prompt, completion] =
            [self.steps, self.calls, self.failed_calls, self.prompt_tokens, self.completion_tokens]
                .map(|figure| figure.map_or("-".to_owned(), |figure| format!("{figure:.decimals$}")));
        format!("{label:<4}  {answered:>8}  {steps:>5}  {calls:>5}  {failed:>12}  {prompt:>13}  {completion:>17}")
    }
}
