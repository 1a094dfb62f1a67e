//! A new plugin's name, which must also do for a crate, a function and a tool.

use std::fmt;

use super::Error;

/// Leaves room for the rest of a tool's name, which hosts limit to 64 characters.
const LONGEST: usize = 40;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
                        final fn for gen if impl in let loop macro match mod move mut override priv pub ref return \
                        self static struct super trait true try type typeof unsafe unsized use virtual where while \
                        yield";

/// Lower-case words, joined by `-`.
pub(super) struct Name(String);

impl Name {
    pub(super) fn parse(typed: &str) -> Result<Self, Error> {
        let name = typed.replace('_', "-");
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        let problem = if !name.starts_with(char::is_lowercase) || !name.split('-').all(is_word) {
            "use lower-case letters, digits and `-`, and start with a letter, as in `order-status`".into()
        } else if name.len() > LONGEST {
            format!("use at most {LONGEST} characters")
        } else if KEYWORDS.split(' ').any(|keyword| keyword == name) {
            "it is a keyword of Rust, so choose another".into()
        } else if name.starts_with("toolrack") {
            "toolrack's own crates start that way, so choose another".into()
        } else if toolrack_core::server::registry::linked().iter().any(|plugin| plugin.name() == name) {
            "this server already has a plugin of that name, so choose another".into()
        } else {
            return Ok(Self(name));
        };
        Err(Error::Refused(format!("{typed:?} cannot name a plugin: {problem}.")))
    }

    pub(super) fn snake_case(&self) -> String {
        self.0.replace('-', "_")
    }

    /// Puts this name in a template's gaps.
    pub(super) fn fill(&self, template: &str) -> String {
        let camel_case: String = self.0.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        template.replace("{{name}}", &self.0).replace("{{snake}}", &self.snake_case()).replace("{{Camel}}", &camel_case)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
