//! A plugin with every kind of relation: three authors, and six books of which the last has none.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Barrier;
use toolrack_core::prelude::*;

/// Authors and their books.
#[plugin]
fn library() -> Result<Plugin> {
    let plugin = Plugin::new().schema(Schema::new("none").sample(|_, _| async { Ok(()) }));
    Ok(plugin.service(Authors { added: 0.into() }).service(Books).relations::<Author>().relations::<Book>())
}

#[derive(Serialize, JsonSchema)]
struct Author {
    id: i32,
    name: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Book {
    id: i32,
    author_id: Option<i32>,
    shelf_name: String,
}

fn author(id: i32) -> Author {
    Author { id, name: format!("Author {id}") }
}

fn books() -> impl Iterator<Item = Book> {
    (1..=6).map(|id| Book { id, author_id: (id < 6).then_some(2 - id % 2), shelf_name: "a\"".into() })
}

struct Authors {
    added: AtomicUsize,
}

#[service]
impl Authors {
    /// Every author.
    #[query]
    fn list_authors() -> Result<Page<Author>> {
        Ok(Page::of((1..=3).map(author).collect(), 3))
    }

    /// How many have been added.
    #[query]
    fn added(&self) -> Result<usize> {
        Ok(self.added.load(Ordering::SeqCst))
    }

    /// Counts itself, and returns the first author.
    #[mutation]
    fn add_author(&self) -> Result<Author> {
        self.added.fetch_add(1, Ordering::SeqCst);
        Ok(author(1))
    }
}

struct Books;

#[service]
impl Books {
    /// Every book.
    #[query]
    fn list_books() -> Result<Vec<Book>> {
        Ok(books().collect())
    }

    /// A book whose shelf is the selection that the handler saw.
    #[query]
    fn selected(selection: Selection) -> Result<Book> {
        Ok(Book { id: 1, author_id: Some(1), shelf_name: serde_json::to_string(&selection)? })
    }
}

#[relations]
impl Author {
    /// Their books.
    #[relation(key = id)]
    fn books(_ids: Vec<i32>, #[arg(default = 1, min = 1)] from: i32) -> Result<HashMap<i32, Vec<Book>>> {
        let mut by_author = HashMap::<_, Vec<_>>::new();
        for book in books().filter(|book| book.id >= from) {
            by_author.entry(book.author_id.unwrap_or_default()).or_default().push(book);
        }
        Ok(by_author)
    }

    /// The keys that were loaded together.
    #[relation(key = id)]
    fn batch(ids: Vec<i32>) -> Result<BTreeMap<i32, Vec<i32>>> {
        Ok(ids.iter().map(|id| (*id, ids.clone())).collect())
    }

    /// Whether the caller is this author.
    #[relation(key = id)]
    fn is_me(user_id: FromContext<i32>, ids: Vec<i32>) -> Result<HashMap<i32, bool>> {
        Ok(ids.into_iter().map(|id| (id, id == *user_id)).collect())
    }

    /// Returns only once two loads are in it together.
    #[relation(key = id)]
    async fn meet(ids: Vec<i32>) -> Result<HashMap<i32, bool>> {
        static BARRIER: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(2));
        BARRIER.wait().await;
        Ok(ids.into_iter().map(|id| (id, true)).collect())
    }

    /// Fails in the way that it is told to.
    #[relation(key = id)]
    async fn fail(_ids: Vec<i32>, how: String) -> Result<HashMap<i32, Vec<i32>>> {
        match how.as_str() {
            "panic" => panic!("hunter2"),
            "wait" => std::future::pending().await,
            _ => Err(Error::not_found("Nothing is here.")),
        }
    }
}

#[relations]
impl Book {
    /// Who wrote it.
    #[relation(key = author_id)]
    fn author(ids: Vec<i32>) -> Result<HashMap<i32, Author>> {
        Ok(ids.into_iter().map(|id| (id, author(id))).collect())
    }

    /// Where it stands.
    #[relation(key = (shelf_name, author_id), requires = list_authors)]
    fn place(keys: Vec<(String, i32)>) -> Result<HashMap<(String, i32), String>> {
        Ok(keys.into_iter().map(|key| (key.clone(), format!("{}{}", key.0, key.1))).collect())
    }
}
