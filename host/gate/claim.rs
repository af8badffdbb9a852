//! The one transaction in which a plan is put to its approvers, or is claimed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::checks::{PINNED, covering_grant, missing_approvers, write_refusal};
use super::write::Write;
use super::{BINDING_CHANGED, Call, undo};
use crate::catalog::LoadedConfig;
use crate::error::Result;
use crate::plan::{Event, Plan, Progress, Proposal, State};
use crate::policy::{Grant, HOST};
use crate::store::{Contention, Tx};

/// The member of a `requested` record that stands for [`Call::shows_request`].
pub const SHOWN_BY_CALLER: &str = "shown_by_caller";

/// A call that is trying to move its plan on.
pub struct Attempt {
    pub call: Call,
    pub write: Arc<Write>,
    /// The configuration in force, which may be newer than the one that the call began with.
    pub latest: watch::Receiver<Arc<LoadedConfig>>,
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
    Finished(Plan),
    /// A temporary obstacle left the plan unchanged.
    Deferred(Plan, String),
    /// The caller already has this many requests open.
    TooManyRequests(usize),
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

    /// Registers this call so that a cancel notice can find it for `span` more. Abandons it if one has already arrived.
    pub fn register_call(&self, tx: &Tx, span: Duration) -> Result<()> {
        if let Some(call_id) = &self.call.call_id
            && !tx.note_call(&crate::crypto::digest(call_id), &self.plan.id, self.call.arrived.elapsed(), span)?
        {
            self.call.abandoned.cancel();
        }
        Ok(())
    }

    /// `fresh` is the new preview, or how it differs. `previewed` is where the audit log ended before it was made.
    pub fn step(&self, tx: &Tx, fresh: Result<Proposal, String>, previewed: i64) -> Result<Step> {
        let mut plan = tx.plan(&self.plan.id)?;
        self.register_call(tx, Duration::ZERO)?;
        if plan.state() != self.plan.state() || self.call.abandoned.is_cancelled() {
            return Ok(Step::Finished(plan));
        }
        let is_outline = plan.proposal.outline.is_some();
        let ending = match fresh {
            Err(drift) => Some((Event::Drift, drift)),
            Ok(fresh) => {
                if is_outline {
                    plan.proposal = Arc::new(fresh);
                }
                self.refusal(tx, &mut plan)?.map(|refusal| (Event::Withdraw, refusal))
            }
        };
        if let Some((event, why)) = ending {
            tx.end(&mut plan, event, HOST, why)?;
            return Ok(Step::Finished(plan));
        }
        if plan.state() == State::Planned {
            (plan.progress.why, plan.progress.lacks_arguments) = (self.call.why.clone(), false);
        }
        let consent = match plan.state() {
            State::Approved => Consent::Votes,
            _ if plan.progress.requirement.approvals == 0 => Consent::Rule,
            _ => match covering_grant(tx, &plan.proposal, &plan.progress)? {
                Some(grant) => Consent::Grant(grant.into()),
                None => return self.request(tx, plan),
            },
        };
        self.claim(tx, plan, consent, previewed)
    }

    /// Why a plan that was allowed when it was made is now forbidden, if it is. Also updates it to the current policy.
    fn refusal(&self, tx: &Tx, plan: &mut Plan) -> Result<Option<String>> {
        let latest = Arc::clone(&self.latest.borrow());
        let (caller, policy) = (&self.call.caller, &latest.config.policy);
        if let Some(refusal) = write_refusal(tx, caller)?.or_else(|| latest.config.read_only.then(|| PINNED.into())) {
            return Ok(Some(refusal));
        }
        if !latest.has_binding(&plan.proposal.tool, &plan.proposal.binding) {
            return Ok(Some(BINDING_CHANGED.into()));
        }
        if let Some(undone) = &plan.proposal.undoes
            && let Some(obstacle) = undo::obstacle(tx, undone)?
        {
            return Ok(Some(obstacle));
        }
        let Progress { requirement, unknown_outcomes, .. } = match policy.require(&plan.proposal, caller) {
            Ok(requirement) => Progress::new(requirement, tx.unknown_outcomes_on(&plan.proposal)?),
            Err(denial) => return Ok(Some(denial)),
        };
        (plan.progress.requirement, plan.progress.unknown_outcomes) = (requirement, unknown_outcomes);
        let (requirement, mut valid) = (&plan.progress.requirement, 0);
        if plan.state() == State::Planned {
            return missing_approvers(tx, policy, requirement, &caller.name);
        }
        for vote in &plan.progress.votes {
            valid += usize::from(requirement.accepts(&vote.by, &caller.name).is_ok() && tx.is_active(&vote.by.id)?);
        }
        let short = || format!("{}, and it now has {valid} from people who may give one", requirement.demand());
        Ok((valid < requirement.approvals).then(short))
    }

    /// Stores the full plan when it leaves `planned`, if only its outline was stored.
    fn store_whole(&self, tx: &Tx, plan: &Plan) -> Result<()> {
        if self.plan.proposal.outline.is_some() { tx.store_whole(plan) } else { Ok(()) }
    }

    fn request(&self, tx: &Tx, mut plan: Plan) -> Result<Step> {
        let (caller, limit) = (&self.call.caller.name, self.write.policy().open_requests);
        if tx.count_requests(Some(caller))? >= limit {
            return Ok(Step::TooManyRequests(limit));
        }
        let requirement = plan.progress.requirement.clone();
        let mut detail = json!({ "approvals": requirement.approvals, "rules": requirement.rules });
        if !plan.progress.unknown_outcomes.is_empty() {
            detail["unknown_outcomes"] = json!(plan.progress.unknown_outcomes);
        }
        plan.progress.why.iter().for_each(|why| detail["why"] = json!(why));
        if self.call.shows_request {
            detail[SHOWN_BY_CALLER] = true.into();
        }
        self.store_whole(tx, &plan)?;
        plan.progress.requested = true;
        tx.advance(&mut plan, Event::Request(requirement.approval), caller, detail)?;
        Ok(Step::Requested(plan))
    }

    fn claim(&self, tx: &Tx, mut plan: Plan, consent: Consent, previewed: i64) -> Result<Step> {
        let lifetimes = self.write.policy().lifetimes;
        if self.closing.is_cancelled() {
            return Ok(Step::Deferred(plan, "this server is stopping".into()));
        } else if Instant::now() >= self.deadline() {
            let why =
                format!("this call could not start it within {:?}, and its caller may have gone", lifetimes.start);
            return Ok(Step::Deferred(plan, why));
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
            undo::mark(tx, undone, &plan)?;
        }
        plan.may_be_sent = 1;
        let mut detail = json!({ "digest": plan.proposal.digest });
        plan.progress.why.iter().filter(|_| !plan.progress.requested).for_each(|why| detail["why"] = json!(why));
        tx.advance(&mut plan, Event::Claim(lifetimes.lease), &self.call.caller.name, detail)?;
        Ok(Step::Claimed(plan))
    }
}
