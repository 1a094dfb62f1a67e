//! The cap on what stays open for long: sessions, listen streams and unanswered questions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A bounded set of slots. When it is full, the caller who holds the most loses the one that it
/// used least recently, so that nobody can crowd the others out.
#[derive(Clone)]
pub(crate) struct Slots {
    capacity: usize,
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    by_caller: HashMap<String, HashMap<u64, Entry>>,
}

struct Entry {
    used: Instant,
    end: CancellationToken,
}

/// One of the [`Slots`], given up when this is dropped.
pub(crate) struct Slot {
    table: Arc<Mutex<Table>>,
    caller: String,
    id: u64,
}

impl Slots {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, table: Arc::default() }
    }

    /// Takes a slot for `caller`. `end` is cancelled if the slot goes to another.
    pub(crate) fn open(&self, caller: &str, end: CancellationToken) -> Slot {
        let mut table = self.table.lock();
        if table.by_caller.values().map(HashMap::len).sum::<usize>() >= self.capacity
            && let Some(held) = table.by_caller.values_mut().max_by_key(|held| held.len())
            && let Some((&id, oldest)) = held.iter().min_by_key(|&(id, entry)| (entry.used, id))
        {
            oldest.end.cancel();
            held.remove(&id);
        }
        table.last_id += 1;
        let id = table.last_id;
        table.by_caller.entry(caller.into()).or_default().insert(id, Entry { used: Instant::now(), end });
        Slot { table: self.table.clone(), caller: caller.into(), id }
    }
}

impl Slot {
    pub(crate) fn touch(&self) {
        let mut table = self.table.lock();
        if let Some(entry) = table.by_caller.get_mut(&self.caller).and_then(|held| held.get_mut(&self.id)) {
            entry.used = Instant::now();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        let Some(held) = table.by_caller.get_mut(&self.caller) else { return };
        held.remove(&self.id);
        if held.is_empty() {
            table.by_caller.remove(&self.caller);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_who_holds_the_most_loses_its_least_used() {
        let slots = Slots::new(3);
        let ends: [_; 4] = std::array::from_fn(|_| CancellationToken::new());
        let _quiet = slots.open("quiet", ends[0].clone());
        let first = slots.open("greedy", ends[1].clone());
        let _second = slots.open("greedy", ends[2].clone());
        std::thread::sleep(std::time::Duration::from_millis(1));
        first.touch();
        let _third = slots.open("late", ends[3].clone());
        assert_eq!(ends.map(|end| end.is_cancelled()), [false, false, true, false]);
    }

    #[test]
    fn a_dropped_slot_leaves_nothing_behind() {
        let slots = Slots::new(1);
        drop(slots.open("caller", CancellationToken::new()));
        assert!(slots.table.lock().by_caller.is_empty());
    }
}
