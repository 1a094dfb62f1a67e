//! Cuts a handler's JSON down to the fields that were asked for, from text to text.

use std::fmt;

use apollo_compiler::Name;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use toolrack_core::Selection;

/// The fields to keep of an object, or of each object in a list. With none, a value is kept whole.
#[derive(Default)]
pub(super) struct Projection {
    /// The fields to read, each once. `None` for a scalar.
    sources: Option<Vec<Name>>,
    /// The fields to write, in order.
    picks: Vec<Pick>,
}

struct Pick {
    key: Name,
    /// An index into `sources`.
    source: usize,
    within: Projection,
}

/// Why a value could not be written.
pub(super) enum Fault {
    TooLarge,
    /// The value is not what the tool's output schema says.
    Mismatch(serde_json::Error),
}

impl Projection {
    /// Keeps each `(key, field, what to keep of it)`.
    pub(super) fn of(fields: Vec<(Name, Name, Self)>) -> Self {
        let mut sources = Vec::new();
        let pick = |(key, field, within)| {
            let source = sources.iter().position(|known| *known == field).unwrap_or_else(|| {
                sources.push(field);
                sources.len() - 1
            });
            Pick { key, source, within }
        };
        let picks = fields.into_iter().map(pick).collect();
        Self { sources: Some(sources), picks }
    }

    /// The projected value, if it takes no more than `limit` bytes. Writing stops once it does.
    pub(super) fn apply(&self, value: &RawValue, limit: usize) -> Result<String, Fault> {
        let mut output = Output { text: String::with_capacity(value.get().len().min(limit)), limit, found: Vec::new() };
        let written = output.write(self, value);
        if output.text.len() > limit {
            return Err(Fault::TooLarge);
        }
        written.map(|()| output.text).map_err(Fault::Mismatch)
    }

    /// What the handler is told was asked for, under any alias.
    pub(super) fn selection(&self) -> Selection {
        union(&[self])
    }
}

fn union(projections: &[&Projection]) -> Selection {
    if projections.iter().any(|projection| projection.sources.is_none()) {
        return Selection::all();
    }
    let mut fields: Vec<(&Name, &Projection)> = Vec::new();
    for projection in projections {
        let sources = projection.sources.as_deref().unwrap_or_default();
        fields.extend(projection.picks.iter().map(|pick| (&sources[pick.source], &pick.within)));
    }
    fields.sort_by_key(|(name, _)| *name);
    let groups = fields.chunk_by(|(one, _), (other, _)| one == other);
    groups
        .map(|group| (group[0].0.to_string(), union(&group.iter().map(|(_, within)| *within).collect::<Vec<_>>())))
        .collect()
}

struct Output<'json> {
    text: String,
    limit: usize,
    /// The wanted fields of each object that is being written, as slices of the handler's text.
    /// One stack serves them all, so that a row costs no allocation.
    found: Vec<Option<&'json RawValue>>,
}

impl<'json> Output<'json> {
    fn write(&mut self, projection: &Projection, value: &'json RawValue) -> serde_json::Result<()> {
        match &projection.sources {
            None => self.text.push_str(value.get()),
            Some(sources) => Objects { output: self, sources, picks: &projection.picks }.deserialize(value)?,
        }
        Ok(())
    }

    fn check_size<E: de::Error>(&self) -> Result<(), E> {
        if self.text.len() > self.limit { Err(E::custom("too large")) } else { Ok(()) }
    }
}

/// Reads an object, null, or lists of them, and writes what is picked.
struct Objects<'a, 'json> {
    output: &'a mut Output<'json>,
    sources: &'a [Name],
    picks: &'a [Pick],
}

impl<'json> DeserializeSeed<'json> for Objects<'_, 'json> {
    type Value = ();

    fn deserialize<D: Deserializer<'json>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'json> Visitor<'json> for Objects<'_, 'json> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object, a list or null")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.output.text.push_str("null");
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'json>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { output, sources, picks } = self;
        output.text.push('[');
        while items.next_element_seed(Objects { output, sources, picks })?.is_some() {
            output.check_size()?;
            output.text.push(',');
        }
        close(&mut output.text, ']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'json>>(self, mut fields: A) -> Result<(), A::Error> {
        let Self { output, sources, picks } = self;
        let base = output.found.len();
        output.found.resize(base + sources.len(), None);
        while let Some(source) = fields.next_key_seed(Position(sources))? {
            match source {
                Some(source) => output.found[base + source] = Some(fields.next_value()?),
                None => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        output.text.push('{');
        for pick in picks {
            open_key(&mut output.text, &pick.key);
            let value = output.found[base + pick.source].unwrap_or(RawValue::NULL);
            output.write(&pick.within, value).map_err(de::Error::custom)?;
            output.check_size()?;
            output.text.push(',');
        }
        close(&mut output.text, '}');
        output.found.truncate(base);
        Ok(())
    }
}

/// Reads a key as its position among the wanted ones.
struct Position<'a>(&'a [Name]);

impl<'json> DeserializeSeed<'json> for Position<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'json>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Position<'_> {
    type Value = Option<usize>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|name| name.as_str() == key))
    }
}

/// Writes `"key":`. A GraphQL name has nothing to escape.
pub(super) fn open_key(text: &mut String, key: &Name) {
    text.push('"');
    text.push_str(key);
    text.push_str("\":");
}

/// Ends a list or object whose members were each followed by a comma.
pub(super) fn close(text: &mut String, bracket: char) {
    if text.ends_with(',') {
        text.pop();
    }
    text.push(bracket);
}
