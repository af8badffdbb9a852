//! Durations, sizes, digests and URLs, as people write them.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use url::{Host, Url};

/// A duration such as `25s` or `1h 30m`: more than zero, and at most a year.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<toml::Value> for Span {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().ok_or("a duration is a quoted number and unit, such as \"25s\"")?.parse()
    }
}

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(span) if (Duration::from_millis(1)..=Duration::from_hours(366 * 24)).contains(&span) => Ok(Self(span)),
            Ok(_) => Err(format!("`{text}` is out of range: a duration is from 1ms to a year")),
            Err(error) => Err(format!("`{text}` is not a duration such as \"25s\" or \"10m\": {error}")),
        }
    }
}

/// A size such as `128MiB`, from 1 KiB to 4 GiB.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "ByteSize")]
pub struct Size(pub usize);

impl Size {
    pub const fn mebibytes(mebibytes: usize) -> Self {
        Self(mebibytes << 20)
    }
}

impl TryFrom<ByteSize> for Size {
    type Error = String;

    fn try_from(size: ByteSize) -> Result<Self, String> {
        match usize::try_from(size.0) {
            Ok(bytes) if (ByteSize::kib(1)..=ByteSize::gib(4)).contains(&size) => Ok(Self(bytes)),
            _ => Err(format!("{size} is out of range: a size is from \"1KiB\" to \"4GiB\"")),
        }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        ByteSize(self.0 as u64).fmt(f)
    }
}

/// A SHA-256, kept in lowercase hex. It may be written in capitals and with colons, as browsers show it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(pub String);

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match hex::decode(text.replace(':', "")) {
            Ok(bytes) if bytes.len() == 32 => Ok(Self(hex::encode(bytes))),
            _ => Err("a sha256 is 64 hex digits"),
        }
    }
}

/// An HTTP or WebSocket URL. Its errors never repeat it, in case it holds a password.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Endpoint(pub Url);

impl Endpoint {
    pub fn has_tls(&self) -> bool {
        matches!(self.0.scheme(), "https" | "wss")
    }

    /// Whether nobody on a network can read what is sent to it.
    pub fn is_private(&self) -> bool {
        self.has_tls()
            || match self.0.host() {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                host => host == Some(Host::Domain("localhost")),
            }
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = Url::parse(&text).map_err(|error| format!("this is not a URL such as \"https://host\": {error}"))?;
        if !matches!(url.scheme(), "http" | "https" | "ws" | "wss") {
            Err("a URL starts with https://, wss://, http:// or ws://".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err("a URL may not hold a name or password: use `credential`".into())
        } else if url.query().is_some() || url.fragment().is_some() {
            Err("a URL may not have a query or a fragment".into())
        } else {
            Ok(Self(url))
        }
    }
}
