//! The servers under test, and the faults that are injected into them.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::process::Command;
use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rustix::process::Signal;
use serde_json::Value;

use super::LEASE;
use crate::support::postgres::Cluster;
use crate::support::{EntryPoint, Home, Revision, Run, Server};

pub const SERVERS: usize = 3;

/// A TCP proxy to PostgreSQL. While `cut` is locked for writing, it accepts connections but forwards nothing.
pub struct Proxy {
    pub port: u16,
    cut: Arc<RwLock<()>>,
}

impl Proxy {
    pub fn to(postgres: u16) -> Self {
        let (listener, cut) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(RwLock::new(())));
        let proxy = Self { port: listener.local_addr().unwrap().port(), cut: Arc::clone(&cut) };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", postgres)) else { continue };
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    let (cut, mut buffer) = (Arc::clone(&cut), [0; 16 << 10]);
                    _ = to.set_nodelay(true);
                    thread::spawn(move || {
                        while let Ok(length @ 1..) = from.read(&mut buffer) {
                            drop(cut.read());
                            _ = to.write_all(&buffer[..length]);
                        }
                        to.shutdown(Shutdown::Both)
                    });
                }
            }
        });
        proxy
    }
}

pub struct Fleet<'a> {
    pub home: &'a Home,
    postgres: Option<(&'a Cluster, &'a Proxy)>,
    servers: [RwLock<Option<Server>>; SERVERS],
    faketime: String,
    /// The agents' token.
    pub token: String,
    /// What the backend has been sent, in order.
    pub effects: Arc<Mutex<Vec<String>>>,
    /// For each period of read-only mode, the positions in `effects` of the effects that arrived during it.
    pub read_only_periods: Mutex<Vec<Range<usize>>>,
    /// The arguments, with their tokens, of the latest plans.
    pub recent_calls: Mutex<VecDeque<Value>>,
}

impl<'a> Fleet<'a> {
    pub fn start(home: &'a Home, postgres: Option<(&'a Cluster, &'a Proxy)>, effects: Arc<Mutex<Vec<String>>>) -> Self {
        let faketime = Run::of(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"])).ok().stdout;
        let (servers, read_only_periods, recent_calls) = Default::default();
        let token = home.add_user("bot", "agent");
        let fleet = Self { home, postgres, servers, faketime, token, effects, read_only_periods, recent_calls };
        for server in 0..SERVERS {
            fleet.set_clock(server, 0);
            fleet.replace(server);
        }
        fleet
    }

    pub fn address(&self, server: usize) -> Option<SocketAddr> {
        self.servers[server].read().as_ref().map(|server| server.address)
    }

    fn kill(&self, server: usize) {
        let Some(server) = self.servers[server].write().take() else { return };
        // SIGKILL leaves libfaketime's files behind, and they would break a later `faketime` that drew the same pid.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            _ = fs::remove_file(format!("/dev/shm/{name}_{}", server.pid()));
        }
    }

    /// Kills a server with SIGKILL, and starts another.
    fn replace(&self, server: usize) {
        self.kill(server);
        // With SIGXFSZ ignored, a limit on file size fails writes as a full disk does.
        let mut command = Command::new("sh");
        command.args([
            "-c",
            "trap '' XFSZ; LD_PRELOAD=$1 exec \"$0\" serve --http 127.0.0.1:0",
            env!("CARGO_BIN_EXE_pawl"),
            self.faketime.trim(),
        ]);
        command
            .env("PAWL_HOME", self.home.path())
            .env("FAKETIME_TIMESTAMP_FILE", self.home.join(format!("clock-{server}")));
        command.env("FAKETIME_NO_CACHE", "1").env("DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1");
        let started = Server::start(command);
        *self.servers[server].write() = Some(started);
    }

    fn set_clock(&self, server: usize, offset: i32) {
        let (draft, file) = (self.home.join("clock"), self.home.join(format!("clock-{server}")));
        fs::write(&draft, format!("{offset:+}")).and_then(|()| fs::rename(draft, file)).unwrap();
    }

