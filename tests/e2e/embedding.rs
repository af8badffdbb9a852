//! A program that uses the library starts the services that it wants.

use std::time::Duration;

use pawl::{Call, Gate, Metrics, Options, Principal, Reloader, Status};

use crate::support::Home;

#[tokio::test]
async fn an_embedder_gets_reloading_and_metrics_by_starting_them() {
    let home = Home::new();
    let gate = Gate::open(home.path(), Options::default()).await.unwrap();
    let reloader = Reloader::start(&gate);
    let metrics = Metrics::start(&gate, Some(&reloader)).unwrap();
    let list = async || gate.call(Call::new(Principal::local(), "secrets_list", "{}")).await.unwrap().status;
    assert_eq!(list().await, Status::Ok);

    home.write_config(&format!("allow = [\"pawl_status\"]\n{}", home.config()));
    let reloaded = async {
        while list().await != Status::Refused {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(crate::support::TIMEOUT, reloaded).await.unwrap();
    assert!(metrics.render().await.contains("pawl_calls_total{status=\"refused\"} 1"));
    gate.close().await.unwrap();
}
