//! Guards against cutting off management of the firewall.
//!
//! Each `check_*` method returns a description of the danger, if there is one. Anything that it cannot read or
//! resolve counts as a danger.

mod answer;
mod matching;
mod tables;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ipnet::IpNet;
use pawl_sdk::prelude::*;

use self::answer::Answer;
use self::matching::{End, Flow};
pub use self::tables::Tables;
use crate::rule::{Rule, words};
use crate::ruleset::{self, Interface};
use crate::state::State;
use crate::{Settings, address};

/// SSH, and the two services that the API runs on.
const MANAGEMENT_SERVICES: [&str; 3] = ["openssh", "webgui", "configd"];
/// Routing and VPN services, which a management connection from outside the LAN may depend on.
const ROUTING_SERVICES: [&str; 9] =
    ["routing", "frr", "openvpn", "wireguard", "strongswan", "ipsec", "tailscale", "zerotier", "netbird"];
/// Services that may stand in front of the API.
const PROXIES: [&str; 3] = ["haproxy", "nginx", "caddy"];

pub struct Guard {
    /// The management connections to protect. There is at least one.
    flows: Vec<Flow>,
    /// Pawl's addresses before any NAT.
    local: Vec<IpNet>,
    /// The setting `management_interfaces`.
    ingress: Vec<String>,
    interfaces: OnceCell<Result<Vec<Interface>>>,
    tables: Tables,
}

impl Guard {
    pub fn new() -> Result<Self> {
        Self::with(Tables::default())
    }

    pub fn with(tables: Tables) -> Result<Self> {
        let Settings { management_addresses, management_interfaces: ingress, .. } = settings()?;
        let path = net::path()?;
        let nets = |list: &[String]| list.iter().filter_map(|text| address::parse(text)).collect::<Vec<_>>();
        let (local, remote) = (nets(&path.local), nets(&path.remote));
        let mut flows = Vec::new();
        for client in local.iter().copied().chain(management_addresses.iter().map(|address| address.0)) {
            let reachable = remote.iter().filter(|firewall| firewall.addr().is_ipv4() == client.addr().is_ipv4());
            let known = flows.len();
            flows.extend(reachable.map(|&firewall| Flow { client, firewall, port: path.port }));
            if flows.len() == known {
                // The firewall's address in that family is not known, so it may be any.
                flows.push(Flow { client, firewall: address::everything_like(client), port: path.port });
            }
        }
        if local.is_empty() || remote.is_empty() {
            return Err(Error::refused("Pawl cannot tell its own path to the firewall; run `pawl doctor`"));
        }
        Ok(Self { flows, local, ingress, interfaces: OnceCell::new(), tables })
    }

    pub fn check_restart(&self, service: &str) -> Option<String> {
        if MANAGEMENT_SERVICES.contains(&service) {
            return Some(format!("the firewall is managed through `{service}`"));
        }
        let outside_lan = |flow: &Flow| !Answer::from(self.arrives_on("lan", &flow.client));
        let carries =
            Answer::from(ROUTING_SERVICES.contains(&service)).and(|| Answer::any(self.flows.iter().map(outside_lan)));
        Answer::any([PROXIES.contains(&service).into(), carries])
            .danger_unless_no(|| format!("`{service}` may carry the management connection"))
    }

    /// Checks the rule by itself, since the other rules may change before anyone applies it.
    pub fn check_toggle(&self, rule: &Rule, enable: bool) -> Option<String> {
        let harmful = Answer::from(if enable { rule.may_block() } else { rule.may_pass() });
        self.flows.iter().find_map(|flow| {
            harmful.clone().and(|| self.matches(rule, flow, &[])).danger_unless_no(|| applies(rule, flow))
        })
    }

    /// Runs each flow through the whole ruleset, and reports a danger unless it is certain to pass.
    pub fn check_load(&self, rules: &[Rule]) -> Option<String> {
        if !rules.is_sorted_by_key(|rule| rule.position) || rules.iter().any(|rule| rule.position.is_none()) {
            return Some("the order of the rules cannot be read".into());
        }
        self.flows.iter().find_map(|flow| self.block_reason(rules, flow).filter(|_| !self.is_translated(flow)))
    }

