//! Sign-ins to the console. They are in the store, so that they hold on every replica and end everywhere at once.

use serde_json::json;

use super::Admin;
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::Result;
use crate::policy::{Principal, Role};
use crate::store::Record;

impl Admin {
    /// Returns the secret that names the new session.
    pub(crate) async fn open_session(&self, by: &Principal, until: Timestamp) -> Result<String> {
        let secret = crypto::random::<32>();
        let opened = self.act(by, Role::Approver, move |tx, by| {
            tx.add_session(&secret, by, until)?;
            tx.record(&Record::new("signed_in", &by.name, json!({ "role": by.role, "until": until }))).map(|_| secret)
        });
        opened.await
    }

    /// Whose session this is, if it is live and they are still a user.
    pub(crate) async fn session(&self, secret: &str) -> Result<Option<Principal>> {
        let secret = secret.to_owned();
        self.store.read(move |view| view.session(&secret)).await
    }

    pub(crate) async fn close_session(&self, secret: &str) -> Result<()> {
        let secret = secret.to_owned();
        self.store.write(move |tx| tx.remove_session(&secret)).await
    }

    /// What a form must carry to prove that it came from a page of this session.
    pub(crate) fn csrf_token(&self, secret: &str) -> String {
        crypto::Key::new(self.store.id().as_bytes()).tag("csrf", secret)
    }

    pub(crate) fn accepts_csrf_token(&self, secret: &str, token: &str) -> bool {
        crypto::Key::new(self.store.id().as_bytes()).accepts("csrf", secret, token)
    }
}
