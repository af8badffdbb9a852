//! The one transaction in which a plan is put to its approvers, or is claimed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::calling::PINNED;
use super::planning::{bar, shortfall};
use super::reloading::MOVED;
use super::write::Write;
use super::{Call, Setup, granting, undoing};
use crate::error::Result;
use crate::plan::{Event, Plan, Progress, Proposal, State};
use crate::policy::{Grant, HOST};
use crate::store::{Contention, Tx};

/// A call that is trying to move its plan on.
pub struct Attempt {
    pub call: Call,
    pub write: Arc<Write>,
    /// The configuration in force, which may be newer than the one that the call began with.
    pub latest: watch::Receiver<Arc<Setup>>,
    /// Cancelled once the process is ending.
    pub closing: CancellationToken,
    /// The plan, as it stood when the call arrived.
    pub plan: Plan,
    /// Whether this call is the one that executes it.
    pub claimed: AtomicBool,
}

/// How far an attempt got.
pub enum Step {
    /// The plan is this call's to execute.
    Claimed(Plan),
    /// This call has put the plan to its approvers.
    Requested(Plan),
    /// There is nothing more for this call to do.
    Rested(Plan),
    /// Something that will pass has kept the plan as it was.
    Hindered(Plan, String),
    /// The caller already has this many requests open.
    Crowded(usize),
    Contended(Contention),
}

/// What lets a plan run.
enum Consent {
    Votes,
    Rule,
    Grant(Box<Grant>),
}

impl Attempt {
    /// The last moment at which the call may claim.
    pub fn deadline(&self) -> Instant {
        self.call.arrived + self.write.policy().lifetimes.start
    }

    /// Lets a cancel notice find this call for `span` more, and abandons it if one has come already.
    pub fn announce(&self, tx: &Tx, span: Duration) -> Result<()> {
        if let Some(ticket) = &self.call.ticket
            && !tx.note_call(&crate::crypto::digest(ticket), &self.plan.id, self.call.arrived.elapsed(), span)?
        {
            self.call.abandoned.cancel();
        }
        Ok(())
    }

    /// `fresh` is the new preview, or how it differs. `previewed` is where the audit log ended before it was made.
    pub fn step(&self, tx: &Tx, fresh: Result<Proposal, String>, previewed: i64) -> Result<Step> {
        let mut plan = tx.plan(&self.plan.id)?;
        self.announce(tx, Duration::ZERO)?;
        if plan.state() != self.plan.state() || self.call.abandoned.is_cancelled() {
            return Ok(Step::Rested(plan));
        }
        let is_outline = plan.proposal.outline.is_some();
        let ending = match fresh {
            Err(drift) => Some((Event::Drift, drift)),
            Ok(fresh) => {
                if is_outline {
                    plan.proposal = Arc::new(fresh);
                }
                self.objection(tx, &mut plan)?.map(|objection| (Event::Withdraw, objection))
            }
        };
        if let Some((event, why)) = ending {
            tx.end(&mut plan, event, HOST, why)?;
            return Ok(Step::Rested(plan));
        }
        let consent = match plan.state() {
            State::Approved => Consent::Votes,
            _ if plan.progress.requirement.approvals == 0 => Consent::Rule,
            _ => match granting::covering(tx, &plan.proposal, &plan.progress)? {
                Some(grant) => Consent::Grant(grant.into()),
                None => return self.request(tx, plan),
            },
        };
        self.claim(tx, plan, consent, previewed)
    }

