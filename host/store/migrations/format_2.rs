//! Format 2 takes the signing key out of the store.
//!
//! With that key, a guess at a secret argument could be tested against a plan's `intent` or its digest. Digests are
//! in the audit chain and cannot be removed, so the key is destroyed once what depended on it has been converted.

use serde_json::{Map, Value};

use crate::crypto::{self, Key};
use crate::error::Result;
use crate::json;
use crate::plan::call_digest;
use crate::store::database::{Row, cells, damaged};
use crate::store::{Tx, View};

/// Format 1 named a webhook's cursor by a keyed hash of its URL, which only a server may be able to read. While
/// there are such cursors, the key is kept under this name. No backup holds it.
const WEBHOOK_KEY: &str = "format_1_key";

pub fn convert(tx: &Tx) -> Result<()> {
    let key = tx.meta("key")?;
    convert_plans(tx, &Key::new(key.as_bytes()))?;
    tx.remove_meta("key")?;
    if tx.one("SELECT webhook FROM outbox LIMIT 1", &[], |_| Ok(()))?.is_some() {
        tx.set_meta(WEBHOOK_KEY, &key)?;
    }
    tx.set_meta("id", &crypto::random::<16>())?;
    tx.index_unknown_outcomes()
}

/// Stores each plan's token, which was derived from the key, and replaces its `intent` with an unkeyed `call`.
fn convert_plans(tx: &Tx, key: &Key) -> Result<()> {
    let convert = |row: Row| {
        let (id, mut proposal) = (row.text(0)?.to_owned(), row.json::<Map<String, Value>>(1)?);
        let text = |name| proposal.get(name).and_then(Value::as_str);
        let parts = text("caller_id").zip(text("tool")).zip(proposal.get("arguments"));
        let ((caller, tool), arguments) = parts.ok_or_else(|| damaged(format_args!("plan `{id}` has no call")))?;
        let call = call_digest(caller, tool, arguments, text("undoes"));
        proposal.remove("intent");
        proposal.insert("call".into(), call.into());
        Ok((key.tag("token", &id), json::to_text(&proposal), id))
    };
    let mut last = String::new();
    loop {
        let page =
            tx.all("SELECT id, proposal FROM plans WHERE id > ?1 ORDER BY id LIMIT 200", cells![&last], convert)?;
        let Some((.., id)) = page.last() else { return Ok(()) };
        last.clone_from(id);
        let rows: Vec<_> = page.iter().map(|(token, proposal, id)| cells![token, proposal, id].to_vec()).collect();
        tx.connection.execute_each("UPDATE plans SET token = ?1, proposal = ?2 WHERE id = ?3", &rows)?;
    }
}

impl View<'_> {
    pub fn has_format_1_cursors(&self) -> Result<bool> {
        Ok(self.optional_meta(WEBHOOK_KEY)?.is_some())
    }
}

impl Tx<'_> {
    /// Renames the cursors of these webhooks, each given as what format 1 hashed and its present id, and then
    /// destroys the key.
    pub fn convert_format_1_cursors(&self, webhooks: &[(String, String)]) -> Result<()> {
        let Some(key) = self.optional_meta(WEBHOOK_KEY)? else { return Ok(()) };
        for (hashed, id) in webhooks {
            let old_id = Key::new(key.as_bytes()).tag("webhook", hashed);
            self.execute("UPDATE outbox SET webhook = ?2 WHERE webhook = ?1", cells![&old_id, id])?;
        }
        self.remove_meta(WEBHOOK_KEY)
    }
}
