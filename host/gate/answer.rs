//! The one object with which every call is answered.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::brevity::{self, Detail};
use super::{Approval, PlanReport, unknown_outcomes_warning};
use crate::backend::RpcResponse;
use crate::backend::mcp::{self, RelayedResponse};
use crate::catalog::{CONTINUE, TOKEN};
use crate::error::{Error, Fault};
use crate::files::home_flag;
use crate::plan::{Plan, State};

/// What came of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A read succeeded.
    Ok,
    /// A write had nothing to do.
    Noop,
    /// The arguments are wrong.
    Invalid,
    /// Policy, the mode, a guard or a wrong token stopped the call.
    Refused,
    /// Where the call's plan stands. A call that fails with no plan is `Failed` too.
    #[serde(untagged)]
    Plan(State),
}

impl Status {
    /// The name that answers use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Noop => "noop",
            Self::Invalid => "invalid",
            Self::Refused => "refused",
            Self::Plan(state) => state.name(),
        }
    }

    /// Whether the caller did not get, and is not on the way to getting, what it asked for.
    pub fn is_error(self) -> bool {
        match self {
            Self::Ok | Self::Noop => false,
            Self::Invalid | Self::Refused => true,
            Self::Plan(state) => !state.is_open() && state != State::Executed,
        }
    }
}

/// A tool's result.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    /// What came of the call.
    pub status: Status,
    /// For a write, whether the target was changed: `Some(None)` if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Option<bool>>,
    /// What happened.
    pub message: String,
    /// What to do now.
    pub next: String,
    /// The preview.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "brevity::serialize")]
    pub plan: Option<PlanReport>,
    /// To pass back as `confirm_token`. It identifies the plan, and does not approve it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// How many approvals are needed and given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The plugin's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Whether this is the recorded outcome of an earlier execution.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// Whether this very call put the plan to its approvers.
    #[serde(skip)]
    pub(crate) opened_request: bool,
    /// Whether it was refused because Pawl is overloaded.
    #[serde(skip)]
    pub(crate) busy: bool,
    /// Whether the tool is a server's read, whose output schema is the server's own and does not describe this.
    #[serde(skip)]
    pub(crate) is_of_relay: bool,
    /// The server's response, which an MCP client gets in place of all this.
    #[serde(skip)]
    pub(crate) relayed: Option<RelayedResponse>,
}

/// What the caller of an open plan is told to do.
pub(super) struct Directions<'a> {
    /// The plan's page, if a console is up.
    pub url: Option<String>,
    pub home: &'a Path,
    pub can_continue: bool,
}

impl Answer {
    fn new(status: Status, message: impl Into<String>, next: impl Into<String>) -> Self {
        let (message, next) = (message.into(), next.into());
        Self {
            status,
            changed: None,
            message,
            next,
            plan: None,
            token: None,
            approval: None,
            output: None,
            replayed: false,
            opened_request: false,
            busy: false,
            is_of_relay: false,
            relayed: None,
        }
    }

    pub(super) fn ok(output: Value) -> Self {
        Self { output: Some(output), ..Self::new(Status::Ok, "done", "Use `output`.") }
    }

    pub(super) fn relayed(response: RelayedResponse) -> Self {
        Self { relayed: Some(response), ..Self::new(Status::Ok, "", "") }
    }

    pub(super) fn of_server_response(response: &RpcResponse) -> Self {
        let (RpcResponse::Success(text) | RpcResponse::Failure(text)) = response;
        match (crate::json::parse_report(text), mcp::error_in(response)) {
            (Ok(output), None) => Self::ok(output),
            (Ok(output), Some(why)) => Self { output: Some(output), ..Fault::Failed(why).into() },
            (Err(why), _) => Fault::Failed(format!("the server's result is {why}")).into(),
        }
    }

