//! Sign-ins to the console. They are in the store, so that they hold on every replica and end everywhere at once.

use serde_json::json;

use super::Admin;
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::Result;
use crate::policy::Role;
use crate::store::Record;
use crate::store::Session;

impl Admin {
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
