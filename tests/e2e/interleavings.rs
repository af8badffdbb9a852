//! Random calls, decisions, clock jumps, failed commits, restores and drafts, checked against a sequential model.
//!
//! After each step, some order of its acts must explain the answers, the audit log and the files on disk.
//! `PAWL_SEED=N` starts at another seed, and `PAWL_SEEDS=N` sets how many are run. A seed fixes the
//! choices but not who wins a race, so a failure prints its steps too.

mod model;
mod steps;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use model::{Act, LEASE, Model, SECRETS, USERS};
use pawl::{State, Status};
use steps::Step;
use world::{File, Ticket, Told, World, until};

const SEEDS: u64 = 16;
const STEPS: usize = 80;

/// What a run must reach if its passing is to mean anything.
const GOALS: &str = "noop invalid refused planned awaiting_approval approved running executed failed unknown denied \
                     withdrawn expired stale replayed dropped race_ran race_stopped rolled_back restored \
                     stopped_mid_plan draft";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_interleaving_keeps_the_promises() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let first = setting("PAWL_SEED");
    let count = setting("PAWL_SEEDS").unwrap_or(if first.is_some() { 1 } else { SEEDS });
    let (mut world, mut reached) = (World::new().await, BTreeSet::new());
    for seed in (first.unwrap_or(0)..).take(count as usize) {
        world.reset().await;
        let (rng, model) = (Rng::with_seed(seed), Model::default());
        let mut run = Run { world: &mut world, reached: &mut reached, seed, rng, model, log: Vec::new() };
        for _ in 0..STEPS {
            run.step().await;
        }
    }
    world.close().await;
    world.home.pawl(&["audit", "verify"]).ok();
    let missed: Vec<_> = GOALS.split_whitespace().filter(|goal| !reached.contains(goal)).collect();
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
        let (acts, told, candidates) = match step {
            Step::Race(span, acts) => {
                self.world.jump(span);
                expected.jump(span);
                let told = self.race(&acts).await;
                let mut candidates = Vec::new();
                let stopped = stoppable(&expected, &acts).into_iter().map(Part::PerhapsStopped);
                explain(expected, &[parts(&acts, &told), stopped.collect()].concat(), &mut candidates);
                (acts, told, candidates)
            }
            Step::Broken(act) => {
                self.world.home.break_store();
                let told = self.race(&[act]).await;
                self.world.settle().await;
                self.world.home.mend_store();
                let word = expected.apply(act);
                let admitted = matches!(told[0].word, "failed" | "error");
                assert!(admitted || (told[0].word == word && expected == self.model), "a lost commit went unreported");
                (vec![act], told, vec![self.model.clone()])
            }
            Step::Strand(plan) => {
                self.world.home.break_store_when("NEW.kind IN ('executed', 'failed', 'unknown')");
                let told = self.race(&[Act::Confirm(plan)]).await;
                assert_eq!(told[0].word, "running");
                until("the effect lands", || self.files() != files).await;
                self.world.jump(LEASE);
                self.world.home.mend_store();
                expected.strand(plan);
                (vec![Act::Confirm(plan)], told, vec![expected])
            }
            Step::RollBack(plan) => {
                self.world.home.dump();
                self.run(plan).await;
                self.world.home.roll_back();
                let spent = self.files();
                self.race(&[Act::Confirm(plan)]).await;
                assert_eq!(self.files(), spent, "it ran again");
                expected.run_and_roll_back(plan);
                self.reached.insert("rolled_back");
                (Vec::new(), Vec::new(), vec![expected])
            }
            Step::Restore(plan) => {
                let backup = self.world.home.backup();
                self.run(plan).await;
                assert_eq!(self.world.confirm_in_restored(&backup, plan).await.status.name(), "withdrawn");
                expected.apply(Act::Confirm(plan));
                self.reached.insert("restored");
                (Vec::new(), Vec::new(), vec![expected])
            }
            Step::StopMidPlan => {
                self.world.stop_mid_plan().await;
                expected.apply(Act::StopWrites);
                self.reached.insert("stopped_mid_plan");
                (Vec::new(), Vec::new(), vec![expected])
            }
        };
        self.world.settle().await;
        self.keep_tickets(&acts, &told);
        let made = self.world.tickets.len() - self.model.plans.len();
        assert_eq!(self.world.stored_plans() - stored, made as i64, "a plan was stored that no one was shown");

        let before = self.adopt(candidates, &files).await;
        self.check_answers(&before, &acts, &told);
        for user in (0..USERS).filter(|&user| self.model.removed[user]) {
            self.world.enrol(user).await;
        }
        self.model.replace_removed();
    }

    /// Starts the acts together, each at either gate, and some a little late so that any can win.
    async fn race(&mut self, acts: &[Act]) -> Vec<Told> {
        let world = &*self.world;
        let racers = acts.iter().map(|&act| {
            let (gate, delay) = (self.rng.usize(..2), self.rng.u64(..6).saturating_sub(2));
            async move {
                if acts.len() > 1 && delay > 0 {
                    tokio::time::sleep(Duration::from_millis(delay)).await;
                }
                world.perform(act, gate).await
            }
        });
        let told = join_all(racers).await;
        self.log.push(format!("    told {:?}", told.iter().map(|told| told.word).collect::<Vec<_>>()));
        told
    }

    async fn run(&mut self, plan: usize) {
        self.race(&[Act::Confirm(plan)]).await;
        self.world.settle().await;
    }

    fn files(&self) -> [File; SECRETS] {
        std::array::from_fn(|secret| self.world.file(secret))
    }

    fn keep_tickets(&mut self, acts: &[Act], told: &[Told]) {
        for (act, told) in acts.iter().zip(told) {
            if let (Act::Plan(intent), Some(answer)) = (*act, &told.answer)
                && let Some(plan) = &answer.plan
                && self.world.tickets.iter().all(|ticket| ticket.id != plan.id)
            {
                self.world.tickets.push(Ticket { id: plan.id.clone(), token: answer.token.clone().unwrap(), intent });
            }
        }
    }

    /// Moves on to the candidate that agrees with the disk and the store, and returns the model as it was.
    async fn adopt(&mut self, candidates: Vec<Model>, earlier: &[File; SECRETS]) -> Model {
        let (files, read_only) = (self.files(), self.world.is_read_only().await);
        let mut histories = Vec::new();
        for plan in 0..self.world.tickets.len() {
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
                "no order of the acts explains this\nfiles: {earlier:?} -> {files:?}\nread-only: {read_only}\n\
                 plans: {histories:?}\nbefore: {:?}\norders that explain the answers: {}, such as {:?}",
                self.model,
                candidates.len(),
                candidates.first()
            )
        };
        std::mem::replace(&mut self.model, model.clone())
    }

    /// Holds each answer to the model, which by now is known to agree with the disk.
    fn check_answers(&mut self, before: &Model, acts: &[Act], told: &[Told]) {
        for (act, told) in acts.iter().zip(told) {
            self.reached.insert(if *act == Act::TryDraft { "draft" } else { told.word });
            let Some(answer) = &told.answer else { continue };
            let (Status::Plan(state), Some(report)) = (answer.status, &answer.plan) else {
                assert!(matches!(answer.changed, None | Some(Some(false))) && answer.token.is_none(), "{answer:?}");
                continue;
            };
            let plan = self.world.tickets.iter().position(|ticket| ticket.id == report.id).unwrap();
            assert!(self.model.plans[plan].history.contains(&state), "plan {plan} was never {state}");
            let changed = match state {
                State::Executed => Some(true),
                State::Running | State::Unknown => None,
                _ if self.model.plans[plan].restored => None,
                _ => Some(false),
            };
            assert_eq!(answer.changed, Some(changed), "{answer:?}");
            if *act == Act::Confirm(plan) {
                let spent = before.plans[plan].history.contains(&State::Running);
                assert!(answer.replayed == spent || (acts.len() > 1 && !spent), "{answer:?}");
                self.reached.extend(spent.then_some("replayed"));
                if acts.len() > 1 && before.would_run(plan) {
                    let ran = self.model.plans[plan].state() == State::Executed;
                    self.reached.insert(if ran { "race_ran" } else { "race_stopped" });
                }
            }
        }
    }
}

