//! The system under test: two gates on one home, as two processes would be, and a clock that only the test moves.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use pawl::{Answer, Call, Clock, Decision, Gate, Options, Principal, Role, State, Timestamp, Verdict};
use rusqlite::Connection;
use serde_json::json;

use super::model::{AGENTS, APPROVAL, Action, Intent, LEASE, PLAN, REDEEM, SECRETS, USERS};
use crate::support::mock::{HttpMock, Response};
use crate::support::{ADD, Home, REMOVE, TIMEOUT, fixture, named, valued};

/// The result of an action: its status, and the whole answer if it was a tool call.
#[derive(Debug)]
pub struct Observed {
    pub status: &'static str,
    pub answer: Option<Answer>,
}

pub struct IssuedPlan {
    pub id: String,
    pub token: String,
    pub intent: Intent,
}

/// A secret's contents and change time, which tell one write of it from another.
pub type File = Option<(String, i64, i64)>;

pub struct World {
    pub home: Home,
    pub plans: Vec<IssuedPlan>,
    gates: [Arc<Gate>; 2],
    /// Another home on the same store, with other directories.
    draft: Arc<Home>,
    /// The backend of the one tool that has two effects. It answers them only while `hold` is free.
    backend: HttpMock,
    hold: Arc<tokio::sync::Mutex<()>>,
    database: Connection,
    now: Arc<AtomicI64>,
    admin: Principal,
    users: Vec<Principal>,
}

