//! One call's share of the memory that all plugins together may hold.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Fault;
use crate::memory::{PLUGINS, Reservation};

/// What a call may use without being charged, so that small calls go on while large ones are refused.
const FREE: usize = 256 << 10;

/// Clones share one charge, which ends when the last is dropped.
#[derive(Clone)]
pub struct Allowance {
    charge: Arc<Mutex<Charge>>,
    may_refuse: bool,
}

struct Charge {
    reservation: Reservation,
    used: usize,
    largest_buffer: usize,
}

impl Allowance {
    /// For a call that is answered "busy" when the budget is spent.
    pub fn refusable() -> Self {
        let charge = Charge { reservation: PLUGINS.empty(), used: 0, largest_buffer: 0 };
        Self { charge: Arc::new(charge.into()), may_refuse: true }
    }

    /// For an execution. It is charged while there is room, and is never refused.
    pub fn never_refused() -> Self {
        Self { may_refuse: false, ..Self::refusable() }
    }

    /// Charges for memory that stays in use until the call ends.
    pub fn grow(&self, bytes: usize) -> Result<(), Fault> {
        let mut charge = self.charge.lock();
        let before = charge.used;
        charge.used = before.saturating_add(bytes);
        let more = charge.used.saturating_sub(before.max(FREE));
        charge.reservation.grow(more).or_else(|busy| if self.may_refuse { Err(busy) } else { Ok(()) })
    }

    /// Charges for a buffer that has reached this size. A call reads into one at a time, so only the largest counts.
    pub fn buffer(&self, bytes: usize) -> Result<(), Fault> {
        let more = {
            let largest = &mut self.charge.lock().largest_buffer;
            bytes.saturating_sub(std::mem::replace(largest, bytes.max(*largest)))
        };
        self.grow(more)
    }
}
