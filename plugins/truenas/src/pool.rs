//! Pools, and scrubbing one.

use bytesize::ByteSize;
use pawl_sdk::prelude::*;

use crate::names::PoolName;
use crate::values::Date;
use crate::{api, confirm};

const QUERY: &str = "pool.query";

/// A pool that is not imported has no sizes.
#[derive(Deserialize)]
pub struct Pool {
    name: String,
    guid: String,
    status: String,
    healthy: bool,
    size: Option<u64>,
    allocated: Option<u64>,
    free: Option<u64>,
    // `deserialize_with` makes the key required, so that a reply without it is not read as "no scan is running".
    #[serde(deserialize_with = "Option::deserialize")]
    scan: Option<Scan>,
}

/// The latest scrub or resilver. Before the first, it is null or all nulls.
#[derive(Default, Deserialize)]
struct Scan {
    function: Option<String>,
    state: Option<ScanState>,
    start_time: Option<Date>,
    pause: Option<Date>,
    percentage: Option<f64>,
    errors: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum ScanState {
    None,
    Scanning,
    Finished,
    Canceled,
}

impl Scan {
    fn is_scrub(&self) -> bool {
        self.function.as_deref() == Some("SCRUB")
    }

    fn is_under_way(&self) -> bool {
        self.state == Some(ScanState::Scanning)
    }

    fn is_paused(&self) -> bool {
        self.is_under_way() && self.pause.is_some()
    }

    /// Whether a scrub has started or resumed since `before`. On a small pool it may have finished already.
    fn has_scrubbed_since(&self, before: &Self) -> bool {
        self.is_scrub() && !self.is_paused() && (before.is_paused() || self.start_time != before.start_time)
    }
}

fn options() -> Value {
    json!({"select": ["name", "guid", "status", "healthy", "size", "allocated", "free", "scan"]})
}

/// Lists pools by name, with their health, space and latest scrub or resilver.
#[derive(Deserialize, JsonSchema)]
pub struct Pools {
    /// Only this pool.
    pool: Option<PoolName>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    name: String,
    status: String,
    healthy: bool,
    size_bytes: Option<u64>,
    allocated_bytes: Option<u64>,
    free_bytes: Option<u64>,
    scan: Option<ScanItem>,
}

#[derive(Serialize, JsonSchema)]
struct ScanItem {
    function: String,
    state: Option<ScanState>,
    started: Option<String>,
    paused: bool,
    percentage: Option<f64>,
    errors: Option<u64>,
}

impl From<Pool> for Item {
    fn from(Pool { name, status, healthy, size, allocated, free, scan, .. }: Pool) -> Self {
        let scan = scan.and_then(|scan| {
            Some(ScanItem {
                paused: scan.is_paused(),
                function: scan.function?,
                state: scan.state,
                started: scan.start_time.map(Date::rfc3339),
                percentage: scan.percentage,
                errors: scan.errors,
            })
        });
        Self { name, status, healthy, size_bytes: size, allocated_bytes: allocated, free_bytes: free, scan }
    }
}

impl ReadTool for Pools {
    const NAME: &str = "pools";
    type Output = Page<Item>;

    fn query(self) -> Result<Self::Output> {
        api::page::<Pool, _>(QUERY, "name", &[api::filter("name", "=", self.pool)], options(), &self.paging)
    }
}

/// Starts a scrub of a pool, or resumes a paused one, and does not wait for its end: `pools` shows its progress.
/// If one is running, nothing happens and the result is `started: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Scrub {
    pool: PoolName,
}

impl Scrub {
    fn output(&self, started: bool) -> Value {
        json!({"started": started, "pool": self.pool})
    }

    fn read_state(&self) -> Result<(Pool, Scan)> {
        let missing = || Error::refused(format!("there is no pool {}; `pools` lists them", self.pool));
        let mut pool: Pool = api::find(QUERY, "name", &self.pool, options())?.ok_or_else(missing)?;
        let scan = pool.scan.take().unwrap_or_default();
        Ok((pool, scan))
    }
}

/// A pool with no scan running, and its latest scan.
pub struct IdlePool(Pool, Scan);

impl WriteTool for Scrub {
    const NAME: &str = "pool_scrub_start";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = false;
    type Found = IdlePool;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let (name, (pool, scan)) = (&self.pool, self.read_state()?);
        if !matches!(pool.status.as_str(), "ONLINE" | "DEGRADED") {
            Err(Error::refused(format!("{name} is {}; bring it online first", pool.status)))
        } else if scan.is_under_way() && !scan.is_scrub() {
            Err(Error::refused(format!("{name} is resilvering; wait until that ends")))
        } else if scan.is_under_way() && !scan.is_paused() {
            Ok(Preflight::no_op(format!("a scrub of {name} is running"), self.output(false)))
        } else {
            Ok(Preflight::Proceed(IdlePool(pool, scan)))
        }
    }

    fn dry_run(&self, IdlePool(pool, scan): IdlePool) -> Result<Plan> {
        let (verb, before) = if scan.is_paused() { ("Resume the", "paused") } else { ("Start a", "idle") };
        let change = Change::new("scrub", format!("pool/{}", self.pool), pool.guid);
        let data = pool.allocated.map_or("all its data".into(), |bytes| ByteSize(bytes).to_string());
        let latest = scan.start_time.map_or("It has never been scanned".into(), |start| {
            format!("Its latest scan began at {}; errors: {}", start.rfc3339(), json!(scan.errors))
        });
        // `pool.scrub.run` would skip a pool that was scrubbed lately, and not say so.
        Ok(Plan::new(format!("{verb} scrub of the pool {}", self.pool))
            .change(change.before(json!({"scrub": before})).after(json!({"scrub": "running"})))
            .effect(rpc::call("pool.scrub.scrub", json!([self.pool, "START"])))
            .note(format!("The pool is {}. A scrub reads {data}, and slows other work meanwhile", pool.status))
            .note(latest))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let (_, before) = self.read_state()?;
        confirm::write(run, "the scrub started", |_| {
            Ok(self.read_state()?.1.has_scrubbed_since(&before).then_some(()))
        })?;
        Ok(Outcome::new(self.output(true)))
    }
}
