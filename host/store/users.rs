//! Users. Only the hashes of their tokens are kept.

use serde_json::json;

use super::database::{Row, cells};
use super::{Record, Tx, View};
use crate::crypto;
use crate::error::{Error, Result};
use crate::policy::{Principal, Role, is_local, issuer_of};

fn decode(row: Row) -> Result<Principal> {
    Ok(Principal {
        id: row.text(0)?.into(),
        name: row.text(1)?.into(),
        role: row.named(2)?,
        owner: row.optional_text(3)?.map(Into::into),
        client: None,
    })
}

impl View<'_> {
    pub fn users(&self) -> Result<Vec<Principal>> {
        self.all("SELECT id, name, role, owner FROM users ORDER BY name", &[], decode)
    }

    /// The users who may decide.
    pub fn approvers(&self) -> Result<Vec<Principal>> {
        self.all("SELECT id, name, role, owner FROM users WHERE role IN ('approver', 'admin')", &[], decode)
    }

    pub fn user_named(&self, name: &str) -> Result<Option<Principal>> {
        self.one("SELECT id, name, role, owner FROM users WHERE name = ?1", cells![name], decode)
    }

    /// Tokens are 256 random bits, so a plain hash is as good as a slow one.
    pub fn user_holding(&self, token: &str) -> Result<Option<Principal>> {
        self.one(
            "SELECT id, name, role, owner FROM users WHERE token_sha256 = ?1",
            cells![&crypto::digest(token)],
            decode,
        )
    }

    /// Ignores case, because names that differ only in case could be confused in the audit log.
    pub fn has_name(&self, name: &str) -> Result<bool> {
        Ok(self.one("SELECT name FROM users WHERE lower(name) = lower(?1)", cells![name], |_| Ok(()))?.is_some())
    }

    /// Whether an OIDC issuer is configured, so that there may be users who are not listed here.
    pub fn has_oidc(&self) -> Result<bool> {
        Ok(self.optional_meta("oidc_issuer")?.is_some_and(|issuer| !issuer.is_empty()))
    }

    /// Whether the principal with this id, who was authenticated earlier, has not been removed since.
    pub fn is_active(&self, id: &str) -> Result<bool> {
        Ok(match issuer_of(id) {
            Some(issuer) => self.optional_meta("oidc_issuer")?.as_deref() == Some(issuer),
            None => is_local(id) || self.one("SELECT id FROM users WHERE id = ?1", cells![id], |_| Ok(()))?.is_some(),
        })
    }
}

impl Tx<'_> {
    /// Adds a user and returns their token.
    pub fn add_user(&self, name: &str, role: Role, owner: Option<&str>, actor: &str) -> Result<String> {
        if self.has_name(name)? {
            return Err(Error::new(format!("there is already a user named `{name}`"))
                .help("choose another name, or remove that user first"));
        }
        let token = format!("pawl_{}", crypto::random::<32>());
        self.execute(
            "INSERT INTO users VALUES (?1, ?2, ?3, ?4, ?5)",
            cells![name, &crypto::random::<8>(), &role.to_string(), &crypto::digest(&token), owner],
        )?;
        self.record(&Record::new("user_added", actor, json!({ "user": name, "role": role, "owner": owner })))?;
        Ok(token)
    }

    pub fn remove_user(&self, user: &Principal, actor: &str) -> Result<()> {
        self.execute("DELETE FROM users WHERE id = ?1", cells![&user.id])?;
        self.record(&Record::new("user_removed", actor, json!({ "user": user.name, "role": user.role }))).map(drop)
    }
}
