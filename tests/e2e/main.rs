//! End-to-end tests of the real binary. They check the target's own state, and not only what Pawl reports.
//!
//! One test binary, so that it is linked once. `support` is the harness; the rest are topics.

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
mod continuing;
mod deadlines;
mod doctor;
mod embedding;
mod faults;
mod grants;
mod http;
mod interleavings;
#[cfg(target_os = "linux")]
mod isolate;
mod key_order;
mod layers;
mod limits;
mod local_console;
mod mcp;
mod model_habits;
#[cfg(target_os = "linux")]
mod notifications;
mod numbers;
#[cfg(target_os = "linux")]
mod open_console;
mod own_guard;
mod packaging;
mod processes;
mod production;
mod read_only;
mod real_clients;
mod real_servers;
mod replays;
mod rules;
mod sandbox;
mod sdk_clients;
mod secrets;
mod servers;
mod setup;
mod store_failures;
#[cfg(target_os = "linux")]
mod terminal;
mod users;
mod webhooks;
