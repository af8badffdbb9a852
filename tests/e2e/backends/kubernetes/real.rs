//! Test cases on a real cluster. It is slow to start, so they share one, each in a namespace of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::{reading, scaling, scheduling};
use crate::support::{Answer, Client, EntryPoint, Home, Plan};

/// A test case: its namespace, and the function that runs in it.
pub type Case = (&'static str, fn(&Setup));

#[test]
#[ignore = "needs kube-apiserver and etcd; run scripts/test-full"]
fn every_tool_works_on_a_real_cluster_under_the_manuals_roles() {
    let cluster = Cluster::start();
    let home = cluster.home(&[&cluster.tokens[0], &cluster.tokens[1]]);
    let client = home.client();
    let mut failed = Vec::new();
    for (namespace, run) in [reading::CASES, scaling::CASES, scheduling::CASES].concat() {
        cluster.post("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        let setup = Setup { cluster: &cluster, home: &home, client: &client, namespace };
        failed.extend(catch_unwind(AssertUnwindSafe(|| run(&setup))).err().map(|_| namespace));
    }
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}

pub struct Setup<'a> {
    pub cluster: &'a Cluster,
    pub home: &'a Home,
    pub client: &'a Client,
    pub namespace: &'static str,
}

impl Setup<'_> {
    /// Creates an object, and returns its path.
    #[track_caller]
    pub fn create(&self, object: Value) -> String {
        let [group, kind, name] =
            [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
        let list = format!("/apis/{group}/namespaces/{}/{}s", self.namespace, kind.to_lowercase());
        self.cluster.post(&list, object.clone());
        format!("{list}/{name}")
    }

    pub fn spec(&self, path: &str) -> Value {
        self.cluster.get(path)["spec"].take()
    }

    /// These arguments, with this case's namespace added.
    pub fn here(&self, mut arguments: Value) -> Value {
        arguments["namespace"] = self.namespace.into();
        arguments
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, self.here(arguments))
    }

    #[track_caller]
    pub fn approved(&self, tool: &str, arguments: Value) -> Plan {
        self.home.approved(self.client, tool, self.here(arguments))
    }

    #[track_caller]
    pub fn execute(&self, tool: &str, arguments: Value) -> Plan {
        let plan = self.approved(tool, arguments);
        self.client.redeem(&plan).is("executed").changed(true);
        plan
    }

    #[track_caller]
    pub fn undo(&self, plan: &Plan) {
        let undo = self.home.approved(self.client, "pawl_undo", json!({"plan_id": plan.id}));
        self.client.redeem(&undo).is("executed").changed(true);
    }

    #[track_caller]
    pub fn cannot_undo(&self, plan: &Plan) -> Answer {
        self.client.call("pawl_undo", json!({"plan_id": plan.id})).is("refused")
    }

    #[track_caller]
    pub fn writes(&self) -> Vec<Value> {
        self.cluster.writes(self.namespace)
    }
}
