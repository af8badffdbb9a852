//! Sign-ins to the console. Only the hashes of their secrets are kept.
//!
//! Sign-in codes are in the same table, so that they are pruned with the sessions and end at a restore as those do.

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

/// The prefix keeps a code from serving as a cookie, and a cookie as a code.
fn code_key(code: &str) -> String {
    format!("code {}", crypto::digest(code))
}

impl View<'_> {
    pub fn session(&self, secret: &str) -> Result<Option<Session>> {
        self.live_session(&crypto::digest(secret))
    }

    /// The person whom a sign-in code is for, unless it was used or has lapsed.
    pub fn holder_of_code(&self, code: &str) -> Result<Option<Principal>> {
        Ok(self.live_session(&code_key(code))?.map(|session| session.principal))
    }

    fn live_session(&self, key: &str) -> Result<Option<Session>> {
        let sql = "SELECT principal FROM sessions WHERE hash = ?1 AND until > ?2";
        match self.one(sql, cells![key, self.now], |row| row.json::<Session>(0))? {
            Some(session) if self.is_active(&session.principal.id)? => Ok(Some(session)),
            _ => Ok(None),
        }
    }
}

impl Tx<'_> {
    pub fn add_session(&self, secret: &str, session: &Session, until: Timestamp) -> Result<()> {
        self.insert_session(&crypto::digest(secret), session, until)
    }

    pub fn remove_session(&self, secret: &str) -> Result<()> {
        self.delete_session(&crypto::digest(secret))
    }

    pub fn add_code(&self, code: &str, holder: &Principal, until: Timestamp) -> Result<()> {
        self.insert_session(&code_key(code), &Session::new(holder.clone(), None, None), until)
    }

    /// Ends a sign-in code, and returns its holder if it was live.
    pub fn take_code(&self, code: &str) -> Result<Option<Principal>> {
        let holder = self.holder_of_code(code)?;
        self.delete_session(&code_key(code)).map(|()| holder)
    }

    fn insert_session(&self, key: &str, session: &Session, until: Timestamp) -> Result<()> {
        let session = crate::json::to_text(session);
        self.execute("INSERT INTO sessions VALUES (?1, ?2, ?3)", cells![key, &session, until]).map(drop)
    }

    fn delete_session(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = ?1", cells![key]).map(drop)
    }
}
