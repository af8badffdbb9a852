//! The boundary with the host. No other module calls an import, so outside
//! WebAssembly the test kit can stand in for it.

#[expect(missing_docs, clippy::too_many_arguments, reason = "generated code")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
}

/// The contract's data types, gathered in one module.
pub(crate) mod wit {
    pub use super::bindings::pawl::plugin::files::{Entry, Kind, Metadata};
    pub use super::bindings::pawl::plugin::net::Endpoints;
    pub use super::bindings::pawl::plugin::runtime::Level;
    pub use super::bindings::pawl::plugin::types::*;
}

#[cfg(target_family = "wasm")]
pub(crate) use bindings::pawl::plugin::{
    effects::Approved,
    files::{dirs, entries, read, stat},
    net::{http, path, rpc},
    runtime::{log, sleep},
};

#[cfg(not(target_family = "wasm"))]
pub(crate) use crate::testing::backend::{Approved, dirs, entries, http, log, path, read, rpc, sleep, stat};
