//! The network path to the instance's target.

#[doc(inline)]
pub use crate::host::wit::Endpoints;
use crate::{Error, Result, host};

/// The addresses at both ends of the host's connection to the target, for guards
/// against self-lockout. Sends nothing to the target.
pub fn path() -> Result<Endpoints> {
    host::path().map_err(Error::from_wit)
}
