//! The end of what a server has written to stderr, for error messages.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;

use crate::backend::Redactor;

/// Far more than is shown, so that a secret which spans lines is still found whole.
const KEPT_BYTES: usize = 64 << 10;
const SHOWN_LINES: usize = 8;
const SHOWN_BYTES: usize = 1000;

#[derive(Default)]
pub struct Stderr {
    tail: Mutex<VecDeque<u8>>,
    /// The secret arguments that the server has been sent, which it may have printed.
    secrets: Mutex<VecDeque<String>>,
}

impl Stderr {
    /// Reads to the end, since a full pipe would freeze the server.
    pub async fn drain(&self, mut pipe: ChildStderr) {
        let mut buffer = vec![0; KEPT_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let mut tail = self.tail.lock();
            tail.extend(&buffer[..length]);
            let excess = tail.len().saturating_sub(KEPT_BYTES);
            tail.drain(..excess);
        }
    }

    pub fn hide<'a>(&self, sent: impl Iterator<Item = &'a String>) {
        const KEPT_SECRETS: usize = 1024;
        let mut secrets = self.secrets.lock();
        sent.for_each(|secret| secrets.push_front(secret.clone()));
        secrets.truncate(KEPT_SECRETS);
    }

    /// `why`, followed by the last lines if there are any.
    pub fn explain(&self, why: &str, environment: &[String]) -> String {
        let redactor = Redactor::default().with_secrets(environment).with_secrets(self.secrets.lock().iter());
        let tail = redactor.message(String::from_utf8_lossy(self.tail.lock().make_contiguous()).into_owned());
        let lines: Vec<_> = tail.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join(" | ");
        match last.split_at(last.ceil_char_boundary(last.len().saturating_sub(SHOWN_BYTES))) {
            (_, "") => why.into(),
            (_, shown) => format!("{why}; its stderr ends: {shown}"),
        }
    }
}
