//! Plans. Each function that changes one writes its audit record too.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::database::{Cell, Row, cells, damaged};
use super::{Access, Record, Store, Tx, View};
use crate::clock::Timestamp;
use crate::error::{Error, Result};
use crate::plan::{
    CLOCK_SLACK, Change, Effect, Event, Evidence, MAX_UNCONFIRMED, Plan, Preview, Progress, Proposal, Risk, Stage,
    State,
};
use crate::policy::HOST;
use crate::{crypto, json};

/// How many of a caller's unconfirmed plans keep large arguments, and how large, so that previews alone cannot fill
/// the disk.
const MAX_LARGE_ARGUMENTS: usize = 8;
const MAX_KEPT_ARGUMENTS: usize = 128 << 10;

pub const LEASE_LAPSED: &str = "the plan's lease has lapsed";
pub const READ_ONLY_TURNED_ON: &str = "read-only mode was turned on";

/// Why a plan's resources cannot be claimed yet.
pub enum Contention {
    /// This other plan is running against one of them.
    Held(String),
    /// Another plan ran against one of them after they were previewed.
    Touched,
}

/// The detail of the record that starts a plan: all that its approvers are shown.
fn shown(Proposal { arguments, undoes, binding, digest, preview, outline, .. }: &Proposal) -> impl Serialize {
    #[derive(Serialize)]
    struct Whole<'a> {
        arguments: &'a Value,
        changes: &'a [Change],
        effects: &'a [Effect],
        notes: &'a [String],
    }
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        undoes: &'a Option<String>,
        binding: &'a str,
        digest: &'a str,
        summary: &'a str,
        risk: Risk,
        reversible: bool,
        evidence: Evidence,
        #[serde(flatten)]
        whole: Option<Whole<'a>>,
    }
    let Preview { summary, risk, reversible, changes, effects, notes, .. } = preview;
    let whole = outline.is_none().then_some(Whole { arguments, changes, effects, notes });
    Shown { undoes, binding, digest, summary, risk: *risk, reversible: *reversible, evidence: preview.evidence, whole }
}

fn decode_stage(row: Row) -> Result<Stage> {
    Ok(Stage { state: row.named(0)?, since: Timestamp(row.integer(1)?), until: Timestamp(row.integer(2)?) })
}

fn decode(row: Row) -> Result<Plan> {
    Ok(Plan {
        stage: decode_stage(row)?,
        id: row.text(3)?.into(),
        may_be_sent: row.integer(4)?.try_into().map_err(damaged)?,
        progress: row.json(5)?,
        proposal: Arc::new(Proposal { bytes: row.text(6)?.len(), ..row.json(6)? }),
        token: row.text(7)?.into(),
    })
}

pub fn no_such_plan(id: &str) -> Error {
    Error::new(format!("there is no plan `{id}`")).help("`pawl approvals` lists the plans that await a decision")
}

impl Store {
    /// A plan as it stands now. If it has lapsed, that is recorded first, unless the store is only being read.
    pub async fn plan(&self, id: &str) -> Result<Option<Plan>> {
        let id = id.to_owned();
        if self.access() == Access::Read {
            return self.read(move |view| view.current_plan(&id)).await;
        }
        match self.read(move |view| Ok((view.stored_plan(&id)?, view.now))).await? {
            (Some(plan), now) if plan.stage.at(now) != plan.stage => {
                self.write(move |tx| tx.plan(&plan.id)).await.map(Some)
            }
            (plan, _) => Ok(plan),
        }
    }
}

