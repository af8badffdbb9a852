//! What differs between releases. Only the tools that need to know ask which one this is.

use pawl_sdk::prelude::*;
use pawl_sdk::words::excerpt;

use crate::api;
use crate::names::ServiceName;

#[derive(Clone, Copy)]
pub enum Release {
    V25_04,
    V25_10,
    V26,
}

impl Release {
    /// Costs one call, which needs no role and which TrueNAS answers from memory.
    pub fn detect() -> Result<Self> {
        let version: String = api::read("system.version_short", json!([]))?;
        match version.split(['.', '-']).collect::<Vec<_>>()[..] {
            ["25", "04", ..] => Ok(Self::V25_04),
            ["25", "10", ..] => Ok(Self::V25_10),
            ["26", ..] => Ok(Self::V26),
            _ => Err(Error::failed(format!(
                "this is TrueNAS {}, and the plugin knows only 25.04, 25.10 and 26",
                excerpt(&version)
            ))),
        }
    }

    pub fn snapshot_method(self, verb: &str) -> String {
        match self {
            Self::V25_04 => format!("zfs.snapshot.{verb}"),
            Self::V25_10 | Self::V26 => format!("pool.snapshot.{verb}"),
        }
    }

    /// 25.10 has both forms. The older one answers with its result, and not a job that only its owner can see.
    pub fn restart(self, service: &ServiceName) -> rpc::Request {
        let options = json!({"silent": false});
        match self {
            Self::V25_04 | Self::V25_10 => rpc::call("service.restart", json!([service, options])),
            Self::V26 => rpc::call("service.control", json!(["RESTART", service, options])),
        }
    }
}
