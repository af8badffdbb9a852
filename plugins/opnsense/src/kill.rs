//! Killing states one id at a time.
//!
//! The API's own `kill_states` strips `/` and `:` from its filter, and so kills different states from those that a
//! query with the same filter lists.

use std::collections::BTreeSet;

use pawl_sdk::prelude::*;

use crate::address::{self, Address};
use crate::api;
use crate::lockout::Guard;
use crate::state::{Id, State};
use crate::system::Times;

/// The most states that a plan lists and kills.
const MAX_STATES: usize = 200;

/// Kills tracked connections: exactly those that the plan shows. Give either `address` or `ids`.
///
/// A plan by `address` goes stale when a matching state comes or goes. For a busy host, take `ids` from `states`.
#[derive(Deserialize, JsonSchema)]
pub struct Kill {
    /// Kill the states whose source, destination or NAT address is this address, or in this network.
    address: Option<Address>,
    /// With `address`: only states with this port at either end.
    port: Option<u16>,
    /// Kill the states of these ids. Some may end by themselves in the meantime.
    #[serde(default)]
    #[schemars(length(max = 50))]
    ids: BTreeSet<Id>,
    /// Go ahead even if this may cut off management of the firewall. The approver sees it.
    #[serde(default)]
    accept_lockout: bool,
}

impl Kill {
    /// The live states that the arguments select, by id.
    fn selected(&self) -> Result<Vec<State>> {
        let mut states = Vec::new();
        match self.address {
            Some(address) if self.ids.is_empty() => {
                // The query also matches on the gateway, which would be every state routed through it.
                let anywhere = address::everything_like(address.0);
                states = State::search(&address.to_string())?;
                states.retain(|state| state.involves(&address.0, None) && state.involves(&anywhere, self.port));
            }
            None if !self.ids.is_empty() && self.port.is_none() => {
                for id in &self.ids {
                    states.extend(State::search(&id.0)?.into_iter().filter(|state| state.id == *id));
                }
            }
            _ => return Err(Error::invalid("give either `address`, perhaps with `port`, or `ids`")),
        }
        states.sort_by(|one, other| one.id.cmp(&other.id));
        states.dedup_by(|one, other| one.id == other.id);
        Ok(states)
    }
}

impl WriteTool for Kill {
    const NAME: &str = "kill_states";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    const DEADLINE: Option<Duration> = Some(Duration::from_secs(300));
    type Found = (Vec<State>, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let states = self.selected()?;
        if states.is_empty() {
            return Ok(Preflight::no_op("no live state matches", json!({"killed": 0})));
        }
        if states.len() > MAX_STATES {
            return Err(Error::refused(format!(
                "{} states match, and a plan kills at most {MAX_STATES}; narrow `address`, or give `port` or `ids`",
                states.len()
            )));
        }
        let lockout = Lockout::judge(Guard::new()?.check_kill(&states), self.accept_lockout)?;
        Ok(Preflight::Proceed((states, lockout)))
    }

    fn dry_run(&self, (states, lockout): Self::Found) -> Result<Plan> {
        let described = states.iter().map(State::to_string);
        // Ids that the caller gave stay in the plan even if their states end, so that the plan does not go stale.
        let (plan, ids, before) = if let Some(address) = self.address {
            let ids: Vec<_> = states.iter().map(|state| &state.id).collect();
            let port = self.port.map(|port| format!(" on port {port}")).unwrap_or_default();
            let plan = lockout.plan(format!("Kill the states of {address}{port} ({} in all)", ids.len()));
            let before = json!({"ids": ids, "states": described.collect::<Vec<_>>()});
            (plan, ids, before)
        } else {
            let plan = lockout.plan(format!("Kill states by id ({} in all)", self.ids.len()));
            (described.fold(plan, Plan::note), self.ids.iter().collect(), json!({"ids": self.ids}))
        };
        // Ids are reused after a reboot, so the boot time is the fingerprint.
        let plan = plan.change(Change::new("kill", "states", Times::read()?.booted).before(before));
        let kills = ids.iter().map(|Id(id)| api::command(format!("/api/diagnostics/firewall/del_state/{id}")));
        Ok(kills.fold(plan, Plan::effect))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let before = run.change()?.before.clone().unwrap_or_default();
        let ids = BTreeSet::<Id>::deserialize(&before["ids"])?;
        let mut sent = Sent::Acknowledged;
        while run.remaining() > 0 && matches!(sent, Sent::Acknowledged) {
            // The reply is whatever pfctl printed, so only reading back can tell.
            match run.fire_http() {
                Ok(response) => response.success()?,
                Err(error) => sent = Sent::of(Err(error))?,
            }
        }
        let gone = || Ok(self.selected()?.iter().all(|state| !ids.contains(&state.id)).then_some(()));
        sent.confirm("every state gone", api::READ_BACK_TIMEOUT, gone)?;
        Ok(Outcome::new(json!({"killed": ids.len()})))
    }
}
