//! OPNsense 25.7 to 26.7, through its REST API.
//!
//! The API answers most failures with HTTP 200, so each write matches the reply's exact word and
//! then reads back. Writes that could cut Pawl off from the firewall go through [`lockout`].

mod address;
mod alias;
mod api;
mod entry;
mod kill;
mod load;
mod lockout;
mod reboot;
mod rule;
mod ruleset;
mod service;
mod state;
mod system;
mod toggle;

#[cfg(test)]
mod tests;

use pawl_sdk::http::Method;
use pawl_sdk::prelude::*;

use crate::address::Address;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Further addresses or networks that must keep their access, such as Pawl's own after NAT.
    #[serde(default)]
    #[schemars(length(max = 32))]
    management_addresses: Vec<Address>,
    /// The interface on which management traffic arrives, such as `opt1`, and its groups. Needed only
    /// if that traffic comes through a router.
    #[serde(default)]
    management_interfaces: Vec<String>,
    /// How long to wait for the firewall to come back from a reboot.
    #[serde(default = "reboot::default_wait_seconds")]
    #[schemars(range(min = 1, max = 540))]
    reboot_seconds: u64,
}

export! {
    reads: [system::System, service::List, ruleset::List, alias::List, alias::Entries, state::List],
    writes: [
        reboot::Reboot,
        service::Restart,
        toggle::Toggle,
        load::Apply,
        load::Reconfigure,
        kill::Kill,
        entry::Add,
        entry::Remove,
    ],
    auth: Auth::Basic,
    routes: [
        Route::get(system::INFORMATION),
        Route::get(system::TIME),
        Route::get(system::STATE_COUNT),
        Route::get(reboot::FIRMWARE),
        Route::get(ruleset::INTERFACES),
        Route::get(ruleset::LOADED),
        Route::get(format!("{}/*", rule::GET)),
        Route::http(Method::Post, ruleset::SEARCH),
        Route::http(Method::Post, service::SEARCH),
        Route::http(Method::Post, alias::SEARCH),
        Route::http(Method::Post, format!("{}/*", alias::TABLE)),
        Route::http(Method::Post, state::SEARCH),
    ],
    settings: Settings,
}
