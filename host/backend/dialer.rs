//! Outgoing connections, to targets and to anything else that Pawl calls.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Client;
use rustls::ClientConfig;
use url::Url;

use crate::error::root_cause;
use crate::tls::{self, Trust};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Below servers' usual keep-alive, since an effect sent on a connection that is just closing is `unknown`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Dialer {
    trust: Trust,
    /// Made at first use, since loading the system's authorities is slow.
    clients: OnceLock<Result<(Client, Arc<ClientConfig>), String>>,
}

impl Dialer {
    /// Trusts the authorities in `ca_file`, or else the system's.
    pub fn to(url: &Url, ca_file: Option<&Path>) -> Result<Self, String> {
        Ok(Self::trusting(match ca_file {
            Some(file) => Trust::file(file)?,
            None if matches!(url.scheme(), "https" | "wss") => Trust::System,
            None => Trust::Nobody,
        }))
    }

    pub fn trusting(trust: Trust) -> Self {
        Self { trust, clients: OnceLock::new() }
    }

    /// A client that follows no redirect, uses no proxy and never retries.
    pub fn http(&self) -> Result<&Client, String> {
        self.clients().map(|(http, _)| http)
    }

    pub fn tls(&self) -> Result<Arc<ClientConfig>, String> {
        self.clients().map(|(_, tls)| Arc::clone(tls))
    }

    fn clients(&self) -> Result<&(Client, Arc<ClientConfig>), String> {
        let made = self.clients.get_or_init(|| {
            let tls = self.trust.client()?;
            let http = Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .no_proxy()
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .user_agent(concat!("pawl/", env!("CARGO_PKG_VERSION")));
            Ok((http.build().map_err(|error| error.to_string())?, Arc::new(tls)))
        });
        made.as_ref().map_err(|why| format!("cannot set up TLS: {why}"))
    }
}

/// Says why `whom` could not be connected to.
pub fn unreachable(whom: &str, error: &(dyn Error + 'static)) -> String {
    match root_cause(error) {
        cause if tls::is_untrusted(error) => {
            format!("{whom} is not trusted: {cause}; check its `ca_file` or `fingerprint`")
        }
        cause => format!("{whom} is down or unreachable: {cause}"),
    }
}
