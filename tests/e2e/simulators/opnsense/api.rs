//! The endpoints, with their quirks.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::firewall::{Fault, Firewall, Release, as_pf_prints};
use super::{READER, WRITER};
use crate::support::mock::{Request, Response};

/// What each key may call. As on a real firewall, these match the URL as it is spelt.
const READER_PRIVILEGES: [&str; 10] = [
    "diagnostics/system/system_",
    "diagnostics/firewall/pf_states",
    "diagnostics/firewall/list_rule_ids",
    "diagnostics/firewall/query_states",
    "core/firmware/running",
    "core/service/search",
    "firewall/filter/search_rule",
    "firewall/filter/get_",
    "firewall/alias/search",
    "firewall/alias_util/list/",
];
const WRITER_PRIVILEGES: [&str; 8] = [
    "diagnostics/system/system_",
    "diagnostics/firewall/del_state",
    "diagnostics/firewall/kill_states",
    "core/system/reboot",
    "core/service/",
    "firewall/filter/",
    "firewall/alias/",
    "firewall/alias_util/",
];

impl Firewall {
    pub(super) fn respond(&mut self, request: &Request) -> Response {
        (self.clock, self.uptime) = (self.clock + 1, self.uptime + 1);
        if self.down_for > 0 {
            self.down_for -= 1;
            return Response::hang_up();
        }
        let refusal = |status, message| Response::json(status, json!({"status": status, "message": message}));
        let holds = |key| request.header("authorization") == Some(&format!("Basic {}", BASE64_STANDARD.encode(key)));
        let privileges: &[&str] = match (holds(READER), holds(WRITER)) {
            (true, _) => &READER_PRIVILEGES,
            (_, true) => &WRITER_PRIVILEGES,
            _ => return refusal(401, "Authentication Failed"),
        };
        let (path, body) = (request.path().trim_start_matches("/api/"), request.json());
        if !privileges.iter().any(|prefix| path.starts_with(prefix)) {
            return refusal(403, "Forbidden");
        }
        if request.method == "POST" && !body.is_object() {
            return refusal(400, "Invalid JSON syntax");
        }
        if let Some((_, status, reply)) = self.broken.filter(|(prefix, ..)| path.starts_with(prefix)) {
            return Response::Plain(status, reply.into());
        }
        let segments: Vec<_> = path.split('/').collect();
        if let Some(reply) = self.read(&segments, &body) {
            return escaped(&reply);
        }
        let Some((key, success, failure)) = reply_format(&segments).filter(|_| request.method == "POST") else {
            return Response::json(404, json!({"errorMessage": "Endpoint not found"}));
        };
        self.writes.push(format!("{path} {}", text(&body["address"])).trim().into());
        let worked = match self.fault {
            Some(Fault::FalseSuccess) => true,
            Some(Fault::ReportFailure) => false,
            _ => self.write(&segments, &body).is_some(),
        };
        if self.fault == Some(Fault::HangUp) {
            return Response::hang_up();
        }
        escaped(&json!({key: if worked { success } else { failure }}))
    }

