//! A plugin's bytes, and the machine code that is made from them once.

use std::borrow::Cow;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use wasmtime::component::Component as Compiled;

use super::Cache;
use super::engine::Runtime;
use super::guest::Guest;
use crate::config::Size;
use crate::crypto;
use crate::sandbox::contract::PluginPre;

/// The largest component. Compiling takes time and memory in proportion.
const MAX_SIZE: Size = Size::mebibytes(64);
const EXPORTS: [&str; 5] = ["describe", "query", "preflight", "dry-run", "execute"];
/// The version in `wit/plugin.wit`.
const CONTRACT: &str = "0.1.0";

/// Where a component's bytes are.
#[derive(Clone, Debug)]
pub enum Origin {
    Bundled(&'static [u8]),
    File(PathBuf),
}

/// One version of one plugin, shared by the instances that use it.
pub struct Component {
    /// The SHA-256 that the bytes must have.
    pub digest: String,
    pub origin: Origin,
    cache: Cache,
    linked: OnceLock<PluginPre<Guest>>,
    linking: parking_lot::Mutex<()>,
}

impl Component {
    pub fn new(origin: Origin, digest: String, cache: Cache) -> Self {
        Self { digest, origin, cache, linked: OnceLock::new(), linking: ().into() }
    }

    /// The bytes, if they are still the pinned ones.
    pub fn bytes(&self) -> Result<Cow<'static, [u8]>, String> {
        let path = match &self.origin {
            Origin::Bundled(bytes) => return Ok(Cow::Borrowed(bytes)),
            Origin::File(path) => path,
        };
        let bytes = read(path)?;
        match crypto::digest(&bytes) {
            found if found == self.digest => Ok(bytes.into()),
            found => Err(format!("{} no longer matches its `sha256` pin: it is now {found}", path.display())),
        }
    }

    /// Compiles it now, unless that has been done.
    pub async fn prepare(self: &Arc<Self>) -> Result<(), String> {
        self.linked().await.map(drop)
    }

    /// The component, ready to be instantiated.
    pub(super) async fn linked(self: &Arc<Self>) -> Result<&PluginPre<Guest>, String> {
        if self.linked.get().is_none() {
            let this = Arc::clone(self);
            // Runs to completion on its own thread, so that the work is kept even if the caller gives up.
            tokio::task::spawn_blocking(move || this.link_once()).await.map_err(|error| error.to_string())??;
        }
        Ok(self.linked.wait())
    }

    fn link_once(&self) -> Result<(), String> {
        let _only_one = self.linking.lock();
        if self.linked.get().is_none() {
            let runtime = Runtime::shared()?;
            _ = self.linked.set(link(runtime, &self.compile(runtime)?)?);
        }
        Ok(())
    }

    fn compile(&self, runtime: &Runtime) -> Result<Compiled, String> {
        let mut settings = DefaultHasher::new();
        runtime.engine.precompile_compatibility_hash().hash(&mut settings);
        let key = Cache::key("code", (&self.digest, settings.finish()));
        #[expect(unsafe_code, reason = "wasmtime cannot check machine code")]
        // SAFETY: only this function writes the entry, the cache is inside the trusted home, and its checksum held.
        let cached = self.cache.get(&key).and_then(|code| unsafe { Compiled::deserialize(&runtime.engine, code) }.ok());
        if let Some(compiled) = cached {
            return Ok(compiled);
        }
        let bytes = self.bytes()?;
        match bytes.first_chunk::<8>() {
            Some(b"\0asm\x01\0\0\0") => {
                return Err("it is a core module, not a component: build it for wasm32-wasip2".into());
            }
            Some([0, b'a', b's', b'm', ..]) => {}
            _ => return Err("it is not a WebAssembly component".into()),
        }
        let compiled = Compiled::from_binary(&runtime.engine, &bytes)
            .map_err(|error| format!("it is truncated, damaged or beyond what a component may use: {error:#}"))?;
        self.cache.put(&key, &compiled.serialize().map_err(|error| error.to_string())?);
        Ok(compiled)
    }
}

/// Reads a component's file, within the limit on its size.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE.0 as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() > MAX_SIZE.0 {
        return Err(format!("{} is larger than {MAX_SIZE}, the limit for a component", path.display()));
    }
    Ok(bytes)
}

/// Checks a component against the contract, and reports all violations together.
fn link(runtime: &Runtime, compiled: &Compiled) -> Result<PluginPre<Guest>, String> {
    let shape = compiled.component_type();
    let mut breaches = Vec::new();
    for (import, _) in shape.imports(&runtime.engine) {
        let (interface, version) = import.split_once('@').unwrap_or((import, "unversioned"));
        match interface.split_once('/').map(|(package, _)| package) {
            Some("pawl:plugin") if version.starts_with("0.1.") => {}
            Some("pawl:plugin") => {
                return Err(format!("it was built for pawl:plugin@{version}, and this Pawl speaks @{CONTRACT}"));
            }
            Some("wasi:cli" | "wasi:clocks" | "wasi:filesystem" | "wasi:io" | "wasi:random" | "wasi:sockets") => {}
            // A world that uses a type at its top level imports that type by its bare name.
            None if !import.contains(':') => {}
            _ => breaches.push(format!("has the forbidden import `{import}`")),
        }
    }
    let missing = EXPORTS.iter().filter(|export| shape.get_export(&runtime.engine, export).is_none());
    breaches.extend(missing.map(|export| format!("lacks the export `{export}`")));
    if !breaches.is_empty() {
        return Err(format!("it {}", breaches.join(", ")));
    }
    let linked = runtime.linker.instantiate_pre(compiled).and_then(PluginPre::new);
    linked.map_err(|error| format!("it does not fit pawl:plugin@{CONTRACT}: {error:#}"))
}
