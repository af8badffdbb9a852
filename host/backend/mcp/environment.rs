//! The environment of a server that Pawl starts: a small base, and what its table declares.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use crate::backend::reply::could_occur_by_chance;
use crate::config::SecretSource;

/// All that a server inherits. Pawl's own environment may hold other servers' credentials.
const INHERITED: [&str; 10] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
/// A variable whose name holds one of these is a secret, whatever its value looks like.
const SECRET_NAMES: [&str; 6] = ["AUTH", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];
/// These hold one of the above, and name no secret: `GIT_AUTHOR_NAME`, `MAX_TOKENS`.
const PLAIN_NAMES: [&str; 2] = ["AUTHOR_", "TOKENS"];

/// The declared variables. It has no `Debug`, so that it cannot be logged.
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn read(sources: &BTreeMap<String, SecretSource>, home: &Path) -> Result<Self, String> {
        let read = |(name, source): (&String, &SecretSource)| {
            Ok((name.clone(), source.resolved(home).read().map_err(|why| format!("`env.{name}`: {why}"))?))
        };
        sources.iter().map(read).collect::<Result<_, String>>().map(Self)
    }

    pub fn base() -> impl Iterator<Item = (&'static str, OsString)> {
        INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
    }

    /// The values that no reply may show. To redact a plain setting, such as `info` or a path in a directory of this
    /// machine, would corrupt the results in which it rightly occurs.
    pub fn secrets(&self) -> Vec<String> {
        let is_path = |value: &str| {
            Path::new(value).parent().is_some_and(|dir| dir.is_absolute() && dir.parent().is_some() && dir.is_dir())
        };
        let is_secret = |(name, value): &(&String, &String)| match names_a_secret(name) {
            true => !["0", "1", "true", "false"].contains(&value.as_str()),
            false => !could_occur_by_chance(value) && !is_path(value),
        };
        let with_password = |(_, value): (_, &String)| {
            let password = url::Url::parse(value).ok().and_then(|url| url.password().map(String::from));
            password.filter(|it| !could_occur_by_chance(it)).into_iter().chain([value.clone()])
        };
        self.0.iter().filter(is_secret).flat_map(with_password).collect()
    }
}

pub fn names_a_secret(name: &str) -> bool {
    let name = PLAIN_NAMES.iter().fold(name.to_uppercase(), |name, plain| name.replace(plain, "_"));
    SECRET_NAMES.iter().any(|word| name.contains(word))
}