    /// What now forbids a plan that was in order when it was made. It is held to today's policy from here on.
    fn objection(&self, tx: &Tx, plan: &mut Plan) -> Result<Option<String>> {
        let latest = Arc::clone(&self.latest.borrow());
        let (caller, policy) = (&self.call.caller, &latest.config.policy);
        if let Some(bar) = bar(tx, caller)?.or_else(|| latest.config.read_only.then(|| PINNED.into())) {
            return Ok(Some(bar));
        }
        if latest
            .catalog
            .instances
            .get(&self.write.export.instance.name)
            .is_none_or(|it| it.binding != plan.proposal.binding)
        {
            return Ok(Some(MOVED.into()));
        }
        if let Some(undone) = &plan.proposal.undoes
            && let Some(obstacle) = undoing::obstacle(tx, undone)?
        {
            return Ok(Some(obstacle));
        }
        let Progress { requirement, unknown_outcomes, .. } = match policy.require(&plan.proposal, caller) {
            Ok(requirement) => Progress::new(requirement, tx.unknown_outcomes_on(&plan.proposal)?),
            Err(denial) => return Ok(Some(denial)),
        };
        (plan.progress.requirement, plan.progress.unknown_outcomes) = (requirement, unknown_outcomes);
        let (requirement, mut standing) = (&plan.progress.requirement, 0);
        if plan.state() == State::Planned {
            return shortfall(tx, policy, requirement, &caller.name);
        }
        for vote in &plan.progress.votes {
            standing += usize::from(requirement.accepts(&vote.by, &caller.name).is_ok() && tx.in_standing(&vote.by)?);
        }
        let short = || format!("{}, and it now has {standing} from people who may give one", requirement.demand());
        Ok((standing < requirement.approvals).then(short))
    }

    /// Stores all of a plan that leaves `planned` with only its outline stored.
    fn store_whole(&self, tx: &Tx, plan: &Plan) -> Result<()> {
        if self.plan.proposal.outline.is_some() { tx.store_whole(plan) } else { Ok(()) }
    }

    fn request(&self, tx: &Tx, mut plan: Plan) -> Result<Step> {
        let (caller, limit) = (&self.call.caller.name, self.write.policy().open_requests);
        if tx.count_requests(Some(caller))? >= limit {
            return Ok(Step::Crowded(limit));
        }
        let requirement = plan.progress.requirement.clone();
        let mut detail = json!({ "approvals": requirement.approvals, "rules": requirement.rules });
        if !plan.progress.unknown_outcomes.is_empty() {
            detail["unknown_outcomes"] = json!(plan.progress.unknown_outcomes);
        }
        self.store_whole(tx, &plan)?;
        plan.progress.requested = true;
        tx.advance(&mut plan, Event::Request(requirement.approval), caller, detail)?;
        Ok(Step::Requested(plan))
    }

    fn claim(&self, tx: &Tx, mut plan: Plan, consent: Consent, previewed: i64) -> Result<Step> {
        let lifetimes = self.write.policy().lifetimes;
        if self.closing.is_cancelled() {
            return Ok(Step::Hindered(plan, "this server is stopping".into()));
        } else if Instant::now() >= self.deadline() {
            let why =
                format!("this call could not start it within {:?}, and its caller may have gone", lifetimes.start);
            return Ok(Step::Hindered(plan, why));
        }
        let place = &self.write.export.instance.place;
        let resources: Vec<_> =
            plan.proposal.preview.resources().map(|resource| format!("{place}/{resource}")).collect();
        if let Err(contention) = tx.claim(&plan.id, &resources, previewed)? {
            return Ok(Step::Contended(contention));
        }
        self.store_whole(tx, &plan)?;
        let waive = Event::Waive(plan.progress.requirement.redeem);
        match consent {
            Consent::Votes => {}
            Consent::Rule => {
                let detail = json!({ "opt_out": "approvals = 0", "rules": plan.progress.requirement.rules });
                tx.advance(&mut plan, waive, HOST, detail)?;
            }
            Consent::Grant(mut grant) => {
                plan.progress.grant = Some(grant.id.clone());
                tx.advance(&mut plan, waive, &grant.by.name, json!({ "opt_out": "grant", "grant": grant.id }))?;
                tx.spend_grant(&mut grant)?;
            }
        }
        if let Some(undone) = &plan.proposal.undoes {
            undoing::mark(tx, undone, &plan)?;
        }
        plan.may_be_sent = 1;
        let detail = json!({ "digest": plan.proposal.digest });
        tx.advance(&mut plan, Event::Claim(lifetimes.lease), &self.call.caller.name, detail)?;
        Ok(Step::Claimed(plan))
    }
}
