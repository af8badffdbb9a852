//! Standing grants. Only live ones are kept; the audit log has the rest.

use serde_json::json;

use super::database::{Row, cells};
use super::{Record, Tx, View};
use crate::error::Result;
use crate::json;
use crate::policy::Grant;

fn decode(row: Row) -> Result<Grant> {
    row.json(0)
}

impl View<'_> {
    /// Every grant, lapsed or not, soonest to end first.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.all("SELECT terms FROM grants ORDER BY until, id", &[], decode)
    }

    pub fn grant(&self, id: &str) -> Result<Option<Grant>> {
        self.one("SELECT terms FROM grants WHERE id = ?1", cells![id], decode)
    }

    pub fn grants_to(&self, caller: &str, tool: &str) -> Result<Vec<Grant>> {
        self.all(
            "SELECT terms FROM grants WHERE caller = ?1 AND tool = ?2 ORDER BY until, id",
            cells![caller, tool],
            decode,
        )
    }

    pub fn overdue_grants(&self) -> Result<Vec<Grant>> {
        self.all("SELECT terms FROM grants WHERE until <= ?1", cells![self.now], decode)
    }
}

impl Tx<'_> {
    pub fn add_grant(&self, grant: &Grant) -> Result<()> {
        let Grant { id, caller, tool, resources, arguments, binding, by, expires_at, uses_left, .. } = grant;
        self.execute(
            "INSERT INTO grants VALUES (?1, ?2, ?3, ?4, ?5)",
            cells![id, caller, tool, *expires_at, &json::to_text(grant)],
        )?;
        let mut detail = json!({
            "grant": id, "caller": caller, "resources": resources, "binding": binding, "expires_at": expires_at, "uses": uses_left,
        });
        if let Some(arguments) = arguments {
            detail["arguments"] = arguments.clone();
        }
        self.record(&Record::new("grant_added", &by.name, detail).about(tool, None)).map(drop)
    }

    /// Takes one use. The record of the approval that this pays for says so.
    pub fn spend_grant(&self, grant: &mut Grant) -> Result<()> {
        grant.uses_left = grant.uses_left.saturating_sub(1);
        match grant.uses_left {
            0 => self.end_grant(grant, crate::policy::HOST, "its uses ran out"),
            _ => self
                .execute("UPDATE grants SET terms = ?2 WHERE id = ?1", cells![&grant.id, &json::to_text(grant)])
                .map(drop),
        }
    }

    pub fn end_grant(&self, grant: &Grant, actor: &str, reason: &str) -> Result<()> {
        if self.execute("DELETE FROM grants WHERE id = ?1", cells![&grant.id])? > 0 {
            let detail = json!({ "grant": grant.id, "reason": reason });
            self.record(&Record::new("grant_ended", actor, detail).about(&grant.tool, None))?;
        }
        Ok(())
    }
}
