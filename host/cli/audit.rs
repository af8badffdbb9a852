//! `pawl audit`.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::admin_client::AdminClient;
use super::shell::{Shell, file_on_disk, sync_name};
use crate::admin::AdminRequest;
use crate::config::Digest;
use crate::error::{Error, Result};
use crate::store::Access;
use crate::store::{AuditFilter, Entry, Head, Record};
use crate::text::escape;
use anyhow::Context;

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Print the records, oldest first. With --json, one a line
    List {
        /// Only those about this plan
        #[arg(long, value_name = "ID")]
        plan: Option<String>,
        /// Only those of this kind, such as executed
        #[arg(long)]
        kind: Option<String>,
        /// Only what this caller or user did
        #[arg(long, value_name = "NAME")]
        actor: Option<String>,
        /// Only those about this tool
        #[arg(long)]
        tool: Option<String>,
    },
    /// Print the newest record's hash. Keep it elsewhere, to verify against later
    Head,
    /// Check that no record was edited, moved or removed
    Verify {
        /// A head saved earlier. Without one, a log that was cut short or rewritten whole still verifies
        #[arg(long, value_name = "HASH", value_parser = |text: &str| Digest::try_from(text.trim().to_owned()))]
        head: Option<Digest>,
        /// Check an exported file in place of the store. Repeat it, oldest first, for several that follow on
        #[arg(long = "file", value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Write the whole log to a new file, which can be verified by itself
    Export {
        #[arg(value_parser = file_on_disk())]
        file: PathBuf,
    },
    /// Move old records to a new file. What is left still verifies
    Prune {
        /// How old, such as 90d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        older_than: Duration,
        /// Where they go. Nothing is deleted until they are on disk there
        #[arg(long, value_name = "FILE", value_parser = file_on_disk())]
        export: PathBuf,
    },
}

impl Audit {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::List { plan, kind, actor, tool } => list(shell, AuditFilter { plan, kind, actor, tool }).await?,
            Self::Head => {
                let head: Head = AdminClient::open(shell, Access::Read)?.run(AdminRequest::Head).await?;
                shell.report(&head, escape(&head.hash));
            }
            Self::Verify { head, files } => {
                let saved = head.map(|head| head.0);
                let head = match files.is_empty() {
                    true => AdminClient::open(shell, Access::Read)?.run(AdminRequest::Verify { head: saved }).await?,
                    false => verify_files(&files, saved.as_deref())?,
                };
                let text = format!("The audit log verifies through record {}, whose hash is {}.", head.seq, head.hash);
                shell.report(json!({ "verified": true, "seq": head.seq, "head": head.hash }), text);
            }
            Self::Export { file } => {
                let client = AdminClient::open(shell, Access::Read)?;
                let head = client.run(AdminRequest::Head).await?;
                export(&client, &file, &head).await?;
                shell.report(&head, format!("Exported through record {}, whose hash is {}.", head.seq, head.hash));
            }
            Self::Prune { older_than: age, export: file } => {
                let client = AdminClient::open(shell, Access::Write)?;
                let Some(through) = client.run::<Option<Head>>(AdminRequest::Prunable { age }).await? else {
                    shell.report(json!({ "pruned_through": null }), "No record is that old, so nothing was written.");
                    return Ok(());
                };
                export(&client, &file, &through).await?;
                client.run::<()>(AdminRequest::Prune { through: through.clone() }).await?;
                let text = format!("Moved the records through {} to {}.", through.seq, file.display());
                shell.report(json!({ "pruned_through": through.seq, "head": through.hash }), text);
            }
        }
        Ok(())
    }
}

async fn list(shell: &Shell, mut filter: AuditFilter) -> Result<()> {
    let (client, mut after) = (AdminClient::open(shell, Access::Read)?, i64::MIN);
    if let Some(plan) = &mut filter.plan {
        *plan = client.plan_id(plan).await?;
    }
    loop {
        let entries: Vec<Entry> = client.run(AdminRequest::Records { after, filter: filter.clone() }).await?;
        let Some(last) = entries.last() else {
            // Say that nothing matched, since empty output after a mistyped filter would suggest that nothing happened.
            if after == i64::MIN && !shell.json {
                _ = writeln!(
                    io::stderr(),
                    "No record matches. A filter must match exactly, as `pawl audit list` spells it."
                );
            }
            return Ok(());
        };
        let lines: String =
            entries.iter().map(|entry| if shell.json { entry.line() } else { readable(entry) } + "\n").collect();
        match io::stdout().write_all(lines.as_bytes()) {
            // The reader has closed the pipe, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write the records")?,
        }
        after = last.seq;
    }
}

fn readable(Entry { seq, at, record, .. }: &Entry) -> String {
    let Record { kind, actor, tool, plan, detail } = record;
    let rest: Vec<_> =
        [Some(actor), tool.as_ref(), plan.as_ref(), Some(detail)].into_iter().flatten().map(String::as_str).collect();
    format!("{seq:>6} {at} {:<12} {}", escape(kind), escape(&rest.join(" ")))
}

/// Writes the head that precedes the first record, and then each record up to `through`, verifying the chain.
async fn export(client: &AdminClient<'_>, path: &Path, through: &Head) -> Result<()> {
    let cannot = || format!("cannot write {}", path.display());
    let mut head: Head = client.run(AdminRequest::Base).await?;
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).with_context(cannot);
    let mut file = BufWriter::new(file.map_err(|error| Error::from(error).help("name a new file"))?);
    let written = async {
        writeln!(file, "{}", json!(head)).with_context(cannot)?;
        while head.seq < through.seq {
            let entries: Vec<Entry> =
                client.run(AdminRequest::Records { after: head.seq, filter: AuditFilter::default() }).await?;
            entries.first().ok_or_else(|| Error::new("the audit log was cut short while it was being read"))?;
            for entry in entries.iter().take_while(|entry| entry.seq <= through.seq || entry.seq == entries[0].seq) {
                head.follow(entry)?;
                writeln!(file, "{}", entry.line()).with_context(cannot)?;
            }
        }

        Ok(file.flush().and_then(|()| file.get_ref().sync_all()).and_then(|()| sync_name(path)).with_context(cannot)?)
    };
    written.await.inspect_err(|_| _ = std::fs::remove_file(path))
}

fn verify_files(files: &[PathBuf], saved: Option<&str>) -> Result<Head> {
    let (mut last, mut passed) = (None::<Head>, saved.is_none());
    for path in files {
        let cannot = || format!("cannot read {}", path.display());
        let mut lines = BufReader::new(File::open(path).with_context(cannot)?).lines();
        let first = lines.next().transpose().with_context(cannot)?.unwrap_or_default();
        // A `pruned` record has the members of a head too.
        let head =
            serde_json::from_str(first.trim_start_matches('\u{feff}')).ok().filter(|_| !first.contains("\"hash\""));
        let mut head: Head = head.ok_or_else(|| {
            Error::new(format!("{} is not an export", path.display())).help("make one with `pawl audit export`")
        })?;
        if last.is_some_and(|last| last != head) {
            return Err(Error::new(format!("{} does not follow on from the file before", path.display()))
                .help("give them all, oldest first"));
        }
        for line in lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty())) {
            head.follow_line(&line.with_context(cannot)?)?;
            passed |= saved == Some(&head.hash);
        }
        last = Some(head);
    }
    last.filter(|_| passed).ok_or_else(|| {
        Error::new("the export does not reach that head").help("it was cut short, or the head is from another time")
    })
}
