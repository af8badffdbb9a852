//! Whether a rule applies to a management connection.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use pawl_sdk::prelude::*;

use super::Guard;
use super::answer::Answer;
use super::tables::Table;
use crate::address::Address;
use crate::rule::{Rule, Selector, words};
use crate::ruleset::{self, Interface};

/// The ports that a client may connect from.
const CLIENT_PORTS: RangeInclusive<u16> = 1024..=u16::MAX;

/// New TCP connections to the firewall's API.
pub struct Flow {
    pub client: IpNet,
    pub firewall: IpNet,
    pub port: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Client,
    Firewall,
}

impl End {
    pub fn of<'a>(self, rule: &'a Rule, flow: &'a Flow) -> (&'a Selector, &'a IpNet) {
        match self {
            Self::Client => (&rule.source, &flow.client),
            Self::Firewall => (&rule.destination, &flow.firewall),
        }
    }
}

impl Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {} port {}", Address(self.client), Address(self.firewall), self.port)
    }
}

impl Guard {
    /// Whether the rule matches the flow, treating the addresses at the `assumed` ends as matching.
    pub(super) fn matches(&self, rule: &Rule, flow: &Flow, assumed: &[End]) -> Answer {
        let end = |end: End| {
            let (selector, net) = end.of(rule, flow);
            if assumed.contains(&end) {
                Answer::Yes
            } else {
                selects(selector, |word| self.matches_address(word, net, end))
            }
        };
        let family = || match rule.family.as_str() {
            "" | "any" | "inet46" | "ipv4+ipv6" => Answer::Yes,
            family => classify(family, &["inet", "ipv4"], &["inet6", "ipv6"]).negated_if(flow.client.addr().is_ipv6()),
        };
        // pf passes replies by their connection's state, so only inbound rules count.
        classify(&rule.direction, &["", "in", "any"], &["out"])
            .and(family)
            .and(|| matches!(rule.protocol.as_str(), "" | "any" | "tcp" | "tcp/udp" | "6").into())
            .and(|| self.matches_ports(&rule.destination_port, &(flow.port..=flow.port)).into())
            .and(|| self.matches_ports(&rule.source_port, &CLIENT_PORTS).into())
            .and(|| selects(&rule.interface, |word| self.arrives_on(word, &flow.client)))
            .and(|| end(End::Client))
            .and(|| end(End::Firewall))
            .and(|| {
                rule.conditions.first().map_or(Answer::Yes, |key| Answer::Unknown(format!("it depends on `{key}`")))
            })
    }

    /// Whether a rule's list of ports includes all of `ports`.
    fn matches_ports(&self, list: &str, ports: &RangeInclusive<u16>) -> Result<Answer> {
        let mut ranges = Vec::new();
        for word in words(list) {
            ranges.extend(self.tables.ports(word)?);
        }
        Ok(if list.is_empty() || ranges.iter().any(|it| it.contains(ports.start()) && it.contains(ports.end())) {
            Answer::Yes
        } else if ranges.iter().any(|it| it.start() <= ports.end() && ports.start() <= it.end()) {
            Answer::Unknown("it depends on the client's port".into())
        } else {
            Answer::No
        })
    }

    /// Whether one word of a rule's source or destination includes `net`.
    fn matches_address(&self, word: &str, net: &IpNet, end: End) -> Result<Answer> {
        if let Some(literal) = Table::literal(word) {
            return Ok(literal.holds(net));
        }
        match word {
            "any" => return Ok(Answer::Yes),
            "(self)" => return Ok((end == End::Firewall).into()),
            _ => {}
        }
        if let Some(alias) = self.tables.alias(word)? {
            return self.tables.holds(&alias, net);
        }
        let interface = |name| Ok::<_, Error>(self.interfaces()?.iter().find(|interface| interface.name == name));
        if let Some(interface) = interface(word)? {
            return self.is_attached(interface, net);
        }
        // `lanip` is the firewall's own address on `lan`.
        match word.strip_suffix("ip").map(interface).transpose()?.flatten() {
            Some(_) if end == End::Client => Ok(Answer::No),
            Some(interface) => Ok(self.attachments(net)?.iter().any(|it| it.name == interface.name).into()),
            None => Err(Error::failed(format!("`{word}` is no address, alias or interface"))),
        }
    }

    pub(super) fn arrives_on(&self, word: &str, client: &IpNet) -> Result<Answer> {
        let is_called = |interface: &Interface| interface.name == word || interface.label == word;
        if self.ingress.is_empty() {
            return Ok(self.attachments(client)?.into_iter().any(is_called).into());
        }
        let mut named = false;
        for name in &self.ingress {
            let interface = self.interfaces()?.iter().find(|interface| interface.name == *name);
            let unknown = || Error::failed(format!("`{name}` of the setting `management_interfaces` is no interface"));
            named |= is_called(interface.ok_or_else(unknown)?);
        }
        Ok(named.into())
    }

    /// The interfaces and groups whose own networks hold `net`: at least one.
    fn attachments(&self, net: &IpNet) -> Result<Vec<&Interface>> {
        let mut attachments = Vec::new();
        for interface in self.interfaces()? {
            if self.tables.live(&network_of(interface))?.holds(net) == Answer::Yes {
                attachments.push(interface);
            }
        }
        if attachments.is_empty() {
            let net = Address(*net);
            return Err(Error::failed(format!("{net} is on no interface's network; see `management_interfaces`")));
        }
        Ok(attachments)
    }

    fn is_attached(&self, interface: &Interface, net: &IpNet) -> Result<Answer> {
        let network = self.tables.live(&network_of(interface))?;
        // A table that could not be read looks empty, so an empty one is trusted only if another holds `net`.
        if network.is_empty() {
            self.attachments(net)?;
        }
        Ok(network.holds(net))
    }

    fn interfaces(&self) -> Result<&[Interface]> {
        self.interfaces.get_or_init(ruleset::interfaces).as_deref().map_err(Error::clone)
    }
}

/// The table that OPNsense keeps of an interface's networks.
fn network_of(interface: &Interface) -> String {
    format!("__{}_network", interface.name)
}

fn selects(selector: &Selector, is_it: impl Fn(&str) -> Result<Answer>) -> Answer {
    let Selector { list, negated } = selector;
    let answer = Answer::any(words(list).map(|word| is_it(word).into())).negated_if(*negated);
    match words(list).count() {
        0 => Answer::Yes,
        // pf makes one rule of each word, and a negated rule for another word may then match.
        2.. if *negated && answer == Answer::No => Answer::Unknown(format!("`{selector}` negates a list")),
        _ => answer,
    }
}

/// `Unknown` for a word that is in neither list.
fn classify(word: &str, yes: &[&str], no: &[&str]) -> Answer {
    if yes.contains(&word) || no.contains(&word) {
        return yes.contains(&word).into();
    }
    Answer::Unknown(format!("`{word}` is new to Pawl"))
}