    fn read(&mut self, segments: &[&str], body: &Value) -> Option<Value> {
        Some(match segments {
            [_, "system", "system_information"] => {
                let version = ["25.7", "26.1", "26.7.2"][self.release as usize];
                json!({"name": "edge.example", "versions": [format!("OPNsense {version}-amd64"), "FreeBSD 14.3"]})
            }
            [_, "system", "system_time"] => {
                let up = self.uptime;
                let days = if up < 86_400 { String::new() } else { format!("{} days, ", up / 86_400) };
                json!({
                    "uptime": format!("{days}{:02}:{:02}:{:02}", up / 3600 % 24, up / 60 % 60, up % 60),
                    "boottime": format!("Mon Jan 5 9:{:02}:00 UTC 2026", self.boots),
                    "config": format!("Tue Jan 6 9:{:02}:{:02} UTC 2026", self.saves / 60 % 60, self.saves % 60),
                    "loadavg": format!("0.{}, 0.20, 0.10", self.clock),
                })
            }
            [_, "firmware", "running"] => json!({"status": if self.updating { "busy" } else { "ready" }}),
            [_, "service", "search"] => {
                let rows = self.services.iter().map(|(id, &running)| {
                    let name = id.split('/').next();
                    json!({"id": id, "name": name, "description": "A & B", "running": u8::from(running), "locked": 0})
                });
                search(rows.collect::<Vec<_>>().iter(), body)
            }
            [_, "filter", "search_rule"] => {
                let mut found = search(self.rules.iter().filter(|rule| self.finds(rule, body)), body);
                for row in found["rows"].as_array_mut()? {
                    row["evaluations"] = self.clock.into();
                    if row["legacy"] == true && self.release < Release::V26_7 {
                        (row["action"], row["ipprotocol"]) = ("Block".into(), "IPv4+IPv6".into());
                    }
                }
                found
            }
            [_, "filter", "get_rule", uuid] => self.rule(uuid).map_or(json!([]), |rule| json!({"rule": form(rule)})),
            [_, "filter", "get_interface_list"] => json!({
                "groups": {"items": []},
                "interfaces": {"items": [{"value": "lan", "label": "LAN"}, {"value": "wan", "label": "WAN"}]},
            }),
            [_, "alias", "search_item"] => {
                let mut found = search(self.aliases.values(), body);
                found["rows"]
                    .as_array_mut()?
                    .iter_mut()
                    .for_each(|row| row["eval_match"] = self.clock.to_string().into());
                found
            }
            [_, "alias_util", "list", name] => {
                let rows: Vec<_> = self.tables.get(*name).into_iter().flatten().map(|ip| json!({"ip": ip})).collect();
                search(rows.iter(), body)
            }
            [_, "firewall", "pf_states"] => json!({"current": self.states.len().to_string(), "limit": "400000"}),
            [_, "firewall", "list_rule_ids"] => {
                json!({"items": self.loaded.iter().map(|id| json!({"id": id, "descr": "loaded"})).collect::<Vec<_>>()})
            }
            [_, "firewall", "query_states"] => {
                page(self.states.iter().filter(|state| state_matches(state, text(&body["searchPhrase"]))), body)
            }
            _ => return None,
        })
    }

    /// Before 26.7, no interface means floating rules, and legacy rules need `show_all`.
    fn finds(&self, rule: &Value, body: &Value) -> bool {
        let on: Vec<_> = text(&rule["interface"]).split_terminator(',').collect();
        let (modern, show_all) = (self.release >= Release::V26_7, body.get("show_all").is_some());
        let is_there = match body["interface"].as_str() {
            None => modern || on.len() != 1,
            Some(interface) if modern || show_all => on.is_empty() || on.contains(&interface),
            Some(interface) => on == [interface],
        };
        is_there && (modern || show_all || rule["legacy"] != true)
    }

    /// None if the API would report a failure.
    fn write(&mut self, segments: &[&str], body: &Value) -> Option<()> {
        match segments {
            [_, "system", "reboot"] => {
                self.reboot();
                self.down_for = 4;
            }
            [_, "service", "restart", id @ ..] => {
                // The real API answers `ok` for an unknown name too.
                if let Some(running) = self.services.get_mut(id.join("/").as_str()) {
                    *running = true;
                }
            }
            [_, "filter", "toggle_rule", uuid, enabled] => {
                self.rule(uuid)?["enabled"] = (*enabled).into();
                self.saves += 1;
            }
            [_, "filter", "apply"] => self.load_rules(),
            [_, "alias", "reconfigure"] => {
                self.load_rules();
                self.load_aliases();
            }
            [_, "alias_util", verb, name] => self.edit_alias(name, text(&body["address"]), *verb == "add")?,
            [_, _, "del_state", state, creator] => self.states.retain(|it| it["id"] != format!("{state}/{creator}")),
            [_, _, "kill_states"] => {
                let filter = body["filter"].as_str()?.replace(['/', ':'], "");
                self.states.retain(|state| !state_matches(state, &filter));
            }
            _ => return None,
        }
        Some(())
    }

