//! End-to-end tests of the real binary. They check the target's own state, and not only what Pawl reports.
//!
//! One test binary, so that it is linked once. `support` is the harness; the rest are topics.

#![expect(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod simulators;
mod support;

mod abandonment;
mod allowing_again;
mod approvals;
mod arguments;
mod audit;
mod authoring;
mod backends;
mod built_ins;
mod cli;
mod components;
mod config;
mod consent;
mod deadlines;
mod doctor;
mod embedding;
mod faults;
mod grants;
mod http;
mod interleavings;
mod key_order;
mod layers;
mod limits;
mod mcp;
mod numbers;
mod own_guard;
mod packaging;
mod processes;
mod production;
mod read_only;
mod replays;
mod rules;
mod sandbox;
mod sdk_clients;
mod secrets;
mod store_failures;
mod users;
mod webhooks;
