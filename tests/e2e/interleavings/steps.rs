//! Chooses the next step. Uniform choice would seldom get a plan approved, so steps that advance a plan are favoured.

use fastrand::Rng;
use pawl::State;

use super::model::{AGENTS, APPROVAL, Action, CLOCK_TOLERANCE, Intent, Model, PLAN, REDEEM, SECRETS, USERS};

#[derive(Clone, Debug)]
pub enum Step {
    /// The clock jumps by so many milliseconds, and then the actions happen at once.
    Race(i64, Vec<Action>),
    /// No commit succeeds.
    FailCommits(Action),
    /// The plan runs, and its outcome cannot be committed until its lease has lapsed.
    LoseOutcome(usize),
    /// The plan runs, and then the store is put back as it was before, under both gates.
    RollBack(usize),
    /// The plan runs after a backup is taken, and is confirmed again in a home that is restored from it.
    Restore(usize),
    /// Read-only mode is turned on between two effects of a plan.
    StopMidPlan,
}

pub fn choose(rng: &mut Rng, model: &Model) -> Step {
    let alone = |action| Step::Race(0, vec![action]);
    if model.read_only && rng.bool() {
        return alone(Action::AllowWrites);
    }
    let pending: Vec<_> = (0..model.plans.len()).filter(|&plan| model.plans[plan].is_pending()).collect();
    if model.plans.is_empty() || rng.usize(..=pending.len() * 2) == 0 && rng.u8(..4) > 0 {
        let mut intent = intent(rng);
        if rng.u8(..6) > 0 {
            intent.adds = model.disk[intent.secret].is_none();
        }
        return Step::Race(0, vec![Action::Plan(intent); rng.usize(1..=2)]);
    }
    let any = rng.usize(model.plans.len().saturating_sub(6)..model.plans.len());
    let plan = rng.choice(pending.iter().copied()).filter(|_| rng.u8(..8) > 0).unwrap_or(any);
    let progress = match model.plans[plan].state() {
        State::AwaitingApproval => Action::Approve(plan, rng.usize(AGENTS..USERS)),
        _ => Action::Confirm(plan),
    };
    // A plan that is about to execute is disturbed more often, since a bug there does the most harm.
    let undisturbed_percent = if model.would_run(plan) { 15 } else { 65 };
    if rng.u8(..100) < undisturbed_percent {
        return alone(progress);
    }
    match rng.u8(..23) {
        0..8 => {
            let mut actions = vec![progress];
            for _ in 0..rng.usize(1..=3) {
                let rival = rng.choice(pending.iter().copied()).unwrap_or(plan);
                actions.push(match rng.u8(..6) {
                    0 => Action::Confirm(plan),
                    1 => Action::Confirm(rival),
                    2 => Action::Drop(plan, rng.u64(..6000)),
                    _ => interference(rng, model, plan),
                });
            }
            rng.shuffle(&mut actions);
            Step::Race(0, actions)
        }
        8..10 => {
            let spans = [
                1,
                REDEEM - 1,
                REDEEM,
                PLAN - 1,
                PLAN,
                APPROVAL - 1,
                APPROVAL,
                -CLOCK_TOLERANCE,
                -CLOCK_TOLERANCE - 1,
                -PLAN,
            ];
            Step::Race(rng.choice(spans).unwrap(), vec![progress])
        }
        10..12 => Step::FailCommits(match interference(rng, model, plan) {
            // An abandoned call retries its withdrawal until the commit succeeds, so here it would never answer.
            Action::Abandon(_) => Action::Plan(intent(rng)),
            action => rng.choice([action, progress]).unwrap(),
        }),
        12 if model.would_run(plan) => Step::LoseOutcome(plan),
        12 => alone(Action::Plan(model.plans[plan].intent)),
        13 => alone(Action::Drop(plan, rng.u64(..6000))),
        14..16 => alone(Action::Recreate(model.plans[plan].intent.secret)),
        16 => alone(Action::Delete(model.plans[plan].intent.secret)),
        17 if model.would_run(plan) => rng.choice([Step::RollBack(plan), Step::Restore(plan)]).unwrap(),
        18 if !model.read_only && rng.u8(..3) == 0 => Step::StopMidPlan,
        19 if rng.u8(..3) == 0 => Step::Race(0, vec![Action::TryDraft, progress]),
        _ => alone(interference(rng, model, plan)),
    }
}

fn intent(rng: &mut Rng) -> Intent {
    Intent { agent: rng.usize(..AGENTS), secret: rng.usize(..SECRETS), adds: rng.bool() }
}

fn interference(rng: &mut Rng, model: &Model, plan: usize) -> Action {
    let (own, other) = (model.plans[plan].intent, intent(rng));
    match rng.u8(..10) {
        0 => Action::Deny(plan, rng.usize(..USERS)),
        1 => Action::Approve(plan, rng.usize(..USERS)),
        2 => Action::Approve(plan, own.agent),
        3 => Action::Cancel(plan, other.agent),
        4 => Action::Abandon(plan),
        5 => Action::StopWrites,
        6 => Action::RemoveUser(rng.usize(..USERS)),
        7 => Action::RemoveUser(model.plans[plan].approver.unwrap_or(own.agent)),
        8 if other != own => Action::WrongIntent(plan, other),
        _ => Action::CorruptToken(plan),
    }
}
