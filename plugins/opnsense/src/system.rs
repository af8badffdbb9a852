//! The firewall's name, version and uptime.

use pawl_sdk::prelude::*;

use crate::api;

pub const INFORMATION: &str = "/api/diagnostics/system/system_information";
pub const TIME: &str = "/api/diagnostics/system/system_time";
pub const STATE_COUNT: &str = "/api/diagnostics/firewall/pf_states";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Information {
    #[serde(deserialize_with = "api::text")]
    pub name: String,
    versions: Vec<String>,
}

impl Information {
    pub fn read() -> Result<Self> {
        http::get(INFORMATION).send()?.json()
    }

    /// The year and month of `OPNsense 26.7.2-amd64`.
    pub fn series(&self) -> Result<(u32, u32)> {
        let series = self.versions.first().and_then(|version| {
            let mut numbers = numbers(version);
            numbers.next().zip(numbers.next())
        });
        series.ok_or_else(|| api::malformed_reply("it names no version"))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Times {
    pub uptime: String,
    #[serde(rename(deserialize = "boottime"))]
    pub booted: String,
    /// When anyone last saved the configuration.
    #[serde(rename(deserialize = "config"))]
    pub last_saved: String,
    #[serde(rename(deserialize = "loadavg"))]
    load: String,
}

impl Times {
    pub fn read() -> Result<Self> {
        http::get(TIME).send()?.json()
    }

    /// Parses the uptime, which is `03:04:05`, or `2 days, 03:04:05` in any language.
    pub fn up_for(&self) -> Result<Duration> {
        let (days, hours, minutes, seconds) = match numbers(&self.uptime).map(u64::from).collect::<Vec<_>>()[..] {
            [hours, minutes, seconds] => (0, hours, minutes, seconds),
            [days, hours, minutes, seconds] => (days, hours, minutes, seconds),
            _ => return Err(api::malformed_reply("its uptime is not a duration")),
        };
        Ok(Duration::from_secs(((days * 24 + hours) * 60 + minutes) * 60 + seconds))
    }
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

/// How many connections the firewall is tracking.
pub fn live_states() -> Result<u64> {
    #[derive(Deserialize)]
    struct Count {
        current: String,
    }
    let Count { current } = http::get(STATE_COUNT).send()?.json()?;
    current.parse().map_err(|_| api::malformed_reply("its count of states is not a number"))
}

/// Shows the firewall's name, versions, uptime, load and number of live states.
#[derive(Deserialize, JsonSchema)]
pub struct System {}

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    #[serde(flatten)]
    information: Information,
    #[serde(flatten)]
    times: Times,
    states: u64,
}

impl ReadTool for System {
    const NAME: &str = "system";
    type Output = Overview;

    fn query(self) -> Result<Overview> {
        Ok(Overview { information: Information::read()?, times: Times::read()?, states: live_states()? })
    }
}
