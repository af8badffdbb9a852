//! Keeping out of pawl.toml the secrets that people put in a server's arguments, URL or headers.

use std::collections::BTreeMap;
use std::path::Path;

use crate::backend::mcp::names_a_secret;
use crate::cli::shell::quoted;

/// The shortest run of letters and digits that is taken for a token.
const TOKEN_LENGTH: usize = 16;

/// Whether text has the look of a token, of a URL with a login or a query, or of `api_key=…`.
pub fn may_hold_secret(text: &str) -> bool {
    let is_token = |word: &str| {
        let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
        let is_uuid = word.len() == 36 && word.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
        let is_long = word.split(['-', '_']).any(|part| part.len() >= TOKEN_LENGTH);
        let mixes_cases = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && word.len() >= TOKEN_LENGTH;
        is_uuid || (has(u8::is_ascii_digit) && is_long) || mixes_cases
    };
    let after_scheme = text.split_once("://").map(|(_, rest)| rest);
    let has_login = after_scheme.is_some_and(|it| it.contains(['@', '?', '#']));
    let assigns = text.rsplit_once('=').or(text.rsplit_once(':')).is_some_and(|(name, _)| names_a_secret(name));
    let has_token = text.split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it)).any(is_token);
    !(text.starts_with('/') && Path::new(text).exists()) && (has_login || assigns || has_token)
}

/// A command with no secret in it. Each argument that may hold one becomes a variable in `env`, which a shell puts
/// back. With each word comes whether a variable gave it.
pub fn hide_arguments(words: Vec<(String, bool)>, env: &mut BTreeMap<String, String>) -> Vec<String> {
    let (mut script, mut hid) = (String::from("exec"), false);
    for (position, (word, is_from_variable)) in words.iter().enumerate() {
        let flag = position.checked_sub(1).map(|it| words[it].0.as_str()).filter(|it| it.starts_with('-'));
        let is_named = flag.is_some_and(|it| !it.contains('=') && (names_a_secret(it) || it.ends_with("-pat")))
            && !word.starts_with("--");
        let is_path = word.starts_with('/') && Path::new(word).exists();
        if !is_path && !word.is_empty() && (is_named || *is_from_variable || may_hold_secret(word)) {
            // Only the value of `--flag=value` is hidden, so that it is also what replies are searched for.
            let (flag, value) = word.split_once('=').filter(|it| it.0.starts_with('-') && !it.1.is_empty()).unzip();
            let name = format!("PAWL_ARGUMENT_{position}");
            script += &format!(" {}\"${name}\"", flag.map(|it| quoted(it.as_ref()) + "=").unwrap_or_default());
            env.insert(name, value.unwrap_or(word).into());
            hid = true;
        } else {
            script += &format!(" {}", if word.is_empty() { "''".into() } else { quoted(word.as_ref()) });
        }
    }
    if hid { vec!["/bin/sh".into(), "-c".into(), script] } else { words.into_iter().map(|(word, _)| word).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_ordinary_arguments() {
        for secret in [
            "postgresql://app:pw@db/shop",
            "https://mcp.example/sse?k=1",
            "https://mcp.example/0f8fad5b-d9cb-469f-a165-70867728950e/mcp",
            "--api-key=abc",
            "GITHUB_TOKEN=abc",
            "Authorization: Bearer abc",
            "Server=db;Password=abc;Database=shop",
            r#"{"apiKey":"abc"}"#,
            "sbp_0123456789abcdef0123",
        ] {
            assert!(may_hold_secret(secret), "{secret}");
        }
        for plain in [
            "@modelcontextprotocol/server-filesystem@2026.1.14",
            "awslabs.s3-tables-mcp-server@latest",
            "ghcr.io/github/github-mcp-server",
            "GITHUB_PERSONAL_ACCESS_TOKEN",
            "https://mcp.example/mcp",
            "--port=8080",
        ] {
            assert!(!may_hold_secret(plain), "{plain}");
        }
    }
}
