//! How much of the audit log has been verified. The work goes on in the background, so no page waits for it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::admin::Admin;
use crate::clock::Timestamp;
use crate::error::{Error, ErrorKind};
use crate::store::Head;

const BATCH: usize = 200;
/// How long a page waits for verification: enough for the few records added since the last request.
const VERIFY_WAIT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Chain {
    status: Mutex<Option<Status>>,
    verifying: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
pub struct Status {
    /// When this pass through the log began.
    pub since: Timestamp,
    pub verified: Head,
    pub caught_up: bool,
    pub flaw: Option<Error>,
}

impl Chain {
    /// Verifies what is new, or all of it again if `afresh`.
    pub async fn status(self: &Arc<Self>, admin: &Admin, afresh: bool) -> Status {
        let start = || Status { since: Timestamp::now(), verified: Head::genesis(), caught_up: false, flaw: None };
        if let Ok(turn) = Arc::clone(&self.verifying).try_lock_owned() {
            let status = self.status.lock().clone().filter(|_| !afresh).unwrap_or_else(start);
            let (chain, admin) = (Arc::clone(self), admin.clone());
            let verifying = tokio::spawn(async move {
                chain.verify(&admin, status).await;
                drop(turn);
            });
            _ = tokio::time::timeout(VERIFY_WAIT, verifying).await;
        }
        self.status.lock().clone().unwrap_or_else(start)
    }

    async fn verify(&self, admin: &Admin, mut status: Status) {
        match admin.audit_base().await {
            Ok(base) if base.seq > status.verified.seq => status.verified = base,
            Ok(_) => {}
            Err(_) => return,
        }
        while status.flaw.is_none() {
            match admin.verify_after(status.verified.clone(), BATCH).await {
                Ok(mut heads) => {
                    status.caught_up = heads.len() < BATCH;
                    status.verified = heads.pop().unwrap_or(status.verified);
                }
                Err(error) if error.kind == ErrorKind::Store => return,
                Err(flaw) => status.flaw = Some(flaw),
            }
            if status.caught_up && admin.audit_head().await.is_ok_and(|head| head.seq < status.verified.seq) {
                status.flaw = Some(Error::new("the audit log has been cut short").help("compare it with a backup"));
            }
            *self.status.lock() = Some(status.clone());
            if status.caught_up {
                return;
            }
            tokio::task::yield_now().await;
        }
    }
}
