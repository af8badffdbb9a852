//! @modelcontextprotocol/server-memory, judged by its file.

use serde_json::{Value, json};

use super::guarded::{Guarded, Scratch};
use crate::support::EntryPoint;

fn start(lines: &[Value]) -> Guarded {
    let scratch = Scratch::new();
    scratch.write("graph.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    let file = format!("MEMORY_FILE_PATH={}", scratch.path("graph.jsonl"));
    Guarded::start("mem", scratch, &["--env", &file], &["mcp-server-memory"], "")
}

fn graph(memory: &Guarded) -> Vec<Value> {
    memory.scratch.read("graph.jsonl").unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn entity(name: &str, observations: &[&str]) -> Value {
    json!({"type": "entity", "name": name, "entityType": "person", "observations": observations})
}

fn relation(from: &str, to: &str) -> Value {
    json!({"type": "relation", "from": from, "to": to, "relationType": "knows"})
}

/// A line of the file, as an argument.
fn untyped(mut line: Value) -> Value {
    line.as_object_mut().unwrap().remove("type");
    line
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_deletion_runs_only_when_approved_and_spares_what_it_did_not_show() {
    let memory = start(&[entity("ana", &[]), entity("ben", &[]), relation("ana", "ben"), relation("ben", "gone")]);
    let writes = ["add_observations", "create_entities", "create_relations"];
    let deletions = ["delete_entities", "delete_observations", "delete_relations"];
    memory.assert_writes("memory", &[writes, deletions].concat(), &[]);

    memory.unplanned("mem_delete_entities", json!({"entityNames": ["gone"]}), "noop");
    memory.unplanned("mem_delete_relations", json!({"relations": [untyped(relation("ben", "ana"))]}), "noop");
    let deletions = json!({"deletions": [{"entityName": "ana", "observations": ["unsaid"]}]});
    memory.unplanned("mem_delete_observations", deletions, "noop").says("does not hold that");

    let plan = memory.assert_gated("mem_delete_entities", json!({"entityNames": ["gone", "ana"]}), || graph(&memory));
    assert_eq!(plan.preview["changes"][0]["before"]["relations"], json!([untyped(relation("ana", "ben"))]));
    assert_eq!(graph(&memory), [entity("ben", &[]), relation("ben", "gone")]);

    memory.scratch.write("graph.jsonl", "not JSON");
    memory.unplanned("mem_delete_entities", json!({"entityNames": ["ben"]}), "failed");
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn an_undo_reverses_only_what_its_write_changed() {
    let original = [entity("ana", &["tall", "kind"]), entity("ben", &[]), relation("ana", "ben")];
    let memory = start(&original);
    let both = [relation("ana", "ben"), relation("ben", "ana")].map(untyped);
    for (tool, arguments) in [
        ("mem_create_entities", json!({"entities": [untyped(entity("ana", &[])), untyped(entity("cy", &["new"]))]})),
        ("mem_create_relations", json!({"relations": both})),
        ("mem_delete_relations", json!({"relations": both})),
        ("mem_delete_observations", json!({"deletions": [{"entityName": "ana", "observations": ["kind", "unsaid"]}]})),
    ] {
        let plan = memory.execute(tool, arguments);
        assert_ne!(graph(&memory), original, "{tool}");
        memory.undo(&plan);
        assert_eq!(graph(&memory), original, "{tool}");
    }

    let created = memory.execute("mem_create_entities", json!({"entities": [untyped(entity("cy", &[]))]}));
    memory.execute("mem_add_observations", json!({"observations": [{"entityName": "cy", "contents": ["later"]}]}));
    assert!(memory.call("pawl_undo", json!({"plan_id": created.id})).is_error());
    assert!(graph(&memory).contains(&entity("cy", &["later"])));
}
