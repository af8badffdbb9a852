//! Answering a call whose token is spent. It gets the recorded outcome even if the mode, the policy or the plugin has
//! changed since, because a refusal would wrongly imply that nothing was changed.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::secret_key::SecretKey;
use super::{Answer, Call, Gate};
use crate::backend::{Secrets, marker};
use crate::catalog::LoadedConfig;
use crate::catalog::{TOKEN, UNDO};
use crate::json;
use crate::plan::{Plan, Proposal};

impl Gate {
    /// The outcome, if the plan has run and this call repeats the one that made it.
    pub(super) async fn replay(
        &self,
        loaded: &LoadedConfig,
        call: &Call,
        plan: &Plan,
        deadline: Instant,
    ) -> Option<Answer> {
        if !plan.state().has_run() || !repeats(loaded, call, &plan.proposal)? {
            return None;
        }
        if plan.state().is_open() && !call.resumed {
            return Some(self.answer_after_waiting(plan, deadline, &call.abandoned).await);
        }
        Some(self.answer_about_other(plan))
    }

    /// The answer to a call that did not itself execute the plan.
    pub(super) fn answer_about_other(&self, plan: &Plan) -> Answer {
        Answer { replayed: plan.state().has_run() && !plan.state().is_open(), ..self.answer(plan) }
    }
}

/// Compares with what was stored, and not through the tool's schema, which may have changed or gone.
fn repeats(loaded: &LoadedConfig, call: &Call, proposal: &Proposal) -> Option<bool> {
    let mut sent = json::parse(&call.arguments).ok().filter(|_| call.caller.id == proposal.caller_id)?;
    json::drop_zero_fractions(&mut sent);
    let fields = sent.as_object_mut()?;
    fields.remove(TOKEN);
    if let Some(undone) = &proposal.undoes {
        return Some(call.tool == UNDO && sent == json!({ "plan_id": undone }));
    }
    // The call that made the plan may have needed a lenient reading, which only its tool can give.
    let reread = loaded.catalog.tools.get(&call.tool).and_then(|tool| tool.parse(&call.arguments).ok());
    let mut secrets = Secrets::default();
    for (name, value) in fields {
        if let Value::String(secret) = value
            && proposal.arguments[name] == marker(name)
        {
            secrets.0.insert(name.clone(), std::mem::take(secret));
            *value = marker(name);
        }
    }
    let is_same = sent == proposal.arguments || reread.is_some_and(|it| it.shown == proposal.arguments);
    // Secrets can be compared only under the key that they were hashed with.
    let secrets_differ = proposal.secrets.as_ref().is_some_and(|stored| {
        let key = SecretKey::read(&loaded.config.home).ok().flatten().filter(|key| key.fingerprint == stored.key);
        key.is_some_and(|key| key.tag(&proposal.call, &secrets) != *stored)
    });
    Some(call.tool == proposal.tool && is_same && !secrets_differ)
}
