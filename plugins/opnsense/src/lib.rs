//! The smallest plugin, so that benchmarks measure the host.

use pawl_sdk::prelude::*;

/// Returns its argument.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Echo {
    /// Any text.
    name: String,
}

impl ReadTool for Echo {
    const NAME: &str = "echo";
    type Output = Self;

    fn query(self) -> Result<Self> {
        Ok(self)
    }
}

export! { reads: [Echo] }
