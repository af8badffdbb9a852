//! One connection: the upgrade, the login, and JSON-RPC.

use std::io::{BufRead, BufReader};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use super::errors::{EFAULT, ENOTAUTHENTICATED, Reply, call_error};
use super::query::text;
use super::state::{Nas, Version};
use super::system::{Done, User};
use super::{Call, Fault, Traffic};
use crate::support::mock::Stream;

const MAX_REQUEST: usize = 64 << 10;

type Socket = WebSocket<Box<dyn Stream>>;

struct Session {
    socket: Socket,
    user: Option<User>,
    /// Whether a job's call answers with its id, and not with its result.
    legacy_jobs: bool,
    follows_jobs: bool,
}

/// Serves until the connection ends or a fault ends it.
pub fn serve(stream: Box<dyn Stream>, nas: &Mutex<Nas>, traffic: &Mutex<Traffic>) -> Option<()> {
    let version = nas.lock().version;
    let mut session = Session { socket: upgrade(stream, version)?, user: None, legacy_jobs: true, follows_jobs: false };
    loop {
        let Message::Text(request) = session.socket.read().ok()? else {
            continue;
        };
        let request: Value = serde_json::from_str(&request).ok()?;
        let (id, method, params) = (&request["id"], text(&request["method"]), &request["params"]);
        let fault = {
            let mut traffic = traffic.lock();
            let user = session.user.map(|user| user.name);
            traffic.calls.push(Call { user, method: method.into(), params: params.clone() });
            let position = traffic.faults.iter().position(|(suffix, _)| method.ends_with(suffix));
            position.and_then(|position| traffic.faults.remove(position)).map(|(_, fault)| fault)
        };
        if let Some(Fault::SendFirst(message)) = &fault {
            session.send(message)?;
        }
        let reply = match &fault {
            Some(Fault::DropBefore) => return None,
            Some(Fault::Silence) => None,
            Some(Fault::Result(result)) => Some(Ok(result.clone())),
            Some(Fault::Error(reason)) => Some(Err(call_error(EFAULT, reason))),
            _ if request["jsonrpc"] != "2.0" || !params.is_array() => {
                Some(Err(json!({"code": -32600, "message": "Invalid request"})))
            }
            _ => session.answer(&mut nas.lock(), id, method, params).transpose(),
        };
        match (reply, &fault) {
            (_, Some(Fault::DropAfter)) => return None,
            (Some(Ok(result)), _) => session.send(json!({"jsonrpc": "2.0", "id": id, "result": result}))?,
            (Some(Err(error)), _) => session.send(json!({"jsonrpc": "2.0", "id": id, "error": error}))?,
            (None, _) => {}
        }
        if matches!(fault, Some(Fault::DropLater)) {
            return None;
        }
    }
}

/// Opens a WebSocket, or answers a plain request and ends.
fn upgrade(mut stream: Box<dyn Stream>, version: Version) -> Option<Socket> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let api = head.first()?.split(' ').nth(1)?.strip_prefix("/api/").unwrap_or_default();
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let key = headers.find(|(name, _)| name.eq_ignore_ascii_case("sec-websocket-key"));
    let key = key.filter(|_| api == "current" || api == version.api());
    let response = match key {
        Some((_, key)) => format!(
            "101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {}\r\n\r\n",
            derive_accept_key(key.as_bytes())
        ),
        None if api == "versions" => {
            let body = json!([version.api()]).to_string();
            format!("200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        }
        None => "404 Not Found\r\ncontent-length: 0\r\n\r\n".into(),
    };
    stream.write_all(format!("HTTP/1.1 {response}").as_bytes()).and_then(|()| stream.flush()).ok()?;
    let config = WebSocketConfig::default().max_message_size(Some(MAX_REQUEST));
    key.map(|_| WebSocket::from_raw_socket(stream, Role::Server, Some(config)))
}

impl Session {
    fn send(&mut self, message: impl ToString) -> Option<()> {
        self.socket.send(Message::text(message.to_string())).ok()
    }

    /// The result, or none while it waits for a job.
    fn answer(&mut self, nas: &mut Nas, id: &Value, method: &str, params: &Value) -> Result<Option<Value>, Value> {
        let result = match (method, self.user) {
            ("auth.login_ex", _) => self.login_ex(nas, &params[0])?,
            ("auth.login_with_api_key", _) => {
                self.user = nas.log_in(None, text(&params[0]))?;
                self.user.is_some().into()
            }
            ("core.ping", _) => "pong".into(),
            ("core.set_options", _) => {
                self.legacy_jobs = nas.version == Version::V25_04 || params[0]["legacy_jobs"] != false;
                json!({"legacy_jobs": self.legacy_jobs})
            }
            (_, None) => return Err(call_error(ENOTAUTHENTICATED, "Not authenticated")),
            ("core.subscribe", _) => {
                self.follows_jobs |= params[0] == "core.get_jobs";
                nas.tick().to_string().into()
            }
            (_, Some(user)) => match nas.call(user, method, params)? {
                Done::Result(result) => result,
                Done::Job(job) => return self.started(job, id),
            },
        };
        Ok(Some(result))
    }

    /// A refusal is a result too, not an error.
    fn login_ex(&mut self, nas: &mut Nas, login: &Value) -> Reply {
        let user = nas.log_in(Some(text(&login["username"])), text(&login["api_key"]))?;
        self.user = user.filter(|_| login["mechanism"] == "API_KEY_PLAIN");
        Ok(self.user.map_or(json!({"response_type": "AUTH_ERR"}), |User { name, roles }| {
            json!({"response_type": "SUCCESS", "user_info": {"pw_name": name, "privilege": {"roles": {"$set": roles}}}})
        }))
    }

    fn started(&mut self, mut job: Value, id: &Value) -> Result<Option<Value>, Value> {
        if self.follows_jobs {
            job["message_ids"] = json!([id]);
            let event = json!({"msg": "added", "collection": "core.get_jobs", "id": job["id"], "fields": job});
            self.send(json!({"jsonrpc": "2.0", "method": "collection_update", "params": event}));
        }
        match text(&job["state"]) {
            _ if self.legacy_jobs => Ok(Some(job["id"].take())),
            "SUCCESS" => Ok(Some(job["result"].take())),
            "FAILED" => Err(call_error(EFAULT, text(&job["error"]))),
            _ => Ok(None),
        }
    }
}
