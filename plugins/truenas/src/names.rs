//! Names, restricted so that each refers to exactly one thing. ZFS reads `%` and `,` in a snapshot's name as a
//! range and a list.

use std::fmt;

use pawl_sdk::prelude::*;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $pattern:literal) => {
        $(#[$doc])*
        #[derive(Serialize, Deserialize, JsonSchema)]
        pub struct $name(#[schemars(length(max = 255), regex(pattern = $pattern))] pub String);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

name! {
    /// A pool's name, such as `tank`.
    PoolName, "^[A-Za-z][A-Za-z0-9_.: -]*$"
}
name! {
    /// A dataset's whole name, such as `tank/data`.
    DatasetName, "^[A-Za-z][A-Za-z0-9_.: -]*(/[A-Za-z0-9_.: -]+)*$"
}
name! {
    /// A snapshot's own name, which is what follows the `@`.
    SnapshotName, "^[A-Za-z0-9_.: -]+$"
}
name! {
    /// A snapshot's whole name, such as `tank/data@monday`.
    SnapshotId, "^[A-Za-z][A-Za-z0-9_.: -]*(/[A-Za-z0-9_.: -]+)*@[A-Za-z0-9_.: -]+$"
}
name! {
    /// A service's name as `services` lists it, such as `nfs`, or `cifs` for SMB.
    ServiceName, "^[a-z][a-z0-9_-]*$"
}
