//! Rebooting, confirmed by a new boot time.

use std::time::Instant;

use pawl_sdk::prelude::*;

use crate::Settings;
use crate::api;
use crate::system::{Information, Times, live_states};

pub const FIRMWARE: &str = "/api/core/firmware/running";

/// The default for `reboot_seconds`. It leaves room in the deadline for a last read that hangs.
pub fn default_wait_seconds() -> u64 {
    540
}

/// Reboots the firewall, dropping every connection through it, and waits until it is back.
/// Refused while a firmware update is in progress.
#[derive(Deserialize, JsonSchema)]
pub struct Reboot {}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Firmware {
    Ready,
    Busy,
}

impl WriteTool for Reboot {
    const NAME: &str = "reboot";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    const DEADLINE: Option<Duration> = Some(Duration::from_secs(600));
    type Found = ();
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        match http::get(FIRMWARE).send()?.json()? {
            Firmware::Ready => Ok(Preflight::Proceed(())),
            Firmware::Busy => Err(Error::refused("a firmware update is in progress; wait until it ends")),
        }
    }

    fn dry_run(&self, (): ()) -> Result<Plan> {
        let (Information { name, .. }, times) = (Information::read()?, Times::read()?);
        let change = Change::new("reboot", "system", &times.booted);
        Ok(Plan::new(format!("Reboot the firewall {name}"))
            .change(change.before(json!({"name": name, "booted": times.booted})).after(json!({"name": name})))
            .effect(api::command("/api/core/system/reboot"))
            .note(format!("Up for {}", times.uptime))
            .note(format!("{} live states will be dropped", live_states()?))
            .note(format!("Booting loads every saved edit, applied or not; the last is from {}", times.last_saved)))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let Settings { reboot_seconds, .. } = settings()?;
        let before = Times::read()?;
        let (was_up_for, began) = (before.up_for()?, Instant::now());
        // The firewall may go down before it replies. The boot time confirms the reboot either way.
        let (Sent::Acknowledged | Sent::Lost(_)) = api::fire(run, "status", "ok")?;
        let booted = wait_for("a new boot time", Duration::from_secs(reboot_seconds), || {
            // A firewall that is still booting can give any error, so every error is retried.
            let now = Times::read().map_err(|error| Error::unavailable(error.to_string()))?;
            // Setting the clock also moves the boot time, but leaves the uptime running.
            let restarted = now.booted != before.booted && now.up_for()? <= was_up_for.max(began.elapsed());
            Ok(restarted.then_some(now.booted))
        })?;
        Ok(Outcome::new(json!({"rebooted": true, "booted": booted})))
    }
}
