//! Choosing what happens next. Blind choice would seldom get a plan approved, so it leans toward progress.

use fastrand::Rng;
use pawl::State;

use super::model::{AGENTS, APPROVAL, Act, Intent, Model, PLAN, REDEEM, SECRETS, SLACK, USERS};

#[derive(Clone, Debug)]
pub enum Step {
    /// The clock jumps by so many milliseconds, and then the acts happen at once.
    Race(i64, Vec<Act>),
    /// No commit succeeds.
    Broken(Act),
    /// The plan runs, and its outcome cannot be committed until its lease has lapsed.
    Strand(usize),
    /// The plan runs, and then the store is put back as it was before, under both gates.
    RollBack(usize),
    /// The plan runs after a backup is taken, and is confirmed again in a home that is restored from it.
    Restore(usize),
    /// Read-only mode is turned on between two effects of a plan.
    StopMidPlan,
}

pub fn choose(rng: &mut Rng, model: &Model) -> Step {
    let alone = |act| Step::Race(0, vec![act]);
    if model.read_only && rng.bool() {
        return alone(Act::AllowWrites);
    }
    let pending: Vec<_> = (0..model.plans.len()).filter(|&plan| model.plans[plan].is_pending()).collect();
    if model.plans.is_empty() || rng.usize(..=pending.len() * 2) == 0 && rng.u8(..4) > 0 {
        let mut intent = intent(rng);
        if rng.u8(..6) > 0 {
            intent.adds = model.disk[intent.secret].is_none();
        }
        return Step::Race(0, vec![Act::Plan(intent); rng.usize(1..=2)]);
    }
    let any = rng.usize(model.plans.len().saturating_sub(6)..model.plans.len());
    let plan = rng.choice(pending.iter().copied()).filter(|_| rng.u8(..8) > 0).unwrap_or(any);
    let onward = match model.plans[plan].state() {
        State::AwaitingApproval => Act::Approve(plan, rng.usize(AGENTS..USERS)),
        _ => Act::Confirm(plan),
    };
    // The moment before an effect is where a mistake costs most.
    let calm = if model.would_run(plan) { 15 } else { 65 };
    if rng.u8(..100) < calm {
        return alone(onward);
    }
    match rng.u8(..23) {
        0..8 => {
            let mut acts = vec![onward];
            for _ in 0..rng.usize(1..=3) {
                let rival = rng.choice(pending.iter().copied()).unwrap_or(plan);
                acts.push(match rng.u8(..6) {
                    0 => Act::Confirm(plan),
                    1 => Act::Confirm(rival),
                    2 => Act::Drop(plan, rng.u64(..6000)),
                    _ => interference(rng, model, plan),
                });
            }
            rng.shuffle(&mut acts);
            Step::Race(0, acts)
        }
        8..10 => {
            let spans = [1, REDEEM - 1, REDEEM, PLAN - 1, PLAN, APPROVAL - 1, APPROVAL, -SLACK, -SLACK - 1, -PLAN];
            Step::Race(rng.choice(spans).unwrap(), vec![onward])
        }
        10..12 => Step::Broken(match interference(rng, model, plan) {
            // An abandoned call offers its withdrawal until the store takes it, so it would never answer.
            Act::Abandon(_) => Act::Plan(intent(rng)),
            act => rng.choice([act, onward]).unwrap(),
        }),
        12 if model.would_run(plan) => Step::Strand(plan),
        12 => alone(Act::Plan(model.plans[plan].intent)),
        13 => alone(Act::Drop(plan, rng.u64(..6000))),
        14..16 => alone(Act::Recreate(model.plans[plan].intent.secret)),
        16 => alone(Act::Delete(model.plans[plan].intent.secret)),
        17 if model.would_run(plan) => rng.choice([Step::RollBack(plan), Step::Restore(plan)]).unwrap(),
        18 if !model.read_only && rng.u8(..3) == 0 => Step::StopMidPlan,
        19 if rng.u8(..3) == 0 => Step::Race(0, vec![Act::TryDraft, onward]),
        _ => alone(interference(rng, model, plan)),
    }
}

fn intent(rng: &mut Rng) -> Intent {
    Intent { agent: rng.usize(..AGENTS), secret: rng.usize(..SECRETS), adds: rng.bool() }
}

fn interference(rng: &mut Rng, model: &Model, plan: usize) -> Act {
    let (own, other) = (model.plans[plan].intent, intent(rng));
    match rng.u8(..10) {
        0 => Act::Deny(plan, rng.usize(..USERS)),
        1 => Act::Approve(plan, rng.usize(..USERS)),
        2 => Act::Approve(plan, own.agent),
        3 => Act::Cancel(plan, other.agent),
        4 => Act::Abandon(plan),
        5 => Act::StopWrites,
        6 => Act::RemoveUser(rng.usize(..USERS)),
        7 => Act::RemoveUser(model.plans[plan].approver.unwrap_or(own.agent)),
        8 if other != own => Act::Misuse(plan, other),
        _ => Act::Garble(plan),
    }
}
