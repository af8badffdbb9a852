//! What the mock does about a message, on either transport.

use serde_json::{Value, json};

use super::{Act, Peer, Shared, State, notes};

/// Lists come in pages this small, so that every test follows cursors.
const PAGE: usize = 3;

pub enum Outcome {
    Response(String),
    /// The process exits, or the connection drops.
    Crash,
    Silence,
}

pub fn is_request(message: &Value) -> bool {
    message.get("id").is_some() && message.get("method").is_some()
}

pub fn error(id: &Value, code: i64, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string()
}

impl Shared {
    pub(super) fn require(&self, holds: bool, rule: &str, message: &Value) {
        if !holds {
            self.state.lock().violations.push(format!("{rule}: {message}"));
        }
    }

    pub(super) fn record(&self, message: &Value) {
        self.require(message["jsonrpc"] == "2.0", "a message is JSON-RPC 2.0", message);
        self.state.lock().received.push(message.clone());
        if self.dialect.1.is_stateless() && is_request(message) && message["method"] != "initialize" {
            let meta = |key: &str| &message["params"]["_meta"][format!("io.modelcontextprotocol/{key}")];
            let describes = meta("protocolVersion") == self.dialect.1.date() && meta("clientCapabilities").is_object();
            self.require(describes, "each request has its revision and capabilities", message);
        }
    }

    pub(super) fn answer(&self, request: &Value, peer: &Peer) -> Outcome {
        let method = request["method"].as_str().unwrap();
        let key = request["params"]["name"].as_str().filter(|_| method == "tools/call").unwrap_or(method);
        let script = self.state.lock().scripts.get(key).cloned();
        match script.map_or(Act::Usual, |script| script(request, peer)) {
            Act::Usual => self.usual(request, peer),
            Act::Result(result) => self.success(request, &result),
            Act::Error(code, message) => Outcome::Response(error(&request["id"], code, message)),
            Act::LoseReply => {
                self.usual(request, peer);
                Outcome::Crash
            }
            Act::Crash => Outcome::Crash,
            Act::Silence => Outcome::Silence,
        }
    }

    fn success(&self, request: &Value, result: &str) -> Outcome {
        let added = match request["method"].as_str().unwrap() {
            _ if !self.dialect.1.is_stateless() || result.contains("resultType") => "",
            "tools/call" | "prompts/get" => r#""resultType":"complete","#,
            _ => r#""resultType":"complete","ttlMs":60000,"cacheScope":"public","#,
        };
        // The id comes last, as it does from the TypeScript SDK.
        let members = result.strip_prefix('{').unwrap();
        Outcome::Response(format!(r#"{{"result":{{{added}{members},"jsonrpc":"2.0","id":{}}}"#, request["id"]))
    }

    fn usual(&self, request: &Value, peer: &Peer) -> Outcome {
        let (id, params, revision) = (&request["id"], &request["params"], self.dialect.1);
        let (mut state, refuse) = (self.state.lock(), |code, why| Outcome::Response(error(id, code, why)));
        let (info, capabilities) = (json!({"name": state.name, "version": "1"}), capabilities(&state));
        let result = match (request["method"].as_str().unwrap(), revision.is_stateless()) {
            ("initialize", false) => {
                json!({"protocolVersion": revision.date(), "capabilities": capabilities, "serverInfo": info})
            }
            ("initialize", true) => return refuse(-32022, "unsupported protocol version"),
            // Some real servers exit on this.
            ("server/discover", false) => return Outcome::Crash,
            ("server/discover", true) => json!({
                "supportedVersions": [revision.date()],
                "capabilities": capabilities,
                "_meta": {"io.modelcontextprotocol/serverInfo": info},
            }),
            ("subscriptions/listen", true) => {
                let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
                state.listeners.push((peer.clone(), meta.clone()));
                let accepted = json!({"notifications": params["notifications"], "_meta": meta});
                peer.notify("notifications/subscriptions/acknowledged", accepted);
                return Outcome::Silence;
            }
            ("tools/list", _) => page("tools", &state.tools, params),
            ("prompts/list", _) => page("prompts", &state.prompts, params),
            ("resources/list", _) => page("resources", &state.resources, params),
            ("resources/templates/list", _) => {
                json!({"resourceTemplates": [{"name": "note", "uriTemplate": "note://{name}"}]})
            }
            ("tools/call", _) if state.tools.iter().any(|tool| tool["name"] == params["name"]) => {
                notes::call(&mut state.notes, params["name"].as_str().unwrap(), &params["arguments"])
            }
            ("tools/call", _) => return refuse(-32602, "unknown tool"),
            ("prompts/get", _) => {
                let text = format!("{} {}", params["name"].as_str().unwrap(), params["arguments"]);
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
            }
            ("resources/read", _) => {
                let name = params["uri"].as_str().unwrap().strip_prefix("note://");
                match name.and_then(|name| state.notes.get(name)) {
                    Some(note) => json!({"contents": [{"uri": params["uri"], "text": note}]}),
                    None => return refuse(if revision.is_stateless() { -32602 } else { -32002 }, "no such resource"),
                }
            }
            _ => return refuse(-32601, "method not found"),
        };
        self.success(request, &result.to_string())
    }
}

fn capabilities(state: &State) -> Value {
    let mut capabilities = json!({"tools": {"listChanged": true}});
    if !state.prompts.is_empty() {
        capabilities["prompts"] = json!({"listChanged": true});
    }
    if !state.resources.is_empty() {
        capabilities["resources"] = json!({});
    }
    capabilities
}

fn page(key: &str, items: &[Value], params: &Value) -> Value {
    let start = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let mut page = json!({key: items.iter().skip(start).take(PAGE).collect::<Vec<_>>()});
    if start + PAGE < items.len() {
        page["nextCursor"] = (start + PAGE).to_string().into();
    }
    page
}
