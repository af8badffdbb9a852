//! Sign-ins to the console. They are in the store, so that they hold on every replica and end everywhere at once.

use std::time::Duration;

use serde_json::json;

use super::Admin;
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::{Error, Result};
use crate::policy::{Principal, Role};
use crate::store::Record;
use crate::store::Session;

/// How long a sign-in code lasts: enough for a browser to start.
pub const CODE_LIFETIME: Duration = Duration::from_mins(1);

impl Admin {
    /// Returns a code that signs `by` in to the console once.
    pub(crate) async fn add_sign_in_code(&self, by: &Principal) -> Result<String> {
        // A session from a code would outlast the JWT, and the removal of its audience.
        if !by.is_listed() {
            return Err(Error::new("a JWT cannot be exchanged for a sign-in code").help("paste it into the console"));
        }
        let code = crypto::random::<32>();
        self.write_as(by, Role::Approver, |tx, by| tx.add_code(&code, by, tx.now + CODE_LIFETIME).map(|()| code)).await
    }

    pub(crate) async fn has_sign_in_code(&self, code: &str) -> Result<bool> {
        let code = code.to_owned();
        Ok(self.store.read(move |view| view.holder_of_code(&code)).await?.is_some())
    }

    /// Ends a code, and returns the person whom it was for if it was live.
    pub(crate) async fn take_sign_in_code(&self, code: &str) -> Result<Option<Principal>> {
        // Anyone can send a code, so a wrong one must not cost a write.
        if !self.has_sign_in_code(code).await? {
            return Ok(None);
        }
        let code = code.to_owned();
        self.store.write_first(move |tx| tx.take_code(&code)).await
    }

    /// Returns the secret that names the new session.
    pub(crate) async fn open_session(&self, session: Session, until: Timestamp) -> Result<String> {
        let (secret, by) = (crypto::random::<32>(), session.principal.clone());
        let opened = self.write_as(&by, Role::Approver, move |tx, by| {
            tx.add_session(&secret, &session, until)?;
            tx.record(&Record::new("signed_in", &by.name, json!({ "role": by.role, "until": until }))).map(|_| secret)
        });
        opened.await
    }

    /// The session that `secret` names, if it is live and its holder is still a user.
    pub(crate) async fn session(&self, secret: &str) -> Result<Option<Session>> {
        let secret = secret.to_owned();
        self.store.read(move |view| view.session(&secret)).await
    }

    pub(crate) async fn close_session(&self, secret: &str) -> Result<()> {
        let secret = secret.to_owned();
        self.store.write(move |tx| tx.remove_session(&secret)).await
    }

    /// The store's id. It is the same on every replica, and is not secret.
    pub(crate) fn store_id(&self) -> &str {
        self.store.id()
    }
}
