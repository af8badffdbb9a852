//! Delaying reads for as long as a target's `Retry-After` asks.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::HttpResponse;
use crate::error::Fault;
use crate::text::span;

/// The shortest wait, so that `Retry-After: 0` causes no flood of requests.
const SHORTEST: Duration = Duration::from_secs(1);
/// The longest that one reply can delay other reads.
const LONGEST: Duration = Duration::from_mins(1);

/// The time before which a target is not to be read.
#[derive(Default)]
pub struct RetryAfter(Mutex<Option<Instant>>);

impl RetryAfter {
    /// Repeats `read` until its reply asks for no wait. It fails at once if a wait would pass the deadline.
    pub async fn repeat_while_asked<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        deadline: Instant,
        response: impl Fn(&T) -> &HttpResponse,
        read: impl Fn() -> F,
    ) -> Result<T, Fault> {
        loop {
            // Another read may extend the wait while this one sleeps.
            while let Some(wait) = self.remaining() {
                sleep(wait, deadline, "").await?;
            }
            let reply = read().await?;
            let Some(wait) = requested(response(&reply)) else { return Ok(reply) };
            let status = format!(" (HTTP {})", response(&reply).status);
            drop(reply);
            self.extend(wait.min(LONGEST));
            sleep(wait, deadline, &status).await?;
        }
    }

    fn remaining(&self) -> Option<Duration> {
        self.0.lock().map(|until| until.saturating_duration_since(Instant::now())).filter(|wait| !wait.is_zero())
    }

    fn extend(&self, wait: Duration) {
        let mut until = self.0.lock();
        *until = (*until).max(Some(Instant::now() + wait));
    }
}

async fn sleep(wait: Duration, deadline: Instant, status: &str) -> Result<(), Fault> {
    if wait >= deadline.saturating_duration_since(Instant::now()) {
        let wait = span(wait.saturating_add(Duration::from_millis(999)));
        return Err(Fault::Unavailable(format!(
            "the backend is unavailable{status}, and asks not to be read for {wait}; try again after that"
        )));
    }
    tokio::time::sleep(wait).await;
    Ok(())
}

/// How long a reply asks its reader to wait. A date is measured by the target's own clock, where it gives that.
fn requested(response: &HttpResponse) -> Option<Duration> {
    let header = |name: &str| response.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim());
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    let value = header("retry-after").filter(|_| matches!(response.status, 429 | 503))?;
    let wait = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let now = header("date").and_then(date).unwrap_or_else(SystemTime::now);
            date(value)?.duration_since(now).unwrap_or_default()
        }
    };
    Some(wait.max(SHORTEST))
}