    /// Why the rules may block the flow, if they may. As in pf, the first matching quick rule decides, or else
    /// the last matching rule.
    fn block_reason(&self, rules: &[Rule], flow: &Flow) -> Option<String> {
        let unpassed = format!("no rule is sure to pass {flow}");
        let (mut reason, mut doubt) = (Some(unpassed), None);
        for rule in rules.iter().filter(|rule| rule.enabled) {
            match self.matches(rule, flow, &[]) {
                Answer::No => continue,
                answer if rule.may_block() => reason = answer.danger_unless_no(|| applies(rule, flow)),
                Answer::Yes => reason = None,
                Answer::Unknown(why) => {
                    doubt = Some(why);
                    continue;
                }
            }
            if rule.quick {
                return reason;
            }
        }
        reason.map(|it| doubt.map_or_else(|| it.clone(), |why| format!("{it}, and a pass rule is in doubt ({why})")))
    }

    /// Whether NAT hides this flow's local address: the firewall's states show connections to the API from one of
    /// the `management_addresses`, and none from this address.
    fn is_translated(&self, flow: &Flow) -> bool {
        let others = || self.flows.iter().filter(|other| !self.local.contains(&other.client));
        if !self.local.contains(&flow.client) || others().next().is_none() {
            return false;
        }
        State::search(&flow.firewall.addr().to_string()).is_ok_and(|states| {
            let to_api = states.iter().filter(|state| state.involves(&flow.firewall, Some(flow.port)));
            let clients: Vec<_> = to_api.filter_map(|state| address::parse(&state.src_addr)).collect();
            let is_seen = |flow: &Flow| clients.iter().any(|client| flow.client.contains(client));
            !is_seen(flow) && others().any(is_seen)
        })
    }

    /// Looks for a rule that would start to block a flow, or stop passing it, if the alias gained or lost `entry`.
    pub fn check_alias_edit(&self, alias: &str, entry: IpNet, adds: bool) -> Option<String> {
        let touches = |flow: &&Flow| address::overlap(&entry, &flow.client) || address::overlap(&entry, &flow.firewall);
        let first = self.flows.iter().find(touches)?;
        let search = || {
            let rules = rules_in_force()?;
            for flow in self.flows.iter().filter(touches) {
                for rule in &rules {
                    let endangered = Answer::from(self.edit_endangers(rule, flow, alias, entry, adds));
                    if let Some(danger) =
                        endangered.danger_unless_no(|| format!("through `{alias}`, {}", applies(rule, flow)))
                    {
                        return Ok(Some(danger));
                    }
                }
            }
            Ok(None)
        };
        search().unwrap_or_else(|why: Error| Some(format!("the entry covers an end of {first}, and {why}")))
    }

    fn edit_endangers(&self, rule: &Rule, flow: &Flow, alias: &str, entry: IpNet, adds: bool) -> Result<Answer> {
        let (mut affected, mut harmful) = (Vec::new(), false);
        for end in [End::Client, End::Firewall] {
            let (selector, net) = end.of(rule, flow);
            for word in words(&selector.list) {
                if address::overlap(&entry, net) && self.tables.reaches(word, alias)? {
                    affected.push(end);
                    harmful |= if adds == selector.negated { rule.may_pass() } else { rule.may_block() };
                }
            }
        }
        Ok(Answer::from(harmful).and(|| self.matches(rule, flow, &affected)))
    }

    /// Any TCP connection to the API counts, since NAT may hide which one is Pawl's. So does any other TCP
    /// connection from a management address to the firewall, such as SSH.
    pub fn check_kill(&self, states: &[State]) -> Option<String> {
        let manages = |state: &State| {
            let (Some(_), Some(destination)) = (address::parse(&state.src_addr), address::parse(&state.dst_addr))
            else {
                return Answer::Unknown("its addresses cannot be read".into());
            };
            let on_path = |flow: &Flow| {
                state.involves(&flow.firewall, Some(flow.port))
                    || (flow.firewall.contains(&destination) && state.involves(&flow.client, None))
            };
            (state.proto.eq_ignore_ascii_case("tcp") && self.flows.iter().any(on_path)).into()
        };
        states
            .iter()
            .find_map(|state| manages(state).danger_unless_no(|| format!("{state} is a management connection")))
    }
}

fn applies(rule: &Rule, flow: &Flow) -> String {
    format!("the rule `{rule}` applies to {flow}")
}

/// The rules that are enabled, or still loaded.
fn rules_in_force() -> Result<Vec<Rule>> {
    let (mut rules, loaded) = (ruleset::saved()?, ruleset::loaded()?);
    rules.retain(|rule| rule.enabled || loaded.contains_key(&rule.uuid));
    let readable: BTreeSet<_> = rules.iter().map(|rule| &rule.uuid).collect();
    match loaded.keys().find(|uuid| !readable.contains(uuid)) {
        Some(uuid) => Err(Error::failed(format!("the rule {uuid} is deleted but still loaded, so it cannot be read"))),
        None => Ok(rules),
    }
}
