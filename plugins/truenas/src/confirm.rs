//! Sending a write, and confirming it by reading back.

use pawl_sdk::prelude::*;
use pawl_sdk::words::excerpt;

use crate::api;

const JOB_TIMEOUT: Duration = Duration::from_secs(45);
const READ_BACK_TIMEOUT: Duration = Duration::from_secs(2);

/// Fires the effect, and calls `look` until it sees `what`. `look` is told whether TrueNAS has reported success.
pub fn write<T>(run: &mut Run, what: &str, mut look: impl FnMut(bool) -> Result<Option<T>>) -> Result<T> {
    let reply: Value = match run.fire_rpc() {
        Ok(response) => api::result("the write", &response)?,
        Err(error) => return Sent::of(Err(error))?.confirm(what, READ_BACK_TIMEOUT, || look(false)),
    };
    // Only a job answers with a number.
    let job = reply.as_u64();
    wait_for(what, if job.is_some() { JOB_TIMEOUT } else { READ_BACK_TIMEOUT }, || {
        let succeeded = job.map_or_else(|| success(&reply), job_succeeded)?;
        match look(succeeded)? {
            None if succeeded => Err(Error::failed(format!("the backend reported success, but does not show {what}"))),
            seen => Ok(seen),
        }
    })
}

fn success(result: &Value) -> Result<bool> {
    if result == false { Err(Error::failed("the backend reported that the write failed")) } else { Ok(true) }
}

/// False while the job runs. Always false if this user cannot see the job: TrueNAS shows one only to its owner.
fn job_succeeded(id: u64) -> Result<bool> {
    #[derive(Deserialize)]
    struct Job {
        state: String,
        #[serde(default)]
        result: Value,
        error: Option<String>,
    }
    let options = json!({"select": ["id", "state", "result", "error"]});
    let Some(Job { state, result, error }) = api::find("core.get_jobs", "id", id, options)? else { return Ok(false) };
    match state.as_str() {
        "SUCCESS" => success(&result),
        "FAILED" | "ABORTED" => {
            Err(Error::failed(format!("job {id} ended as {state}: {}", excerpt(&error.unwrap_or_default()))))
        }
        _ => Ok(false),
    }
}
