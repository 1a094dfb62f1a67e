//! Routes and URIs with `{variables}`: the simple expansion of RFC 6570.

use percent_encoding::percent_decode_str;
use toolrack_core::Object;

pub(crate) fn variables(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// The variables of `uri`, if the template could have produced it.
pub(crate) fn match_uri(template: &str, uri: &str) -> Option<Object> {
    let mut pieces = template.split('{');
    let mut rest = uri.strip_prefix(pieces.next()?)?;
    let mut values = Object::new();
    let mut pieces = pieces.peekable();
    while let Some(piece) = pieces.next() {
        let (name, literal) = piece.split_once('}')?;
        let (value, after) = match pieces.peek() {
            Some(_) => rest.split_once(literal)?,
            None => (rest.strip_suffix(literal)?, ""),
        };
        if value.is_empty() || value.contains(['/', '?', '#']) {
            return None;
        }
        values.insert(name.into(), percent_decode_str(value).decode_utf8().ok()?.into());
        rest = after;
    }
    rest.is_empty().then_some(values)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::match_uri;

    #[test]
    fn a_variable_takes_one_decoded_segment() {
        let matched = |template, uri| match_uri(template, uri).map(Value::Object);
        assert_eq!(matched("a://b", "a://b"), Some(json!({})));
        assert_eq!(matched("a://{x}/c/{y}.md", "a://1/c/%E5%88%98.md.md"), Some(json!({ "x": "1", "y": "刘.md" })));
        for uri in ["a://1/2/c", "a:///c", "a://1/c/", "b://1/c", "a://%FF/c"] {
            assert_eq!(matched("a://{x}/c", uri), None, "{uri}");
        }
        assert_eq!(matched("a://b", "a://bc"), None);
    }
}