impl World {
    pub async fn new() -> Self {
        let home = Home::new();
        let lifetimes = [("plan", PLAN), ("approval", APPROVAL), ("redeem", REDEEM), ("lease", LEASE)];
        // `wait` and `start` pass in real time. The second is long, so that a slow machine changes no outcome.
        for (name, span) in lifetimes.into_iter().chain([("wait", 20), ("start", 50_000)]) {
            home.set_lifetime(name, &format!("{span}ms"));
        }
        let hold = Arc::<tokio::sync::Mutex<()>>::default();
        let held = Arc::clone(&hold);
        let backend = HttpMock::start(None, move |request| {
            drop((request.method == "POST").then(|| held.blocking_lock()));
            Response::json(200, json!(0))
        });
        let draft = Arc::new(home.draft(|config| config.replace("secrets/global", "secrets/workspace")));
        home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}", backend.url));
        let now = Arc::new(AtomicI64::new(Timestamp::now().0));
        let time = Arc::clone(&now);
        let clock = Clock::new(move || Timestamp(time.load(Ordering::SeqCst)));
        let open = || Gate::open(home.path(), Options { clock: clock.clone(), ..Options::default() });
        let gates = [open().await.unwrap(), open().await.unwrap()];
        let admin = gates[0].admin().authenticate(&home.admin).await.unwrap();
        let (database, users) = (home.database(), vec![Principal::local(); USERS]);
        let mut world = Self { home, plans: Vec::new(), gates, draft, backend, hold, database, now, admin, users };
        for user in 0..USERS {
            world.add_user(user).await;
        }
        world
    }

    /// Ends all plans and removes all secrets before the next seed. A new home would have to compile the plugins again.
    pub async fn reset(&mut self) {
        for action in [Action::StopWrites, Action::AllowWrites].into_iter().chain((0..SECRETS).map(Action::Delete)) {
            assert_eq!(self.perform(action, 0).await.status, "done");
        }
        self.plans.clear();
    }

    pub async fn add_user(&mut self, user: usize) {
        let (admin, role) = (self.gates[0].admin(), if user < AGENTS { Role::Agent } else { Role::Approver });
        let token = admin.add_user(&self.admin, &format!("user{user}"), role).await.unwrap();
        self.users[user] = admin.authenticate(&token).await.unwrap();
    }

    pub fn jump(&self, span: i64) {
        self.now.fetch_add(span, Ordering::SeqCst);
    }

    pub async fn perform(&self, action: Action, gate: usize) -> Observed {
        let gate = &self.gates[gate];
        let admin = gate.admin();
        let call = async |call| {
            let answer = gate.call(call).await.unwrap();
            Observed { status: answer.status.name(), answer: Some(answer) }
        };
        let done = |succeeded| Observed { status: if succeeded { "done" } else { "error" }, answer: None };
        let confirming = |plan: usize| self.write(self.plans[plan].intent, Some(&self.plans[plan].token));
        let decide = async |plan: usize, by: usize, verdict| {
            let (plan, reason) = (self.plans[plan].id.clone(), Some("as discussed".into()));
            done(admin.decide(&self.users[by], Decision { plan, digest: None, verdict, reason }).await.is_ok())
        };
        match action {
            Action::Plan(intent) => call(self.write(intent, None)).await,
            Action::Confirm(plan) => call(confirming(plan)).await,
            Action::Abandon(plan) => {
                let given_up = confirming(plan);
                given_up.abandoned.cancel();
                call(given_up).await
            }
            Action::Drop(plan, micros) => tokio::time::timeout(Duration::from_micros(micros), call(confirming(plan)))
                .await
                .unwrap_or(Observed { status: "dropped", answer: None }),
            Action::WrongIntent(plan, intent) => call(self.write(intent, Some(&self.plans[plan].token))).await,
            Action::CorruptToken(plan) => {
                let mut token = self.plans[plan].token.clone();
                let other = if token.pop() == Some('0') { '1' } else { '0' };
                call(self.write(self.plans[plan].intent, Some(&format!("{token}{other}")))).await
            }
            Action::Cancel(plan, by) => {
                let arguments = json!({"plan_id": self.plans[plan].id});
                call(Call::new(self.users[by].clone(), "pawl_cancel", arguments)).await
            }
            Action::Approve(plan, by) => decide(plan, by, Verdict::Approve).await,
            Action::Deny(plan, by) => decide(plan, by, Verdict::Deny).await,
            Action::StopWrites => done(admin.stop_writes(&self.admin).await.is_ok()),
            Action::AllowWrites => done(admin.allow_writes(&self.admin).await.is_ok()),
            Action::RemoveUser(user) => done(admin.remove_user(&self.admin, self.users[user].name()).await.is_ok()),
            Action::Recreate(secret) => {
                // File times are coarse, so the length must differ from that of any write that a plan has seen.
                static LENGTH: AtomicI64 = AtomicI64::new(100);
                let contents = "x".repeat(LENGTH.fetch_add(1, Ordering::Relaxed) as usize);
                done(fs::write(self.home.secret_path(&name(secret)), contents).is_ok())
            }
            Action::TryDraft => {
                let draft = Arc::clone(&self.draft);
                let commands = [&["doctor"][..], &["policy", "explain", "secrets_list"]];
                let tried = tokio::task::spawn_blocking(move || commands.map(|command| draft.pawl(command).stdout));
                done(tried.await.unwrap().iter().all(|printed| !printed.is_empty()))
            }
            Action::Delete(secret) => {
                _ = fs::remove_file(self.home.secret_path(&name(secret)));
                done(self.file(secret).is_none())
            }
        }
    }

    /// Confirms a plan in a home that is restored from a backup and has had writes turned on.
    pub async fn confirm_in_restored(&self, backup: &Path, plan: usize) -> Answer {
        let home = self.home.restored_from(backup);
        let now = Timestamp(self.now.load(Ordering::SeqCst));
        let gate =
            Gate::open(home.path(), Options { clock: Clock::new(move || now), ..Options::default() }).await.unwrap();
        assert!(gate.admin().is_read_only().await.unwrap());
        gate.admin().allow_writes(&self.admin).await.unwrap();
        let answer = gate.call(self.write(self.plans[plan].intent, Some(&self.plans[plan].token))).await.unwrap();
        gate.close().await.map(|()| answer).unwrap()
    }

    /// Runs a plan at one gate, and turns read-only mode on at the other while its first effect is unanswered.
    pub async fn stop_mid_plan(&self) {
        let ([gate, other], mut arguments) = (&self.gates, json!({"key": "k", "tag": "t"}));
        let call =
            async |arguments: &_| gate.call(Call::new(Principal::local(), "counter_bump", arguments)).await.unwrap();
        let planned = call(&arguments).await;
        arguments["confirm_token"] = json!(planned.token);
        call(&arguments).await;
        let (plan, reason) = (planned.plan.unwrap().id, Some("as discussed".into()));
        gate.admin()
            .decide(&self.admin, Decision { plan, digest: None, verdict: Verdict::Approve, reason })
            .await
            .unwrap();

        let (held, effects) = (self.hold.lock().await, parking_lot::Mutex::new(Vec::new()));
        let count = || {
            let mut effects = effects.lock();
            effects.extend(self.backend.take_lines().into_iter().filter(|line| line.starts_with("POST")));
            effects.len()
        };
        call(&arguments).await;
        until("the first effect arrives", || count() > 0).await;
        other.admin().stop_writes(&self.admin).await.unwrap();
        drop(held);
        self.await_idle().await;
        assert_eq!((call(&arguments).await.status.name(), count()), ("failed", 1));
    }

    fn write(&self, intent: Intent, token: Option<&str>) -> Call {
        let name = name(intent.secret);
        let (tool, mut arguments) = if intent.adds { (ADD, valued(&name, "hunter2")) } else { (REMOVE, named(&name)) };
        if let Some(token) = token {
            arguments["confirm_token"] = token.into();
        }
        Call::new(self.users[intent.agent].clone(), tool, arguments)
    }

    /// Waits for background work that outlives a call. Each such task holds an `Arc` of its gate.
    pub async fn await_idle(&self) {
        until("the gates are idle", || self.gates.iter().all(|gate| Arc::strong_count(gate) == 1)).await;
    }

    pub fn file(&self, secret: usize) -> File {
        let path = self.home.secret_path(&name(secret));
        let metadata = path.metadata().ok()?;
        Some((fs::read_to_string(path).ok()?, metadata.ctime(), metadata.ctime_nsec()))
    }

    pub async fn is_read_only(&self) -> bool {
        self.gates[1].admin().is_read_only().await.unwrap()
    }

    /// How many of the agents' plans the store holds, over all seeds.
    pub fn stored_plans(&self) -> i64 {
        self.database.query_row("SELECT count(*) FROM plans WHERE caller <> 'local'", [], |row| row.get(0)).unwrap()
    }

    /// The states that the audit log gives a plan, which must end with the one that it is in.
    pub async fn history(&self, plan: usize) -> Vec<State> {
        let id = &self.plans[plan].id;
        let state = self.gates[plan % 2].admin().plan_details(id).await.unwrap().status;
        let mut kinds = self.database.prepare_cached("SELECT kind FROM audit WHERE plan = ?1 ORDER BY seq").unwrap();
        let kinds = kinds.query_map([id], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap);
        let named = |kind: String| serde_json::from_value(kind.replace("requested", "awaiting_approval").into()).ok();
        let history: Vec<State> = kinds.filter_map(named).collect();
        assert_eq!(history.last(), Some(&state), "plan {plan} and its audit records disagree");
        history
    }

    pub async fn close(&self) {
        for gate in &self.gates {
            gate.close().await.unwrap();
        }
    }
}

fn name(secret: usize) -> String {
    format!("KEY{secret}")
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let met = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    assert!(tokio::time::timeout(TIMEOUT, met).await.is_ok(), "gave up waiting until {what}");
}
