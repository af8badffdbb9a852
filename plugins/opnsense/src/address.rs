//! IP addresses and networks, which the firewall writes in several ways.

use std::fmt::{self, Display};
use std::net::IpAddr;

use ipnet::IpNet;
use pawl_sdk::prelude::*;

/// An IP address, or a network such as `192.0.2.0/24`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = "^[0-9A-Fa-f:.]{2,45}(/[0-9]{1,3})?$"))]
pub struct Address(pub IpNet);

/// Reads an address or a network as pf does, ignoring any host bits.
pub fn parse(text: &str) -> Option<IpNet> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok().as_ref().map(IpNet::trunc)
}

/// Every address of the same family.
pub fn everything_like(net: IpNet) -> IpNet {
    IpNet::new_assert(net.addr(), 0).trunc()
}

pub fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

impl Address {
    pub fn is_host(self) -> bool {
        self.0.prefix_len() == self.0.max_prefix_len()
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let net =
            parse(&text).ok_or_else(|| format!("`{text}` is neither an IP address nor a network in CIDR form"))?;
        if text.parse::<IpNet>().is_ok_and(|written| written != net) {
            return Err(format!("`{text}` has host bits set; give the network `{net}`, or the address alone"));
        }
        Ok(Self(net))
    }
}

/// As pf prints it: lowercase, and a host without its mask.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_host() { self.0.addr().fmt(f) } else { self.0.fmt(f) }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}
