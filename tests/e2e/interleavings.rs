//! Random calls, decisions, clock jumps, failed commits, restores and drafts, checked against a sequential model.
//!
//! After each step, some order of its actions must explain the answers, the audit log and the files on disk.
//! `PAWL_SEED=N` starts at another seed, and `PAWL_SEEDS=N` sets how many are run. A seed fixes the
//! choices but not who wins a race, so a failure prints its steps too.

mod model;
mod steps;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use model::{Action, LEASE, Model, SECRETS, USERS};
use pawl::{State, Status};
use steps::Step;
use world::{File, IssuedPlan, Observed, World, until};

const SEEDS: u64 = 16;
/// Races make each run differ, so a rare step can be missed by chance. Up to this many more seeds are then run.
const EXTRA_SEEDS: u64 = 112;
const STEPS: usize = 80;

/// The statuses and situations that a full run must reach. Without them it could pass while testing little.
const REQUIRED_COVERAGE: &str = "noop invalid refused planned awaiting_approval approved running executed failed \
                                 unknown denied withdrawn expired stale replayed dropped race_ran race_stopped \
                                 rolled_back restored stopped_mid_plan draft";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_interleaving_keeps_the_promises() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let first = setting("PAWL_SEED");
    let count = setting("PAWL_SEEDS").unwrap_or(if first.is_some() { 1 } else { SEEDS });
    let (mut world, mut reached) = (World::new().await, BTreeSet::new());
    let first = first.unwrap_or(0);
    for seed in first..first + count + EXTRA_SEEDS {
        let is_covered = REQUIRED_COVERAGE.split_whitespace().all(|goal| reached.contains(goal));
        if seed >= first + count && (count < SEEDS || is_covered) {
            break;
        }
        world.reset().await;
        let (rng, model) = (Rng::with_seed(seed), Model::default());
        let mut run = Run { world: &mut world, reached: &mut reached, seed, rng, model, log: Vec::new() };
        for _ in 0..STEPS {
            run.step().await;
        }
    }
    world.close().await;
    world.home.pawl(&["audit", "verify"]).ok();
    let missed: Vec<_> = REQUIRED_COVERAGE.split_whitespace().filter(|goal| !reached.contains(goal)).collect();
    assert!(count < SEEDS || missed.is_empty(), "never reached: {missed:?}");
}

struct Run<'a> {
    world: &'a mut World,
    reached: &'a mut BTreeSet<&'static str>,
    seed: u64,
    rng: Rng,
    model: Model,
    log: Vec<String>,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("PAWL_SEED={} failed at the last of these steps:\n{}", self.seed, self.log.join("\n"));
        }
    }
}

