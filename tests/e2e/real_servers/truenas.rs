//! truenas-aiops, judged by a mock of the REST routes that it calls, and by the simulator of the WebSocket API.

use serde_json::{Value, json};

use super::appliance::{Appliance, Fault};
use super::guarded::{Guarded, Scratch, denying};
use crate::simulators::truenas::{self as simulator, TrueNas, Version};
use crate::support::EntryPoint;
use crate::support::mock::Request;

const DELETE: &str = "nas_snapshot_delete";

fn api(request: &Request, state: &mut Value, tick: u64) -> Option<Value> {
    let (body, used) = (request.json(), json!({"value": format!("{tick}K")}));
    let snapshot = |id: &Value| {
        let (dataset, name) = id.as_str().unwrap().split_once('@').unwrap();
        json!({"id": id, "name": id, "dataset": dataset, "snapshot_name": name, "properties": {"used": used}})
    };
    Some(match (&*request.method, request.path().strip_prefix("/api/v2.0")?) {
        ("GET", "/zfs/snapshot") => state["snapshots"].as_array()?.iter().map(snapshot).collect(),
        ("POST", "/zfs/snapshot") => {
            let id = json!(format!("{}@{}", body["dataset"].as_str()?, body["name"].as_str()?));
            state["snapshots"].as_array_mut()?.push(id.clone());
            snapshot(&id)
        }
        ("DELETE", path) => {
            let id = path.strip_prefix("/zfs/snapshot/id/")?.replace("%2F", "/").replace("%40", "@");
            state["snapshots"].as_array_mut()?.retain(|it| *it != id);
            true.into()
        }
        ("GET", "/pool/dataset") => {
            state["datasets"].as_array()?.iter().map(|id| json!({"id": id, "used": used})).collect()
        }
        ("POST", "/pool/dataset") => {
            state["datasets"].as_array_mut()?.push(body["name"].clone());
            json!({"id": body["name"]})
        }
        ("GET", "/pool") => json!([{"id": 1, "name": "tank", "scan": {"state": "FINISHED", "percentage": tick}}]),
        ("GET", "/service") => json!([{"service": "nfs", "state": "RUNNING"}, {"service": "ssh", "state": "RUNNING"}]),
        ("POST", "/pool/scrub/run" | "/service/restart") => true.into(),
        _ => return None,
    })
}

