//! Secrets in a KV v2 engine of Vault or OpenBao.
//!
//! Every tool works from metadata. No route reaches `data/` or `subkeys/`.

mod engine;
mod namespace;
mod path;
mod reads;
mod remove;
mod secret;
mod soft_delete;

#[cfg(test)]
mod tests;

use pawl_sdk::{Auth, Route};

pawl_sdk::export! {
    reads: [reads::List, reads::Metadata, reads::Check],
    writes: [remove::Remove, soft_delete::SoftDelete, soft_delete::Undelete],
    auth: Auth::Header("X-Vault-Token"),
    routes: [
        Route::get("/v1/sys/internal/ui/mounts/{mount}"),
        Route::get("/v1/{mount}/metadata/**"),
        Route::get(namespace::HEALTH),
    ],
    settings: engine::Settings,
}
