//! Following edits to `pawl.toml` while serving.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::text::escape;

const POLL: Duration = Duration::from_millis(200);
/// How often a rejected edit is retried. What it needed, such as a directory or the store, may now be available.
const RETRY: Duration = Duration::from_secs(2);

/// Puts each valid edit of a gate's `pawl.toml` in force, until it and its clones are dropped.
#[derive(Clone)]
pub struct Reloader {
    rejected: Arc<Mutex<Option<Error>>>,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl Reloader {
    /// Starts following the file.
    pub fn start(gate: &Arc<Gate>) -> Self {
        let rejected = Arc::default();
        let task = tokio::spawn(follow(Arc::clone(gate), Arc::clone(&rejected)));
        Self { rejected, _task: Arc::new(AbortOnDropHandle::new(task)) }
    }

    /// Why the file is not the configuration in force, if it is not.
    pub fn rejected_edit(&self) -> Option<Error> {
        self.rejected.lock().clone()
    }
}

async fn follow(gate: Arc<Gate>, rejected: Arc<Mutex<Option<Error>>>) {
    let path = gate.loaded().config.home.join(config::FILE);
    // The file's text, and the stamps of the files that its servers name.
    let serving = || {
        let config = &gate.loaded().config;
        (Some(config.source.text.clone().into_bytes()), config.stamps.clone())
    };
    let (mut seen, mut due) = (serving(), Instant::now());
    loop {
        tokio::time::sleep(POLL).await;
        // A file that is half written can be valid and lack its rules, so it must be the same on two polls.
        if std::mem::replace(&mut seen, (std::fs::read(&path).ok(), gate.loaded().config.current_stamps())) != seen {
            due = Instant::now();
            continue;
        } else if Instant::now() < due || (seen == serving() && rejected.lock().is_none()) {
            continue;
        }
        let rejection = reload(&gate, seen.0.as_deref()).await.err();
        match (&rejection, &*rejected.lock()) {
            (None, _) => tracing::info!("took up the changed {}", path.display()),
            (Some(error), Some(before)) if error.message == before.message => {}
            (Some(error), _) => {
                tracing::error!("still serving the earlier configuration: {}", escape(&error.in_full()))
            }
        }
        (*rejected.lock(), due) = (rejection, Instant::now() + RETRY);
    }
}

/// `settled` is what the file held on the last two polls.
async fn reload(gate: &Gate, settled: Option<&[u8]>) -> Result<()> {
    let old = &gate.loaded().config;
    let config = Config::load(&old.home)?;
    if Some(config.source.text.as_bytes()) != settled {
        return Err(Error::new("the file is still being written"));
    } else if let Some(key) = config::READ_AT_START.iter().find(|&&key| config.raw().get(key) != old.raw().get(key)) {
        tracing::warn!("the change to `{key}` takes effect at the next start");
    }
    gate.reconfigure(config).await
}
