//! What must be true once the faults have stopped.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::chaos::Fleet;
use super::traffic::{KEYS, PlanTrace};
use crate::support::{Agent, EntryPoint, Revision, eventually};

const ENDINGS: [&str; 7] = ["executed", "failed", "unknown", "denied", "withdrawn", "expired", "stale"];

/// Returns how many plans ended in each way.
pub fn check(fleet: &Fleet, traces: &[PlanTrace]) -> BTreeMap<String, usize> {
    let Fleet { home, token, effects, .. } = fleet;
    eventually("nothing is left running", || home.count("SELECT count(*) FROM plans WHERE state = 'running'") == 0);
    let agent = Agent::connect(fleet.address(0).unwrap(), token, Revision::July2026);
    for key in 0..KEYS {
        // A new plan can run on each resource, so none is still claimed.
        let plan = home.approved(&agent, "counter_bump", json!({"key": key.to_string(), "tag": format!("last-{key}")}));
        agent.redeem(&plan).is("executed");
    }
    home.pawl(&["audit", "verify"]).ok();

    let (effects, audit) = (effects.lock().clone(), home.audit());
    let arrived: HashSet<_> = effects.iter().map(String::as_str).collect();
    assert_eq!(arrived.len(), effects.len(), "an effect was sent twice");
    for period in fleet.read_only_periods.lock().iter() {
        // In read-only mode a plan's effect that was already sent may arrive, but not its next one.
        let plans: HashSet<_> = effects[period.clone()].iter().map(|effect| effect.split('/').next()).collect();
        assert_eq!(plans.len(), period.len(), "a plan went on after the switch");
    }
    assert!(
        !audit.iter().any(|record| record["kind"] == "stale" || record["kind"] == "restored"),
        "an inspection or a crash ended plans"
    );
    let mut records = HashMap::<_, Vec<_>>::new();
    audit.iter().for_each(|record| records.entry(record["plan"].as_str()).or_default().push(record));

    let (mut outcomes, mut accounted) = (BTreeMap::new(), 2 * KEYS);
    for trace in traces {
        let sent = [1, 2].map(|part| arrived.contains(&*format!("{}/{part}", trace.tag)));
        accounted += sent.iter().filter(|&&sent| sent).count();
        *outcomes.entry(check_plan(trace, &records[&Some(&*trace.plan)], sent)).or_default() += 1;
    }
    assert_eq!(accounted, effects.len(), "an effect belongs to no plan that an agent was shown");
    assert!(outcomes.contains_key("executed") && outcomes.contains_key("unknown"), "the faults missed: {outcomes:?}");
    outcomes
}

fn check_plan(trace: &PlanTrace, records: &[&Value], sent: [bool; 2]) -> String {
    let kinds: Vec<_> = records.iter().map(|record| record["kind"].as_str().unwrap()).collect();
    let endings: Vec<_> = records.iter().filter(|record| ENDINGS.iter().any(|kind| record["kind"] == *kind)).collect();
    let ending = endings.first().map_or(&Value::Null, |record| record);
    let require = |holds: bool, what: &str| assert!(holds, "{what}\nsent: {sent:?}\n{trace:#?}\n{records:#?}");

    require(endings.len() <= 1 && sent != [false, true], "it ended twice, or its effects went out of order");
    if sent[0] {
        require(
            trace.approved && kinds.starts_with(&["planned", "requested", "vote", "approved", "running"]),
            "no approval",
        );
        require(ENDINGS[..3].iter().any(|kind| ending["kind"] == *kind), "the log has no outcome for an effect");
        require(ending["changed"] != false, "the log says that nothing changed");
    }
    for (part, sent) in sent.into_iter().enumerate() {
        require(
            ending["effects"][part] != if sent { "unsent" } else { "answered" },
            "the log is wrong about an effect",
        );
    }
    for answer in trace.answers.iter().filter(|answer| answer.get("plan").is_some() && answer.get("token").is_none()) {
        require(answer["status"] == ending["kind"], "an outcome that was answered is not the recorded one");
        require(answer["changed"] != true || sent == [true, true], "a change was reported and not made");
    }
    ending["kind"].as_str().unwrap_or("open").into()
}
