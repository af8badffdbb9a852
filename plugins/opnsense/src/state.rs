//! The connections that the firewall is tracking.

use std::fmt::{self, Display};

use ipnet::IpNet;
use pawl_sdk::prelude::*;

use crate::address::{self, Address};
use crate::api::{self, Search};

pub const SEARCH: &str = "/api/diagnostics/firewall/query_states";

/// A state's `id`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[0-9a-f]{1,16}/[0-9a-f]{1,8}$"))]
pub struct Id(pub String);

// An id from the backend goes into a path too, so the schema alone is not enough.
impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_hex = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let valid = id.split_once('/').is_some_and(|(state, creator)| is_hex(state) && is_hex(creator));
        valid.then_some(Self(id)).ok_or("a state's id is not two hexadecimal numbers")
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub id: Id,
    pub proto: String,
    pub src_addr: String,
    pub src_port: String,
    pub dst_addr: String,
    pub dst_port: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nat_addr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nat_port: Option<String>,
    state: String,
    /// The rule that let it through.
    #[serde(default, rename(serialize = "rule"))]
    label: String,
}

impl State {
    pub fn search(phrase: &str) -> Result<Vec<Self>> {
        let found = Search::new(SEARCH, phrase).all()?;
        // A failed query looks like an empty one. But the table is never empty: this request is in it.
        if found.is_empty() && Search::new(SEARCH, "").fetch::<Self>(0, 1)?.total == 0 {
            return Err(api::malformed_reply("it lists no state at all; check that the packet filter is on"));
        }
        Ok(found)
    }

    /// Whether the source, the destination or the translated address is in `net`, and has `port`.
    pub fn involves(&self, net: &IpNet, port: Option<u16>) -> bool {
        let translated = self.nat_addr.as_ref().map(|nat| (nat, self.nat_port.as_deref().unwrap_or_default()));
        let ends = [(&self.src_addr, self.src_port.as_str()), (&self.dst_addr, self.dst_port.as_str())];
        ends.into_iter().chain(translated).any(|(end, its_port)| {
            address::parse(end).is_some_and(|end| net.contains(&end))
                && port.is_none_or(|port| its_port.parse() == Ok(port))
        })
    }
}

/// Shows only the fields that never change, so that a plan which quotes a state does not go stale.
impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id: Id(id), proto, src_addr, src_port, dst_addr, dst_port, .. } = self;
        write!(f, "{id}: {proto} from {src_addr} port {src_port} to {dst_addr} port {dst_port}")
    }
}

/// Lists the connections that the firewall is tracking.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only states whose source, destination, NAT address or gateway is this address, or in this network.
    address: Option<Address>,
    /// Only states that hold these words, such as `udp` or a rule's `uuid`.
    #[serde(default)]
    search: String,
    #[serde(flatten)]
    paging: Paging,
}

impl ReadTool for List {
    const NAME: &str = "states";
    type Output = Page<State>;

    fn query(self) -> Result<Page<State>> {
        let address = self.address.map(String::from).unwrap_or_default();
        Search::new(SEARCH, format!("{address} {}", self.search).trim()).page(&self.paging)
    }
}
