//! Snapshots, datasets, pools and services of TrueNAS 25.04, 25.10 and 26, over JSON-RPC.

mod api;
mod confirm;
mod dataset;
mod names;
mod pool;
mod release;
mod service;
mod snapshot;
mod snapshot_writes;
mod system;
mod values;

#[cfg(test)]
mod tests;

use pawl_sdk::prelude::*;

fn logins() -> Vec<Login> {
    let user = json!([{"mechanism": "API_KEY_PLAIN", "username": Secret::USERNAME, "api_key": Secret::PASSWORD}]);
    vec![
        Login::new("auth.login_ex", user).success("/response_type", "SUCCESS"),
        Login::new("auth.login_with_api_key", json!([Secret::CREDENTIAL])),
    ]
}

export! {
    reads: [system::System, pool::Pools, dataset::Datasets, snapshot::Snapshots, service::Services, system::Alerts],
    writes: [snapshot_writes::Delete, snapshot_writes::Create, dataset::Create, pool::Scrub, service::Restart],
    auth: Auth::RpcLogin(logins()),
    routes: [
        "alert.list",
        "core.get_jobs",
        "pool.dataset.query",
        "pool.query",
        "pool.snapshot.query",
        "service.query",
        "system.info",
        "system.version_short",
        "zfs.snapshot.query",
    ]
    .map(Route::rpc),
}
