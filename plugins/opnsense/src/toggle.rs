//! Enabling and disabling a saved rule.

use pawl_sdk::prelude::*;

use crate::api;
use crate::lockout::Guard;
use crate::rule::Rule;

/// Enables or disables a filter rule. This only saves the edit: `apply_changes` puts it into effect.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Toggle {
    /// The rule's `uuid`.
    #[schemars(pattern(r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"))]
    uuid: String,
    /// What the rule is to be.
    enabled: bool,
    /// Go ahead even if this may cut off management of the firewall. The approver sees it.
    #[serde(default)]
    accept_lockout: bool,
}

impl Toggle {
    fn rule(&self) -> Result<Rule> {
        let missing = || format!("there is no rule `{}` that the API can change; `rules` marks legacy ones", self.uuid);
        Rule::get(&self.uuid)?.ok_or_else(|| Error::refused(missing()))
    }
}

impl WriteTool for Toggle {
    const NAME: &str = "toggle_rule";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = (Rule, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let rule = self.rule()?;
        if rule.enabled == self.enabled {
            let state = if self.enabled { "enabled" } else { "disabled" };
            let output = json!({"uuid": self.uuid, "enabled": self.enabled});
            return Ok(Preflight::no_op(format!("the rule is already saved as {state}"), output));
        }
        let lockout = Lockout::judge(Guard::new()?.check_toggle(&rule, self.enabled), self.accept_lockout)?;
        Ok(Preflight::Proceed((rule, lockout)))
    }

    fn dry_run(&self, (rule, lockout): Self::Found) -> Result<Plan> {
        let verb = if self.enabled { "Enable" } else { "Disable" };
        let state = |enabled| json!({"enabled": enabled, "rule": rule.to_string()});
        let change = Change::new(verb.to_lowercase(), format!("rule/{}", self.uuid), &rule.digest);
        // Without the 0 or 1, the API flips the rule.
        let path = format!("/api/firewall/filter/toggle_rule/{}/{}", self.uuid, u8::from(self.enabled));
        Ok(lockout
            .plan(format!("{verb} the rule: {rule}"))
            .change(change.before(state(rule.enabled)).after(state(self.enabled)))
            .effect(api::command(path))
            .note("This only saves the edit. It takes effect when anyone next applies the rules"))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        // The inverse may itself risk a lockout. It then needs `accept_lockout`, or its preview would be refused.
        let accept_lockout = Guard::new()?.check_toggle(&self.rule()?, !self.enabled).is_some();
        let sent = api::fire(run, "result", if self.enabled { "Enabled" } else { "Disabled" })?;
        sent.confirm("the rule changed", api::READ_BACK_TIMEOUT, || {
            Ok((self.rule()?.enabled == self.enabled).then_some(()))
        })?;
        let inverse = Self { uuid: self.uuid.clone(), enabled: !self.enabled, accept_lockout };
        Ok(Outcome::new(json!({"uuid": self.uuid, "enabled": self.enabled, "applied": false})).undo_with(inverse))
    }
}
