//! The system as a whole, and its alerts.

use pawl_sdk::prelude::*;
use pawl_sdk::words::excerpt;

use crate::api;
use crate::values::Date;

/// Shows the system's version, hostname, uptime, load and hardware.
#[derive(Deserialize, JsonSchema)]
pub struct System {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Info {
    version: String,
    hostname: String,
    uptime_seconds: f64,
    loadavg: Vec<f64>,
    cores: u32,
    #[serde(alias = "physmem")]
    memory_bytes: u64,
    system_product: Option<String>,
}

impl ReadTool for System {
    const NAME: &str = "system";
    type Output = Info;

    fn query(self) -> Result<Info> {
        api::read("system.info", json!([]))
    }
}

/// Lists alerts, the gravest first and then the newest.
#[derive(Deserialize, JsonSchema)]
pub struct Alerts {
    /// Only alerts of this level or a graver one.
    level: Option<Severity>,
    /// Also list those that someone has dismissed.
    #[serde(default)]
    include_dismissed: bool,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Severity {
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

#[derive(Deserialize)]
struct Row {
    uuid: String,
    level: Severity,
    klass: String,
    formatted: Option<String>,
    datetime: Date,
    dismissed: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Alert {
    id: String,
    level: Severity,
    class: String,
    text: Option<String>,
    raised: String,
    dismissed: bool,
}

impl From<Row> for Alert {
    fn from(Row { uuid, level, klass, formatted, datetime, dismissed }: Row) -> Self {
        let text = formatted.as_deref().map(excerpt);
        Self { id: uuid, level, class: klass, text, raised: datetime.rfc3339(), dismissed }
    }
}

impl ReadTool for Alerts {
    const NAME: &str = "alerts";
    type Output = Page<Alert>;

    fn query(self) -> Result<Self::Output> {
        // This method takes no filters.
        let rows: Vec<Row> = api::read("alert.list", json!([]))?;
        let wanted = |row: &Row| Some(row.level) >= self.level && (self.include_dismissed || !row.dismissed);
        let mut alerts: Vec<_> = rows.into_iter().filter(wanted).map(Alert::from).collect();
        alerts.sort_by(|a, b| (b.level, &b.raised, &b.id).cmp(&(a.level, &a.raised, &a.id)));
        self.paging.cut(alerts)
    }
}
