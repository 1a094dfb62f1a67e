//! A plugin with every kind of type, and with methods that fail in every way.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tokio::sync::Barrier;
use toolrack_core::prelude::*;

/// Odd types and odd behaviour.
#[plugin]
fn lab() -> Result<Plugin> {
    let behaviour = Behaviour { barrier: Barrier::new(3), busy: 0.into(), finished: 0.into() };
    let schema = Schema::new("lab").migration("CREATE TABLE lab (id INTEGER)").sample(|_, _| async { Ok(()) });
    Ok(Plugin::new().schema(schema).service(Echo).service(behaviour))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Colour {
    /// Like a "tomato".
    Red,
    DarkBlue,
}

/// A stage of work.
#[derive(Deserialize, Serialize, JsonSchema)]
enum Stage {
    #[serde(rename = "in-review")]
    InReview,
    #[serde(rename = "完成")]
    Done,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Figure {
    Circle { radius: f64 },
    Dot,
}

/// Both an input and an output.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Line {
    price: Decimal,
    #[serde(default = "one")]
    count: u16,
    colour: Option<Colour>,
    #[serde(default)]
    parts: Vec<Line>,
}

fn one() -> u16 {
    1
}

#[derive(Serialize, JsonSchema)]
struct Account {
    #[serde(rename = "userName")]
    name: String,
    #[serde(skip_serializing)]
    #[expect(dead_code, reason = "it must never be read")]
    password: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    nickname: Option<String>,
    pair: (i32, String),
    scores: BTreeMap<String, u32>,
}

/// A tree with every kind of branch.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Tree {
    id: u64,
    label: String,
    extra: Value,
    next: Option<Box<Tree>>,
    grid: Vec<Vec<Option<Tree>>>,
}

impl Tree {
    pub(crate) fn grow(random: &mut fastrand::Rng, depth: u32) -> Self {
        let letters = ['a', '"', '\\', ',', '}', ']', '\n', '\0', '票', '🎉'];
        let label: String = (0..random.usize(..6)).map(|_| random.choice(letters).unwrap()).collect();
        let child =
            |random: &mut fastrand::Rng| (depth > 0 && random.u8(..4) > 0).then(|| Self::grow(random, depth - 1));
        Self {
            id: random.u64(..),
            extra: serde_json::json!({ "id": [random.f64(), null], &label: {} }),
            label,
            next: child(random).map(Box::new),
            grid: (0..random.usize(..3)).map(|_| (0..random.usize(..3)).map(|_| child(random)).collect()).collect(),
        }
    }
}

struct Echo;

/// Returns what it is given.
#[service]
impl Echo {
    /// A 64-bit integer.
    #[query]
    fn big(value: i64) -> Result<i64> {
        Ok(value)
    }

    /// A float.
    #[query]
    fn real(value: f64) -> Result<f64> {
        Ok(value)
    }

    /// A decimal.
    #[query]
    fn exact(value: Decimal) -> Result<Decimal> {
        Ok(value)
    }

    /// A date.
    #[query]
    fn day(value: NaiveDate) -> Result<NaiveDate> {
        Ok(value)
    }

    /// A moment.
    #[query]
    fn moment(value: DateTime<Utc>) -> Result<DateTime<Utc>> {
        Ok(value)
    }

    /// An enum.
    #[query]
    fn colour(#[arg(default = "dark_blue")] value: Colour) -> Result<Colour> {
        Ok(value)
    }

    /// An enum that GraphQL cannot spell.
    #[query]
    fn stage(value: Stage) -> Result<Stage> {
        Ok(value)
    }

    /// An enum with data.
    #[query]
    fn figure(value: Figure) -> Result<Figure> {
        Ok(value)
    }

    /// Anything.
    #[query]
    fn free(value: Value) -> Result<Value> {
        Ok(value)
    }

    /// Lists in a list.
    #[query]
    fn matrix(value: Vec<Vec<Option<i32>>>) -> Result<Vec<Vec<Option<i32>>>> {
        Ok(value)
    }

    /// An input object.
    #[query]
    fn line(value: Line) -> Result<Line> {
        Ok(value)
    }

    /// Text, several times.
    #[query]
    fn repeat(
        /// What to repeat.
        value: String,
        #[arg(default = 2, max = 100_000, min = 0)] times: usize,
    ) -> Result<String> {
        Ok(value.repeat(times))
    }

    /// Fields that serde renames or skips.
    #[query]
    fn account() -> Result<Page<Account>> {
        let (name, password, pair) = ("ann".into(), "hunter2".into(), (1, "a".into()));
        Ok(Page::of(vec![Account { name, password, nickname: None, pair, scores: [("x-1".into(), 2)].into() }], 1))
    }

    /// A random tree.
    #[query]
    fn tree(seed: u64) -> Result<Tree> {
        Ok(Tree::grow(&mut fastrand::Rng::with_seed(seed), 3))
    }

    /// A tree whose label is the selection that the handler saw.
    #[query]
    fn selected(selection: Selection) -> Result<Tree> {
        Ok(Tree { id: 0, label: serde_json::to_string(&selection)?, extra: Value::Null, next: None, grid: Vec::new() })
    }
}

struct Behaviour {
    barrier: Barrier,
    busy: AtomicUsize,
    finished: AtomicUsize,
}

/// Waits, counts and fails.
#[service]
impl Behaviour {
    /// Returns only once three calls are in it together.
    #[query]
    async fn meet(&self) -> Result<bool> {
        self.barrier.wait().await;
        Ok(true)
    }

    /// How many turns have finished.
    #[query]
    async fn turns(&self) -> Result<usize> {
        tokio::task::yield_now().await;
        Ok(self.finished.load(Ordering::SeqCst))
    }

    /// Counts itself, and fails if another is running. It takes no transaction, which would order them.
    #[mutation]
    async fn turn(&self) -> Result<usize> {
        let others = self.busy.fetch_add(1, Ordering::SeqCst);
        // Long enough for any other mutation that was started to get here.
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        self.busy.fetch_sub(1, Ordering::SeqCst);
        if others > 0 {
            return Err(Error::conflict("Overlap."));
        }
        Ok(self.finished.fetch_add(1, Ordering::SeqCst) + 1)
    }

    /// Fails as expected.
    #[query]
    fn refuse() -> Result<bool> {
        Err(Error::not_found("Nothing is here."))
    }

    /// Fails unexpectedly.
    #[query]
    fn crash(panic: bool) -> Result<bool> {
        assert!(!panic, "hunter2");
        Err(Error::internal("hunter2"))
    }
}
