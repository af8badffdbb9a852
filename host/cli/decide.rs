//! `pawl approvals`, `pawl approve` and `pawl deny`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;

use super::admin_client::AdminClient;
use super::render;
use super::shell::Shell;
use crate::admin::AdminRequest;
use crate::error::{Error, ErrorKind, Result};
use crate::gate::{Decision, PlanDetails, Verdict};
use crate::plan::State;
use crate::store::Access;
use crate::store::{AuditFilter, Entry, Head, short_plan_id};
use crate::text::{count, escape};

const EMPTY_INBOX: &str = "No plan awaits a decision.";

#[derive(clap::Args)]
pub struct Decide {
    /// The plans, as `pawl approvals` lists them. The start of an id will do, with or without its leading zeros
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Why. Approving a high-risk or irreversible plan needs one
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn list(shell: &Shell) -> Result<()> {
    let client = AdminClient::open(shell, Access::Read)?;
    super::unknown::warn(&client).await?;
    let inbox: Vec<PlanDetails> = client.run(AdminRequest::Inbox).await?;
    let shown: Vec<_> = inbox.iter().filter(|_| !shell.json).map(render::plan).collect();
    let hint = inbox.first().map_or(EMPTY_INBOX.into(), |first| {
        let id = escape(short_plan_id(&first.plan.id));
        format!("\n\nGo through them with `pawl approve`, or name one: `pawl approve {id}`, `pawl deny {id}`.")
    });
    shell.report(&inbox, shown.join("\n\n") + &hint);
    Ok(())
}

#[derive(clap::Subcommand)]
pub enum Watch {
    /// Show each request as it comes, and what becomes of it. With --json, one plan a line
    Watch,
}

pub async fn watch(shell: &Shell) -> Result<()> {
    let (client, mut open) = (AdminClient::open(shell, Access::Read)?, BTreeMap::new());
    client.require_live()?;
    let Head { mut seq, .. } = client.run(AdminRequest::Head).await?;
    super::unknown::warn(&client).await?;
    shell.say("Watching for requests. Decide with `pawl approve ID` or `pawl deny ID`; Ctrl-C stops.");
    while shell.has_reader() {
        match print_changes(shell, &client, &mut seq, &mut open).await {
            // The server may be restarting, so keep polling.
            Err(error) if error.kind == ErrorKind::Store => {
                tracing::warn!("{}", escape(&error.message));
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            looked => looked?,
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

/// Prints what has changed since record `seq`. `open` holds each followed plan's last state and count of approvals.
async fn print_changes(
    shell: &Shell,
    client: &AdminClient<'_>,
    seq: &mut i64,
    open: &mut BTreeMap<String, (State, usize)>,
) -> Result<()> {
    // A request can open and end between two polls of the inbox, so the audit log is read too.
    let filter = AuditFilter { kind: Some("requested".into()), ..AuditFilter::default() };
    let requests: Vec<Entry> = client.run(AdminRequest::Records { after: *seq, filter }).await?;
    let mut plans: Vec<PlanDetails> = client.run(AdminRequest::Inbox).await?;
    let awaiting: BTreeSet<_> = plans.iter().map(|details| details.plan.id.clone()).collect();
    let new = requests.iter().filter_map(|entry| entry.record.plan.as_ref()).filter(|id| !open.contains_key(*id));
    for id in open.keys().chain(new).filter(|id| !awaiting.contains(*id)) {
        plans.push(client.run(AdminRequest::Plan { id: id.clone() }).await?);
    }
    *seq = requests.last().map_or(*seq, |entry| entry.seq);
    for details in plans {
        let (id, now) = (&details.plan.id, (details.status, details.approval.given));
        match open.insert(id.clone(), now) {
            None => shell.report(&details, format!("\n{}", render::plan(&details))),
            Some(before) if before == now => {}
            Some(_) => {
                shell.report(&details, format!("Plan {}: {}, with {}", escape(id), now.0, count(now.1, "approval")))
            }
        }
        if !details.status.is_open() {
            open.remove(id);
        }
    }
    Ok(())
}

/// What a person does with a plan in the inbox.
#[derive(Clone, Copy)]
enum Choice {
    Decide(Verdict),
    Leave,
    Quit,
}

impl Decide {
    pub async fn run(self, shell: &Shell, verdict: Verdict) -> Result<()> {
        let client = AdminClient::open(shell, Access::Write)?;
        if self.ids.is_empty() {
            return self.walk_inbox(shell, &client).await;
        } else if !shell.is_interactive() {
            // A person sees a plan before any question. A script gets one error for a bad token, not one for each plan.
            client.token().await?;
        }
        let mut results = Vec::new();
        for typed in &self.ids {
            let decided = async {
                let id = client.plan_id(typed).await?;
                let details: PlanDetails = client.run(AdminRequest::Plan { id: id.clone() }).await?;
                shell.say(render::plan(&details));
                let asks =
                    shell.is_interactive() && (verdict, details.status) == (Verdict::Approve, State::AwaitingApproval);
                if asks && !shell.agrees("Approve this plan?").await? {
                    return Err(Error::new(format!("plan `{id}` was left undecided")));
                }
                decide(shell, &client, &details, verdict, self.reason.clone()).await.map(|status| (id, status))
            };
            results.push(match decided.await {
                Ok((id, status)) => json!({ "id": id, "status": status }),
                Err(error) if error.kind == ErrorKind::Unauthenticated && shell.is_interactive() => return Err(error),
                Err(error) => {
                    shell.print_error(&error);
                    json!({ "id": typed, "error": error.message, "help": error.help })
                }
            });
        }
        if shell.json {
            shell.report(results, "");
        }
        Ok(())
    }

    /// Offers the plans that await a decision now. Later ones are left out, so that an answer typed ahead never meets
    /// a plan that was made for it.
    async fn walk_inbox(&self, shell: &Shell, client: &AdminClient<'_>) -> Result<()> {
        const QUESTION: &str = "Approve this plan? [y]es, [d]eny, [N]ot now, [q]uit:";
        const CHOICES: [(&str, Choice); 4] = [
            ("no", Choice::Leave),
            ("yes", Choice::Decide(Verdict::Approve)),
            ("deny", Choice::Decide(Verdict::Deny)),
            ("quit", Choice::Quit),
        ];
        if !shell.is_interactive() {
            return Err(Error::new("going through the inbox takes a person at a terminal, so nothing was decided")
                .help("name each plan: `pawl approve ID`"));
        }
        super::unknown::warn(client).await?;
        let inbox: Vec<PlanDetails> = client.run(AdminRequest::Inbox).await?;
        if inbox.is_empty() {
            shell.say(EMPTY_INBOX);
        }
        for (listed, number) in inbox.iter().zip(1..) {
            let details: PlanDetails = client.run(AdminRequest::Plan { id: listed.plan.id.clone() }).await?;
            if details.status != State::AwaitingApproval {
                shell.say(format!("\nPlan {} is now {}.", escape(&details.plan.id), details.status));
                continue;
            }
            shell.say(format!("\n({number} of {}) {}", inbox.len(), render::plan(&details)));
            let verdict = match shell.choose(QUESTION, &CHOICES).await? {
                Choice::Decide(verdict) => verdict,
                Choice::Leave => continue,
                Choice::Quit => break,
            };
            match decide(shell, client, &details, verdict, self.reason.clone()).await {
                Err(error) if error.kind == ErrorKind::Unauthenticated => return Err(error),
                Err(error) => shell.print_error(&error),
                Ok(_) => {}
            }
        }
        Ok(())
    }
}

/// Decides the plan that a person has been shown, asking them for a reason if it needs one.
pub async fn decide(
    shell: &Shell,
    client: &AdminClient<'_>,
    shown: &PlanDetails,
    verdict: Verdict,
    mut reason: Option<String>,
) -> Result<State> {
    let needs_reason = shown.needs_reason && (verdict, shown.status) == (Verdict::Approve, State::AwaitingApproval);
    while needs_reason && reason.as_ref().is_none_or(String::is_empty) && shell.is_interactive() {
        reason = Some(shell.ask("Reason:").await?);
    }
    let decision = Decision { plan: shown.plan.id.clone(), digest: Some(shown.plan.digest.clone()), verdict, reason };
    let PlanDetails { status, approval, .. } = client.run(AdminRequest::Decide { decision }).await?;
    shell.say(match status {
        State::Approved => "Approved. Its caller can now run it.".into(),
        State::Denied => "Denied.".into(),
        _ => format!("Recorded. It has {} of {} approvals.", approval.given, approval.needed),
    });
    Ok(status)
}
