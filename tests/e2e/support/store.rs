//! A home's store and audit log, seen from outside.

use rusqlite::Connection;
use serde_json::Value;

use super::postgres::psql;
use super::{Home, Plan, TIMEOUT, eventually};

impl Home {
    /// Every audit record, oldest first.
    #[track_caller]
    pub fn audit(&self) -> Vec<Value> {
        let listed = self.pawl(&["audit", "list", "--json"]).ok();
        listed.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The audit records of one kind.
    #[track_caller]
    pub fn records(&self, kind: &str) -> Vec<Value> {
        self.audit().into_iter().filter(|record| record["kind"] == kind).collect()
    }

    /// The kinds of a plan's audit records, oldest first.
    #[track_caller]
    pub fn history(&self, plan: &Plan) -> Vec<String> {
        let records = self.audit().into_iter().filter(|record| record["plan"] == plan.id);
        records.map(|record| record["kind"].as_str().unwrap().to_owned()).collect()
    }

    /// The SQLite file itself.
    pub fn database(&self) -> Connection {
        let database = Connection::open(self.join("pawl.db")).unwrap();
        database.busy_timeout(TIMEOUT).unwrap();
        database
    }

    /// Runs SQL directly on the store.
    pub fn sql(&self, statements: &str) {
        match &self.postgres {
            Some(url) => drop(psql(url, statements)),
            None => self.database().execute_batch(statements).unwrap(),
        }
    }

    /// Runs `work` while holding SQLite's write lock, so that no other process is in a transaction. On PostgreSQL no
    /// lock is taken, since the server ends a stalled transaction itself.
    pub fn with_write_lock(&self, work: impl FnOnce()) {
        let database = self.postgres.is_none().then(|| self.database());
        database.iter().for_each(|database| database.execute_batch("BEGIN IMMEDIATE").unwrap());
        work();
    }

    /// The one number that a query gives.
    pub fn count(&self, query: &str) -> i64 {
        self.text(&format!("SELECT CAST(({query}) AS TEXT)")).parse().unwrap()
    }

    /// The one text that a query gives.
    pub fn text(&self, query: &str) -> String {
        match &self.postgres {
            Some(url) => psql(url, query).trim().into(),
            None => self.database().query_row(query, [], |row| row.get(0)).unwrap(),
        }
    }

    pub fn is_on_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    pub fn is_read_only(&self) -> bool {
        self.pawl(&["read-only", "--json"]).ok().json()["read_only"].as_bool().unwrap()
    }

    /// Whether a copy of the store, as files or as rows, would hold this text.
    pub fn store_holds(&self, text: &str) -> bool {
        let file = |name| String::from_utf8_lossy(&std::fs::read(self.join(name)).unwrap_or_default()).into_owned();
        let rows = self.postgres.iter().map(|url| psql(url, "TABLE meta; TABLE plans; TABLE audit; TABLE outbox"));
        rows.chain(["pawl.db", "pawl.db-wal"].map(file)).any(|contents| contents.contains(text))
    }

    /// How many recent HTTP calls have carried a plan's token. Nothing else shows that a call is waiting.
    pub fn recorded_calls(&self, plan: &Plan) -> i64 {
        self.count(&format!("SELECT count(*) FROM calls WHERE plan = '{}'", plan.id))
    }

    /// Forgets the recorded calls, so that a test can reuse request ids at once without matching an earlier
    /// cancellation.
    pub fn clear_recorded_calls(&self) {
        self.sql("DELETE FROM calls");
    }

    /// Fails every commit. A trigger does it, since file modes do not stop root.
    pub fn break_store(&self) {
        self.break_store_when("true");
    }

    /// Fails the commits whose audit record meets an SQL condition, such as `NEW.kind = 'running'`.
    pub fn break_store_when(&self, condition: &str) {
        self.sql(&match self.postgres {
            None => format!("CREATE TRIGGER broken BEFORE INSERT ON audit WHEN {condition} BEGIN SELECT RAISE(ABORT, 'the disk is full'); END"),
            Some(_) => format!(
                "CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                 CREATE TRIGGER broken BEFORE INSERT ON audit FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION broken()"
            ),
        });
    }

    pub fn repair_store(&self) {
        self.sql(if self.postgres.is_some() { "DROP FUNCTION broken CASCADE" } else { "DROP TRIGGER broken" });
    }

    /// Leaves an approved plan `running`, by killing its executor before it records the outcome.
    pub fn crash_while_running(&self, plan: &Plan) {
        self.break_store_when("NEW.kind IN ('executed', 'failed', 'unknown')");
        let executor = self.client();
        executor.send_call(&plan.tool, plan.confirming());
        eventually("the plan runs", || self.history(plan).iter().any(|kind| kind == "running"));
        executor.kill();
        self.repair_store();
    }
}
