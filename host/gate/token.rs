//! A plan's tokens: its id, a dot, and a part that only Pawl can make. A token identifies the plan and approves nothing.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::call::Answered;
use super::{Answer, Gate};
use crate::crypto::Key;
use crate::plan::Plan;

const PLAN_AGAIN: &str = "Call the write tool again without `confirm_token` to get a plan and its token.";

const SERIAL_DIGITS: usize = 5;
const TAG_DIGITS: usize = 10;

/// Another token for a plan. Each differs from the last, because clients stop a model that repeats a call.
pub fn issue(plan: &Plan) -> String {
    static SERIAL: LazyLock<AtomicU32> = LazyLock::new(|| getrandom::u32().unwrap_or_default().into());
    signed(plan, &format!("{:0SERIAL_DIGITS$x}", SERIAL.fetch_add(1, Relaxed) % (1 << (4 * SERIAL_DIGITS))))
}

fn signed(plan: &Plan, serial: &str) -> String {
    format!("{}.{serial}{:.TAG_DIGITS$}", plan.id, Key::new(plan.token.as_bytes()).tag("token", serial))
}

/// A plan from format 1 had one token, whose second part is the plan's own `token`.
fn is_issued(plan: &Plan, token: &str, second_part: &str) -> bool {
    second_part == plan.token || second_part.get(..SERIAL_DIGITS).is_some_and(|serial| signed(plan, serial) == token)
}

/// The token in a call's arguments, whether or not the rest of them are valid.
pub fn in_arguments(arguments: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Arguments {
        confirm_token: String,
    }
    serde_json::from_str(arguments).ok().map(|Arguments { confirm_token }| confirm_token).filter(|it| !it.is_empty())
}

/// The refusal of a token that is not for this call.
pub fn wrong(why: &str) -> Answer {
    Answer::refused(format!("`confirm_token` {why}")).then(PLAN_AGAIN)
}

impl Gate {
    /// The plan that a token names. The inner error is the token's refusal.
    ///
    /// It retries while the store is down, since the plan must be read before it can be reported or withdrawn.
    pub(super) async fn plan_named_by(&self, token: &str, deadline: Instant) -> Answered<Answered<Plan>> {
        let forged = || Err(wrong("is not a token that Pawl issued").into());
        let is_hex = |part: &str| (1..=32).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some((id, second_part)) = token.split_once('.').filter(|(id, random)| is_hex(id) && is_hex(random)) else {
            return Ok(forged());
        };
        let plan = match self.store.plan(id).await {
            Ok(plan) => plan,
            Err(error) => {
                let id = id.to_owned();
                let found = self.write_with_retry(move |tx| tx.stored_plan(&id)?.map(|_| tx.plan(&id)).transpose());
                timeout_at(deadline, found)
                    .await
                    .ok()
                    .and_then(Result::ok)
                    .ok_or_else(|| Answer::plan_unreadable(&error))?
            }
        };
        Ok(match plan {
            Some(plan) if is_issued(&plan, token, second_part) => Ok(plan),
            Some(_) => forged(),
            None => {
                let absent = wrong("names no plan in this store; if it ended long ago, only the audit log has it");
                Err(Answer { changed: Some(None), ..absent }.into())
            }
        })
    }
}
