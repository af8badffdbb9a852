//! Adding an address to an alias, and removing one. Each is the other's inverse.

use std::collections::BTreeSet;

use pawl_sdk::prelude::*;

use crate::address::{self, Address};
use crate::alias::{self, Alias, Name};
use crate::api;
use crate::lockout::Guard;

pub type Add = Edit<true>;
pub type Remove = Edit<false>;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = Self::DESCRIPTION)]
pub struct Edit<const ADDS: bool> {
    alias: Name,
    address: Address,
    /// Go ahead even if this may cut off management of the firewall. The approver sees it.
    #[serde(default)]
    accept_lockout: bool,
}

/// Whether an address is in an alias's saved entries and in its live table.
pub struct Membership {
    alias: Alias,
    /// The saved entry, exactly as it is written there.
    saved: Option<String>,
    live: bool,
}

impl Membership {
    fn is_consistent(&self) -> bool {
        self.alias.is_table_only() || self.saved.is_some() == self.live
    }
}

impl<const ADDS: bool> Edit<ADDS> {
    const DESCRIPTION: &str = if ADDS {
        "Adds an address or network to a host, network or external alias. It takes effect at once."
    } else {
        "Removes an address or network from a host, network or external alias. It takes effect at once."
    };

    fn membership(&self) -> Result<Membership> {
        let alias = Alias::named(&self.alias)?;
        let is_it = |entry: &str| address::parse(entry) == Some(self.address.0);
        let saved = alias.entries().find(|entry| is_it(entry)).map(Into::into);
        let live = alias::table(&alias.name, &self.address.to_string())?.iter().any(|entry| is_it(entry));
        Ok(Membership { alias, saved, live })
    }

    fn fits(&self, alias: &Alias) -> bool {
        alias.kind != "host" || self.address.is_host()
    }

    fn check(&self, membership: &Membership) -> Result<()> {
        let (Alias { name, kind, enabled, .. }, address) = (&membership.alias, self.address);
        let problem = if !matches!(kind.as_str(), "host" | "network" | "external") {
            format!("`{name}` is a {kind} alias; only host, network and external ones keep such an edit")
        } else if !enabled {
            format!("`{name}` is disabled; enable it first")
        } else if ADDS && !self.fits(&membership.alias) {
            format!("`{name}` is a host alias, which cannot hold the network {address}")
        } else if membership.is_consistent() {
            return Ok(());
        } else if membership.live {
            format!(
                "{address} is live in `{name}` but not saved there, so it comes from a host name, a range or a nested \
                 alias, or its removal awaits `reconfigure`"
            )
        } else {
            format!("{address} is saved in `{name}` but not live; run `reconfigure` first")
        };
        Err(Error::refused(problem))
    }

    fn output(&self, changed: bool) -> Value {
        json!({(if ADDS { "added" } else { "removed" }): changed, "alias": self.alias, "address": self.address})
    }

    fn inverse<const OTHER: bool>(&self, accept_lockout: bool) -> Edit<OTHER> {
        Edit { alias: self.alias.clone(), address: self.address, accept_lockout }
    }
}

impl<const ADDS: bool> WriteTool for Edit<ADDS> {
    const NAME: &str = if ADDS { "add_alias_entry" } else { "remove_alias_entry" };
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = (Membership, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let membership = self.membership()?;
        self.check(&membership)?;
        if membership.live == ADDS {
            let message = format!("`{}` {} {}", self.alias.0, if ADDS { "has" } else { "has no entry" }, self.address);
            return Ok(Preflight::no_op(message, self.output(false)));
        }
        let danger = Guard::new()?.check_alias_edit(&self.alias.0, self.address.0, ADDS);
        Ok(Preflight::Proceed((membership, Lockout::judge(danger, self.accept_lockout)?)))
    }

    fn dry_run(&self, (Membership { alias, saved, .. }, lockout): Self::Found) -> Result<Plan> {
        let (name, address) = (&alias.name, self.address);
        let (action, endpoint, summary) = if ADDS {
            ("add", "add", format!("Add {address} to the alias {name}"))
        } else {
            ("remove", "delete", format!("Remove {address} from the alias {name}"))
        };
        let others: BTreeSet<_> = alias.entries().filter(|&entry| Some(entry) != saved.as_deref()).collect();
        let others = json!({"count": others.len(), "digest": api::digest(&json!(others))});
        let state = |present| json!({"type": alias.kind, "address": address, "present": present, "others": others});
        // The API removes a saved entry only by its exact spelling.
        let body = json!({"address": saved.unwrap_or_else(|| address.into())});
        let lifetime = if alias.is_table_only() { "is not saved" } else { "is saved" };
        let plan = if self.fits(&alias) {
            lockout.plan(summary)
        } else {
            lockout.plan(format!("{summary}; this cannot be undone, as a host alias takes no network")).irreversible()
        };
        Ok(plan
            .change(Change::new(action, format!("alias/{name}"), &alias.uuid).before(state(!ADDS)).after(state(ADDS)))
            .effect(http::post(format!("/api/firewall/alias_util/{endpoint}/{name}")).body(body))
            .note(format!("The edit takes effect at once, and {lifetime}")))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let done = || Ok(Some(self.membership()?).filter(|now| now.live == ADDS && now.is_consistent()));
        api::fire(run, "status", "done")?.confirm("the alias changed", api::READ_BACK_TIMEOUT, done)?;
        // The inverse may itself risk a lockout. It then needs `accept_lockout`, or its preview would be refused.
        let risky =
            Guard::new().is_ok_and(|guard| guard.check_alias_edit(&self.alias.0, self.address.0, !ADDS).is_some());
        let outcome = Outcome::new(self.output(true));
        Ok(if ADDS {
            outcome.undo_with::<Remove>(self.inverse(risky))
        } else {
            outcome.undo_with::<Add>(self.inverse(risky))
        })
    }
}
