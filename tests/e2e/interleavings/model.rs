//! The reference model: the manual's promises as a sequential state machine. It shares no logic with the host.

use pawl::State::{self, *};

pub const SECOND: i64 = 1000;
pub const PLAN: i64 = 300 * SECOND;
pub const APPROVAL: i64 = 600 * SECOND;
pub const REDEEM: i64 = 200 * SECOND;
pub const LEASE: i64 = 100 * SECOND;
/// How far the clock may step back without ending a plan.
pub const CLOCK_TOLERANCE: i64 = 2 * SECOND;

pub const SECRETS: usize = 2;
/// Users are numbered, agents first.
pub const AGENTS: usize = 2;
pub const USERS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intent {
    pub agent: usize,
    pub secret: usize,
    pub adds: bool,
}

/// Plans are numbered in the order in which they were made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Plan(Intent),
    Confirm(usize),
    /// Confirms in a call that its caller has already given up.
    Abandon(usize),
    /// Confirms, and drops the call's future after so many microseconds.
    Drop(usize, u64),
    /// Confirms with the plan's token, but for another intent.
    WrongIntent(usize, Intent),
    /// Confirms with a token that is one character off.
    CorruptToken(usize),
    Cancel(usize, usize),
    Approve(usize, usize),
    Deny(usize, usize),
    StopWrites,
    AllowWrites,
    /// Removes a user. A new user of the same name is added once the step is over.
    RemoveUser(usize),
    /// Rewrites a secret directly on disk.
    Recreate(usize),
    Delete(usize),
    /// Runs `doctor` and `policy explain` on the store from a home with other targets.
    TryDraft,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub intent: Intent,
    /// Every state that it has been in.
    pub history: Vec<State>,
    /// Who approved it, for as long as they are a user.
    pub approver: Option<usize>,
    /// The store went back to a time when it was open, so Pawl cannot say whether it ran.
    pub restored: bool,
    since: i64,
    until: i64,
    previewed: Option<u32>,
    /// Its caller was removed.
    orphan: bool,
}

