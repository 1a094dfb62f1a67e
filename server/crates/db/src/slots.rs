//! Sharing a fixed number of connections or threads, so that no caller can take them all.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use toolrack_core::Result;

use crate::failure;

/// How many slots a caller who already has one must leave free: one for the next caller, and one
/// for the server's own work, such as the readiness check.
pub(crate) const RESERVED: usize = 2;

/// Long enough for each of a thousand connections to have a call waiting.
const QUEUE_LENGTH: usize = 2048;

tokio::task_local! {
    static CURRENT: OnBehalfOf;
}

/// For whom statements run. Each caller gets a fair share of a database's connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OnBehalfOf(Option<u64>);

impl OnBehalfOf {
    const SERVER: Self = Self(None);

    /// The caller with this id.
    pub fn caller(id: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(Some(HASHER.hash_one(id)))
    }

    /// Whom the running task works for: outside any [`scope`](Self::scope), the server itself.
    pub fn current() -> Self {
        CURRENT.try_with(|current| *current).unwrap_or(Self::SERVER)
    }

    /// Counts the statements of `work` as this caller's. A task that it spawns needs a scope of its own.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}

/// A semaphore whose next free slot goes to the waiting caller who has the fewest.
pub(crate) struct Slots(Mutex<State>);

/// One of [`Slots`]. Dropping it frees it.
pub(crate) struct Slot {
    slots: Option<Arc<Slots>>,
    holder: OnBehalfOf,
}

struct State {
    size: usize,
    holders: Vec<OnBehalfOf>,
    /// No queue is empty.
    queues: BTreeMap<OnBehalfOf, VecDeque<Waiter>>,
    waiting: usize,
    arrivals: u64,
}

struct Waiter {
    arrival: u64,
    sender: oneshot::Sender<Slot>,
}

impl Slots {
    /// `share` slots for a lone caller, and [`RESERVED`] more for others.
    pub(crate) fn new(share: usize) -> Arc<Self> {
        let size = share + RESERVED;
        Arc::new(Self(Mutex::new(State {
            size,
            holders: Vec::new(),
            queues: BTreeMap::new(),
            waiting: 0,
            arrivals: 0,
        })))
    }

    /// A slot for the [current](OnBehalfOf::current) caller, unless the queue is full or `timeout` passes.
    pub(crate) async fn acquire(self: &Arc<Self>, timeout: Duration) -> Result<Slot> {
        let caller = OnBehalfOf::current();
        let receiver = {
            let mut state = self.0.lock();
            if state.admits(caller) {
                state.holders.push(caller);
                return Ok(Slot { slots: Some(self.clone()), holder: caller });
            }
            state.enqueue(caller)?
        };
        tokio::time::timeout(timeout, receiver).await.ok().and_then(Result::ok).ok_or_else(failure::busy)
    }
}

impl State {
    fn held_by(&self, caller: OnBehalfOf) -> usize {
        self.holders.iter().filter(|holder| **holder == caller).count()
    }

    fn admits(&self, caller: OnBehalfOf) -> bool {
        let must_leave =
            if self.holders.contains(&caller) { RESERVED } else { usize::from(caller != OnBehalfOf::SERVER) };
        self.size - self.holders.len() > must_leave
    }

    fn enqueue(&mut self, caller: OnBehalfOf) -> Result<oneshot::Receiver<Slot>> {
        if self.waiting >= QUEUE_LENGTH {
            self.queues.retain(|_, queue| {
                queue.retain(|waiter| !waiter.sender.is_closed());
                !queue.is_empty()
            });
            self.waiting = self.queues.values().map(VecDeque::len).sum();
        }
        // Room is kept for each caller's first waiter, or one caller could fill the queue for all.
        if self.waiting >= if self.queues.contains_key(&caller) { QUEUE_LENGTH } else { 2 * QUEUE_LENGTH } {
            return Err(failure::busy());
        }
        let (sender, receiver) = oneshot::channel();
        self.arrivals += 1;
        self.waiting += 1;
        self.queues.entry(caller).or_default().push_back(Waiter { arrival: self.arrivals, sender });
        Ok(receiver)
    }

    fn dequeue(&mut self) -> Option<(OnBehalfOf, Waiter)> {
        let admitted = self.queues.iter().filter(|(caller, _)| self.admits(**caller));
        let (&caller, _) = admitted.min_by_key(|(caller, queue)| (self.held_by(**caller), queue[0].arrival))?;
        let queue = self.queues.get_mut(&caller)?;
        let waiter = queue.pop_front()?;
        if queue.is_empty() {
            self.queues.remove(&caller);
        }
        self.waiting -= 1;
        Some((caller, waiter))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(slots) = self.slots.take() else { return };
        let mut state = slots.0.lock();
        if let Some(index) = state.holders.iter().position(|holder| *holder == self.holder) {
            state.holders.swap_remove(index);
        }
        while let Some((holder, waiter)) = state.dequeue() {
            match waiter.sender.send(Slot { slots: Some(slots.clone()), holder }) {
                Ok(()) => state.holders.push(holder),
                // It has stopped waiting. The slot was never counted, so it must not be freed.
                Err(mut unwanted) => unwanted.slots = None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn ask(slots: &Arc<Slots>, name: &'static str) -> impl Future<Output = Result<Slot>> + Unpin {
        Box::pin(OnBehalfOf::caller(name).scope(slots.acquire(Duration::from_secs(600))))
    }

    fn take_all(slots: &Arc<Slots>, name: &'static str) -> Vec<Slot> {
        std::iter::from_fn(|| ask(slots, name).now_or_never()).map(Result::unwrap).collect()
    }

    #[tokio::test]
    async fn a_busy_caller_leaves_room_for_another_and_for_the_server() {
        let slots = Slots::new(4);
        let taken = ["ann", "bob", "cy"].map(|name| take_all(&slots, name));
        assert_eq!(taken.each_ref().map(Vec::len), [4, 1, 0]);
        slots.acquire(Duration::ZERO).await.unwrap();
        drop(taken);
        assert_eq!(take_all(&slots, "cy").len(), 4);
    }

    #[tokio::test]
    async fn a_free_slot_goes_to_whoever_has_fewest_however_many_others_wait() {
        let slots = Slots::new(4);
        let (mut of_ann, _of_bob) = (take_all(&slots, "ann"), take_all(&slots, "bob"));
        let mut waiting: Vec<_> = (0..QUEUE_LENGTH).map(|_| tokio::task::unconstrained(ask(&slots, "ann"))).collect();
        assert!(waiting.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        assert!(ask(&slots, "ann").now_or_never().unwrap().is_err());

        let mut bob = ask(&slots, "bob");
        assert!((&mut bob).now_or_never().is_none());
        of_ann.truncate(2);
        let _second = bob.await.unwrap();
        assert!((&mut waiting[0]).now_or_never().is_none());
    }
}
