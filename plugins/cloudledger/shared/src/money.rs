//! Money: whole cents inside, yuan outside, and never a rounding in between.

use std::borrow::Cow;
use std::fmt;

use schemars::{SchemaGenerator, json_schema};
use serde::Serializer;
use toolrack_core::prelude::*;

/// Up to here a JSON number, which most clients hold as a double, still has every cent.
const MAX_YUAN: i64 = 1_000_000_000_000;

/// A number of cents that is shown as yuan with two decimals, such as `"2392.00"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Yuan(#[schemars(with = "String")] pub i64);

impl fmt::Display for Yuan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, cents) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        write!(formatter, "{sign}{}.{:02}", cents / 100, cents % 100)
    }
}

impl Serialize for Yuan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An argument in yuan: more than nothing, and a whole number of cents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Decimal")]
pub struct Amount(i64);

impl Amount {
    /// The amount in cents.
    pub fn cents(self) -> i64 {
        self.0
    }
}

// A JSON number becomes a `Decimal` by its shortest digits, so 19.99 is exactly 19.99.
impl TryFrom<Decimal> for Amount {
    type Error = &'static str;

    fn try_from(yuan: Decimal) -> Result<Self, Self::Error> {
        if yuan <= Decimal::ZERO || yuan > Decimal::from(MAX_YUAN) {
            return Err("an amount is from 0.01 to 1000000000000 yuan");
        }
        let cents = yuan * Decimal::ONE_HUNDRED;
        let whole = i64::try_from(cents).ok().filter(|_| cents.is_integer());
        whole.map(Self).ok_or("amounts have at most two decimals, as in 19.99")
    }
}

impl JsonSchema for Amount {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    // No `multipleOf`: validators work it out in floating point, and then refuse 19.99.
    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": "number", "format": "decimal", "exclusiveMinimum": 0, "maximum": MAX_YUAN })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cents(json: &str) -> Option<i64> {
        serde_json::from_str(json).ok().map(Amount::cents)
    }

    #[test]
    fn amounts_are_exact_or_refused() {
        for (json, expected) in
            [("19.99", 1999), ("\"19.99\"", 1999), ("2392", 239_200), ("1e2", 10_000), ("\"1.500\"", 150)]
        {
            assert_eq!(cents(json), Some(expected), "{json}");
        }
        for json in
            ["0.001", "1.005", "0", "-1", "true", "1e308", "1e-300", "\"NaN\"", "\"\"", "0.30000000000000004", "null"]
        {
            assert_eq!(cents(json), None, "{json}");
        }
    }

    #[test]
    fn what_is_shown_reads_back_as_the_same_cents() {
        let mut random = rand_mt::Mt::new(1);
        for _ in 0..20_000 {
            let amount = ((random.next_u64() % (MAX_YUAN as u64 * 100)) >> (random.next_u32() % 46)) as i64 + 1;
            assert_eq!(cents(&Yuan(amount).to_string()), Some(amount));
        }
    }

    #[test]
    fn any_stored_amount_is_shown_exactly() {
        let shown = [5, -5, i64::MIN].map(|cents| Yuan(cents).to_string());
        assert_eq!(shown, ["0.05", "-0.05", "-92233720368547758.08"]);
    }
}
