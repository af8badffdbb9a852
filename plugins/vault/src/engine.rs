//! The mounted KV v2 engine: every request that the plugin makes to it.

use std::fmt::Display;
use std::time::SystemTime;

use pawl_sdk::prelude::*;
use serde::de::DeserializeOwned;

use crate::namespace;
use crate::path::{Folder, Path};
use crate::secret::Secret;

/// How long to wait for a write to become visible. A standby node's reads lag a little behind the active one.
const READ_BACK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// Where the KV v2 engine is mounted, such as `secret` or `teams/kv`.
    #[serde(default = "default_mount")]
    #[schemars(pattern(r"^[^/]+(/[^/]+)*/?$"))]
    mount: String,
    /// The namespace that `headers` names.
    #[schemars(extend("x-pawl-header" = "X-Vault-Namespace"))]
    namespace: Option<String>,
}

fn default_mount() -> String {
    "secret".into()
}

#[derive(Deserialize)]
struct Reply<T> {
    data: T,
}

#[derive(Deserialize)]
struct Mount {
    path: String,
    #[serde(rename = "type")]
    kind: String,
    options: Option<MountOptions>,
}

#[derive(Deserialize)]
struct MountOptions {
    version: Option<String>,
}

#[derive(Deserialize)]
struct Listing {
    keys: Vec<String>,
}

#[derive(Deserialize)]
struct Failure {
    errors: Vec<String>,
}

/// A mount that is known to be KV v2. In any other, `metadata/x` may be the name of a secret, and
/// reading it would return the value.
pub struct Engine {
    mount: String,
    /// None for the root namespace.
    namespace: Option<String>,
}

impl Engine {
    pub fn open() -> Result<Self> {
        let Settings { mount, namespace } = settings()?;
        let (mount, namespace) = (mount.trim_end_matches('/').to_owned(), namespace::verified(namespace.as_deref())?);
        let response = http::get(format!("/v1/sys/internal/ui/mounts/{mount}")).send()?;
        let Reply::<Mount> { data: found } = response.json().map_err(|error| match response.status() {
            // Vault does not tell a token which mounts exist.
            400 | 403 | 404 => error.context(format!("`settings.mount`, `{mount}`, is wrong or closed to this token")),
            _ => error,
        })?;
        let version = found.options.and_then(|options| options.version);
        let problem = match (found.kind.as_str(), version.as_deref()) {
            // Vault also answers for a path within a mount, such as `secret/data`.
            _ if found.path != format!("{mount}/") => format!("is a path within the mount `{}`", found.path),
            ("kv" | "generic", Some("2")) => return Ok(Self { mount, namespace }),
            ("kv" | "generic", _) => "is a KV v1 engine".into(),
            (kind, _) => format!("is a `{kind}` engine"),
        };
        Err(Error::failed(format!("`{mount}` {problem}; set `settings.mount` to the mount of a KV v2 engine")))
    }

    /// The name that rules and grants match on.
    pub fn resource(&self, path: &Path) -> String {
        format!("{}/{path}", self.mount)
    }

    /// `name`, followed by the namespace unless that is the root.
    pub fn qualified(&self, name: &str) -> String {
        match &self.namespace {
            Some(namespace) => format!("{name} in the namespace {namespace}"),
            None => name.into(),
        }
    }

    pub fn describe(&self) -> String {
        self.qualified(&format!("`{}` is a KV v2 engine", self.mount))
    }

    /// The request path of one of the engine's endpoints, such as `metadata`.
    pub fn endpoint(&self, name: &str, path: impl Display) -> String {
        format!("/v1/{}/{name}/{path}", self.mount)
    }

    /// The names in a folder. Those of folders end in a slash.
    pub fn names(&self, folder: &Folder) -> Result<Vec<String>> {
        let response = http::get(self.endpoint("metadata", folder)).query("list", true).send()?;
        Ok(data::<Listing>(&response)?.map(|listing| listing.keys).unwrap_or_default())
    }

    pub fn secret(&self, path: &Path) -> Result<Option<Secret>> {
        let response = http::get(self.endpoint("metadata", path)).send()?;
        data::<Secret>(&response)?
            .map(|secret| secret.with_states_at(now(&response)?).ok_or_else(malformed_reply))
            .transpose()
    }

    pub fn no_secret(&self, path: &Path) -> String {
        self.qualified(&format!("there is no secret `{path}` in the mount `{}`", self.mount))
    }

    /// Sends the approved write, and reads the secret until it is `done`. Vault answers 204 even to
    /// a write that does nothing.
    pub fn write(&self, run: &mut Run, path: &Path, done: impl Fn(Option<Secret>) -> bool) -> Result<()> {
        let sent = Sent::of(run.fire_http().and_then(|response| response.success()))?;
        let what = format!("the change to `{}`", self.resource(path));
        sent.confirm(&what, READ_BACK_TIMEOUT, || Ok(done(self.secret(path)?).then_some(())))
    }
}

/// A reply's `data`, or none if Vault says that nothing is there: a 404 with no errors. Any other
/// 404 is about the mount, or comes from a proxy.
fn data<T: DeserializeOwned>(response: &http::Response) -> Result<Option<T>> {
    let no_errors = || serde_json::from_slice(response.body()).is_ok_and(|Failure { errors }| errors.is_empty());
    if response.status() == 404 && no_errors() {
        return Ok(None);
    }
    response.success()?;
    response.json().map(|Reply { data }| Some(data)).map_err(|_| malformed_reply())
}

/// Never quotes the reply: if the mount has just been replaced by a KV v1 one, the reply is a secret's value.
fn malformed_reply() -> Error {
    Error::failed("the backend answered nonsense: the reply is not KV v2 metadata; check `url` and `settings.mount`")
}

/// The time by Vault's clock, which is the one that deletions go by. `Date` is optional in HTTP.
fn now(response: &http::Response) -> Result<SystemTime> {
    let Some(date) = response.header("date") else { return Ok(SystemTime::now()) };
    let second = httpdate::parse_http_date(date)
        .map_err(|_| Error::failed(format!("the backend answered nonsense: `{date:.80}` is not a date")))?;
    // Rounded up, or a version deleted during this second would look scheduled.
    Ok(second + Duration::from_secs(1))
}
