//! The reason that a refund request gives.

use toolrack_core::prelude::*;

/// Trimmed, and still long enough to say something.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "", extend("minLength" = 4, "maxLength" = 200))]
pub(crate) struct Reason(String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let shown: String = text.chars().filter(|letter| !is_invisible(*letter)).collect();
        match shown.trim().chars().count() >= 4 && text.chars().count() <= 200 {
            true => Ok(Self(text.into())),
            false => Err("a reason has 4 to 200 characters, not counting invisible ones or the spaces around it"),
        }
    }
}

/// Control characters, and the zero-width spaces, joiners, fillers, selectors and marks of direction.
fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}')
        || matches!(letter, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(letter, '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}
