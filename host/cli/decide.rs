//! `pawl approvals`, `pawl approve` and `pawl deny`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;

use super::desk::Desk;
use super::render;
use super::shell::Shell;
use crate::desk::Errand;
use crate::error::{Error, ErrorKind, Result};
use crate::gate::{Decision, Dossier, Verdict};
use crate::plan::State;
use crate::store::Access;
use crate::store::{AuditFilter, Entry, Head};
use crate::text::{count, inert};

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
    let desk = Desk::open(shell, Access::Read)?;
    super::unknown::warn(&desk).await?;
    let inbox: Vec<Dossier> = desk.run(Errand::Inbox).await?;
    let shown: Vec<_> = inbox.iter().filter(|_| !shell.json).map(render::dossier).collect();
    let hint = if inbox.is_empty() {
        "No plan awaits a decision."
    } else {
        "\n\nDecide with `pawl approve ID` or `pawl deny ID`."
    };
    shell.report(&inbox, shown.join("\n\n") + hint);
    Ok(())
}

#[derive(clap::Subcommand)]
pub enum Watch {
    /// Show each request as it comes, and what becomes of it. With --json, one plan a line
    Watch,
}

pub async fn watch(shell: &Shell) -> Result<()> {
    let (desk, mut open) = (Desk::open(shell, Access::Read)?, BTreeMap::new());
    desk.require_live()?;
    let Head { mut seq, .. } = desk.run(Errand::Head).await?;
    super::unknown::warn(&desk).await?;
    shell.say("Watching for requests. Decide with `pawl approve ID` or `pawl deny ID`; Ctrl-C stops.");
    while shell.is_read() {
        match look(shell, &desk, &mut seq, &mut open).await {
            // A server that is restarting will be back.
            Err(error) if error.kind == ErrorKind::Store => {
                tracing::warn!("{}", inert(&error.message));
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            looked => looked?,
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

/// Shows what has changed since record `seq` and since `open`, which holds each followed plan's state and count of approvals.
async fn look(
    shell: &Shell,
    desk: &Desk<'_>,
    seq: &mut i64,
    open: &mut BTreeMap<String, (State, usize)>,
) -> Result<()> {
    // A request can come and go between two looks at the inbox.
    let filter = AuditFilter { kind: Some("requested".into()), ..AuditFilter::default() };
    let requests: Vec<Entry> = desk.run(Errand::Records { after: *seq, filter }).await?;
    let mut plans: Vec<Dossier> = desk.run(Errand::Inbox).await?;
    let awaiting: BTreeSet<_> = plans.iter().map(|dossier| dossier.plan.id.clone()).collect();
    let new = requests.iter().filter_map(|entry| entry.record.plan.as_ref()).filter(|id| !open.contains_key(*id));
    for id in open.keys().chain(new).filter(|id| !awaiting.contains(*id)) {
        plans.push(desk.run(Errand::Plan { id: id.clone() }).await?);
    }
    *seq = requests.last().map_or(*seq, |entry| entry.seq);
    for dossier in plans {
        let (id, now) = (&dossier.plan.id, (dossier.status, dossier.approval.given));
        match open.insert(id.clone(), now) {
            None => shell.report(&dossier, format!("\n{}", render::dossier(&dossier))),
            Some(before) if before == now => {}
            Some(_) => {
                shell.report(&dossier, format!("Plan {}: {}, with {}", inert(id), now.0, count(now.1, "approval")))
            }
        }
        if !dossier.status.is_open() {
            open.remove(id);
        }
    }
    Ok(())
}

impl Decide {
    pub async fn run(self, shell: &Shell, verdict: Verdict) -> Result<()> {
        let desk = Desk::open(shell, Access::Write)?;
        desk.token().await?;
        let mut results = Vec::new();
        for id in &self.ids {
            let decided = async {
                let dossier: Dossier = desk.run(Errand::Plan { id: id.clone() }).await?;
                shell.say(render::dossier(&dossier));
                let asks =
                    shell.is_interactive() && (verdict, dossier.status) == (Verdict::Approve, State::AwaitingApproval);
                if asks && !shell.agrees("Approve this plan?").await? {
                    return Err(Error::new(format!("plan `{id}` was left undecided")));
                }
                decide(shell, &desk, &dossier, verdict, self.reason.clone()).await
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
    desk: &Desk<'_>,
    shown: &Dossier,
    verdict: Verdict,
    mut reason: Option<String>,
) -> Result<State> {
    let needs_reason = shown.needs_reason && (verdict, shown.status) == (Verdict::Approve, State::AwaitingApproval);
    while needs_reason && reason.as_ref().is_none_or(String::is_empty) && shell.is_interactive() {
        reason = Some(shell.ask("Reason:").await?);
    }
    let decision = Decision { plan: shown.plan.id.clone(), digest: Some(shown.plan.digest.clone()), verdict, reason };
    let Dossier { status, approval, .. } = desk.run(Errand::Decide { decision }).await?;
    shell.say(match status {
        State::Approved => "Approved. Its caller can now run it.".into(),
        State::Denied => "Denied.".into(),
        _ => format!("Recorded. It has {} of {} approvals.", approval.given, approval.needed),
    });
    Ok(status)
}
