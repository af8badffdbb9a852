//! The mock on stdio, through a process that `tests/fixtures/stdio_bridge.rs` describes.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{fs, thread};

use serde_json::{Value, json};

use super::protocol::{Outcome, is_request};
use super::{Peer, Shared, Wire};
use crate::support::{Run, sha256};

/// The program's path. It is compiled once for each version of its source.
pub fn bridge() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stdio_bridge.rs");
        let dir = env!("CARGO_TARGET_TMPDIR");
        let path = format!("{dir}/stdio-bridge-{:.16}", sha256(&fs::read(source).unwrap()));
        if !Path::new(&path).exists() {
            let scratch = tempfile::tempdir_in(dir).unwrap();
            let built = scratch.path().join("bridge");
            Run::of(Command::new("rustc").args(["--edition", "2024", source, "-o"]).arg(&built)).ok();
            fs::rename(built, &path).unwrap();
        }
        path
    });
    &PATH
}

/// Returns when the process has ended, which is what closes its socket.
pub(super) fn serve(shared: &Arc<Shared>, socket: &TcpStream) {
    let peer = Peer { socket: Arc::new(socket.try_clone().unwrap().into()), wire: Wire::Stdio };
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok).filter(|line| !line.is_empty());
    let Some(greeting) = lines.next() else { return };
    shared.state.lock().processes += 1;
    if greeting != "helper" {
        let variables = greeting.split('\0').filter_map(|variable| variable.split_once('='));
        shared.state.lock().starts.push(variables.map(|(name, value)| (name.into(), value.into())).collect());
    }
    let mut is_ready = shared.dialect.1.is_stateless();
    for line in lines {
        if line == "closed" {
            if !shared.state.lock().outlives_stdin {
                peer.write("exit 0\n");
            }
            continue;
        }
        let message: Value = serde_json::from_str(&line).unwrap_or(line.into());
        shared.record(&message);
        if message["method"] == "notifications/initialized" {
            is_ready = true;
            shared.state.lock().listeners.push((peer.clone(), json!({})));
        } else if is_request(&message) {
            let is_greeting = message["method"] == "initialize" || message["method"] == "server/discover";
            shared.require(is_ready || is_greeting, "the handshake comes first", &message);
            let (shared, peer) = (Arc::clone(shared), peer.clone());
            thread::spawn(move || match shared.answer(&message, &peer) {
                Outcome::Response(response) => peer.send(response),
                Outcome::Crash => peer.write("exit 3\n"),
                Outcome::Silence => {}
            });
        }
    }
    shared.state.lock().processes -= 1;
}
