//! The draws of Python's `random` module, by which the sample data is defined.

use rand_mt::Mt;

pub(super) struct Random(Mt);

impl Random {
    pub(super) fn new(seed: u32) -> Self {
        Self(Mt::new_with_key([seed]))
    }

    /// `randint`: both ends are included.
    pub(super) fn between(&mut self, low: u32, high: u32) -> u32 {
        let count = high - low + 1;
        loop {
            let drawn = self.0.next_u32() >> count.leading_zeros();
            if drawn < count {
                return low + drawn;
            }
        }
    }

    /// `choice`.
    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as u32 - 1) as usize]
    }

    /// `random`: at least 0, and less than 1.
    pub(super) fn fraction(&mut self) -> f64 {
        let (high, low) = (self.0.next_u32() >> 5, self.0.next_u32() >> 6);
        ((u64::from(high) << 26) + u64::from(low)) as f64 / (1u64 << 53) as f64
    }
}
