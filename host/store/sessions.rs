//! Sign-ins to the console. Only the hashes of their secrets are kept.

use super::database::cells;
use super::{Tx, View};
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::Result;
use crate::policy::Principal;

impl View<'_> {
    pub fn session(&self, secret: &str) -> Result<Option<Principal>> {
        let sql = "SELECT principal FROM sessions WHERE hash = ?1 AND until > ?2";
        match self.one(sql, cells![&crypto::digest(secret), self.now], |row| row.json(0))? {
            Some(principal) if self.in_standing(&principal)? => Ok(Some(principal)),
            _ => Ok(None),
        }
    }
}

impl Tx<'_> {
    pub fn add_session(&self, secret: &str, principal: &Principal, until: Timestamp) -> Result<()> {
        let (hash, principal) = (crypto::digest(secret), crate::json::to_text(principal));
        self.execute("INSERT INTO sessions VALUES (?1, ?2, ?3)", cells![&hash, &principal, until]).map(drop)
    }

    pub fn remove_session(&self, secret: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = ?1", cells![&crypto::digest(secret)]).map(drop)
    }
}
