//! Public MCP servers, unmodified, behind the gate. `scripts/test-full servers` installs them and puts them on PATH.

mod appliance;
mod everything;
mod filesystem;
mod firewall;
mod git;
mod guarded;
mod memory;
mod truenas;