/// These return plans as stored. The same reads on [`Tx`] also end a plan that has expired.
impl View<'_> {
    pub(super) fn plans(&self, condition: &str, parameters: &[Cell]) -> Result<Vec<Plan>> {
        let columns = "state, since, until, id, may_be_sent, progress, proposal, token";
        self.all(&format!("SELECT {columns} FROM plans WHERE {condition}"), parameters, decode)
    }

    pub fn stored_plan(&self, id: &str) -> Result<Option<Plan>> {
        Ok(self.plans("id = ?1", cells![id])?.pop())
    }

    /// The open plans of one caller or of all, oldest change first.
    pub(super) fn stored_open_plans(&self, caller: Option<&str>) -> Result<Vec<Plan>> {
        let mut plans = match caller {
            Some(caller) => self.plans("intent IS NOT NULL AND caller = ?1", cells![caller])?,
            None => self.plans("intent IS NOT NULL", &[])?,
        };
        plans.sort_by_key(|plan| plan.stage.since);
        Ok(plans)
    }

    /// A plan as it reads now.
    pub fn current_plan(&self, id: &str) -> Result<Option<Plan>> {
        Ok(self.stored_plan(id)?.map(|mut plan| {
            plan.lapse(self.now);
            plan
        }))
    }

    /// Up to `limit` of a caller's open plans, latest to end first.
    pub fn open_plans_of(&self, caller: &str, limit: usize) -> Result<Vec<Plan>> {
        let condition = "intent IS NOT NULL AND caller = ?1 AND until > ?2 ORDER BY until DESC LIMIT ?3";
        self.plans(condition, cells![caller, self.now, limit])
    }

    pub fn count_open_plans(&self, caller: &str) -> Result<usize> {
        self.count("intent IS NOT NULL AND caller = ?1 AND until > ?2", cells![caller, self.now])
    }

    pub fn count_running(&self) -> Result<usize> {
        self.count("intent IS NOT NULL AND state = 'running' AND until > ?1", cells![self.now])
    }

    pub(super) fn count(&self, condition: &str, parameters: &[Cell]) -> Result<usize> {
        let count =
            self.one(&format!("SELECT count(*) FROM plans WHERE {condition}"), parameters, |row| row.integer(0))?;
        count.unwrap_or(0).try_into().map_err(damaged)
    }

    /// Up to `limit` of the plans that await a decision, oldest first.
    pub fn requests(&self, limit: usize) -> Result<Vec<Plan>> {
        let mut plans =
            self.plans("state = 'awaiting_approval' AND until > ?1 ORDER BY since LIMIT ?2", cells![self.now, limit])?;
        plans.retain(|plan| plan.stage.at(self.now) == plan.stage);
        Ok(plans)
    }

    /// How many plans, of one caller or of all, await a decision.
    pub fn count_requests(&self, caller: Option<&str>) -> Result<usize> {
        let awaiting = "state = 'awaiting_approval' AND until > ?1";
        match caller {
            Some(caller) => {
                self.count(&format!("{awaiting} AND intent IS NOT NULL AND caller = ?2"), cells![self.now, caller])
            }
            None => self.count(awaiting, cells![self.now]),
        }
    }

    /// Whether any open plan has secret arguments. Only such a plan's `intent` contains a space.
    pub fn has_open_secrets(&self) -> Result<bool> {
        Ok(self.count("intent IS NOT NULL AND intent LIKE '% %' AND until > ?1", cells![self.now])? > 0)
    }

    /// Why a running plan may send no more effects, if it may not.
    pub fn stop_reason(&self, id: &str) -> Result<Option<String>> {
        let sql = "SELECT state, since, until, progress, value FROM plans, meta WHERE id = ?1 AND name = 'mode'";
        let decode = |row: Row| {
            Ok(match row.json::<Progress>(3)?.stopped {
                _ if decode_stage(row)?.at(self.now).state != State::Running => Some(LEASE_LAPSED.into()),
                None if row.text(4)? != "read_write" => Some(READ_ONLY_TURNED_ON.into()),
                stopped => stopped,
            })
        };
        self.one(sql, cells![id], decode)?.ok_or_else(|| no_such_plan(id))
    }

    /// The open plans whose time is up.
    pub fn overdue_plans(&self) -> Result<Vec<String>> {
        let decode = |row: Row| Ok(row.text(0)?.to_owned());
        let sql = "SELECT id FROM plans WHERE intent IS NOT NULL AND (until <= ?1 OR since > ?2)";
        self.all(sql, cells![self.now, self.now + CLOCK_SLACK], decode)
    }
}

