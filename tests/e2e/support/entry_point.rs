//! The sequence of calls, which is the same at every entry point.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Home, poll};

/// A tool's result object. Index it like the JSON that it is.
#[derive(Clone, Debug)]
pub struct Answer(pub Value);

impl Answer {
    /// Reads the result of `tools/call`, and checks that its text, structured content and `isError` agree.
    #[track_caller]
    pub fn from_result(mut result: Value) -> Self {
        let answer = Self(result["structuredContent"].take());
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), *answer);
        assert_eq!(result["isError"] == true, answer.is_error(), "isError of {:#}", *answer);
        answer
    }

    pub fn status(&self) -> &str {
        self["status"].as_str().unwrap()
    }

    /// Whether the status is one that comes with `isError`.
    pub fn is_error(&self) -> bool {
        !matches!(self.status(), "ok" | "noop" | "planned" | "awaiting_approval" | "approved" | "running" | "executed")
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(self, status: &str) -> Self {
        assert_eq!(self.status(), status, "{:#}", self.0);
        self
    }

    /// Asserts `changed`: `true`, `false`, or `Value::Null`.
    #[track_caller]
    pub fn changed(self, changed: impl Into<Value>) -> Self {
        assert_eq!(self.get("changed"), Some(&changed.into()), "{:#}", self.0);
        self
    }

    /// Asserts that the message holds `part`.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        super::assert_mentions(self["message"].as_str().unwrap(), &[part]);
        self
    }
}

impl Deref for Answer {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// A plan, with what it takes to repeat the call that made it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub id: String,
    pub token: String,
    pub tool: String,
    pub arguments: Value,
    /// The answer's `plan` object.
    pub preview: Value,
}

impl Plan {
    /// The arguments, with `confirm_token`.
    pub fn confirming(&self) -> Value {
        let mut arguments = self.arguments.clone();
        arguments["confirm_token"] = self.token.as_str().into();
        arguments
    }
}

/// An entry point through which an agent calls tools.
pub trait EntryPoint {
    /// Makes one call.
    fn call(&self, tool: &str, arguments: Value) -> Answer;

    /// Calls a write tool without a token, which must answer `planned`.
    #[track_caller]
    fn plan(&self, tool: &str, arguments: Value) -> Plan {
        let answer = self.call(tool, arguments.clone()).is("planned");
        Plan {
            id: answer["plan"]["id"].as_str().unwrap().to_owned(),
            token: answer["token"].as_str().unwrap().to_owned(),
            tool: tool.to_owned(),
            arguments,
            preview: answer["plan"].clone(),
        }
    }

    /// Repeats the plan's call once, with its token.
    fn confirm(&self, plan: &Plan) -> Answer {
        self.call(&plan.tool, plan.confirming())
    }

    /// Plans and confirms, which must leave the plan awaiting approval.
    #[track_caller]
    fn request(&self, tool: &str, arguments: Value) -> Plan {
        let plan = self.plan(tool, arguments);
        self.confirm(&plan).is("awaiting_approval");
        plan
    }

    /// Confirms, and again for as long as the answer is `running`.
    #[track_caller]
    fn redeem(&self, plan: &Plan) -> Answer {
        poll("the plan has run", || Some(self.confirm(plan)).filter(|it| it.status() != "running"))
    }

    /// What `pawl_status` says of the plan.
    fn status(&self, plan: &Plan) -> Answer {
        self.call("pawl_status", json!({"plan_id": plan.id}))
    }

    /// Polls `pawl_status` until the plan has this status.
    #[track_caller]
    fn await_status(&self, plan: &Plan, status: &str) -> Answer {
        let what = format!("the plan is {status}");
        poll(&what, || Some(self.status(plan)).filter(|it| it.status() == status))
    }
}

impl EntryPoint for Home {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        let run = self.pawl(&["call", tool, &arguments.to_string(), "--json"]);
        let answer = Answer(run.json());
        assert!(answer["status"].is_string(), "not a result object: {run:#?}");
        assert_eq!(run.status.success(), !answer.is_error(), "wrong exit code: {run:#?}");
        answer
    }
}

impl Home {
    /// Plans, confirms and approves a write, without executing it.
    #[track_caller]
    pub fn approved(&self, entry_point: &impl EntryPoint, tool: &str, arguments: Value) -> Plan {
        let plan = entry_point.request(tool, arguments);
        self.approve(&plan).ok();
        plan
    }
}
