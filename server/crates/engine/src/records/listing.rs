//! Pages through several sources at once, each by its own ids, so that a page costs the same anywhere.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use toolrack_core::{Error, Result};

const USUAL: u32 = 50;
const MOST: u32 = 500;

/// One page of the inbox or the audit trail, newest first.
#[derive(Clone, Debug, Serialize)]
pub struct Listing<T> {
    /// The page.
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// An item with its id and time.
type Stamped<T> = (i64, String, T);

pub(crate) struct Pager<T> {
    limit: u32,
    /// For each source, the highest id not yet shown.
    up_to: BTreeMap<String, i64>,
    sources: Vec<(String, VecDeque<Stamped<T>>)>,
}

impl<T> Pager<T> {
    pub(crate) fn new(limit: Option<u32>, cursor: Option<&str>) -> Result<Self> {
        let limit = limit.unwrap_or(USUAL);
        if !(1..=MOST).contains(&limit) {
            return Err(Error::invalid(format!("`limit` must be from 1 to {MOST}; use `cursor` for more.")));
        }
        let position =
            |text: &str| text.rsplit_once('.').and_then(|(source, id)| Some((source.to_string(), id.parse().ok()?)));
        let up_to = cursor.into_iter().flat_map(|cursor| cursor.split('~')).map(position).collect::<Option<_>>();
        let up_to = up_to.ok_or_else(|| Error::invalid("`cursor` must be the `next` of the page before."))?;
        Ok(Self { limit, up_to, sources: Vec::new() })
    }

    pub(crate) fn up_to(&self, source: &str) -> i64 {
        self.up_to.get(source).copied().unwrap_or(i64::MAX)
    }

    /// One more than a page, to tell whether another follows.
    pub(crate) fn to_fetch(&self) -> u32 {
        self.limit + 1
    }

    /// Adds a source's items, highest id first.
    pub(crate) fn add(&mut self, source: &str, items: impl IntoIterator<Item = Stamped<T>>) {
        self.sources.push((source.into(), items.into_iter().collect()));
    }

    pub(crate) fn finish(mut self) -> Listing<T> {
        let mut items = Vec::new();
        while items.len() < self.limit as usize {
            let newest = self.sources.iter_mut().max_by_key(|(_, items)| items.front().map(|(_, at, _)| at.clone()));
            let Some((source, (id, _, item))) = newest.and_then(|(source, items)| Some((source, items.pop_front()?)))
            else {
                break;
            };
            self.up_to.insert(source.clone(), id.saturating_sub(1));
            items.push(item);
        }
        let has_more = self.sources.iter().any(|(_, items)| !items.is_empty());
        let positions: Vec<_> = self.up_to.iter().map(|(source, id)| format!("{source}.{id}")).collect();
        Listing { items, next: has_more.then(|| positions.join("~")) }
    }
}
