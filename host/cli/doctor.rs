//! `pawl doctor`.

use serde_json::json;

use super::isolate;
use super::shell::Shell;
use crate::admin::Check;
use crate::error::Result;
use crate::store::Access;
use crate::text::escape;

pub async fn run(shell: &Shell) -> Result<()> {
    let mut checks = shell.admin(Access::Read)?.with_config(&shell.home()?).await?.doctor().await?;
    checks.insert(0, Check::new("set-up", isolate::kind_of_setup(&shell.home()?).map_err(|error| error.in_full())));
    let width = checks.iter().map(|check| check.subject.len()).max().unwrap_or(0);
    let lines = checks.iter().map(|check| {
        format!(
            "{:<4}  {:<width$}  {}",
            if check.ok { "ok" } else { "FAIL" },
            escape(&check.subject),
            escape(&check.detail)
        )
    });
    let ok = checks.iter().all(|check| check.ok);
    shell.report(json!({ "ok": ok, "checks": checks }), lines.collect::<Vec<_>>().join("\n"));
    if !ok {
        shell.fail();
    }
    Ok(())
}
