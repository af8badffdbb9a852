//! The life of a plan, as one pure function.
//!
//! ```text
//! planned ─► awaiting_approval ─► approved ─► running ─► executed | failed | unknown
//!    └──────────────┴────────────────┴─► denied | withdrawn | expired | stale
//! ```

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;

/// How far the clock may step back before open plans expire. Without a bound, setting the clock back would extend an
/// approval by the same amount.
pub const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// Where a plan stands. States only move forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Previewed. No one has been asked.
    Planned,
    /// Confirmed by the caller, and waiting for the approvers.
    AwaitingApproval,
    /// The caller's next call will execute it.
    Approved,
    /// A process holds its lease.
    Running,
    /// Effects were sent, and the plugin confirmed the result.
    Executed,
    /// It did not work.
    Failed,
    /// Effects may have been sent, and their result is not known.
    Unknown,
    /// An approver said no.
    Denied,
    /// Cancelled, abandoned, or no longer permitted.
    Withdrawn,
    /// Its time ran out.
    Expired,
    /// The target is no longer as it was previewed.
    Stale,
}

impl State {
    pub(crate) const ALL: [Self; 11] = {
        use State::*;
        [Planned, AwaitingApproval, Approved, Running, Executed, Failed, Unknown, Denied, Withdrawn, Expired, Stale]
    };

    /// The name used in results, the store and the audit log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Approved => "approved",
            Self::Running => "running",
            Self::Executed => "executed",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Denied => "denied",
            Self::Withdrawn => "withdrawn",
            Self::Expired => "expired",
            Self::Stale => "stale",
        }
    }

    /// Whether its state can still change.
    pub fn is_open(self) -> bool {
        self <= Self::Running
    }

    /// Whether it was claimed, so that its token is spent.
    pub fn has_run(self) -> bool {
        (Self::Running..=Self::Unknown).contains(&self)
    }

    /// Whether it is open and has not started, so that it can still be stopped.
    pub fn is_pending(self) -> bool {
        self < Self::Running
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What can happen to a plan. A duration is the lifetime of the state entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The caller confirms, and approvers are asked.
    Request(Duration),
    /// The last approval needed is given.
    Approve(Duration),
    /// The caller confirms, and a rule or a grant asks for no approval.
    Waive(Duration),
    /// A fresh call takes the lease.
    Claim(Duration),
    /// The executor renews its lease.
    Renew(Duration),
    Succeed,
    Fail,
    /// The executor cannot tell what came of its effects.
    LoseOutcome,
    Deny,
    Withdraw,
    Drift,
}

/// A state, with the time for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub state: State,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Stage {
    pub fn planned(now: Timestamp, lifetime: Duration) -> Self {
        Self { state: State::Planned, since: now, until: now + lifetime }
    }

    /// The stage as of `now`, which has ended if its lifetime has passed.
    pub fn at(self, now: Timestamp) -> Self {
        if !self.state.is_open() || (now < self.until && self.since <= now + CLOCK_SLACK) {
            return self;
        }
        let state = if self.state == State::Running { State::Unknown } else { State::Expired };
        Self { state, since: now, until: now }
    }

    /// The stage after `event`, or none if the event cannot happen now.
    pub fn after(self, event: Event, now: Timestamp) -> Option<Self> {
        use State::*;
        let (state, lifetime) = match (self.at(now).state, event) {
            (Planned, Event::Request(lifetime)) => (AwaitingApproval, lifetime),
            (Planned, Event::Waive(lifetime)) | (AwaitingApproval, Event::Approve(lifetime)) => (Approved, lifetime),
            (Approved, Event::Claim(lease)) | (Running, Event::Renew(lease)) => (Running, lease),
            (Running, Event::Succeed) => (Executed, Duration::ZERO),
            (Running, Event::Fail) => (Failed, Duration::ZERO),
            (Running, Event::LoseOutcome) => (Unknown, Duration::ZERO),
            (state, Event::Deny) if state.is_pending() => (Denied, Duration::ZERO),
            (state, Event::Withdraw) if state.is_pending() => (Withdrawn, Duration::ZERO),
            (state, Event::Drift) if state.is_pending() => (Stale, Duration::ZERO),
            _ => return None,
        };
        Some(Self { state, since: now, until: now + lifetime })
    }
}

#[cfg(test)]
mod tests {
    use super::Event::*;
    use super::State::*;
    use super::*;

    const SPAN: Duration = Duration::from_secs(7);
    const EVENTS: [Event; 11] = [
        Waive(SPAN),
        Request(SPAN),
        Approve(SPAN),
        Claim(SPAN),
        Renew(SPAN),
        Succeed,
        Fail,
        LoseOutcome,
        Deny,
        Withdraw,
        Drift,
    ];
    const MOVES: [(State, Event, State); 17] = [
        (Planned, Waive(SPAN), Approved),
        (Planned, Request(SPAN), AwaitingApproval),
        (Planned, Deny, Denied),
        (Planned, Withdraw, Withdrawn),
        (Planned, Drift, Stale),
        (AwaitingApproval, Approve(SPAN), Approved),
        (AwaitingApproval, Deny, Denied),
        (AwaitingApproval, Withdraw, Withdrawn),
        (AwaitingApproval, Drift, Stale),
        (Approved, Claim(SPAN), Running),
        (Approved, Deny, Denied),
        (Approved, Withdraw, Withdrawn),
        (Approved, Drift, Stale),
        (Running, Renew(SPAN), Running),
        (Running, Succeed, Executed),
        (Running, Fail, Failed),
        (Running, LoseOutcome, Unknown),
    ];

    fn stage(state: State) -> Stage {
        Stage { state, since: Timestamp(10_000), until: Timestamp(20_000) }
    }

    #[test]
    fn every_state_against_every_event() {
        for state in State::ALL {
            for event in EVENTS {
                let expected = MOVES.iter().find(|(from, on, _)| (*from, *on) == (state, event)).map(|(.., to)| *to);
                let next = stage(state).after(event, Timestamp(19_999));
                assert_eq!(next.map(|next| next.state), expected, "{state} on {event:?}");
                assert!(next.is_none_or(|next| !next.state.is_open() || next.until == Timestamp(26_999)));
            }
        }
    }

    #[test]
    fn nothing_happens_at_the_deadline_or_after_the_clock_is_set_back() {
        for now in [Timestamp(20_000), Timestamp(7_999)] {
            for state in State::ALL {
                let lapsed = match state {
                    Planned | AwaitingApproval | Approved => Expired,
                    Running => Unknown,
                    ended => ended,
                };
                assert_eq!(stage(state).at(now).state, lapsed);
                assert!(EVENTS.iter().all(|&event| stage(state).after(event, now).is_none()));
            }
        }
    }

    #[test]
    fn names_are_the_serialized_ones() {
        for state in State::ALL {
            assert_eq!(serde_json::json!(state), state.name());
        }
    }
}
