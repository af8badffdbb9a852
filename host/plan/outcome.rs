//! What came of an execution, judged by what the host saw rather than what the plugin says.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Event;
use crate::error::Fault;
use crate::text::count;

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

/// The host's record of an execution's effects.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub effects: Vec<Delivery>,
    /// Whether the plugin has read from the target since its last effect.
    pub read_back: bool,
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
    pub fn new(effects: usize) -> Self {
        Self { effects: vec![Delivery::Unsent; effects], read_back: false }
    }

    /// Weighs the plugin's claim against what was sent.
    pub fn judge(self, claim: Result<Value, Fault>) -> Judgement {
        let sent = self.effects.iter().filter(|&&delivery| delivery != Delivery::Unsent).count();
        let lost = self.effects.contains(&Delivery::Unanswered);
        let tally = format!("{sent} of {} sent", count(self.effects.len(), "effect"));
        let (event, changed, reason) = match &claim {
            Ok(_) if sent == 0 => (Event::Fail, Some(false), "the plugin reported success but sent nothing".into()),
            Err(fault) if sent == 0 => (Event::Fail, Some(false), format!("{fault} (nothing was sent)")),
            Ok(_) if lost && !self.read_back => {
                (Event::LoseTrack, None, format!("a reply was lost, and the plugin did not check the target ({tally})"))
            }
            Ok(_) => (Event::Succeed, Some(true), tally),
            Err(fault @ (Fault::Failed(_) | Fault::Invalid(_) | Fault::Denied(_))) if !lost => {
                (Event::Fail, None, format!("{fault} ({tally})"))
            }
            Err(fault) => (Event::LoseTrack, None, format!("{fault} ({tally})")),
        };
        let output = claim.ok().filter(|_| event == Event::Succeed);
        Judgement { event, reason, outcome: Outcome { changed, effects: self.effects, output, inverse: None } }
    }
}

impl Outcome {
    /// What is known when an executor falls silent after clearing `cleared` effects for
    /// sending. Each is cleared only once the one before it was answered.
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
    use super::*;

    #[test]
    fn the_ledger_outranks_the_plugin() {
        let ok = || Ok(Value::Null);
        let failed = || Err(Fault::Failed(String::new()));
        let cases = [
            ([Unsent, Unsent], false, ok(), Event::Fail, Some(false)),
            ([Unsent, Unsent], false, Err(Fault::Broke(String::new())), Event::Fail, Some(false)),
            ([Answered, Answered], false, ok(), Event::Succeed, Some(true)),
            ([Answered, Unsent], true, failed(), Event::Fail, None),
            ([Answered, Unsent], false, Err(Fault::Broke(String::new())), Event::LoseTrack, None),
            ([Answered, Answered], false, Err(Fault::Unavailable(String::new())), Event::LoseTrack, None),
            ([Answered, Unanswered], false, ok(), Event::LoseTrack, None),
            ([Answered, Unanswered], true, ok(), Event::Succeed, Some(true)),
            ([Unanswered, Unsent], true, failed(), Event::LoseTrack, None),
        ];
        for (effects, read_back, claim, event, changed) in cases {
            let judged = Ledger { effects: effects.into(), read_back }.judge(claim);
            assert_eq!((judged.event, judged.outcome.changed), (event, changed), "{effects:?}");
        }
    }

    #[test]
    fn a_lapsed_lease_doubts_only_the_last_effect_cleared() {
        assert_eq!(Outcome::of_lapsed_lease(3, 2).effects, [Answered, Unanswered, Unsent]);
    }
}
