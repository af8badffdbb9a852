//! The host's record of an execution, and the rules that decide the outcome from it and the plugin's report.
//!
//! The Rust SDK's test kit compiles this file too, through a link, so that it follows the same rules as the
//! host. It may therefore use only the crates that the SDK depends on, and nothing from `crate::`.

use serde_json::Value;

/// JSON-RPC's parse error, invalid request and method not found. No method has run.
const RPC_REJECTIONS: [i64; 3] = [-32700, -32600, -32601];
const RPC_INTERNAL_ERROR: i64 = -32603;

/// What the reply to an effect shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// The target reported no error.
    Accepted,
    /// The target rejected it without acting on it.
    Rejected,
    /// The target reported an error, and may have done part of the work first.
    Errored,
    /// A time-out or a gateway's error. The target may have acted, or may still act.
    Ambiguous,
    /// No reply came.
    Lost,
}

impl Receipt {
    pub fn of_http(status: u16) -> Self {
        match status {
            408 => Self::Ambiguous,
            400..=499 => Self::Rejected,
            500 | 501 | 503 => Self::Errored,
            502.. => Self::Ambiguous,
            _ => Self::Accepted,
        }
    }

    /// Takes the response's `error` member.
    pub fn of_rpc_error(error: &str) -> Self {
        if rpc_code(error).is_some_and(|code| RPC_REJECTIONS.contains(&code)) { Self::Rejected } else { Self::Errored }
    }
}

/// Whether a read with this status says anything about the state of the target.
pub fn http_read_counts(status: u16) -> bool {
    matches!(status, 200..=299 | 400..=499) && !matches!(status, 401 | 403 | 407 | 408 | 429)
}

/// Whether a JSON-RPC read with this `error` member says anything about the state of the target.
/// A method's own error, such as "no such dataset", does.
pub fn rpc_error_counts(error: &str) -> bool {
    rpc_code(error).is_some_and(|code| code != RPC_INTERNAL_ERROR && !RPC_REJECTIONS.contains(&code))
}

fn rpc_code(error: &str) -> Option<i64> {
    serde_json::from_str::<Value>(error).ok()?.get("code")?.as_i64()
}

/// What the plugin says came of an execution.
pub enum Report {
    Success,
    /// It says that the write failed, and why.
    Failure(String),
    /// It could not find out, or it crashed.
    Uncertain(String),
}

/// What the host concludes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Executed,
    /// It failed, and the target is as it was.
    Unchanged,
    /// It failed, and part of it may have happened.
    Failed,
    Unknown,
}

/// What the host saw of an execution.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// How many effects were approved.
    pub planned: usize,
    /// One receipt for each effect that was sent. Effects are sent in order, so index `n` is the plan's effect `n`.
    pub sent: Vec<Receipt>,
    /// Whether the target has answered a read since the last effect was sent.
    pub read_back: bool,
    /// Why the host did not send an effect that the plugin fired. It sends none after that.
    pub stopped: Option<String>,
}

impl Ledger {
    pub fn new(planned: usize) -> Self {
        Self { planned, ..Self::default() }
    }

    /// Checks that the effect at this position may be sent now. The error is the reason why not.
    pub fn admit(&self, position: usize) -> Result<(), String> {
        if let Some(cause) = &self.stopped {
            Err(cause.clone())
        } else if position != self.sent.len() || self.sent.contains(&Receipt::Lost) {
            Err(format!("effect {} cannot be sent before the earlier ones are answered", position + 1))
        } else {
            Ok(())
        }
    }

    /// Decides the outcome from what the host saw and what the plugin reports, and gives the reason.
    pub fn conclude(&self, report: Report) -> (Conclusion, String) {
        let (sent, planned) = (self.sent.len(), self.planned);
        let tally = format!("{sent} of {planned} effect{} sent", if planned == 1 { "" } else { "s" });
        let rejected = self.sent.iter().all(|&receipt| receipt == Receipt::Rejected);
        let in_doubt = self.sent.iter().any(|receipt| matches!(receipt, Receipt::Ambiguous | Receipt::Lost));
        let ended_in_error = matches!(self.sent.last(), Some(Receipt::Rejected | Receipt::Errored));

        // If the host stopped an effect, its reason replaces the plugin's report.
        let (is_certain, cause) = match self.stopped.clone().map_or(report, Report::Failure) {
            Report::Failure(cause) => (true, cause),
            Report::Uncertain(cause) => (ended_in_error, cause),
            Report::Success if sent == 0 => {
                return (Conclusion::Unchanged, "the plugin reported success but sent nothing".into());
            }
            Report::Success if rejected => (true, "the plugin reported success".into()),
            Report::Success if self.read_back || (sent == planned && !in_doubt) => {
                return (Conclusion::Executed, tally);
            }
            Report::Success if in_doubt => (false, "a reply was lost, and the plugin did not check the target".into()),
            Report::Success => {
                (true, "the plugin reported success, but left an effect unsent and did not check the target".into())
            }
        };
        match sent {
            0 if self.stopped.is_some() => (Conclusion::Unchanged, format!("{cause} ({tally}: nothing was sent)")),
            0 => (Conclusion::Unchanged, format!("{cause} (nothing was sent)")),
            _ if rejected => (Conclusion::Unchanged, format!("{cause} ({tally}, and rejected by the target)")),
            _ if is_certain && !in_doubt => (Conclusion::Failed, format!("{cause} ({tally})")),
            _ => (Conclusion::Unknown, format!("{cause} ({tally})")),
        }
    }
}