    pub(super) fn noop(message: String, output: Value) -> Self {
        let next = "Nothing needs doing, and no one was asked. Tell the user.";
        Self { output: Some(output), ..Self::new(Status::Noop, message, next) }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Status::Invalid, message, "Correct the arguments, as the tool's input schema says, and call again.")
    }

    pub(super) fn refused(message: impl Into<String>) -> Self {
        Self::new(Status::Refused, message, "The same call will be refused again. Tell the user why.")
    }

    /// For a call whose plan could not be read, and so may have run.
    pub(super) fn plan_unreadable(error: &Error) -> Self {
        let next = "The plan may have run. Repeat the same call later to find out; that never runs it twice.";
        Self { changed: Some(None), ..Self::new(Status::Plan(State::Failed), error.in_full(), next) }
    }

    pub(super) fn then(self, next: impl Into<String>) -> Self {
        Self { next: next.into(), ..self }
    }

    /// Where a plan stands, and what its caller should do.
    pub(super) fn of_plan(plan: &Plan, Directions { url, home, can_continue }: Directions) -> Self {
        let (summary, why) = (&plan.proposal.preview.summary, plan.progress.reason.as_deref().unwrap_or_default());
        let repeat = match can_continue {
            true => format!("call `{CONTINUE}` with the token"),
            false => format!("repeat the call with the same arguments and `{TOKEN}` set to the token"),
        };
        let afresh = format!("If the user still wants this, call again without `{TOKEN}` to get a new plan.");
        let (message, next) = match plan.state() {
            State::Planned if can_continue => {
                ("nothing has changed yet".into(), format!("Now {repeat} and a short `why`, or repeat with `{TOKEN}`."))
            }
            State::Planned => ("nothing has changed yet".into(), format!("Now {repeat}.")),
            State::AwaitingApproval => {
                let command = || format!("run `pawl approve {}{}`", plan.id, home_flag(home));
                let decide = url.as_ref().map_or_else(command, |url| format!("open <{url}>"));
                (
                    "a person must approve the plan".into(),
                    format!("Say that an approver must {decide}. To wait, {repeat} now."),
                )
            }
            State::Approved => ("it has not run yet".into(), format!("To run it, {repeat}.")),
            State::Running => ("the plan is running".into(), format!("To get the outcome, {repeat}.")),
            State::Executed => (summary.clone(), "Tell the user that it is done.".into()),
            State::Failed if plan.changed() == Some(false) => (format!("the plan failed: {why}"), afresh),
            State::Failed => (
                format!("the plan failed: {why}"),
                "Part of it may have happened. Check the target with a read tool, and tell the user.".into(),
            ),
            State::Unknown => (
                format!("it is not known whether the plan took effect: {why}"),
                "Do not try again. Check the target with a read tool, and tell the user.".into(),
            ),
            State::Denied => (
                format!("the plan was denied: {why}"),
                "Tell the user. Do not ask again unless they tell you to.".into(),
            ),
            State::Withdrawn if plan.changed().is_none() => (
                format!("the plan was withdrawn, and may have run before that: {why}"),
                "Check the target with a read tool, and tell the user.".into(),
            ),
            State::Withdrawn => (format!("the plan was withdrawn: {why}"), afresh),
            State::Expired => (format!("the plan expired: {why}"), afresh),
            State::Stale => (format!("the plan is stale: {why}"), afresh),
        };
        let warning = unknown_outcomes_warning(&plan.progress.unknown_outcomes).filter(|_| plan.state().is_pending());
        let message = warning.into_iter().fold(message, |message, warning| format!("{warning}; {message}"));
        Self {
            changed: Some(plan.changed()),
            plan: Some(PlanReport::of(plan)),
            approval: Some(Approval { url, ..Approval::of(plan) }),
            output: plan.progress.outcome.as_ref().and_then(|outcome| outcome.output.clone()),
            ..Self::new(Status::Plan(plan.state()), message, next)
        }
    }

    /// For a wait that brought no news.
    pub(super) fn without_lists(mut self) -> Self {
        self.plan.iter_mut().for_each(|plan| plan.detail = Detail::WithoutLists);
        self
    }

    /// For `pawl_continue`, whose caller has seen the plan. If it went wrong, its effects are news.
    pub(super) fn brief(mut self) -> Self {
        if !matches!(self.status, Status::Plan(State::Failed | State::Unknown)) {
            self.plan.iter_mut().for_each(|plan| plan.detail = Detail::Id);
            self.approval.take_if(|_| self.status != Status::Plan(State::AwaitingApproval));
        }
        self
    }
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        let next = match fault {
            Fault::Invalid(why) => return Self::invalid(why),
            Fault::Busy(_) => "This call did nothing. Repeat it in a few seconds.",
            Fault::Unavailable(_) => "Nothing was changed. Try again later, or tell the user.",
            _ => "Nothing was changed. Tell the user what failed.",
        };
        Self {
            busy: matches!(fault, Fault::Busy(_)),
            ..Self::new(Status::Plan(State::Failed), fault.to_string(), next)
        }
    }
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        Fault::Unavailable(error.in_full()).into()
    }
}
