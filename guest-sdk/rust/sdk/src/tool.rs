//! The two kinds of tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::wit;
use crate::{Plan, Result, Risk, Run, json};

/// A tool that only reads, implemented on the struct of its arguments.
///
/// The struct's doc comment describes the tool to a model, and each field's
/// describes an argument. A tool with no arguments is `struct Tool {}`.
pub trait ReadTool: DeserializeOwned + JsonSchema {
    /// Lowercase letters, digits and `_`. Clients see `<instance>_<name>`.
    const NAME: &str;

    /// The result. The host validates every result against its schema.
    type Output: Serialize + JsonSchema;

    /// Answers the call.
    fn query(self) -> Result<Self::Output>;
}

/// A tool that writes, implemented on the struct of its arguments like a [`ReadTool`].
///
/// The host runs [`preflight`](Self::preflight) and [`dry_run`](Self::dry_run)
/// to show a plan, and again just before [`execute`](Self::execute) to see that
/// the plan still holds. Nothing in memory survives from planning to executing.
///
/// No phase is optional. This compiles:
///
/// ```
#[doc = example!(preflight dry_run execute)]
/// ```
///
/// Without `preflight`, it does not:
///
/// ```compile_fail,E0046
#[doc = example!(dry_run execute)]
/// ```
///
/// Nor without `dry_run`:
///
/// ```compile_fail,E0046
#[doc = example!(preflight execute)]
/// ```
///
/// Nor without `execute`:
///
/// ```compile_fail,E0046
#[doc = example!(preflight dry_run)]
/// ```
pub trait WriteTool: DeserializeOwned + JsonSchema + 'static {
    /// Lowercase letters, digits and `_`. Clients see `<instance>_<name>`.
    const NAME: &str;

    /// The lowest risk of any plan. [`Plan::risk`] raises it for one.
    const RISK: Risk;

    /// Whether the outcome names an inverse call, with [`Outcome::undo_with`].
    /// An irreversible write always needs an approval with a written reason.
    const REVERSIBLE: bool;

    /// How long `execute` may take, if the host's 60 seconds are too short.
    const DEADLINE: Option<Duration> = None;

    /// What `preflight` learns and `dry_run` needs, so that it is read only once.
    type Found;

    /// The result, of an execution and of a no-op alike.
    type Output: Serialize;

    /// Looks at the target and checks the guards. Return
    /// [`Error::refused`](crate::Error::refused) when one trips.
    fn preflight(&self) -> Result<Preflight<Self>>;

    /// Says what would change, and lists the effects that change it.
    fn dry_run(&self, found: Self::Found) -> Result<Plan>;

    /// Fires the approved effects, then confirms the result by reading it back.
    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>>;
}

/// Whether a write is worth planning.
pub enum Preflight<T: WriteTool> {
    /// Go on to [`WriteTool::dry_run`], with this.
    Proceed(T::Found),
    /// The target is already as asked. No one is prompted.
    NoOp {
        /// Why there is nothing to do.
        message: String,
        /// The tool's result.
        output: T::Output,
    },
}

impl<T: WriteTool> Preflight<T> {
    /// A [`Preflight::NoOp`].
    pub fn no_op(message: impl Into<String>, output: T::Output) -> Self {
        Self::NoOp { message: message.into(), output }
    }
}

/// A write that the tool has confirmed.
#[must_use]
pub struct Outcome<T: WriteTool> {
    output: T::Output,
    inverse: Option<Result<wit::Inverse>>,
}

impl<T: WriteTool> Outcome<T> {
    /// An outcome with this result.
    pub fn new(output: T::Output) -> Self {
        Self { output, inverse: None }
    }

    /// Names the call that undoes the write. Its arguments cannot include a
    /// [`Secret`](crate::Secret).
    pub fn undo_with<U: WriteTool + Serialize>(mut self, call: U) -> Self {
        self.inverse = Some(json::text(&call).map(|arguments| wit::Inverse { tool: U::NAME.into(), arguments }));
        self
    }

    pub(crate) fn undo_with_json(self, tool: String, arguments: String) -> Self {
        Self { inverse: Some(Ok(wit::Inverse { tool, arguments })), ..self }
    }

    pub(crate) fn into_wit(self) -> Result<wit::Outcome> {
        Ok(wit::Outcome { output: json::text(&self.output)?, inverse: self.inverse.transpose()? })
    }
}

/// A doc example that implements only the given phases. The `compile_fail` examples
/// therefore differ from the passing one only by the missing phase.
macro_rules! example {
    (@preflight) => { "    fn preflight(&self) -> Result<Preflight<Self>> { todo!() }\n" };
    (@dry_run) => { "    fn dry_run(&self, (): ()) -> Result<Plan> { todo!() }\n" };
    (@execute) => { "    fn execute(&self, _: &mut Run) -> Result<Outcome<Self>> { todo!() }\n" };
    ($($phase:ident)*) => {
        concat!(
            "# use pawl_sdk::prelude::*;\n",
            "# #[derive(Deserialize, JsonSchema)] struct Reboot {}\n",
            "impl WriteTool for Reboot {\n",
            "#   const NAME: &str = \"reboot\";\n",
            "#   const RISK: Risk = Risk::High;\n",
            "#   const REVERSIBLE: bool = false;\n",
            "#   type Found = ();\n",
            "#   type Output = ();\n",
            $(example!(@$phase),)*
            "}",
        )
    };
}
use example;