impl Run<'_> {
    async fn step(&mut self) {
        let step = steps::choose(&mut self.rng, &self.model);
        self.log.push(format!("{step:?}"));
        let (files, stored) = (self.files(), self.world.stored_plans());
        let mut expected = self.model.clone();
        let (actions, observed, candidates) = match step {
            Step::Race(span, actions) => {
                self.world.jump(span);
                expected.jump(span);
                let observed = self.race(&actions).await;
                let mut candidates = Vec::new();
                let stopped = stoppable(&expected, &actions).into_iter().map(Event::PossiblyStopped);
                linearize(expected, &[events(&actions, &observed), stopped.collect()].concat(), &mut candidates);
                (actions, observed, candidates)
            }
            Step::FailCommits(action) => {
                self.world.home.break_store();
                let observed = self.race(&[action]).await;
                self.world.await_idle().await;
                self.world.home.repair_store();
                let status = expected.apply(action);
                let admitted = matches!(observed[0].status, "failed" | "error");
                assert!(
                    admitted || (observed[0].status == status && expected == self.model),
                    "a lost commit went unreported"
                );
                (vec![action], observed, vec![self.model.clone()])
            }
            Step::LoseOutcome(plan) => {
                self.world.home.break_store_when("NEW.kind IN ('executed', 'failed', 'unknown')");
                let observed = self.race(&[Action::Confirm(plan)]).await;
                assert_eq!(observed[0].status, "running");
                until("the effect lands", || self.files() != files).await;
                self.world.jump(LEASE);
                self.world.home.repair_store();
                expected.run_and_lose_outcome(plan);
                (vec![Action::Confirm(plan)], observed, vec![expected])
            }
            Step::RollBack(plan) => {
                self.world.home.dump();
                self.run(plan).await;
                self.world.home.roll_back();
                let spent = self.files();
                self.race(&[Action::Confirm(plan)]).await;
                assert_eq!(self.files(), spent, "it ran again");
                expected.run_and_roll_back(plan);
                self.reached.insert("rolled_back");
                (Vec::new(), Vec::new(), vec![expected])
            }
            Step::Restore(plan) => {
                let backup = self.world.home.backup();
                self.run(plan).await;
                assert_eq!(self.world.confirm_in_restored(&backup, plan).await.status.name(), "withdrawn");
                expected.apply(Action::Confirm(plan));
                self.reached.insert("restored");
                (Vec::new(), Vec::new(), vec![expected])
            }
            Step::StopMidPlan => {
                self.world.stop_mid_plan().await;
                expected.apply(Action::StopWrites);
                self.reached.insert("stopped_mid_plan");
                (Vec::new(), Vec::new(), vec![expected])
            }
        };
        self.world.await_idle().await;
        self.record_new_plans(&actions, &observed);
        let made = self.world.plans.len() - self.model.plans.len();
        assert_eq!(self.world.stored_plans() - stored, made as i64, "a plan was stored that no one was shown");

        let before = self.advance_model(candidates, &files).await;
        self.check_answers(&before, &actions, &observed);
        for user in (0..USERS).filter(|&user| self.model.removed[user]) {
            self.world.add_user(user).await;
        }
        self.model.replace_removed();
    }

    /// Starts the actions together, each at either gate, and some a little late so that any can win.
    async fn race(&mut self, actions: &[Action]) -> Vec<Observed> {
        let world = &*self.world;
        let racers = actions.iter().map(|&action| {
            let (gate, delay) = (self.rng.usize(..2), self.rng.u64(..6).saturating_sub(2));
            async move {
                if actions.len() > 1 && delay > 0 {
                    tokio::time::sleep(Duration::from_millis(delay)).await;
                }
                world.perform(action, gate).await
            }
        });
        let observed = join_all(racers).await;
        self.log.push(format!("    observed {:?}", observed.iter().map(|it| it.status).collect::<Vec<_>>()));
        observed
    }

    async fn run(&mut self, plan: usize) {
        self.race(&[Action::Confirm(plan)]).await;
        self.world.await_idle().await;
    }

    fn files(&self) -> [File; SECRETS] {
        std::array::from_fn(|secret| self.world.file(secret))
    }

    fn record_new_plans(&mut self, actions: &[Action], observed: &[Observed]) {
        for (action, observed) in actions.iter().zip(observed) {
            if let (Action::Plan(intent), Some(answer)) = (*action, &observed.answer)
                && let Some(plan) = &answer.plan
                && self.world.plans.iter().all(|issued| issued.id != plan.id)
            {
                self.world.plans.push(IssuedPlan { id: plan.id.clone(), token: answer.token.clone().unwrap(), intent });
            }
        }
    }

    /// Replaces the model with the candidate that agrees with the disk and the store, and returns the previous model.
    async fn advance_model(&mut self, candidates: Vec<Model>, earlier: &[File; SECRETS]) -> Model {
        let (files, read_only) = (self.files(), self.world.is_read_only().await);
        let mut histories = Vec::new();
        for plan in 0..self.world.plans.len() {
            histories.push(self.world.history(plan).await);
        }
        let agrees = |model: &&Model| {
            let on_disk = |secret: usize| {
                model.disk[secret].is_some() == files[secret].is_some()
                    && (model.disk[secret] == self.model.disk[secret]) == (files[secret] == earlier[secret])
            };
            (0..SECRETS).all(on_disk)
                && model.read_only == read_only
                && model.plans.iter().map(|plan| &plan.history).eq(&histories)
        };
        let Some(model) = candidates.iter().find(agrees) else {
            panic!(
                "no order of the actions explains this\nfiles: {earlier:?} -> {files:?}\nread-only: {read_only}\n\
                 plans: {histories:?}\nbefore: {:?}\norders that explain the answers: {}, such as {:?}",
                self.model,
                candidates.len(),
                candidates.first()
            )
        };
        std::mem::replace(&mut self.model, model.clone())
    }

    /// Checks each answer against the model, which by now is known to agree with the disk.
    fn check_answers(&mut self, before: &Model, actions: &[Action], observed: &[Observed]) {
        for (action, observed) in actions.iter().zip(observed) {
            self.reached.insert(if *action == Action::TryDraft { "draft" } else { observed.status });
            let Some(answer) = &observed.answer else { continue };
            let (Status::Plan(state), Some(report)) = (answer.status, &answer.plan) else {
                assert!(matches!(answer.changed, None | Some(Some(false))) && answer.token.is_none(), "{answer:?}");
                continue;
            };
            let plan = self.world.plans.iter().position(|issued| issued.id == report.id).unwrap();
            assert!(self.model.plans[plan].history.contains(&state), "plan {plan} was never {state}");
            let changed = match state {
                State::Executed => Some(true),
                State::Running | State::Unknown => None,
                _ if self.model.plans[plan].restored => None,
                _ => Some(false),
            };
            assert_eq!(answer.changed, Some(changed), "{answer:?}");
            if *action == Action::Confirm(plan) {
                let spent = before.plans[plan].history.contains(&State::Running);
                assert!(answer.replayed == spent || (actions.len() > 1 && !spent), "{answer:?}");
                self.reached.extend(spent.then_some("replayed"));
                if actions.len() > 1 && before.would_run(plan) {
                    let ran = self.model.plans[plan].state() == State::Executed;
                    self.reached.insert(if ran { "race_ran" } else { "race_stopped" });
                }
            }
        }
    }
}

