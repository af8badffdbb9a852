//! `pawl audit`.

use std::io::{self, BufWriter, Write};

use serde_json::json;

use super::shell::Shell;
use crate::config::Digest;
use crate::error::{Context, Result};
use crate::store::{AuditFilter, Entry, Record};
use crate::text::inert;

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Print the records, oldest first. With --json, one a line
    List(AuditFilter),
    /// Print the newest record's hash. Keep it elsewhere, to verify against later
    Head,
    /// Check that no record was edited, moved or removed
    Verify {
        /// A head saved earlier. Without one, a log that was cut short or rewritten whole still verifies
        #[arg(long, value_name = "HASH", value_parser = |text: &str| Digest::try_from(text.trim().to_owned()))]
        head: Option<Digest>,
    },
}

impl Audit {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let admin = shell.admin()?;
        match self {
            Self::List(filter) => {
                let (mut out, mut unread) = (BufWriter::new(io::stdout().lock()), false);
                let listed = admin.walk_audit(filter, |entry| {
                    let written = writeln!(out, "{}", if shell.json { entry.line() } else { readable(entry) });
                    unread = is_unread(&written);
                    written.context("cannot write the records")
                });
                let (listed, flushed) = (listed.await, out.flush());
                if !unread && !is_unread(&flushed) {
                    return listed.and(flushed.context("cannot write the records"));
                }
            }
            Self::Head => {
                let head = admin.audit_head().await?;
                shell.report(&head, &head.hash);
            }
            Self::Verify { head } => {
                let head = admin.verify_audit(head.as_ref().map(|head| head.0.as_str())).await?;
                let text = format!("The audit log verifies through record {}, whose hash is {}.", head.seq, head.hash);
                shell.report(json!({ "verified": true, "seq": head.seq, "head": head.hash }), text);
            }
        }
        Ok(())
    }
}

/// Whether the reader has had enough, as `head` does.
fn is_unread(written: &io::Result<()>) -> bool {
    written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn readable(Entry { seq, at, record, .. }: &Entry) -> String {
    let Record { kind, actor, tool, plan, detail } = record;
    let rest: Vec<_> =
        [Some(actor), tool.as_ref(), plan.as_ref(), Some(detail)].into_iter().flatten().map(String::as_str).collect();
    format!("{seq:>6} {at} {:<12} {}", inert(kind), inert(&rest.join(" ")))
}
