//! How large a query may be. Every bound comes from `[limits]`, and each refusal names its key.

use crate::answer::Refusal;

/// The longest name that a query may make up. Each costs its length every time that it is used.
const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) calls: usize,
    pub(crate) depth: usize,
    pub(crate) request_bytes: usize,
    pub(crate) result_bytes: usize,
}

/// Something that a query may have so many of for each call that it may make.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Tokens,
    Selections,
    Aliases,
    Variables,
    Relations,
}

impl Part {
    fn allowance(self) -> (usize, &'static str) {
        match self {
            Self::Tokens => (500, "tokens"),
            Self::Selections => (100, "selections once its fragments are expanded"),
            Self::Aliases => (10, "aliases"),
            Self::Variables => (10, "variables"),
            Self::Relations => (3, "relations once its fragments are expanded"),
        }
    }
}

impl From<&toolrack_config::Limits> for Limits {
    fn from(limits: &toolrack_config::Limits) -> Self {
        Self {
            calls: limits.compose_calls,
            depth: limits.compose_depth,
            request_bytes: limits.request_bytes,
            result_bytes: limits.result_bytes,
        }
    }
}

impl Limits {
    /// How many of `part` a query may have. Allowing few calls does not make each of them smaller.
    pub(crate) fn most(&self, part: Part) -> usize {
        part.allowance().0 * self.calls.max(100)
    }

    pub(crate) fn check(&self, part: Part, count: usize) -> Result<(), Refusal> {
        refuse_if(count > self.most(part), || {
            format!(
                "The query has more than {} {}, the limit where limits.compose_calls is {}. \
                 Split it into smaller queries.",
                self.most(part),
                part.allowance().1,
                self.calls
            )
        })
    }

    pub(crate) fn check_calls(&self, count: usize) -> Result<(), Refusal> {
        refuse_if(count > self.calls, || {
            format!(
                "The query calls more than {} methods (limits.compose_calls). Split it into smaller queries.",
                self.calls
            )
        })
    }

    /// Fields may nest this deep, and so may the fragments around one, and a value.
    pub(crate) fn check_depth(&self, depth: usize) -> Result<(), Refusal> {
        refuse_if(depth > self.depth, || self.too_deep())
    }

    pub(crate) fn too_deep(&self) -> String {
        format!(
            "The query nests fields, fragments or values more than {} deep (limits.compose_depth). Flatten it.",
            self.depth
        )
    }

    /// A variable or a fragment can repeat a large value many times over.
    pub(crate) fn check_bytes(&self, bytes: usize) -> Result<(), Refusal> {
        refuse_if(bytes > self.request_bytes, || {
            format!(
                "The query, or its arguments once they are filled in, takes more than {} bytes \
                 (limits.request_bytes). Split it into smaller queries.",
                self.request_bytes
            )
        })
    }

    /// `{}` is two bytes of a request and hundreds of memory, and each use of a variable copies it.
    pub(crate) fn check_values(&self, values: usize) -> Result<(), Refusal> {
        let most = (self.request_bytes / 32).max(10_000);
        refuse_if(values > most, || {
            format!(
                "The arguments have more than {most} values once variables are filled in (this follows \
                 limits.request_bytes). Split it into smaller queries."
            )
        })
    }

    pub(crate) fn check_name(name: &str) -> Result<(), Refusal> {
        refuse_if(name.len() > LONGEST_NAME, || {
            format!(
                "The name of a field, alias, fragment or variable is longer than the limit of {LONGEST_NAME} characters. Shorten it."
            )
        })
    }
}

fn refuse_if(exceeded: bool, message: impl FnOnce() -> String) -> Result<(), Refusal> {
    if exceeded { Err(Refusal::invalid(message())) } else { Ok(()) }
}
