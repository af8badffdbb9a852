//! What came of an execution, judged by what the host saw rather than what the plugin says.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Event;
pub use super::ledger::Ledger;
use super::ledger::{Conclusion, Receipt, Report};
use crate::error::Fault;

/// What became of one effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Unsent,
    Answered,
    /// It may have arrived, and no reply did.
    Unanswered,
}

impl std::fmt::Display for Delivery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The call that undoes an execution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inverse {
    pub tool: String,
    pub arguments: Value,
    /// A digest of what that call would have changed just after the execution.
    pub expects: String,
}

/// The recorded result of an execution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub changed: Option<bool>,
    pub effects: Vec<Delivery>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inverse: Option<Inverse>,
}

/// An outcome, with the event that records it and the reason for it.
pub struct Judgement {
    pub event: Event,
    pub reason: String,
    pub outcome: Outcome,
}

impl Ledger {
    /// Decides the outcome from the plugin's report and what was sent.
    pub fn judge(self, report: Result<Value, Fault>) -> Judgement {
        let (conclusion, reason) = self.conclude(match &report {
            Ok(_) => Report::Success,
            Err(fault @ (Fault::Failed(_) | Fault::Invalid(_) | Fault::Denied(_))) => {
                Report::Failure(fault.to_string())
            }
            Err(fault) => Report::Uncertain(fault.to_string()),
        });
        let (event, changed) = match conclusion {
            Conclusion::Executed => (Event::Succeed, Some(true)),
            Conclusion::Unchanged => (Event::Fail, Some(false)),
            Conclusion::Failed => (Event::Fail, None),
            Conclusion::Unknown => (Event::LoseOutcome, None),
        };
        let delivery = |position| match self.sent.get(position) {
            None => Delivery::Unsent,
            Some(Receipt::Lost) => Delivery::Unanswered,
            Some(_) => Delivery::Answered,
        };
        let effects = (0..self.planned).map(delivery).collect();
        let output = report.ok().filter(|_| event == Event::Succeed);
        Judgement { event, reason, outcome: Outcome { changed, effects, output, inverse: None } }
    }
}

impl Outcome {
    /// The outcome when a lease lapses after `cleared` effects were allowed to be sent. Each is allowed only once the
    /// one before it was answered, so only the last is in doubt.
    pub fn of_lapsed_lease(effects: usize, cleared: usize) -> Self {
        let delivery = |position: usize| match position.cmp(&cleared) {
            std::cmp::Ordering::Less => Delivery::Answered,
            std::cmp::Ordering::Equal => Delivery::Unanswered,
            std::cmp::Ordering::Greater => Delivery::Unsent,
        };
        Self { changed: None, effects: (1..=effects).map(delivery).collect(), output: None, inverse: None }
    }
}

#[cfg(test)]
mod tests {
    use super::Delivery::*;
    use super::Receipt::*;
    use super::*;

    const EXECUTED: (Event, Option<bool>) = (Event::Succeed, Some(true));
    const UNCHANGED: (Event, Option<bool>) = (Event::Fail, Some(false));
    const FAILED: (Event, Option<bool>) = (Event::Fail, None);
    const UNKNOWN: (Event, Option<bool>) = (Event::LoseOutcome, None);

    /// How a plan of two effects ends if the plugin reports success, fails, cannot tell, or traps.
    fn endings(sent: &[Receipt], read_back: bool, stopped: Option<&str>) -> [(Event, Option<bool>); 4] {
        let error = |kind: fn(String) -> Fault| Err(kind(String::new()));
        [Ok(Value::Null), error(Fault::Failed), error(Fault::Unavailable), error(Fault::Broke)].map(|report| {
            let judged =
                Ledger { planned: 2, sent: sent.into(), read_back, stopped: stopped.map(Into::into) }.judge(report);
            assert!(judged.reason.contains(stopped.unwrap_or_default()), "{}", judged.reason);
            (judged.event, judged.outcome.changed)
        })
    }

    #[test]
    fn the_ledger_outranks_the_plugin() {
        let cases: [(&[_], _, _); 13] = [
            (&[], true, [UNCHANGED; 4]),
            (&[Rejected], false, [UNCHANGED; 4]),
            (&[Rejected, Rejected], true, [UNCHANGED; 4]),
            (&[Accepted, Accepted], false, [EXECUTED, FAILED, UNKNOWN, UNKNOWN]),
            (&[Accepted], false, [FAILED, FAILED, UNKNOWN, UNKNOWN]),
            (&[Accepted], true, [EXECUTED, FAILED, UNKNOWN, UNKNOWN]),
            (&[Accepted, Rejected], false, [EXECUTED, FAILED, FAILED, FAILED]),
            (&[Errored], true, [EXECUTED, FAILED, FAILED, FAILED]),
            (&[Errored, Accepted], false, [EXECUTED, FAILED, UNKNOWN, UNKNOWN]),
            (&[Accepted, Lost], false, [UNKNOWN; 4]),
            (&[Accepted, Lost], true, [EXECUTED, UNKNOWN, UNKNOWN, UNKNOWN]),
            (&[Accepted, Ambiguous], false, [UNKNOWN; 4]),
            (&[Ambiguous, Rejected], true, [EXECUTED, UNKNOWN, UNKNOWN, UNKNOWN]),
        ];
        for (sent, read_back, expected) in cases {
            assert_eq!(endings(sent, read_back, None), expected, "{sent:?}, {read_back}");
        }
    }

    #[test]
    fn a_plan_that_the_host_stopped_gives_the_hosts_cause() {
        let cases: [(&[_], _); 4] =
            [(&[], UNCHANGED), (&[Rejected], UNCHANGED), (&[Accepted], FAILED), (&[Lost], UNKNOWN)];
        for (sent, expected) in cases {
            assert_eq!(endings(sent, true, Some("read-only mode is on")), [expected; 4], "{sent:?}");
        }
    }

    #[test]
    fn only_a_json_rpc_call_that_ran_no_method_is_rejected() {
        let of = |code: i64| Receipt::of_rpc_error(&format!(r#"{{"code": {code}}}"#));
        assert_eq!([-32700, -32600, -32601].map(of), [Rejected; 3]);
        assert_eq!([-32602, -32603, -32001].map(of), [Errored; 3]);
    }

    #[test]
    fn a_lapsed_lease_doubts_only_the_last_effect_cleared() {
        assert_eq!(Outcome::of_lapsed_lease(3, 2).effects, [Answered, Unanswered, Unsent]);
    }
}
