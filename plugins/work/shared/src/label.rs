//! Text that names something.

use toolrack_core::prelude::*;

/// A name or title that is not blank.
// As a type, the rule is checked with the other arguments, before any part of a query runs.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("minLength" = 1))]
pub struct Label(String);

impl TryFrom<String> for Label {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("it is blank; write at least one word") } else { Ok(Self(text)) }
    }
}

impl AsRef<str> for Label {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Label;

    #[test]
    fn blank_text_is_refused_and_other_text_is_kept_as_it_is() {
        for blank in ["", " ", "\t\n", "\u{3000}"] {
            assert!(Label::try_from(blank.to_owned()).is_err(), "{blank:?}");
        }
        assert_eq!(Label::try_from(" 发票 ".to_owned()).unwrap().as_ref(), " 发票 ");
    }
}
