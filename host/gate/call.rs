//! The entry point for calls: checks the caller and the arguments, and dispatches to the tool.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::checks::{PINNED, READ_ONLY, REMOVED};
use super::continuation::Continuation;
use super::write::Write;
use super::{Answer, Gate, token};
use crate::backend::mcp::Progress;
use crate::catalog::LoadedConfig;
use crate::catalog::{Action, Tool, nearest};
use crate::error::{Error, Fault, Result};
use crate::memory::{self, Reservation};
use crate::plan::Proposal;
use crate::policy::{Principal, Role};
use crate::store::{Record, View};
use crate::text::truncate;

/// The most calls to write tools, waiting ones included, that a process holds.
const MAX_WRITES_IN_FLIGHT: usize = 10_000;
/// The most of a call's arguments that the audit log keeps, unless the call makes a plan.
const RECORDED_ARGUMENTS: usize = 1024;

/// How many times its size as JSON a plan takes, with its answer, while a call holds it.
const PLAN_MEMORY_FACTOR: usize = 6;

/// One call to one tool.
#[derive(Clone, Debug)]
pub struct Call {
    /// Who calls.
    pub caller: Principal,
    /// The tool's full name.
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    /// Cancelled when the caller gives up. Dropping the call's future means the same.
    pub abandoned: CancellationToken,
    /// When the call arrived. Its deadlines count from here.
    pub(crate) arrived: Instant,
    /// The id by which a cancel notice refers to this call.
    pub(crate) call_id: Option<String>,
    /// Whether it continues a call that has already waited, so that it must run nothing.
    pub(crate) resumed: bool,
    /// Whether a server's response to a read is wanted as it is, and not parsed into `output`.
    pub(crate) keeps_relayed: bool,
    pub(crate) progress: Option<Progress>,
    /// The agent's account of why it asks, from `pawl_continue`.
    pub(crate) why: Option<String>,
    /// Whether the caller itself shows a person the request that this call opens, so that it needs no notification.
    pub(crate) shows_request: bool,
}

impl Call {
    /// A call that is abandoned only by being dropped.
    pub fn new(caller: Principal, tool: impl Into<String>, arguments: impl ToString) -> Self {
        Self {
            caller,
            tool: tool.into(),
            arguments: arguments.to_string(),
            abandoned: CancellationToken::new(),
            arrived: Instant::now(),
            call_id: None,
            resumed: false,
            keeps_relayed: false,
            progress: None,
            why: None,
            shows_request: false,
        }
    }

    /// The time by which a call that waits must be answered.
    pub(super) fn deadline(&self, loaded: &LoadedConfig) -> Instant {
        self.arrived + loaded.config.policy.lifetimes.wait
    }
}

/// An answer, or an early one that ends the call.
pub type Answered<T = Answer> = Result<T, Box<Answer>>;

impl From<Fault> for Box<Answer> {
    fn from(fault: Fault) -> Self {
        Box::new(fault.into())
    }
}

impl From<Error> for Box<Answer> {
    fn from(error: Error) -> Self {
        Box::new(error.into())
    }
}

