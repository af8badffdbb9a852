//! The contract's exports, each finding a tool by name and running one phase of it.

use std::cell::RefCell;

use crate::host::bindings::Guest;
use crate::host::bindings::pawl::plugin::effects::Approved as Handle;
use crate::host::{Approved, wit};
use crate::{Auth, Error, Plan, Preflight, ReadTool, Result, Route, Run, WriteTool, json, runtime, schema};

/// Implemented by `export!`.
pub trait Plugin {
    /// The values given to the macro.
    const DEFINITION: Definition;
}

/// A plugin as constant data. What only `describe` needs is behind functions,
/// so that other calls do not compute it.
pub struct Definition {
    /// The read tools.
    pub reads: &'static [Read],
    /// The write tools.
    pub writes: &'static [Write],
    /// How the target authenticates.
    pub auth: fn() -> Auth,
    /// The read routes.
    pub routes: fn() -> Vec<Route>,
    /// The schema of the settings.
    pub settings: Option<fn() -> String>,
}

impl Definition {
    /// The default for each of the macro's keys.
    pub const EMPTY: Self = Self { reads: &[], writes: &[], auth: || Auth::None, routes: Vec::new, settings: None };

    fn read(&self, name: &str) -> Result<&'static Read> {
        self.reads.iter().find(|tool| tool.name == name).ok_or_else(|| no_such_tool("read", name))
    }

    fn write(&self, name: &str) -> Result<&'static Write> {
        self.writes.iter().find(|tool| tool.name == name).ok_or_else(|| no_such_tool("write", name))
    }
}

fn no_such_tool(kind: &str, name: &str) -> Error {
    Error::invalid(format!("there is no {kind} tool `{name}`"))
}

/// A type-erased [`ReadTool`].
pub struct Read {
    name: &'static str,
    describe: fn() -> wit::Tool,
    query: fn(&str) -> Result<String>,
}

impl Read {
    /// The entry for `T`.
    pub const fn of<T: ReadTool>() -> Self {
        Self {
            name: T::NAME,
            describe: || describe::<T>(T::NAME, Some(schema::output::<T::Output>()), None),
            query: |arguments| json::text(&json::arguments::<T>(arguments)?.query()?),
        }
    }
}

/// A type-erased [`WriteTool`].
pub struct Write {
    name: &'static str,
    describe: fn() -> wit::Tool,
    preflight: fn(&str) -> Result<ErasedPreflight>,
    execute: fn(&str, &mut Run) -> Result<wit::Outcome>,
}

impl Write {
    /// The entry for `T`.
    pub const fn of<T: WriteTool>() -> Self {
        Self {
            name: T::NAME,
            describe: || {
                let deadline_seconds = T::DEADLINE.map(|limit| limit.as_secs().try_into().unwrap_or(u32::MAX));
                let traits = wit::WriteTraits { risk: T::RISK, reversible: T::REVERSIBLE, deadline_seconds };
                describe::<T>(T::NAME, None, Some(traits))
            },
            preflight: |arguments| {
                let tool = json::arguments::<T>(arguments)?;
                Ok(match tool.preflight()? {
                    Preflight::Proceed(found) => ErasedPreflight::Proceed(Box::new(move || tool.dry_run(found))),
                    Preflight::NoOp { message, output } => {
                        ErasedPreflight::NoOp(wit::NoOp { message, output: json::text(&output)? })
                    }
                })
            },
            execute: |arguments, run| json::arguments::<T>(arguments)?.execute(run)?.into_wit(),
        }
    }
}

fn describe<T: schemars::JsonSchema>(
    name: &str,
    output_schema: Option<String>,
    write: Option<wit::WriteTraits>,
) -> wit::Tool {
    let (description, input_schema) = schema::arguments::<T>();
    wit::Tool { name: name.into(), description, input_schema, output_schema, write }
}

/// A tool's `dry_run`, holding what its `preflight` found.
type DryRun = Box<dyn FnOnce() -> Result<Plan>>;

/// A type-erased [`Preflight`].
enum ErasedPreflight {
    Proceed(DryRun),
    NoOp(wit::NoOp),
}

/// A tool and its arguments.
type ToolCall = (String, String);

thread_local! {
    /// Left by `preflight` for the `dry-run` that follows in the same instance.
    static PENDING: RefCell<Option<(ToolCall, DryRun)>> = const { RefCell::new(None) };
}

/// Runs one export's body with the call's settings in place.
fn serve<T>(call: wit::Call, body: impl FnOnce(ToolCall) -> Result<T>) -> Result<T, wit::Error> {
    runtime::set_settings(call.settings);
    body((call.tool, call.arguments)).map_err(Error::into_wit)
}

impl<P: Plugin> Guest for P {
    fn describe() -> wit::Manifest {
        let Definition { reads, writes, auth, routes, settings } = P::DEFINITION;
        let tools = reads.iter().map(|tool| tool.describe).chain(writes.iter().map(|tool| tool.describe));
        wit::Manifest {
            tools: tools.map(|describe| describe()).collect(),
            settings_schema: settings.map(|schema| schema()),
            auth: auth().into_wit(),
            reads: routes().into_iter().map(|route| route.0).collect(),
        }
    }

