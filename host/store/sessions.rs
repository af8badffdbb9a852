//! Sign-ins to the console. Only the hashes of their secrets are kept.

use serde::{Deserialize, Serialize};

use super::database::cells;
use super::{Tx, View};
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::Result;
use crate::policy::Principal;

/// One sign-in. Its cookie opens pages, and a form needs its proof too.
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub principal: Principal,
    /// The audience of the JWT that opened it, if one did.
    pub audience: Option<String>,
    /// Absent if the browser could not keep a proof.
    proof_hash: Option<String>,
}

impl Session {
    pub fn new(principal: Principal, audience: Option<String>, proof: Option<&str>) -> Self {
        Self { principal, audience, proof_hash: proof.map(crypto::digest) }
    }

    pub fn accepts_proof(&self, proof: &str) -> bool {
        self.proof_hash == Some(crypto::digest(proof))
    }
}

impl View<'_> {
    pub fn session(&self, secret: &str) -> Result<Option<Session>> {
        let sql = "SELECT principal FROM sessions WHERE hash = ?1 AND until > ?2";
        match self.one(sql, cells![&crypto::digest(secret), self.now], |row| row.json::<Session>(0))? {
            Some(session) if self.is_active(&session.principal.id)? => Ok(Some(session)),
            _ => Ok(None),
        }
    }
}

impl Tx<'_> {
    pub fn add_session(&self, secret: &str, session: &Session, until: Timestamp) -> Result<()> {
        let (hash, session) = (crypto::digest(secret), crate::json::to_text(session));
        self.execute("INSERT INTO sessions VALUES (?1, ?2, ?3)", cells![&hash, &session, until]).map(drop)
    }

    pub fn remove_session(&self, secret: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = ?1", cells![&crypto::digest(secret)]).map(drop)
    }
}
