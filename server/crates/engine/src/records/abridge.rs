//! Shortens what a caller sent to a size that can be listed and stored, and marks each cut with `…`.

use serde_json::Value;

/// About the most that is left of one value or text.
pub(crate) const ABRIDGED_BYTES: usize = 4096;

/// How much is kept of each part of a value.
#[derive(Clone, Copy)]
struct Allowance {
    text_bytes: usize,
    members: usize,
    depth: usize,
}

/// Tried in turn. Every part is cut alike, so that one long argument cannot crowd out the others.
const ALLOWANCES: [Allowance; 4] = [
    Allowance { text_bytes: 1024, members: 64, depth: 8 },
    Allowance { text_bytes: 256, members: 32, depth: 3 },
    Allowance { text_bytes: 64, members: 64, depth: 1 },
    Allowance { text_bytes: 24, members: 11, depth: 1 },
];

/// Shortens a value in place, and says whether it had to.
pub(crate) fn abridge(value: &mut Value) -> bool {
    let fits = |value: &Value| value.to_string().len() <= ABRIDGED_BYTES;
    if fits(value) {
        return false;
    }
    *value = ALLOWANCES.iter().map(|allowance| cut(value, *allowance)).find(fits).unwrap_or_else(|| "…".into());
    true
}

/// The JSON of a value, shortened if need be.
pub(crate) fn abridged_json(mut value: Value) -> String {
    abridge(&mut value);
    value.to_string()
}

/// An error may quote its caller, who must neither fill the disk with it nor keep a call off the
/// record by sending a NUL.
pub(crate) fn abridged_text(text: &str) -> String {
    cut_text(text, ABRIDGED_BYTES + 256).replace('\0', "\u{FFFD}")
}

fn cut(value: &Value, allowance: Allowance) -> Value {
    let Allowance { text_bytes, members, depth } = allowance;
    let inner = |member| cut(member, Allowance { depth: depth - 1, ..allowance });
    let rest = |count: usize| (count > members).then(|| Value::from(format!("… ({} more)", count - members)));
    match value {
        Value::String(text) => cut_text(text, text_bytes).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => items.iter().take(members).map(inner).chain(rest(items.len())).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().take(members).map(|(name, field)| (cut_text(name, text_bytes), inner(field)));
            kept.chain(rest(fields.len()).map(|rest| ("…".into(), rest))).collect()
        }
        other => other.clone(),
    }
}

fn cut_text(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let end = (0..=bytes).rfind(|end| text.is_char_boundary(*end)).unwrap_or_default();
    format!("{}… ({} bytes)", &text[..end], text.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_argument_of_any_shape_leaves_room_for_the_next() {
        let wide: Value = (0..5000).map(|index| (format!("{index:\u{1}>99}"), json!([index]))).collect();
        for large in [json!("刘".repeat(1 << 20)), json!(vec![vec!["\u{1}".repeat(99); 99]; 99]), wide] {
            let mut arguments = json!({ "note": large, "amount": 5 });
            assert!(abridge(&mut arguments));
            let text = arguments.to_string();
            assert!(text.len() <= ABRIDGED_BYTES && text.contains('…') && arguments["amount"] == 5, "{text}");
            assert!(!abridge(&mut arguments));
        }
    }
}