impl Plan {
    pub fn state(&self) -> State {
        *self.history.last().unwrap()
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state(), Planned | AwaitingApproval | Approved)
    }

    fn enter(&mut self, state: State, now: i64, lifetime: i64) {
        self.history.push(state);
        (self.since, self.until) = (now, now + lifetime);
    }

    fn end(&mut self, state: State) {
        if self.is_pending() {
            self.history.push(state);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub plans: Vec<Plan>,
    /// Which write each secret's file comes from.
    pub disk: [Option<u32>; SECRETS],
    pub read_only: bool,
    pub removed: [bool; USERS],
    writes: u32,
    now: i64,
}

impl Model {
    pub fn jump(&mut self, span: i64) {
        self.now += span;
        let now = self.now;
        self.end_all(Expired, |plan| now >= plan.until || now < plan.since - CLOCK_TOLERANCE);
    }

    /// Gives the names of removed users to new ones, who inherit nothing.
    pub fn replace_removed(&mut self) {
        let removed = std::mem::take(&mut self.removed);
        self.plans.iter_mut().for_each(|plan| plan.orphan |= removed[plan.intent.agent]);
    }

    /// Applies one action, and returns the status that its user gets.
    pub fn apply(&mut self, action: Action) -> &'static str {
        match action {
            Action::Plan(Intent { agent, .. }) | Action::Cancel(_, agent) if self.removed[agent] => return "refused",
            Action::Confirm(plan) | Action::Abandon(plan) if self.removed[self.plans[plan].intent.agent] => {
                return "refused";
            }
            Action::Plan(_) if self.read_only => return "refused",
            Action::Confirm(plan) | Action::Abandon(plan)
                if self.read_only && !self.plans[plan].history.contains(&Running) =>
            {
                return "refused";
            }
            Action::Confirm(plan) | Action::Abandon(plan) if self.plans[plan].orphan => return "refused",
            Action::WrongIntent(..) | Action::CorruptToken(_) => return "refused",
            Action::Plan(intent) => return self.plan(intent),
            Action::Confirm(plan) => return self.confirm(plan),
            Action::Drop(..) => unreachable!("a dropped call is split into events"),
            Action::Cancel(plan, by) if self.plans[plan].orphan || self.plans[plan].intent.agent != by => {
                return "invalid";
            }
            Action::Cancel(plan, _) | Action::Abandon(plan) => {
                self.plans[plan].end(Withdrawn);
                return self.plans[plan].state().name();
            }
            Action::Approve(_, by) | Action::Deny(_, by) if by < AGENTS || self.removed[by] => return "error",
            Action::Approve(plan, by) => {
                let plan = &mut self.plans[plan];
                if plan.state() != AwaitingApproval {
                    return "error";
                }
                plan.approver = Some(by);
                plan.enter(Approved, self.now, REDEEM);
            }
            Action::Deny(plan, _) if !self.plans[plan].is_pending() => return "error",
            Action::Deny(plan, _) => self.plans[plan].end(Denied),
            Action::StopWrites => {
                self.read_only = true;
                self.end_all(Withdrawn, |_| true);
            }
            Action::AllowWrites => self.read_only = false,
            Action::RemoveUser(user) if self.removed[user] => return "error",
            Action::RemoveUser(user) => {
                self.removed[user] = true;
                self.end_all(Withdrawn, |plan| plan.intent.agent == user);
                self.plans.iter_mut().for_each(|plan| plan.approver = plan.approver.filter(|by| *by != user));
            }
            Action::Recreate(secret) => self.write(secret, true),
            Action::Delete(secret) => self.write(secret, false),
            Action::TryDraft => {}
        }
        "done"
    }

    /// Whether confirming the plan now would send its effect.
    pub fn would_run(&self, plan: usize) -> bool {
        self.plans[plan].is_pending() && self.clone().apply(Action::Confirm(plan)) == "executed"
    }

    /// Runs a plan whose outcome the store takes only after its lease has lapsed.
    pub fn run_and_lose_outcome(&mut self, plan: usize) {
        self.confirm(plan);
        *self.plans[plan].history.last_mut().unwrap() = Unknown;
        self.jump(LEASE);
    }

    /// Runs a plan, and then takes the store back to before it did.
    pub fn run_and_roll_back(&mut self, plan: usize) {
        let before = self.plans.clone();
        self.confirm(plan);
        self.plans = before;
        self.plans.iter_mut().for_each(|plan| plan.restored |= plan.is_pending());
        self.apply(Action::StopWrites);
    }

    /// Starts a plan that something will stop before its effect. Returns whether it could start.
    pub fn start_and_stop(&mut self, plan: usize) -> bool {
        let starts = self.would_run(plan);
        if starts {
            self.plans[plan].history.extend([Running, Failed]);
        }
        starts
    }

    fn plan(&mut self, intent: Intent) -> &'static str {
        let previewed = self.disk[intent.secret];
        self.end_all(Stale, |plan| plan.intent == intent && plan.previewed != previewed);
        if let Some(open) = self.plans.iter().find(|plan| plan.intent == intent && plan.is_pending()) {
            return open.state().name();
        }
        match (intent.adds, previewed) {
            (true, Some(_)) => "refused",
            (false, None) => "noop",
            _ => {
                let (history, since, until) = (vec![Planned], self.now, self.now + PLAN);
                self.plans.push(Plan {
                    intent,
                    history,
                    approver: None,
                    since,
                    until,
                    previewed,
                    orphan: false,
                    restored: false,
                });
                "planned"
            }
        }
    }

    fn confirm(&mut self, number: usize) -> &'static str {
        let plan = &mut self.plans[number];
        let Intent { secret, adds, .. } = plan.intent;
        match plan.state() {
            Planned | Approved if plan.previewed != self.disk[secret] => plan.end(Stale),
            Planned => plan.enter(AwaitingApproval, self.now, APPROVAL),
            Approved if plan.approver.is_none() => plan.end(Withdrawn),
            Approved => {
                plan.history.extend([Running, Executed]);
                self.write(secret, adds);
            }
            _ => {}
        }
        self.plans[number].state().name()
    }

    fn write(&mut self, secret: usize, exists: bool) {
        self.writes += 1;
        self.disk[secret] = exists.then_some(self.writes);
    }

    fn end_all(&mut self, state: State, which: impl Fn(&Plan) -> bool) {
        self.plans.iter_mut().filter(|plan| which(plan)).for_each(|plan| plan.end(state));
    }
}
