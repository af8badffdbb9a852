//! Process-wide bounds on the memory that requests and plugins can hold.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::Fault;

/// For messages that are being read, calls that are under way, and responses that are not yet written.
pub static CALLS: Budget = Budget::new(192 << 20);
/// For the bodies that approvers and admins send to the API. No agent can spend it.
pub static ADMIN_API: Budget = Budget::new(32 << 20);
/// For what plugins allocate, and for the replies that they are reading from their targets.
pub static PLUGINS: Budget = Budget::new(384 << 20);

/// This much of each reservation is not counted, so that small calls proceed while large ones are refused.
const UNCOUNTED: usize = 16 << 10;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// Part of a budget. Dropping it gives that part back.
pub struct Reservation {
    budget: &'static Budget,
    bytes: usize,
}

impl Budget {
    const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    /// A reservation of nothing, to be grown.
    pub fn empty(&'static self) -> Reservation {
        Reservation { budget: self, bytes: 0 }
    }

    pub fn reserve(&'static self, bytes: usize) -> Result<Reservation, Fault> {
        let mut reservation = self.empty();
        reservation.grow(bytes).map(|()| reservation)
    }
}

impl Reservation {
    /// Fails as busy if the budget is spent. The only holder may exceed it, since waiting would not help.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Fault> {
        let (held, total) = (counted(self.bytes), self.bytes.saturating_add(bytes));
        let more = counted(total) - held;
        if more > 0 {
            let Budget { limit, used } = self.budget;
            let add = |used: usize| used.checked_add(more).filter(|after| after <= limit || used == held);
            used.try_update(Relaxed, Relaxed, add).map_err(|_| Fault::Busy("Pawl".into()))?;
        }
        self.bytes = total;
        Ok(())
    }

    /// Whether it is large enough to take anything from its budget.
    pub fn is_counted(&self) -> bool {
        self.bytes > UNCOUNTED
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.is_counted() {
            self.budget.used.fetch_sub(counted(self.bytes), Relaxed);
        }
    }
}

fn counted(bytes: usize) -> usize {
    bytes.saturating_sub(UNCOUNTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_refuses_large_reservations_until_one_is_dropped() {
        static BUDGET: Budget = Budget::new(1 << 20);
        let alone = BUDGET.reserve(2 << 20).unwrap();
        assert!(BUDGET.reserve(UNCOUNTED).is_ok() && BUDGET.reserve(UNCOUNTED + 1).is_err());
        drop(alone);
        let mut halves = [(); 2].map(|()| BUDGET.reserve(512 << 10).unwrap());
        assert!(halves[0].grow(512 << 10).is_err());
    }
}