impl Gate {
    /// Runs a read, or takes a write one step further. The only error is a tool that does not exist.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Answer> {
        let loaded = self.loaded();
        let Some(tool) = loaded.catalog.tools.get(&call.tool) else {
            if let Some(replayed) = Box::pin(self.replay_without_tool(&loaded, &call)).await {
                return Ok(replayed);
            }
            let error = no_such_tool(&loaded, &call.caller, &call.tool);
            self.record_refusal(Record::new("refused", &call.caller.name, json!({ "reason": error.message }))).await;
            return Err(error);
        };
        if !tool.writes() {
            return Ok(self.respond(&loaded, tool, &call).await);
        }
        // A write runs in its own task, so that a caller that gives up cannot leave its plan's state half updated.
        let call = Call { abandoned: call.abandoned.child_token(), ..call };
        let _if_dropped = call.abandoned.clone().drop_guard();
        let (gate, tool) = (Arc::clone(self), Arc::clone(tool));
        let responding = self.tasks.spawn(async move { gate.respond(&loaded, &tool, &call).await });
        let answer = responding.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
        Ok(Answer { changed: answer.changed.or(Some(Some(false))), ..answer })
    }

    async fn respond(self: &Arc<Self>, loaded: &Arc<LoadedConfig>, tool: &Tool, call: &Call) -> Answer {
        let dispatched = match tool.action {
            Action::Continue => Box::pin(self.dispatch_continuation(loaded, tool, call)).await,
            _ => self.dispatch(loaded, tool, call).await,
        };
        let answer = match dispatched {
            Ok(answer) => answer,
            Err(stop) => {
                // Arguments that were not accepted may hold a secret under any name, so none is recorded.
                let record = Record::new(stop.status.name(), &call.caller.name, json!({ "reason": stop.message }));
                let record = record.about(&tool.name, None);
                if stop.busy {
                    // Refusing must cost less than serving, so the record is queued and not waited for.
                    if !self.store.is_failing() && self.store.require_room().is_ok() {
                        _ = self.store.record_soon(record).await;
                    }
                } else {
                    self.record_refusal(record).await;
                }
                *stop
            }
        };
        self.observer.get().inspect(|observer| observer.answered(&answer, tool.writes(), call.arrived.elapsed()));
        Answer { is_of_relay: matches!(tool.action, Action::Relay(_)), ..answer }
    }

    /// A refusal stands even if its record cannot be written, which the writer logs.
    async fn record_refusal(&self, refusal: Record) {
        if self.store.require_room().is_ok() {
            _ = self.store.write(move |tx| tx.record(&refusal)).await;
        }
    }

    /// The outcome for a spent token whose plugin has been removed or renamed.
    async fn replay_without_tool(&self, loaded: &LoadedConfig, call: &Call) -> Option<Answer> {
        let (token, deadline) = (token::in_arguments(&call.arguments)?, call.deadline(loaded));
        let plan = self.plan_named_by(&token, deadline).await.ok()?.ok()?;
        let caller = call.caller.clone();
        self.store.read(move |view| view.is_active(&caller.id)).await.ok()?.then_some(())?;
        self.replay(loaded, call, &plan, deadline).await
    }

    async fn dispatch_continuation(self: &Arc<Self>, loaded: &Arc<LoadedConfig>, tool: &Tool, call: &Call) -> Answered {
        match self.continuation(loaded, tool, call).await? {
            Continuation::Call(tool, call) => self.dispatch(loaded, &tool, &call).await.map(Answer::brief),
            Continuation::Ended(answer) => Ok(answer.brief()),
        }
    }

    async fn dispatch(self: &Arc<Self>, loaded: &Arc<LoadedConfig>, tool: &Tool, call: &Call) -> Answered {
        let caller = &call.caller;
        caller.must_be(Role::Agent).map_err(|error| Answer::refused(error.in_full()))?;
        let token = tool.writes().then(|| token::in_arguments(&call.arguments)).flatten();
        // The mode is read before the plan, so that a plan which ran just before the switch is seen to have run.
        let admitted = self.admit(loaded, tool, caller, token.is_some()).await?;
        let plan = match &token {
            Some(token) => Some(Box::pin(self.plan_named_by(token, call.deadline(loaded))).await?),
            None => None,
        };
        let mut _held = None;
        if let Some(Ok(plan)) = &plan {
            let busy =
                |fault| Answer { changed: Some(plan.changed().filter(|&changed| !changed)), ..Answer::from(fault) };
            _held = Some(reserve_for(&plan.proposal).map_err(busy)?);
            if let Some(replayed) = Box::pin(self.replay(loaded, call, plan, call.deadline(loaded))).await {
                return Ok(replayed);
            }
        }
        admitted?;
        let arguments = tool.parse(&call.arguments).map_err(Answer::invalid)?;
        if arguments.token != token {
            return Err(Answer::invalid("`confirm_token` is given more than once").into());
        }
        let plan_id = arguments.shown["plan_id"].as_str();
        // Each branch's future is boxed, so that a waiting call holds memory only for the branch that it took.
        let write = match &tool.action {
            Action::Read(export) => return Box::pin(self.read(call, tool, export, &arguments)).await,
            Action::Relay(relay) => return Box::pin(self.relay(call, tool, relay, arguments)).await,
            Action::Status => return self.status(loaded, caller, plan_id).await,
            Action::Cancel => return self.cancel(caller, plan_id.unwrap_or_default()).await,
            Action::Undo => {
                Box::pin(Write::undoing(&self.store, loaded, caller, plan_id.unwrap_or_default(), token.is_some()))
                    .await?
            }
            Action::Write(..) | Action::Continue => {
                Write::new(loaded, caller, tool, arguments, None)?.tagged(&self.store).await?
            }
        };
        match plan {
            None => Box::pin(self.plan(&write)).await,
            Some(plan) => Box::pin(self.confirm(call.clone(), write, plan?)).await,
        }
    }

    /// Checks that the call is allowed. The outer error always refuses it; the inner one does unless its token is
    /// spent.
    async fn admit(
        &self,
        loaded: &LoadedConfig,
        tool: &Tool,
        caller: &Principal,
        has_token: bool,
    ) -> Answered<Answered<()>> {
        let unread = |error: Error| if has_token { Answer::plan_unreadable(&error) } else { error.into() };
        // The store is read only for a write, or for a caller that is listed in it.
        let (known, writes) = (caller.clone(), tool.writes());
        let look =
            move |view: &View| Ok((!known.is_listed() || view.is_active(&known.id)?, writes && view.read_only()?));
        let (is_active, read_only) =
            if writes || caller.is_listed() { self.store.read(look).await.map_err(unread)? } else { (true, false) };
        if !is_active {
            return Err(Answer::refused(REMOVED).into());
        }
        let room = match tool.action {
            Action::Status | Action::Cancel => Ok(()),
            _ => self.store.require_room(),
        };
        let stop = match (loaded.config.policy.admit(&tool.name, caller), room) {
            (Err(denial), _) => Answer::refused(denial),
            _ if writes && self.tasks.len() > MAX_WRITES_IN_FLIGHT => Fault::Busy("Pawl".into()).into(),
            _ if writes && loaded.config.read_only => Answer::refused(PINNED),
            _ if read_only => Answer::refused(READ_ONLY),
            (_, Err(full)) => Answer::refused(full.in_full()),
            (Ok(()), Ok(())) => return Ok(Ok(())),
        };
        Ok(Err(stop.into()))
    }
}

/// The member of an audit record that stands for these arguments, given as JSON.
pub(super) fn recorded_arguments(arguments: &str) -> String {
    match arguments.len() {
        ..=RECORDED_ARGUMENTS => format!(r#""arguments":{arguments}"#),
        bytes => format!(r#""argument_bytes":{bytes}"#),
    }
}

pub(super) fn reserve_for(proposal: &Proposal) -> Result<Reservation, Fault> {
    memory::CALLS.reserve(proposal.bytes.saturating_mul(PLAN_MEMORY_FACTOR))
}

pub fn no_such_tool(LoadedConfig { catalog, config, .. }: &LoadedConfig, caller: &Principal, name: &str) -> Error {
    let error = Error::new(format!("there is no tool `{}`", truncate(name.into(), 128)));
    match catalog.refused_owner(name) {
        Some(owner) => {
            error.help(format!("the {} `{owner}` did not load; Pawl's log says why", catalog.kind_of(owner)))
        }
        None => {
            error.help(nearest(name, catalog.tools.keys().filter(|tool| config.policy.admit(tool, caller).is_ok())))
        }
    }
}
