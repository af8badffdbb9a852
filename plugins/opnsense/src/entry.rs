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

/// Where an address stands in an alias.
pub struct Standing {
    alias: Alias,
    /// The saved entry, as it is spelt there.
    saved: Option<String>,
    live: bool,
}

impl Standing {
    fn is_settled(&self) -> bool {
        self.alias.is_table_only() || self.saved.is_some() == self.live
    }
}

impl<const ADDS: bool> Edit<ADDS> {
    const DESCRIPTION: &str = if ADDS {
        "Adds an address or network to a host, network or external alias. It takes effect at once."
    } else {
        "Removes an address or network from a host, network or external alias. It takes effect at once."
    };

    fn standing(&self) -> Result<Standing> {
        let alias = Alias::named(&self.alias)?;
        let is_it = |entry: &str| address::parse(entry) == Some(self.address.0);
        let saved = alias.entries().find(|entry| is_it(entry)).map(Into::into);
        let live = alias::table(&alias.name, &self.address.to_string())?.iter().any(|entry| is_it(entry));
        Ok(Standing { alias, saved, live })
    }

    fn fits(&self, alias: &Alias) -> bool {
        alias.kind != "host" || self.address.is_host()
    }

    fn check(&self, standing: &Standing) -> Result<()> {
        let (Alias { name, kind, enabled, .. }, address) = (&standing.alias, self.address);
        let problem = if !matches!(kind.as_str(), "host" | "network" | "external") {
            format!("`{name}` is a {kind} alias; only host, network and external ones keep such an edit")
        } else if !enabled {
            format!("`{name}` is disabled; enable it first")
        } else if ADDS && !self.fits(&standing.alias) {
            format!("`{name}` is a host alias, which cannot hold the network {address}")
        } else if standing.is_settled() {
            return Ok(());
        } else if standing.live {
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

    fn again<const OTHER: bool>(&self, accept_lockout: bool) -> Edit<OTHER> {
        Edit { alias: self.alias.clone(), address: self.address, accept_lockout }
    }
}

impl<const ADDS: bool> WriteTool for Edit<ADDS> {
    const NAME: &str = if ADDS { "add_alias_entry" } else { "remove_alias_entry" };
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = (Standing, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let standing = self.standing()?;
        self.check(&standing)?;
        if standing.live == ADDS {
            let message = format!("`{}` {} {}", self.alias.0, if ADDS { "has" } else { "has no entry" }, self.address);
            return Ok(Preflight::no_op(message, self.output(false)));
        }
        let danger = Guard::new()?.editing(&self.alias.0, self.address.0, ADDS);
        Ok(Preflight::Proceed((standing, Lockout::judge(danger, self.accept_lockout)?)))
    }

    fn dry_run(&self, (Standing { alias, saved, .. }, lockout): Self::Found) -> Result<Plan> {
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
        let done = || Ok(Some(self.standing()?).filter(|now| now.live == ADDS && now.is_settled()));
        api::fire(run, "status", "done")?.confirm("the alias changed", api::SETTLING, done)?;
        // Undoing may itself look like a lockout, and must then say so to be planned at all.
        let risky = Guard::new().is_ok_and(|guard| guard.editing(&self.alias.0, self.address.0, !ADDS).is_some());
        let outcome = Outcome::new(self.output(true));
        Ok(if ADDS {
            outcome.undo_with::<Remove>(self.again(risky))
        } else {
            outcome.undo_with::<Add>(self.again(risky))
        })
    }
}
