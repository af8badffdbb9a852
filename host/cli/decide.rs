//! `pawl approvals`, `pawl approve` and `pawl deny`.

use serde_json::json;

use super::render;
use super::shell::Shell;
use crate::error::{Error, Result};
use crate::gate::{Admin, Decision, Dossier, Verdict};
use crate::plan::State;
use crate::policy::Principal;

#[derive(clap::Args)]
pub struct Decide {
    /// The plans, as `pawl approvals` lists them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Why. Approving a high-risk or irreversible plan needs one
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn list(shell: &Shell) -> Result<()> {
    let inbox = shell.admin()?.inbox().await?;
    let shown: Vec<_> = inbox.iter().filter(|_| !shell.json).map(render::dossier).collect();
    let hint = if inbox.is_empty() {
        "No plan awaits a decision."
    } else {
        "\n\nDecide with `pawl approve ID` or `pawl deny ID`."
    };
    shell.report(&inbox, shown.join("\n\n") + hint);
    Ok(())
}

impl Decide {
    pub async fn run(self, shell: &Shell, verdict: Verdict) -> Result<()> {
        let admin = shell.admin()?;
        let by = shell.sign_in(&admin).await?;
        let mut results = Vec::new();
        for id in &self.ids {
            let decided = async {
                let dossier = admin.dossier(id).await?;
                shell.say(render::dossier(&dossier));
                let asks =
                    shell.is_interactive() && (verdict, dossier.status) == (Verdict::Approve, State::AwaitingApproval);
                if asks && !shell.agrees("Approve this plan?").await? {
                    return Err(Error::new(format!("plan `{id}` was left undecided")));
                }
                decide(shell, &admin, &by, &dossier, verdict, self.reason.clone()).await
            };
            results.push(match decided.await {
                Ok(status) => json!({ "id": id, "status": status }),
                Err(error) => {
                    shell.complain(&error);
                    json!({ "id": id, "error": error.message, "help": error.help })
                }
            });
        }
        if shell.json {
            shell.report(results, "");
        }
        Ok(())
    }
}

/// Decides the plan that a person has been shown, asking them for a reason if it needs one.
pub async fn decide(
    shell: &Shell,
    admin: &Admin,
    by: &Principal,
    shown: &Dossier,
    verdict: Verdict,
    mut reason: Option<String>,
) -> Result<State> {
    let needs_reason = shown.needs_reason && (verdict, shown.status) == (Verdict::Approve, State::AwaitingApproval);
    while needs_reason && reason.as_ref().is_none_or(String::is_empty) && shell.is_interactive() {
        reason = Some(shell.ask("Reason:").await?);
    }
    let decision = Decision { plan: shown.plan.id.clone(), digest: Some(shown.plan.digest.clone()), verdict, reason };
    let Dossier { status, approval, .. } = admin.decide(by, decision).await?;
    shell.say(match status {
        State::Approved => "Approved. Its caller can now run it.".into(),
        State::Denied => "Denied.".into(),
        _ => format!("Recorded. It has {} of {} approvals.", approval.given, approval.needed),
    });
    Ok(status)
}