/// The appliances `main`, which is the default, and `spare`.
fn start() -> (Guarded, Appliance, Appliance) {
    let state = json!({"snapshots": ["tank/home@monday", "tank/legal@hold"], "datasets": ["tank"]});
    let (main, spare, scratch) = (Appliance::start(state.clone(), api), Appliance::start(state, api), Scratch::new());
    let targets = main.target("main", "transport: rest") + &spare.target("spare", "transport: rest");
    scratch.write(".truenas-aiops/config.yaml", format!("targets:\n{targets}"));
    let keys = ["--env", "TRUENAS_MAIN_APIKEY=1-main-7f3a9c51", "--env", "TRUENAS_SPARE_APIKEY=1-spare-2b8e6d40"];
    (Guarded::start("nas", scratch, &keys, &["truenas-aiops-mcp"], &denying("snapshot/tank/legal@*")), main, spare)
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_snapshot_is_deleted_only_when_approved_and_only_if_it_is_seen() {
    let (nas, main, spare) = start();
    let monday = json!({"snapshot_id": "tank/home@monday"});
    nas.assert_gated(DELETE, monday.clone(), || main.writes());
    assert_eq!(main.writes(), ["DELETE /api/v2.0/zfs/snapshot/id/tank%2Fhome%40monday"]);
    assert_eq!(main.get("snapshots"), json!(["tank/legal@hold"]));
    nas.unplanned(DELETE, monday.clone(), "noop");

    for target in [json!(null), json!(""), json!("main")] {
        let held = json!({"snapshot_id": "tank/legal@hold", "target": target});
        nas.unplanned(DELETE, held, "refused").says("protected");
    }
    for fault in [Fault::Reads(500, ""), Fault::Reads(404, ""), Fault::Reads(200, "<html>Sign in</html>")] {
        main.misbehave(fault);
        nas.unplanned(DELETE, monday.clone(), "failed");
    }
    main.misbehave(Fault::None);
    main.set("/snapshots", (0..=10_000).map(|number| format!("tank/home@{number}")).collect());
    nas.unplanned(DELETE, json!({"snapshot_id": "tank/home@10000"}), "failed").says("truncated");
    nas.plan(DELETE, json!({"snapshot_id": "tank/home@9999"}));
    nas.unplanned(DELETE, json!({"snapshot_id": "tank/other@9999"}), "noop");

    let on_spare = json!({"snapshot_id": "tank/home@monday", "target": "spare"});
    for (fault, status) in [
        (Fault::Writes(422, "it has a hold"), "failed"),
        (Fault::Writes(200, "true"), "failed"),
        (Fault::LosesReplies, "unknown"),
    ] {
        spare.misbehave(fault);
        nas.redeem(&nas.approved(DELETE, on_spare.clone())).is(status);
    }
    assert_eq!((main.writes().len(), spare.writes().len()), (1, 3));
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn every_write_is_previewed_and_sends_one_request() {
    let (nas, main, spare) = start();
    let writes =
        ["dataset_create", "pool_scrub_start", "service_restart", "snapshot_create", "snapshot_delete", "undo_apply"];
    nas.assert_writes("truenas-aiops", &writes, &[]);
    for (tool, arguments, route) in [
        ("nas_dataset_create", json!({"name": "tank/new"}), "/pool/dataset"),
        ("nas_pool_scrub_start", json!({"pool_name": "tank"}), "/pool/scrub/run"),
        ("nas_service_restart", json!({"service": "nfs"}), "/service/restart"),
        ("nas_snapshot_create", json!({"dataset": "tank/new", "name": "first"}), "/zfs/snapshot"),
    ] {
        let earlier = main.writes().len();
        nas.execute(tool, arguments);
        assert_eq!(main.writes()[earlier..], [format!("POST /api/v2.0{route}")]);
    }
    nas.unplanned("nas_dataset_create", json!({"name": "tank/new"}), "noop");
    nas.unplanned("nas_service_restart", json!({"service": "ftp"}), "refused");
    nas.unplanned("nas_service_restart", json!({"service": "ssh"}), "refused").says("confirm");

    let original = spare.get("snapshots");
    let undo = json!({"undo_id": nas.read_json("nas_undo_list")["undos"][0]["undoId"]});
    main.misbehave(Fault::Writes(500, ""));
    nas.redeem(&nas.approved("nas_undo_apply", undo.clone())).is("failed");
    main.misbehave(Fault::None);
    nas.execute("nas_undo_apply", undo);
    assert_eq!(main.get("snapshots"), original);

    let plan = nas.execute("nas_snapshot_create", json!({"dataset": "tank", "name": "now", "target": "spare"}));
    assert_eq!(plan.preview["summary"], "Create the snapshot tank@now on spare");
    assert_eq!(spare.get("snapshots")[2], "tank@now");
    nas.undo(&plan);
    assert_eq!((spare.get("snapshots"), spare.writes().len()), (original, 2));
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn the_recipes_hold_over_the_websocket_api() {
    let (appliance, scratch) = (TrueNas::start(Version::V26, None), Scratch::new());
    let ((user, key), port) = (simulator::ADMIN.split_once(':').unwrap(), appliance.listener.address.port());
    let target = format!("name: main, host: 127.0.0.1, port: {port}, scheme: http, transport: websocket");
    scratch.write(".truenas-aiops/config.yaml", format!("targets:\n- {{{target}, username: {user}}}\n"));
    // The simulator does not list its methods. Given none, the server uses those of the newest release.
    appliance.inject_fault("core.get_methods", simulator::Fault::Result(json!({})));
    let key = format!("TRUENAS_MAIN_APIKEY={key}");
    let nas = Guarded::start("nas", scratch, &["--env", &key], &["truenas-aiops-mcp"], "");

    let created = nas.execute("nas_snapshot_create", json!({"dataset": "tank/data", "name": "now"}));
    nas.undo(&created);
    let methods: Vec<_> = appliance.writes().into_iter().map(|call| call.method).collect();
    assert_eq!(methods, ["pool.snapshot.create", "pool.snapshot.delete"]);
    let now = json!({"snapshot_id": "tank/data@now"});
    nas.unplanned(DELETE, now.clone(), "noop");

    appliance.state().add_snapshot("tank/data@now");
    appliance.inject_fault("snapshot.query", simulator::Fault::Error("busy".into()));
    nas.unplanned(DELETE, now.clone(), "failed");
    appliance.inject_fault("snapshot.delete", simulator::Fault::DropAfter);
    nas.redeem(&nas.approved(DELETE, now)).is("unknown");
    assert_eq!(appliance.writes().len(), 3);
}