/// Something that happens at one instant.
#[derive(Clone, Copy)]
enum Part {
    /// It happened, and was answered so.
    Told(Act, &'static str),
    /// It happened, and its answer may tell of a later instant.
    Happened(Act),
    Perhaps(Act),
    /// The plan may have started, and been stopped before its effect.
    PerhapsStopped(usize),
}

fn parts(acts: &[Act], told: &[Told]) -> Vec<Part> {
    let confirm = |plan, word| match word {
        "awaiting_approval" | "approved" | "running" | "executed" | "failed" | "denied" | "withdrawn" | "stale"
            if acts.len() > 1 =>
        {
            Part::Happened(Act::Confirm(plan))
        }
        _ => Part::Told(Act::Confirm(plan), word),
    };
    let split = |(&act, told): (&Act, &Told)| match (act, told.word) {
        // It may have been dropped before it arrived, on its way, or with its answer ready.
        (Act::Drop(plan, _), "dropped") => vec![Part::Perhaps(Act::Confirm(plan)), Part::Perhaps(Act::Abandon(plan))],
        (Act::Confirm(plan) | Act::Drop(plan, _), word) => vec![confirm(plan, word)],
        // The mode and the caller's standing are read on arrival, and the plan later.
        (Act::Abandon(_), word)
            if word != "refused" && acts.iter().any(|act| matches!(act, Act::StopWrites | Act::RemoveUser(_))) =>
        {
            vec![Part::Happened(act)]
        }
        (_, word) => vec![Part::Told(act, word)],
    };
    acts.iter().zip(told).flat_map(split).collect()
}

/// The plans that an act in the race could stop after their claim.
fn stoppable(model: &Model, acts: &[Act]) -> Vec<usize> {
    let stops = |plan: usize| {
        [Act::StopWrites, Act::RemoveUser(model.plans[plan].intent.agent)].iter().any(|it| acts.contains(it))
    };
    let confirmed = acts
        .iter()
        .filter_map(|act| if let Act::Confirm(plan) | Act::Drop(plan, _) = *act { Some(plan) } else { None });
    confirmed.filter(|&plan| stops(plan)).collect()
}

/// Collects where the model ends under each order of `parts` that gives the answers that were heard.
fn explain(model: Model, parts: &[Part], ends: &mut Vec<Model>) {
    if parts.iter().all(|part| matches!(part, Part::Perhaps(_) | Part::PerhapsStopped(_))) && !ends.contains(&model) {
        ends.push(model.clone());
    }
    for next in 0..parts.len() {
        let (mut model, mut rest) = (model.clone(), parts.to_vec());
        let fits = match rest.remove(next) {
            // The model runs a plan in an instant.
            Part::Told(act, "running") => model.apply(act) == "executed",
            Part::Told(act, word) => model.apply(act) == word,
            Part::PerhapsStopped(plan) => model.start_and_stop(plan),
            Part::Happened(act) | Part::Perhaps(act) => {
                model.apply(act);
                true
            }
        };
        if fits {
            explain(model, &rest, ends);
        }
    }
}
