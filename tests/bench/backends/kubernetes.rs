//! A namespace of Deployments, behind a mock that pages as the API server does.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::mock::{HttpMock, Request, Response};

pub fn scenario(count: usize) -> super::Scenario {
    let mock = HttpMock::start(None, move |request| respond(request, count));
    let home = Home::new();
    home.use_bundled_plugin("k8s", "kubernetes", &mock.url, &["bench-token"], "");
    super::Scenario {
        home,
        list: ("k8s_workloads", json!({"namespace": "default"})),
        plan: ("k8s_workload_stop", json!({"name": format!("web-{}", count / 2)})),
        backend: Box::new(mock),
    }
}

fn respond(request: &Request, count: usize) -> Response {
    let number =
        |name| request.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok());
    let resource = request.path().split_once("/namespaces/default/").unwrap().1;
    match resource.split_once('/') {
        Some(("deployments", name)) => Response::json(200, deployment(name)),
        Some(_) => Response::json(404, json!({"kind": "Status", "reason": "NotFound"})),
        None => {
            let held = if resource == "deployments" { count } else { 0 };
            let start = number("continue=").unwrap_or(0);
            let end = number("limit=").map_or(held, |limit| held.min(start + limit));
            let items: Vec<_> = (start..end).map(|n| deployment(&format!("web-{n}"))).collect();
            Response::json(
                200,
                json!({"metadata": {"continue": (end < held).then(|| end.to_string())}, "items": items}),
            )
        }
    }
}

fn deployment(name: &str) -> Value {
    let pod =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
    json!({
        "metadata": {"namespace": "default", "name": name, "uid": name, "generation": 1},
        "spec": {"replicas": 3, "template": pod},
        "status": {"observedGeneration": 1, "replicas": 3, "readyReplicas": 3},
    })
}
