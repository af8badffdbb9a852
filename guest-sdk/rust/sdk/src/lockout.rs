//! Writes that may cut off access to their own target.

use crate::{Error, Plan, Result, Risk};

/// A danger of self-lockout that the caller has accepted, if there is one.
#[derive(Clone, Debug)]
#[must_use = "the approver must see an accepted danger"]
pub struct Lockout(Option<String>);

impl Lockout {
    /// Refuses a danger unless the tool's `accept_lockout` argument is set.
    pub fn judge(danger: Option<String>, accept_lockout: bool) -> Result<Self> {
        match danger {
            Some(danger) if !accept_lockout => Err(Error::refused(format!(
                "self-lockout: {danger}. If there is another way in, pass `accept_lockout: true`"
            ))),
            danger => Ok(Self(danger)),
        }
    }

    /// Starts a plan. An accepted danger makes it high-risk, and is shown to the approver.
    pub fn plan(self, summary: String) -> Plan {
        match self.0 {
            Some(danger) => Plan::new(format!("ACCEPTS SELF-LOCKOUT: {summary}"))
                .risk(Risk::High)
                .note(format!("Self-lockout: {danger}")),
            None => Plan::new(summary),
        }
    }
}