    fn signal(&self, server: usize, signal: Signal) {
        self.servers[server].read().as_ref().unwrap().signal(signal);
    }

    fn fill_disk(&self, full: bool) {
        match (self.postgres, full) {
            (Some(_), true) => self.home.break_store(),
            (Some(_), false) => self.home.repair_store(),
            (None, _) => self.servers.iter().for_each(|server| {
                let pid = server.read().as_ref().unwrap().pid().to_string();
                Run::of(Command::new("prlimit").args([
                    "--pid",
                    &pid,
                    if full { "--fsize=0:" } else { "--fsize=unlimited:" },
                ]))
                .ok();
            }),
        }
    }

    /// Restores a backup in another home that has the same backend, turns writes on, and repeats every recent token.
    fn restore_elsewhere(&self) {
        let backup = self.home.backup();
        let mut recent = self.recent_calls.lock().clone();
        sleep(Duration::from_millis(300));
        recent.extend(self.recent_calls.lock().clone());
        let restored = self.home.restored_from(&backup);
        restored.set_read_only(false);
        let server = restored.server();
        let agent = server.agent(&self.token, Revision::July2026);
        for arguments in recent {
            let answer = agent.call("counter_bump", arguments);
            assert!(answer.is_error() || answer["replayed"] == true, "{:#}", *answer);
        }
    }

    /// Kills servers at random, and after every few kills injects the next other fault. Returns each fault's count.
    pub fn inject_faults(&self, seed: u64, kills: u64) -> BTreeMap<&'static str, u64> {
        let (mut rng, mut caused) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
        let mut others = ["pause", "full disk", "clock jump", "switch", "restore", "draft", "restart", "cut"]
            .into_iter()
            .take(if self.postgres.is_some() { 8 } else { 6 })
            .cycle();
        for kill in 1..=kills {
            sleep(Duration::from_millis(rng.u64(..200)));
            self.replace(rng.usize(..SERVERS));
            *caused.entry("kill -9").or_default() += 1;
            let Some(fault) = (kill % (kills / 25).max(4) == 0).then(|| others.next()).flatten() else { continue };
            let (server, past_the_lease) = (rng.usize(..SERVERS), LEASE + Duration::from_millis(rng.u64(..800)));
            sleep(Duration::from_millis(rng.u64(100..300)));
            match (fault, self.postgres) {
                ("pause", _) => {
                    self.signal(server, Signal::STOP);
                    sleep(past_the_lease);
                    self.signal(server, Signal::CONT);
                }
                ("full disk", _) => {
                    self.fill_disk(true);
                    sleep(past_the_lease);
                    self.fill_disk(false);
                }
                ("switch", _) => {
                    self.home.set_read_only(true);
                    let off = self.effects.lock().len();
                    sleep(past_the_lease);
                    self.read_only_periods.lock().push(off..self.effects.lock().len());
                    self.home.set_read_only(false);
                }
                ("restore", _) => self.restore_elsewhere(),
                ("draft", _) => {
                    drop(self.home.draft(|config| config.replace("url = \"http:", "url = \"https:")).pawl(&["doctor"]))
                }
                ("restart", Some((cluster, _))) => cluster.crash(),
                ("cut", Some((_, proxy))) => {
                    let _cut = proxy.cut.write();
                    // The first cut lasts longer than every timeout.
                    sleep(if caused.contains_key(fault) { past_the_lease } else { Duration::from_secs(9) });
                }
                _ => {
                    self.set_clock(server, rng.choice([-3600, -5, 5, 3600]).unwrap());
                    sleep(past_the_lease);
                    self.set_clock(server, 0);
                }
            }
            *caused.entry(fault).or_default() += 1;
        }
        caused
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        (0..SERVERS).for_each(|server| self.kill(server));
    }
}