impl Tx<'_> {
    pub fn plan(&self, id: &str) -> Result<Plan> {
        self.settled(self.stored_plan(id)?.ok_or_else(|| no_such_plan(id))?)
    }

    pub fn open_plan(&self, intent: &str) -> Result<Option<Plan>> {
        Ok(self.still_open(self.plans("intent = ?1", cells![intent])?)?.pop())
    }

    pub fn open_plans(&self, caller: Option<&str>) -> Result<Vec<Plan>> {
        self.still_open(self.stored_open_plans(caller)?)
    }

    fn still_open(&self, plans: Vec<Plan>) -> Result<Vec<Plan>> {
        let mut plans = plans.into_iter().map(|plan| self.settled(plan)).collect::<Result<Vec<_>>>()?;
        plans.retain(|plan| plan.state().is_open());
        Ok(plans)
    }

    /// Records an expiry when it is first seen, so that setting the clock back cannot reopen the plan.
    fn settled(&self, mut plan: Plan) -> Result<Plan> {
        if plan.lapse(self.now) {
            self.save(&plan, plan.state().name(), HOST, ending(&plan))?;
        }
        Ok(plan)
    }

    /// Stores a new plan, or only its outline if it is large. The plan that is returned is whole.
    pub fn add_plan(&self, proposal: Proposal, mut progress: Progress) -> Result<Plan> {
        let large = "intent IS NOT NULL AND caller = ?1 AND state = 'planned' AND length(proposal) > ?2";
        let is_too_large = || json::to_text(&proposal.arguments).len() > MAX_KEPT_ARGUMENTS;
        progress.lacks_arguments = proposal.is_large()
            && (is_too_large() || self.count(large, cells![&proposal.caller, MAX_UNCONFIRMED])? >= MAX_LARGE_ARGUMENTS);
        let plan = Plan {
            // Ids increase with time, so that inserts go to the end of each index and stay fast.
            id: format!("{:08x}{}", self.end_of_chain()?.next_seq(), crypto::random::<4>()),
            token: crypto::random::<16>(),
            proposal: Arc::new(proposal),
            stage: Stage::planned(self.now, progress.requirement.plan),
            progress,
            may_be_sent: 0,
        };
        let Plan { id, token, proposal, stage, progress, may_be_sent } = &plan;
        let outline = proposal.outlined(!progress.lacks_arguments);
        let stored = outline.as_ref().unwrap_or(proposal);
        let seq = self.record(&Record::new("planned", &stored.caller, shown(stored)).about(&stored.tool, Some(id)))?;
        self.execute(
            "INSERT INTO plans VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 0, ?9, ?10, ?11)",
            cells![
                id,
                &stored.intent(),
                &stored.caller,
                stage.state.name(),
                stage.since,
                stage.until,
                *may_be_sent,
                seq,
                &json::to_text(progress),
                &json::to_text(stored),
                token,
            ],
        )?;
        Ok(plan)
    }

    /// Stores and records the whole of a plan of which there was only an outline.
    pub fn store_whole(&self, Plan { id, proposal, .. }: &Plan) -> Result<()> {
        self.record(&Record::new("previewed", &proposal.caller, shown(proposal)).about(&proposal.tool, Some(id)))?;
        self.execute("UPDATE plans SET proposal = ?2 WHERE id = ?1", cells![id, &json::to_text(&**proposal)]).map(drop)
    }

    /// Moves a plan on to an open state. The caller has checked that it can.
    pub fn advance(&self, plan: &mut Plan, event: Event, actor: &str, detail: Value) -> Result<()> {
        plan.stage = plan
            .stage
            .after(event, self.now)
            .ok_or_else(|| Error::new(format!("plan `{}` is {}", plan.id, plan.state())))?;
        let kind = if plan.state() == State::AwaitingApproval { "requested" } else { plan.state().name() };
        self.save(plan, kind, actor, detail)
    }

    /// Ends a plan, if `event` can happen to it. Otherwise the plan stays as it is.
    pub fn end(&self, plan: &mut Plan, event: Event, actor: &str, reason: impl Into<String>) -> Result<()> {
        let Some(stage) = plan.stage.after(event, self.now) else { return Ok(()) };
        plan.stage = stage;
        plan.progress.reason = Some(reason.into());
        self.save(plan, plan.state().name(), actor, ending(plan))
    }

    /// Withdraws the plans, of one caller or of all, that have not started, and has the running ones send no more
    /// effects. Returns how many it withdrew.
    pub fn stop_plans(&self, caller: Option<&str>, actor: &str, reason: &str) -> Result<usize> {
        let mut withdrawn = 0;
        for mut plan in self.open_plans(caller)? {
            if plan.state().is_pending() {
                self.end(&mut plan, Event::Withdraw, actor, reason)?;
                withdrawn += 1;
            } else if plan.progress.stopped.is_none() {
                plan.progress.stopped = Some(reason.into());
                self.save(&plan, "stopping", actor, json!({ "reason": reason }))?;
            }
        }
        Ok(withdrawn)
    }

    /// Stores a plan with the record of what happened to it.
    pub fn save(&self, plan: &Plan, kind: &'static str, actor: &str, detail: Value) -> Result<()> {
        let Plan { id, proposal, stage, progress, may_be_sent, .. } = plan;
        let seq = self.record(&Record::new(kind, actor, detail).about(&proposal.tool, Some(id)))?;
        self.execute(
            "UPDATE plans SET state = ?2, since = ?3, until = ?4, may_be_sent = ?5, seq = ?6, progress = ?7 WHERE id = ?1",
            cells![id, stage.state.name(), stage.since, stage.until, *may_be_sent, seq, &json::to_text(progress)],
        )?;
        // A separate statement, because setting a column rewrites its indexes even if its value is unchanged.
        if !stage.state.is_open() {
            let needs_finding = usize::from(stage.state == State::Unknown && progress.finding.is_none());
            self.execute(
                "UPDATE plans SET intent = NULL, needs_finding = ?2 WHERE id = ?1",
                cells![id, needs_finding],
            )?;
        }
        if !stage.state.is_open() && proposal.outline.is_some() && !proposal.arguments.is_null() {
            let mut outline = json::to_value(&**proposal);
            outline["arguments"] = Value::Null;
            self.execute("UPDATE plans SET proposal = ?2 WHERE id = ?1", cells![id, &json::to_text(&outline)])?;
        }
        if stage.state == State::Unknown {
            self.track_unknown_outcome(plan)?;
        }
        Ok(())
    }

    /// Extends a running plan's lease, and notes how many effects may by now have been
    /// sent. Returns false if the lease has lapsed.
    pub fn renew(&self, id: &str, lease: Duration, may_be_sent: usize) -> Result<bool> {
        let stage = self.one("SELECT state, since, until FROM plans WHERE id = ?1", cells![id], decode_stage)?;
        let Some(stage) = stage.and_then(|stage| stage.after(Event::Renew(lease), self.now)) else {
            return self.plan(id).map(|_| false);
        };
        self.execute(
            "UPDATE plans SET since = ?2, until = ?3, may_be_sent = CASE WHEN may_be_sent < ?4 THEN ?4 ELSE may_be_sent END \
             WHERE id = ?1",
            cells![id, stage.since, stage.until, may_be_sent],
        )?;
        Ok(true)
    }

    /// Claims resources for a plan that previewed them when the audit log ended at `previewed`.
    ///
    /// A claim needs no release: it blocks others only while its plan is running.
    pub fn claim(&self, plan: &str, resources: &[String], previewed: i64) -> Result<Result<(), Contention>> {
        let sql = "SELECT id, state, seq FROM claims JOIN plans ON plans.id = claims.plan WHERE resource = ?1";
        let decode = |row: Row| Ok((row.text(0)?.to_owned(), row.named::<State>(1)?, row.integer(2)?));
        for resource in resources {
            match self.one(sql, cells![resource], decode)? {
                Some((other, State::Running, _)) => return Ok(Err(Contention::Held(other))),
                Some((_, _, seq)) if seq > previewed => return Ok(Err(Contention::Touched)),
                _ => {}
            }
        }
        for resource in resources {
            let sql = "INSERT INTO claims VALUES (?1, ?2) ON CONFLICT (resource) DO UPDATE SET plan = ?2";
            self.execute(sql, cells![resource, plan])?;
        }
        Ok(Ok(()))
    }
}

/// The detail of the record that ends a plan.
fn ending(plan: &Plan) -> Value {
    let mut detail = plan.progress.outcome.as_ref().map_or_else(|| json!({}), json::to_value);
    detail["changed"] = json!(plan.changed());
    detail["reason"] = json!(plan.progress.reason);
    detail
}