    fn edit_alias(&mut self, name: &str, address: &str, adds: bool) -> Option<()> {
        let kind = self.aliases.get(name)?["type"].clone();
        if adds && address.contains(|c: char| c.is_ascii_uppercase()) {
            return None;
        }
        let mask = if address.contains(':') { "/128" } else { "/32" };
        let masked = format!("{address}{}", if address.contains('/') { "" } else { mask });
        if kind == "host" || kind == "network" {
            let mut entries = self.entries(name);
            entries.retain(|entry| entry != address && *entry != masked);
            entries.extend(adds.then(|| if kind == "network" { masked } else { address.into() }));
            self.aliases.get_mut(name)?["content"] = entries.join("\n").into();
            self.saves += 1;
        }
        let table = self.tables.entry(name.into()).or_default();
        table.remove(&as_pf_prints(address));
        table.extend(adds.then(|| as_pf_prints(address)));
        Some(())
    }
}

/// The key of a write's reply, and its values for success and for failure.
fn reply_format(segments: &[&str]) -> Option<(&'static str, &'static str, &'static str)> {
    Some(match segments.get(2..)? {
        ["reboot" | "reconfigure"] => ("status", "ok", "failed"),
        ["restart", ..] | ["kill_states"] => ("result", "ok", "failed"),
        ["toggle_rule", _, "1"] => ("result", "Enabled", "failed"),
        ["toggle_rule", _, "0"] => ("result", "Disabled", "failed"),
        ["apply"] => ("status", "OK\n\n", "Error (1)"),
        ["add" | "delete", _] => ("status", "done", "failed"),
        ["del_state", _, _] => ("result", "killed 1 states\n\n", ""),
        _ => return None,
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn escaped(reply: &Value) -> Response {
    Response::Plain(200, reply.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

fn search<'a>(rows: impl Iterator<Item = &'a Value>, body: &Value) -> Value {
    let phrase = text(&body["searchPhrase"]).to_lowercase();
    let has = |row: &Value, word| row.as_object().unwrap().values().any(|it| text(it).to_lowercase().contains(word));
    page(rows.filter(|row| phrase.split_whitespace().all(|word| has(row, word))), body)
}

fn page<'a>(rows: impl Iterator<Item = &'a Value>, body: &Value) -> Value {
    let number = |key: &str| body[key].as_u64().unwrap() as usize;
    let (rows, current, size) = (rows.collect::<Vec<_>>(), number("current"), number("rowCount"));
    let shown: Vec<_> = rows.iter().skip((current - 1) * size).take(size).collect();
    json!({"rowCount": shown.len(), "rows": shown, "total": rows.len(), "current": current})
}

/// A rule as its edit form, in which a choice is a map of options.
fn form(rule: &Value) -> Value {
    let mut form = rule.clone();
    form.as_object_mut().unwrap().remove("uuid");
    for key in ["action", "interface", "direction", "ipprotocol", "protocol", "gateway", "sched"] {
        form[key] = json!({"other": {"value": "Other", "selected": 0}});
        for option in text(&rule[key]).split(',') {
            form[key][option] = json!({"value": option.to_uppercase(), "selected": 1});
        }
    }
    form
}

/// A word that is an address or a network matches any of four addresses. Any other is looked for as text.
fn state_matches(state: &Value, phrase: &str) -> bool {
    let bits = |address: &str| match address.parse().ok()? {
        IpAddr::V4(v4) => Some(format!("4{:032b}", v4.to_bits())),
        IpAddr::V6(v6) => Some(format!("6{:0128b}", v6.to_bits())),
    };
    phrase.split_whitespace().all(|word| {
        let (address, length) = word.split_once('/').unwrap_or((word, "128"));
        let Some(mut prefix) = bits(address) else { return state.to_string().contains(word) };
        prefix.truncate(length.parse::<usize>().unwrap() + 1);
        let mut addresses =
            ["src_addr", "dst_addr", "nat_addr", "gateway"].iter().filter_map(|key| bits(text(&state[key])));
        addresses.any(|address| address.starts_with(&prefix))
    })
}
