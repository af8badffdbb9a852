//! Loading the saved configuration. This loads every user's saved edits, so a plan shows them all, and goes
//! stale if they change.

use std::collections::BTreeSet;
use std::rc::Rc;

use pawl_sdk::prelude::*;

use crate::alias::Alias;
use crate::api;
use crate::lockout::{Guard, Tables};
use crate::rule::Rule;
use crate::ruleset::{self, Pending};
use crate::system::Times;

/// How many lines of each list a plan shows. Its fingerprint covers the rest too.
const SHOWN: usize = 50;

pub type Apply = Load<false>;
pub type Reconfigure = Load<true>;

#[derive(Deserialize, JsonSchema)]
#[schemars(description = Self::DESCRIPTION)]
pub struct Load<const ALIASES: bool> {
    /// Go ahead even if this may cut off management of the firewall. The approver sees it.
    #[serde(default)]
    accept_lockout: bool,
}

pub struct Saved {
    /// When the configuration was last saved. This detects edits to what is loaded but not read here, such as NAT.
    last_saved: String,
    rules: Vec<Rule>,
    aliases: Vec<Rc<Alias>>,
}

impl Saved {
    fn read() -> Result<Self> {
        // The time comes first, so that an edit made during the reading makes the plan stale.
        Ok(Self {
            last_saved: Times::read()?.last_saved,
            rules: ruleset::saved()?,
            aliases: Alias::all()?.into_iter().map(Rc::new).collect(),
        })
    }

    fn digest(&self) -> String {
        let rules: Vec<_> = self.rules.iter().map(|rule| (rule.enabled, &rule.digest)).collect();
        let aliases: Vec<&Alias> = self.aliases.iter().map(Rc::as_ref).collect();
        api::digest(&json!([self.last_saved, rules, aliases]))
    }

    fn alias_edits(&self) -> Result<Vec<String>> {
        Tables::of(&self.aliases).unloaded_edits(&self.aliases)
    }
}

impl<const ALIASES: bool> Load<ALIASES> {
    const DESCRIPTION: &str = if ALIASES {
        "Loads the saved aliases and filter rules, with every edit that anyone has saved. The plan shows them."
    } else {
        "Puts the saved filter rules into effect, with every edit that anyone has saved. The plan shows them."
    };

    /// The differences between saved and live that this write should remove.
    fn outstanding(saved: &Saved) -> Result<BTreeSet<String>> {
        let mut outstanding = Pending::read(&saved.rules)?.uuids();
        if ALIASES {
            outstanding.extend(saved.alias_edits()?);
        }
        Ok(outstanding)
    }
}

fn shown(lines: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    words::few(lines, SHOWN)
}

impl<const ALIASES: bool> WriteTool for Load<ALIASES> {
    const NAME: &str = if ALIASES { "reconfigure" } else { "apply_changes" };
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    const DEADLINE: Option<Duration> = Some(Duration::from_secs(300));
    type Found = (Saved, Lockout);
    type Output = Value;

    // Never a no-op: an edit to a rule that is already loaded cannot be seen.
    fn preflight(&self) -> Result<Preflight<Self>> {
        let saved = Saved::read()?;
        let tables = Tables::of(&saved.aliases);
        let guard = Guard::with(if ALIASES { tables.reloading() } else { tables })?;
        let lockout = Lockout::judge(guard.check_load(&saved.rules), self.accept_lockout)?;
        Ok(Preflight::Proceed((saved, lockout)))
    }

    fn dry_run(&self, (saved, lockout): Self::Found) -> Result<Plan> {
        let (Pending { load, unload }, alias_edits) = (Pending::read(&saved.rules)?, saved.alias_edits()?);
        let (action, what, path) = if ALIASES {
            ("reconfigure", "aliases and rules", "/api/firewall/alias/reconfigure")
        } else {
            ("apply", "rules", "/api/firewall/filter/apply")
        };
        let summary = format!(
            "Load everyone's saved {what} (rules coming in: {}, going out: {}; alias entries that differ: {})",
            load.len(),
            unload.len(),
            alias_edits.len()
        );
        let before = json!({
            "last_saved": saved.last_saved,
            "rules_coming_in": shown(load.values()),
            "rules_going_out": shown(unload.values()),
            "alias_edits": shown(alias_edits),
        });
        let after = json!({"rules": shown(saved.rules.iter().filter(|rule| rule.enabled && !rule.automatic))});
        let plan = lockout
            .plan(summary)
            .change(Change::new(action, "filter", saved.digest()).before(before).after(after))
            .effect(api::command(path))
            .note("OPNsense does not tell which loaded rules were edited, so check the rules as they will be")
            .note("Saved NAT rules are loaded too, and are neither shown nor checked");
        Ok(if ALIASES { plan } else { plan.note("Some releases leave alias edits for `reconfigure` to load") })
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let saved = Saved::read()?;
        if saved.digest() != run.change()?.fingerprint {
            return Err(Error::failed("someone has just saved another edit; plan again"));
        }
        let before = Self::outstanding(&saved)?;
        let sent = api::fire(run, "status", if ALIASES { "ok" } else { "OK" })?;
        let sent = if before.is_empty() { sent.acknowledged()? } else { sent };
        // pf loads all or nothing, but OPNsense leaves out a rule whose interface is down.
        let mut left = BTreeSet::new();
        sent.confirm("any of the saved edits loaded", api::READ_BACK_TIMEOUT, || {
            left = Self::outstanding(&saved)?;
            Ok((left.is_empty() || !before.is_subset(&left)).then_some(()))
        })?;
        Ok(Outcome::new(json!({"loaded": true, "left_out": shown(left)})))
    }
}
