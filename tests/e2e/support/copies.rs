//! Homes and stores made from others: restored, rolled back, with an edited configuration, or of an older format.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use serde_json::Value;

use super::postgres::shared_schema;
use super::{Home, Plan};

const TABLES: [&str; 9] =
    ["meta", "users", "plans", "claims", "audit", "grants", "sessions", "outbox", "unknown_resources"];

impl Home {
    /// Takes a backup.
    pub fn backup(&self) -> PathBuf {
        let file = self.join(format!("backup-{}.db", fastrand::u64(..)));
        self.pawl(&["store", "backup", file.to_str().unwrap()]).ok();
        file
    }

    /// This home's configuration without `store` and with absolute secrets directories, for use in another home.
    fn portable_config(&self) -> String {
        let config = self.config().replace("\"secrets/", &format!("\"{}/", self.join("secrets").display()));
        config.lines().filter(|line| !line.starts_with("store =")).flat_map(|line| [line, "\n"]).collect()
    }

    /// Another home with the same targets, whose store is restored from `backup` as the manual says.
    pub fn restored_from(&self, backup: &Path) -> Self {
        let postgres = self.postgres.as_ref().and_then(|_| shared_schema());
        let home = Self { postgres, admin: self.admin.clone(), ..Self::empty() };
        home.write_config(&self.portable_config());
        home.share_cache();
        fs::copy(backup, home.join("pawl.db")).unwrap();
        if home.postgres.is_some() {
            home.pawl(&["store", "copy"]).ok();
        }
        home
    }

    /// Another home on the same store, with an edited copy of the configuration.
    pub fn draft(&self, edit: impl FnOnce(String) -> String) -> Self {
        let home = Self { postgres: self.postgres.clone(), admin: self.admin.clone(), ..Self::empty() };
        home.write_config(&edit(self.portable_config()));
        home.share_cache();
        if home.postgres.is_none() {
            std::os::unix::fs::symlink(self.join("pawl.db"), home.join("pawl.db")).unwrap();
        }
        home
    }

    /// Saves every row, as a database's own dump would.
    pub fn dump(&self) {
        let save =
            |table| format!("DROP TABLE IF EXISTS saved_{table}; CREATE TABLE saved_{table} AS SELECT * FROM {table};");
        self.sql(&format!("BEGIN; {} COMMIT", TABLES.map(save).concat()));
    }

    /// Puts back the rows of the last [`dump`](Self::dump), under any running server.
    pub fn roll_back(&self) {
        let load = |table| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM saved_{table};");
        self.sql(&format!("BEGIN; {} COMMIT", TABLES.map(load).concat()));
    }

    /// A home with the fixture store of format 1. Also returns its audit head, and its plans with their statuses.
    pub fn of_format_1() -> (Self, String, Vec<(Plan, String)>) {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let known: Value = serde_json::from_slice(&fs::read(fixtures.join("store-format-1.json")).unwrap()).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let home = Self { postgres: shared_schema(), admin: text(&known["admin_token"]), ..Self::empty() };
        home.write_config(
            "[plugins.secrets]\nsource = \"bundled:secrets\"\ndirs = { workspace = \"secrets/workspace\" }\n",
        );
        home.share_cache();
        fs::create_dir_all(home.secret_path("")).unwrap();
        fs::copy(fixtures.join("store-format-1.db"), home.join("pawl.db")).unwrap();
        if home.postgres.is_some() {
            home.sql(&home.as_postgres_statements());
            fs::remove_file(home.join("pawl.db")).unwrap();
        }
        let plans = known["plans"].as_array().unwrap().iter().map(|plan| {
            let [id, token, tool, status] = ["id", "token", "tool", "status"].map(|field| text(&plan[field]));
            (Plan { id, token, tool, arguments: plan["arguments"].clone(), preview: Value::Null }, status)
        });
        (home, text(&known["head"]), plans.collect())
    }

    /// The SQLite file's tables and rows, as format 1 would have made them on PostgreSQL.
    fn as_postgres_statements(&self) -> String {
        let database = self.database();
        let rows = |query: &str| -> Vec<Vec<String>> {
            let mut statement = database.prepare(query).unwrap();
            let columns = statement.column_count();
            let literal = |value: ValueRef| match value {
                ValueRef::Integer(number) => number.to_string(),
                ValueRef::Text(text) => format!("$text${}$text$", String::from_utf8_lossy(text)),
                _ => "NULL".into(),
            };
            let row =
                |row: &rusqlite::Row| Ok((0..columns).map(|column| literal(row.get_ref_unwrap(column))).collect());
            statement.query_map([], row).unwrap().map(Result::unwrap).collect()
        };
        let schema = rows("SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL").concat().concat();
        let schema = schema.replace("$text$", "").replace("INTEGER", "BIGINT").replace(" WITHOUT ROWID", "");
        let inserts = TABLES[..8].iter().flat_map(|table| {
            let rows = rows(&format!("SELECT * FROM {table}")).into_iter();
            rows.map(move |row| format!("INSERT INTO {table} VALUES ({});", row.join(", ")))
        });
        schema + &inserts.collect::<String>()
    }
}