/// One atomic event in a race. The checker looks for an order of these that the model allows.
#[derive(Clone, Copy)]
enum Event {
    /// The action happened, and the model must give this status.
    Observed(Action, &'static str),
    /// The action happened, but its answer may reflect later events, so its status is not compared.
    Happened(Action),
    /// The action may or may not have happened.
    Possible(Action),
    /// The plan may have started, and been stopped before its effect.
    PossiblyStopped(usize),
}

fn events(actions: &[Action], observed: &[Observed]) -> Vec<Event> {
    let confirm = |plan, status| match status {
        "awaiting_approval" | "approved" | "running" | "executed" | "failed" | "denied" | "withdrawn" | "stale"
            if actions.len() > 1 =>
        {
            Event::Happened(Action::Confirm(plan))
        }
        _ => Event::Observed(Action::Confirm(plan), status),
    };
    let split = |(&action, observed): (&Action, &Observed)| match (action, observed.status) {
        // It may have been dropped before it arrived, on its way, or with its answer ready.
        (Action::Drop(plan, _), "dropped") => {
            vec![Event::Possible(Action::Confirm(plan)), Event::Possible(Action::Abandon(plan))]
        }
        (Action::Confirm(plan) | Action::Drop(plan, _), status) => vec![confirm(plan, status)],
        // The mode and the caller are checked on arrival and the plan is read later, so the answer may mix two states.
        (Action::Abandon(_), status)
            if status != "refused"
                && actions.iter().any(|action| matches!(action, Action::StopWrites | Action::RemoveUser(_))) =>
        {
            vec![Event::Happened(action)]
        }
        (_, status) => vec![Event::Observed(action, status)],
    };
    actions.iter().zip(observed).flat_map(split).collect()
}

/// The plans that an action in the race could stop after their claim.
fn stoppable(model: &Model, actions: &[Action]) -> Vec<usize> {
    let stops = |plan: usize| {
        [Action::StopWrites, Action::RemoveUser(model.plans[plan].intent.agent)].iter().any(|it| actions.contains(it))
    };
    let confirmed = actions.iter().filter_map(|action| {
        if let Action::Confirm(plan) | Action::Drop(plan, _) = *action { Some(plan) } else { None }
    });
    confirmed.filter(|&plan| stops(plan)).collect()
}

/// Collects the model's final state for each order of `events` that gives the observed answers.
fn linearize(model: Model, events: &[Event], ends: &mut Vec<Model>) {
    if events.iter().all(|event| matches!(event, Event::Possible(_) | Event::PossiblyStopped(_)))
        && !ends.contains(&model)
    {
        ends.push(model.clone());
    }
    for next in 0..events.len() {
        let (mut model, mut rest) = (model.clone(), events.to_vec());
        let fits = match rest.remove(next) {
            // Execution is atomic in the model, so it says `executed` where the gate may still say `running`.
            Event::Observed(action, "running") => model.apply(action) == "executed",
            Event::Observed(action, status) => model.apply(action) == status,
            Event::PossiblyStopped(plan) => model.start_and_stop(plan),
            Event::Happened(action) | Event::Possible(action) => {
                model.apply(action);
                true
            }
        };
        if fits {
            linearize(model, &rest, ends);
        }
    }
}
