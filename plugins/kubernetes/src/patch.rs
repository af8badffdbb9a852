//! The one way in which this plugin writes: a conditional JSON Patch, confirmed by reading back.

use pawl_sdk::prelude::*;

use crate::api::Metadata;

/// How long to keep asking an API server that is unavailable just after a write.
const READ_BACK_TIMEOUT: Duration = Duration::from_secs(5);

/// A patch that the server applies whole, and only to the object and the values that were previewed.
///
/// It holds no `resourceVersion`, which changes with every status update and would make each plan stale.
#[must_use]
pub struct Patch(Vec<Value>);

impl Patch {
    pub fn of(object: &Metadata) -> Self {
        Self(vec![json!({"op": "test", "path": "/metadata/uid", "value": object.uid})])
    }

    /// Changes a field of the spec from `old` to `new`. Null stands for an absent field.
    pub fn set(mut self, field: &str, old: Value, new: Value) -> Self {
        let path = format!("/spec/{field}");
        self.0.push(json!({"op": "test", "path": path, "value": old}));
        match new {
            _ if new == old => {}
            Value::Null => self.0.push(json!({"op": "remove", "path": path})),
            _ => self.0.push(json!({"op": "add", "path": path, "value": new})),
        }
        self
    }

    pub fn to(self, path: String) -> http::Request {
        http::patch(path).header("content-type", "application/json-patch+json").body(self.0.into())
    }
}

/// Sends the approved patch, and returns the object once `read` finds it as the patch should have left it.
pub fn apply<T>(run: &mut Run, read: impl Fn() -> Result<Option<T>>) -> Result<T> {
    let sent = Sent::of(run.fire_http().and_then(|response| accepted(&response)))?;
    // Reads are consistent, so the first answer is final. With no answer, the outcome is not known.
    let found = wait_for("the object", READ_BACK_TIMEOUT, || read().map(Some))
        .map_err(|error| Error::unavailable(format!("the write was sent but could not be read back: {error}")))?;
    found.ok_or_else(|| match sent {
        Sent::Lost(lost) => lost,
        Sent::Acknowledged => {
            Error::failed("the API server accepted the write, but the object does not read back as planned")
        }
    })
}

fn accepted(response: &http::Response) -> Result<()> {
    response.success().map_err(|error| match response.status() {
        // A failed `test` and a rejected value have the same status.
        422 => error.context("the object has changed since the preview, or the cluster rejects the new values"),
        _ => error,
    })
}

/// Starts a high-risk, irreversible plan, for a write whose inverse the tool would refuse.
pub fn irreversible_plan(summary: &str, why: &str) -> Plan {
    Plan::new(format!("{summary}; this cannot be undone, as {why}")).risk(Risk::High).irreversible()
}
