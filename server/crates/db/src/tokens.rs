//! The tokens of a PostgreSQL statement or script, for finding the names in it.

use toolrack_core::db::{Engine, statement};

pub(crate) use statement::Token as TokenKind;

/// A word, a mark or a literal.
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    /// A name as the server reads it, a dollar-quoted string without its quotes, or else the source.
    pub(crate) text: String,
    /// Its first byte in the source.
    pub(crate) start: usize,
}

impl Token {
    /// Whether it is one of these marks or lower-case keywords.
    pub(crate) fn is(&self, choices: &[&str]) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Other) && choices.contains(&self.text.as_str())
    }

    pub(crate) fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedName)
    }
}

/// The tokens of `sql`, without blanks and comments.
pub(crate) fn tokens(sql: &str) -> Vec<Token> {
    let mut end = 0;
    let tokens = statement::tokens(sql, Engine::Postgres).filter_map(|(kind, source)| {
        let start = end;
        end += source.len();
        let text = match kind {
            TokenKind::Blank => return None,
            TokenKind::Word => source.to_ascii_lowercase(),
            TokenKind::QuotedName => source.split_once('"')?.1.strip_suffix('"')?.replace("\"\"", "\""),
            TokenKind::DollarQuoted => {
                let quote = &source[..source[1..].find('$')? + 2];
                source.strip_prefix(quote)?.strip_suffix(quote)?.into()
            }
            TokenKind::Other => source.into(),
        };
        Some(Token { kind, text, start })
    });
    tokens.collect()
}

/// The names and keywords among `tokens`, one to a line, for a query of the catalogue.
pub(crate) fn names<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    tokens.into_iter().filter(|token| token.is_name()).map(|token| token.text.as_str()).collect::<Vec<_>>().join("\n")
}
