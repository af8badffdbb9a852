//! What the firewall has saved, what it has loaded, and the edits that a test makes to it directly.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    V25_7,
    V26_1,
    V26_7,
}

/// What goes wrong with each write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It reports success, and does nothing.
    FalseSuccess,
    /// It answers 200, with a body that reports failure.
    ReportFailure,
    /// It does the work, and drops the connection.
    HangUp,
}

pub struct Firewall {
    pub release: Release,
    pub rules: Vec<Value>,
    /// The labels of the rules that pf is running.
    pub loaded: BTreeSet<String>,
    pub aliases: BTreeMap<String, Value>,
    pub tables: BTreeMap<String, BTreeSet<String>>,
    pub states: Vec<Value>,
    /// Whether each is running.
    pub services: BTreeMap<&'static str, bool>,
    pub updating: bool,
    pub boots: u32,
    pub saves: u32,
    /// Each write that a key was allowed to send: its path under `/api/`, then any `address`.
    pub writes: Vec<String>,
    pub fault: Option<Fault>,
    /// Requests whose path has this prefix get this status and body.
    pub broken: Option<(&'static str, u16, &'static str)>,
    /// How many more requests are dropped while it boots.
    pub(super) down_for: u32,
    /// Counts requests. Values such as load and hit counters derive from it, so they differ in each reply.
    pub(super) clock: u32,
    pub(super) uptime: u32,
    serial: u32,
}

impl Firewall {
    pub(super) fn new(release: Release) -> Self {
        let networks = [("__lan_network", "127.0.0.0/8"), ("__wan_network", "203.0.113.0/24")];
        let services = ["webgui", "configd", "openssh", "pf", "unbound", "openvpn/1"];
        let mut firewall = Self {
            release,
            rules: Vec::new(),
            loaded: BTreeSet::new(),
            aliases: BTreeMap::new(),
            tables: networks.map(|(name, net)| (name.into(), [net.into()].into())).into(),
            states: Vec::new(),
            services: services.map(|id| (id, true)).into(),
            updating: false,
            boots: 0,
            saves: 0,
            writes: Vec::new(),
            fault: None,
            broken: None,
            down_for: 0,
            clock: 0,
            uptime: 2 * 86_400,
            serial: 0,
        };
        firewall.rules.push(json!({
            "uuid": "02f4bab031b57d1e30553ce08e0ec131", "enabled": "1", "legacy": true, "is_automatic": true,
            "action": "block", "quick": false, "direction": "in", "ipprotocol": "inet46", "source_net": "",
            "destination_net": "", "sort_order": "000001.1000001", "description": "Default deny",
        }));
        firewall.add_rule(json!({"source_net": "lan", "sort_order": "400000.0999999", "description": "LAN to any"}));
        firewall.load_rules();
        firewall
    }

    fn next_uuid(&mut self) -> String {
        self.serial += 1;
        format!("00000000-0000-4000-8000-{:012x}", self.serial)
    }

    /// Saves a rule that passes anything on the LAN, but for `fields`. It goes before "LAN to any".
    pub fn add_rule(&mut self, fields: Value) -> String {
        let uuid = self.next_uuid();
        let mut rule = json!({
            "uuid": uuid, "enabled": "1", "action": "pass", "quick": "1", "interface": "lan", "interfacenot": "0",
            "direction": "in", "ipprotocol": "inet", "protocol": "any", "source_net": "any", "source_not": "0",
            "source_port": "", "destination_net": "any", "destination_not": "0", "destination_port": "",
            "gateway": "", "sched": "", "description": "", "sort_order": format!("400000.0{:06}", self.serial),
        });
        rule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let place = self.rules.partition_point(|other| other["sort_order"].as_str() < rule["sort_order"].as_str());
        self.rules.insert(place, rule);
        self.saves += 1;
        uuid
    }

    pub fn rule(&mut self, uuid: &str) -> Option<&mut Value> {
        self.rules.iter_mut().find(|rule| rule["uuid"] == uuid && rule["legacy"] != true)
    }

    /// Saves an alias with a new UUID, without loading it.
    pub fn add_alias(&mut self, name: &str, kind: &str, entries: &[&str]) {
        let (uuid, content) = (self.next_uuid(), entries.join("\n"));
        let alias = json!({"uuid": uuid, "name": name, "type": kind, "enabled": "1", "content": content});
        self.aliases.insert(name.into(), alias);
        self.saves += 1;
    }

    pub fn entries(&self, alias: &str) -> Vec<String> {
        self.aliases[alias]["content"].as_str().unwrap().lines().map(Into::into).collect()
    }

    /// Tracks a TCP connection, and returns its id.
    pub fn add_state(&mut self, source: &str, destination: &str, port: u16) -> String {
        self.serial += 1;
        let id = format!("{:016x}/5ca1ab1e", self.serial);
        self.states.push(json!({
            "id": id, "proto": "tcp", "src_addr": source, "src_port": "50000", "dst_addr": destination,
            "dst_port": port.to_string(), "nat_addr": null, "nat_port": null, "gateway": null,
            "state": "ESTABLISHED:ESTABLISHED", "label": "",
        }));
        id
    }

    pub fn load_rules(&mut self) {
        let enabled = self.rules.iter().filter(|rule| rule["enabled"] == "1");
        self.loaded = enabled.map(|rule| rule["uuid"].as_str().unwrap().into()).collect();
    }

    pub fn load_aliases(&mut self) {
        for (name, _) in self.aliases.iter().filter(|(_, alias)| alias["type"] != "port" && alias["type"] != "external")
        {
            let (mut table, mut seen, mut unvisited) = (BTreeSet::new(), BTreeSet::new(), vec![name.clone()]);
            while let Some(entry) = unvisited.pop() {
                if !self.aliases.contains_key(&entry) {
                    table.insert(as_pf_prints(&entry));
                } else if seen.insert(entry.clone()) {
                    unvisited.extend(self.entries(&entry));
                }
            }
            self.tables.insert(name.clone(), table);
        }
    }

    pub fn reboot(&mut self) {
        (self.boots, self.uptime) = (self.boots + 1, 0);
        self.states.truncate(1);
        self.load_aliases();
        self.load_rules();
    }
}

pub(super) fn as_pf_prints(entry: &str) -> String {
    entry.trim_end_matches(if entry.contains(':') { "/128" } else { "/32" }).to_lowercase()
}
