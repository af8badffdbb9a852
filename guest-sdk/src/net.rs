//! The network path to the instance's target.

#[doc(inline)]
pub use crate::host::wit::Endpoints;
use crate::{Error, Result, host};

/// The two ends of the host's path to the target, for guards against cutting
/// it. Sends nothing to the target.
pub fn path() -> Result<Endpoints> {
    host::path().map_err(Error::from_wit)
}
