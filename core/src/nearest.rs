//! Guesses what a misspelt name was meant to be.

/// The candidate that `name` is most likely a misspelling of, if any is close. Use it to end an
/// error with "Did you mean …?".
///
/// ```
/// # use toolrack_core::nearest;
/// let plugins = ["project", "cloudledger-refunds"];
/// assert_eq!(nearest("Projetc", plugins), Some("project"));
/// assert_eq!(nearest("refunds", plugins), Some("cloudledger-refunds"));
/// assert_eq!(nearest("weather", plugins), None);
/// ```
pub fn nearest<'a, S: AsRef<str> + ?Sized + 'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a S>,
) -> Option<&'a str> {
    // Callers of a server choose `name`, and comparing costs the product of the two lengths.
    if name.len() > 256 {
        return None;
    }
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (likeness(&name, &candidate.as_ref().to_lowercase()), candidate.as_ref()))
        .filter(|(likeness, _)| *likeness >= 0.55)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

/// From 0 to 1. A part of a name, such as `refunds` for `cloudledger-refunds`, counts as close.
fn likeness(name: &str, candidate: &str) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(name, candidate);
    if name.len() >= 4 && candidate.contains(name) { spelling.max(0.6) } else { spelling }
}
