//! `pawl call`: one step for a script, and the whole sequence for a person.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::admin_client::AdminClient;
use super::shell::{Shell, interruption};
use super::{decide, render};
use crate::catalog::TOKEN;
use crate::error::{Error, Result};
use crate::gate::{Answer, Call, Gate, Options, PlanDetails, Status, Verdict};
use crate::plan::State;
use crate::policy::Principal;

#[derive(clap::Args)]
pub struct CallTool {
    /// The tool, such as secrets_list
    tool: String,
    /// Its arguments. `-` reads them from stdin, which keeps a secret out of the process list
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
}

struct Caller<'a> {
    shell: &'a Shell,
    gate: Arc<Gate>,
    tool: String,
    interrupted: CancellationToken,
}

/// Who gives the approval that a plan needs.
#[derive(Clone, Copy, PartialEq)]
enum Approver {
    ThisPerson,
    SomeoneElse,
}

impl CallTool {
    pub async fn run(mut self, shell: &Shell) -> Result<()> {
        if self.arguments == "-" {
            self.arguments = shell.read_stdin()?;
        }
        let gate = Gate::open(&shell.home()?, Options::default()).await?;
        let caller = Caller { shell, gate, tool: self.tool, interrupted: interruption()? };
        let result = caller.run(self.arguments.trim_start_matches('\u{feff}')).await;
        caller.gate.close().await.and(result)
    }
}

impl Caller<'_> {
    async fn run(&self, arguments: &str) -> Result<()> {
        let mut answer = self.call(arguments, false).await?;
        if self.shell.is_interactive() && answer.token.is_some() {
            answer = self.run_interactively(answer, serde_json::from_str(arguments).unwrap_or_default()).await?;
            self.shell.say(render::headline(&answer));
            answer.output.iter().for_each(|output| self.shell.say(render::pretty(output)));
        } else {
            self.shell.report(&answer, if self.shell.json { String::new() } else { render::answer(&answer) });
        }
        if answer.status.is_error() {
            self.shell.fail();
        }
        Ok(())
    }

    async fn call(&self, arguments: impl ToString, shows_request: bool) -> Result<Answer> {
        let call = Call::new(Principal::local(), &self.tool, arguments);
        self.gate.call(Call { abandoned: self.interrupted.clone(), shows_request, ..call }).await
    }

    /// Takes a person through the rest of the sequence. If they leave halfway, the plan is withdrawn.
    async fn run_interactively(&self, mut answer: Answer, mut arguments: Value) -> Result<Answer> {
        let id = answer.plan.as_ref().map(|plan| plan.id.clone()).unwrap_or_default();
        arguments[TOKEN] = json!(answer.token);
        let steps = async {
            // The store may have only an outline of the plan so far.
            let stored = self.gate.admin().plan_details(&id).await?;
            let shown = PlanDetails { plan: answer.plan.clone().unwrap_or(stored.plan.clone()), ..stored };
            self.shell.say(render::plan(&shown));
            let approver = self.ask(&shown).await?.ok_or_else(|| Error::new("you declined"))?;
            let mut sought = false;
            loop {
                let before = answer.status;
                answer = self.call(&arguments, approver == Approver::ThisPerson).await?;
                match answer.status {
                    Status::Plan(State::AwaitingApproval) if !std::mem::replace(&mut sought, true) => {
                        self.seek_approval(&id, approver).await?
                    }
                    // An unchanged status means that something is blocking the plan.
                    Status::Plan(State::Planned | State::Approved) if answer.status == before => {
                        return Err(Error::new(answer.message));
                    }
                    Status::Plan(state) if state.is_open() => {}
                    _ => return Ok(answer),
                }
            }
        };
        let ended = self.interrupted.run_until_cancelled(steps).await.unwrap_or_else(|| Err(Error::new("interrupted")));
        let status = self.gate.withdraw(&id, "the person who made the call did not see it through").await?.state();
        ended.map_err(|error| Error { message: format!("{error}, and the plan is {status}"), ..error })
    }

    /// The one question. None means that the person declines.
    async fn ask(&self, shown: &PlanDetails) -> Result<Option<Approver>> {
        if shown.approval.needed == 0 {
            return Ok(self.shell.agrees("Run it?").await?.then_some(Approver::SomeoneElse));
        }
        let choices = [("no", None), ("yes", Some(Approver::ThisPerson)), ("wait", Some(Approver::SomeoneElse))];
        self.shell.choose("Approve and run it? [y]es, [w]ait for another approver, [N]o:", &choices).await
    }

    /// Has the person approve, as a user of their own, or says that the plan waits for someone who can.
    async fn seek_approval(&self, id: &str, approver: Approver) -> Result<()> {
        let admin = self.gate.admin();
        if approver == Approver::ThisPerson {
            let client = AdminClient::at_home(self.shell, admin.clone());
            let shown = admin.plan_details(id).await?;
            if decide::decide(self.shell, &client, &shown, Verdict::Approve, None).await? == State::Approved {
                return Ok(());
            }
        }
        self.shell.say(format!("Waiting for `pawl approve {id}`. Ctrl-C withdraws the plan."));
        Ok(())
    }
}
