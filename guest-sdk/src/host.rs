//! The boundary with the host. No other module calls an import, so replacing
//! the functions here is enough to run a plugin without a host.

#[expect(missing_docs, clippy::too_many_arguments, reason = "generated code")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
}

/// The contract's plain data, under one name.
pub(crate) mod wit {
    pub use super::bindings::pawl::plugin::files::{Entry, Kind, Metadata};
    pub use super::bindings::pawl::plugin::net::Endpoints;
    pub use super::bindings::pawl::plugin::runtime::Level;
    pub use super::bindings::pawl::plugin::types::*;
}

pub(crate) use bindings::pawl::plugin::effects::{Approved, fire};
pub(crate) use bindings::pawl::plugin::files::{dirs, entries, read, stat};
pub(crate) use bindings::pawl::plugin::net::{http, path, rpc};
pub(crate) use bindings::pawl::plugin::runtime::{log, sleep};
