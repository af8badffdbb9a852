//! `pawl audit`.

use std::io::{self, Write};

use serde_json::json;

use super::desk::Desk;
use super::shell::Shell;
use crate::config::Digest;
use crate::desk::Errand;
use crate::error::{Context, Result};
use crate::store::{AuditFilter, Entry, Head, Record};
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
        let desk = Desk::open(shell)?;
        match self {
            Self::List(filter) => {
                let mut after = i64::MIN;
                loop {
                    let entries: Vec<Entry> = desk.run(Errand::Records { after, filter: filter.clone() }).await?;
                    let Some(last) = entries.last() else { break };
                    let lines: String = entries
                        .iter()
                        .map(|entry| if shell.json { entry.line() } else { readable(entry) } + "\n")
                        .collect();
                    match io::stdout().write_all(lines.as_bytes()) {
                        // The reader has had enough, as `head` does.
                        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                        written => written.context("cannot write the records")?,
                    }
                    after = last.seq;
                }
            }
            Self::Head => {
                let head: Head = desk.run(Errand::Head).await?;
                shell.report(&head, inert(&head.hash));
            }
            Self::Verify { head } => {
                let head: Head = desk.run(Errand::Verify { head: head.map(|head| head.0) }).await?;
                let text = format!("The audit log verifies through record {}, whose hash is {}.", head.seq, head.hash);
                shell.report(json!({ "verified": true, "seq": head.seq, "head": head.hash }), text);
            }
        }
        Ok(())
    }
}

fn readable(Entry { seq, at, record, .. }: &Entry) -> String {
    let Record { kind, actor, tool, plan, detail } = record;
    let rest: Vec<_> =
        [Some(actor), tool.as_ref(), plan.as_ref(), Some(detail)].into_iter().flatten().map(String::as_str).collect();
    format!("{seq:>6} {at} {:<12} {}", inert(kind), inert(&rest.join(" ")))
}
