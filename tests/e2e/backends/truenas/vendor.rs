//! Checks the simulator with the vendor's own client, which supports 25.10 and 26.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::MONDAY;
use crate::simulators::truenas::{ADMIN, TrueNas, Version};
use crate::support::Run;
use crate::support::mock::Certificate;

#[test]
#[ignore = "needs Node.js and @truenas/api-client; run scripts/test-full"]
fn the_vendors_client_can_work_with_the_simulator() {
    let certificate = Certificate::new();
    let authority = tempfile::NamedTempFile::new().unwrap();
    fs::write(&authority, &certificate.pem).unwrap();
    for version in [Version::V25_10, Version::V26] {
        let nas = TrueNas::start(version, Some(&certificate));
        nas.state().add_snapshot(MONDAY).holds.push("truenas");
        nas.state().add_snapshot("tank/data@old");
        let mut node = Command::new("node");
        node.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients"))
            .args(["truenas.js", &nas.listener.address.to_string(), ADMIN])
            .env("NODE_EXTRA_CA_CERTS", authority.path());
        let seen = Run::of(&mut node).ok().json();

        let held = if version == Version::V26 { "has holds" } else { "dataset is busy" };
        crate::support::assert_mentions(seen["held"].as_str().unwrap(), &[held]);
        let expected = json!({
            "api": version.api(),
            "badKey": "API_KEY_AUTH_FAILED",
            "login": "SUCCESS",
            "hostname": "nas",
            "pool": "ONLINE",
            "datasets": 3,
            "deleted": true,
            "held": seen["held"],
            "snapshots": [MONDAY, "tank/new@first"],
            "restart": "SUCCESS",
        });
        assert_eq!(seen, expected);
        let state = nas.state();
        assert_eq!(Vec::from_iter(state.snapshots.keys()), [MONDAY, "tank/new@first"]);
        assert_ne!(state.services["cifs"]["pids"], json!([904]));
    }
}