    fn query(call: wit::Call) -> Result<String, wit::Error> {
        serve(call, |(tool, arguments)| (P::DEFINITION.read(&tool)?.query)(&arguments))
    }

    fn preflight(call: wit::Call) -> Result<wit::Verdict, wit::Error> {
        serve(call, |(tool, arguments)| match (P::DEFINITION.write(&tool)?.preflight)(&arguments) {
            Ok(ErasedPreflight::Proceed(dry_run)) => {
                PENDING.set(Some(((tool, arguments), dry_run)));
                Ok(wit::Verdict::Proceed)
            }
            Ok(ErasedPreflight::NoOp(no_op)) => Ok(wit::Verdict::NoOp(no_op)),
            Err(Error::Refused(reason)) => Ok(wit::Verdict::Refuse(reason)),
            Err(error) => Err(error),
        })
    }

    fn dry_run(call: wit::Call) -> Result<wit::Plan, wit::Error> {
        serve(call, |tool_call| {
            let dry_run = match PENDING.take() {
                Some((pending, dry_run)) if pending == tool_call => dry_run,
                _ => match (P::DEFINITION.write(&tool_call.0)?.preflight)(&tool_call.1)? {
                    ErasedPreflight::Proceed(dry_run) => dry_run,
                    ErasedPreflight::NoOp(no_op) => {
                        return Err(Error::failed(no_op.message).context("nothing to plan"));
                    }
                },
            };
            Ok(dry_run()?.0)
        })
    }

    #[cfg(target_family = "wasm")]
    fn execute(call: wit::Call, changes: Vec<wit::Change>, effects: Vec<Handle>) -> Result<wit::Outcome, wit::Error> {
        execute::<P>(call, changes, effects)
    }

    /// Only a real host can make effect handles, so a native build gets none. The test kit calls [`execute`] itself.
    #[cfg(not(target_family = "wasm"))]
    fn execute(call: wit::Call, changes: Vec<wit::Change>, _: Vec<Handle>) -> Result<wit::Outcome, wit::Error> {
        execute::<P>(call, changes, Vec::new())
    }
}

pub(crate) fn execute<P: Plugin>(
    call: wit::Call,
    changes: Vec<wit::Change>,
    effects: Vec<Approved>,
) -> Result<wit::Outcome, wit::Error> {
    serve(call, |(tool, arguments)| (P::DEFINITION.write(&tool)?.execute)(&arguments, &mut Run::new(changes, effects)?))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::{Guest, wit};
    use crate::prelude::*;

    thread_local! {
        static PREFLIGHTS: Cell<u32> = const { Cell::new(0) };
    }

    /// Stops a service.
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Stop {
        service: String,
    }

    impl WriteTool for Stop {
        const NAME: &str = "stop";
        const RISK: Risk = Risk::Medium;
        const REVERSIBLE: bool = true;
        type Found = u32;
        type Output = Option<Value>;

        fn preflight(&self) -> Result<Preflight<Self>> {
            if self.service == "ssh" {
                return Err(Error::refused("that would lock you out"));
            }
            PREFLIGHTS.set(PREFLIGHTS.get() + 1);
            Ok(Preflight::Proceed(PREFLIGHTS.get()))
        }

        fn dry_run(&self, found: u32) -> Result<Plan> {
            Ok(Plan::new(format!("{} from preflight {found}", self.service))
                .change(Change::new("stop", &self.service, "pid 1").before(json!({"running": true}))))
        }

        fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
            Ok(Outcome::new(run.change()?.before.clone()).undo_with(Self { service: "other".into() }))
        }
    }

    export! { writes: [Stop] }

    fn stop(service: &str) -> wit::Call {
        wit::Call { tool: "stop".into(), arguments: json!({"service": service}).to_string(), settings: "{}".into() }
    }

    #[test]
    fn a_dry_run_reuses_only_the_preflight_of_the_same_call() {
        let summary = |service| PawlPlugin::dry_run(stop(service)).unwrap().summary;
        PawlPlugin::preflight(stop("web")).unwrap();
        assert_eq!(summary("web"), "web from preflight 1");
        assert_eq!(summary("web"), "web from preflight 2");
        PawlPlugin::preflight(stop("web")).unwrap();
        assert_eq!(summary("mail"), "mail from preflight 4");
    }

    #[test]
    fn a_tripped_guard_is_a_verdict_and_leaves_no_plan() {
        assert!(matches!(PawlPlugin::preflight(stop("ssh")), Ok(wit::Verdict::Refuse(why)) if why.contains("lock")));
        assert!(matches!(PawlPlugin::dry_run(stop("ssh")), Err(wit::Error::Denied(_))));
    }

    #[test]
    fn a_write_tool_cannot_be_queried() {
        assert!(matches!(PawlPlugin::query(stop("web")), Err(wit::Error::Invalid(_))));
    }

    #[test]
    fn execute_sees_the_approved_state_and_names_its_inverse() {
        let changes = PawlPlugin::dry_run(stop("web")).unwrap().changes;
        let outcome = PawlPlugin::execute(stop("web"), changes, vec![]).unwrap();
        assert_eq!(outcome.output, r#"{"running":true}"#);
        let inverse = outcome.inverse.unwrap();
        assert_eq!((inverse.tool.as_str(), inverse.arguments.as_str()), ("stop", r#"{"service":"other"}"#));
    }
}
