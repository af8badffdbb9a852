//! A target's reply, and what a plugin is shown of the secrets in it.

use super::{Redactor, Secrets};
use crate::error::Fault;
use crate::plan::ledger;

pub struct HttpResponse {
    pub status: u16,
    /// With lowercase names.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// The `result` or the `error` of a JSON-RPC response, as JSON.
#[derive(Clone, Debug)]
pub enum RpcResponse {
    Success(String),
    Failure(String),
}

/// The reply to an effect.
pub enum Reply {
    Http(HttpResponse),
    Rpc(RpcResponse),
    File(Result<(), String>),
}

/// What a target sends back.
pub trait Content: Sized {
    fn holds(&self, secrets: &Redactor) -> bool;

    fn redact(self, secrets: &Redactor) -> Self;

    fn is_success(&self) -> bool {
        true
    }

    /// Whether, as the reply to a read, it says anything about the state of the target.
    fn is_answer(&self) -> bool {
        true
    }
}

/// A reply as it arrived. Code outside `backend` can get its content only by redacting it.
pub struct Unredacted<T> {
    pub(super) content: T,
    /// Each credential at the time of the request, and each password within one, with its key in pawl.toml.
    pub(super) credentials: Vec<(&'static str, String)>,
}

impl<T: Content> Unredacted<T> {
    /// What was read without a credential.
    pub fn local(content: T) -> Self {
        Self { content, credentials: Vec::new() }
    }

    /// Hides the credentials, and these secret arguments.
    pub fn redact(self, arguments: &Secrets) -> T {
        self.content.redact(&arguments.redactor().with_secrets(self.credentials.iter().map(|(_, secret)| secret)))
    }

    /// Fails if redacting a credential might remove the target's own data, on which a plugin's guard may depend.
    pub fn check_credentials(&self) -> Result<(), Fault> {
        let mut simple =
            self.credentials.iter().filter(|(_, it)| could_occur_by_chance(it) && self.content.is_success());
        let Some((key, _)) = simple.find(|(_, it)| self.content.holds(&Redactor::default().with_secrets([it]))) else {
            return Ok(());
        };
        Err(Fault::Failed(format!(
            "a reply holds the text of `{key}`, which is so short or plain that it may be there by chance, and hiding \
             it could mislead a guard; replace it with a long random one"
        )))
    }

    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Unredacted<U> {
        Unredacted { content: convert(self.content), credentials: self.credentials }
    }
}

pub fn could_occur_by_chance(secret: &str) -> bool {
    let is_word = secret.chars().all(|it| it.is_alphabetic() || it == '_');
    match secret.chars().count() {
        ..8 => true,
        8..20 => is_word || secret.bytes().all(|it| it.is_ascii_digit()),
        _ => false,
    }
}

impl Content for Vec<u8> {
    fn holds(&self, secrets: &Redactor) -> bool {
        secrets.finds_in_body(self)
    }

    fn redact(self, secrets: &Redactor) -> Self {
        secrets.body(self)
    }
}

impl Content for HttpResponse {
    fn holds(&self, secrets: &Redactor) -> bool {
        let mut headers = self.headers.iter().flat_map(|(name, value)| [name, value]);
        self.body.holds(secrets) || headers.any(|text| secrets.finds_in_text(text))
    }

    fn redact(self, secrets: &Redactor) -> Self {
        let headers = self.headers.into_iter().map(|(name, value)| (secrets.text(name), secrets.text(value)));
        Self { status: self.status, headers: headers.collect(), body: secrets.body(self.body) }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn is_answer(&self) -> bool {
        ledger::http_read_counts(self.status)
    }
}

impl Content for RpcResponse {
    fn holds(&self, secrets: &Redactor) -> bool {
        let (Self::Success(json) | Self::Failure(json)) = self;
        secrets.finds_in_body(json.as_bytes())
    }

    fn redact(self, secrets: &Redactor) -> Self {
        match self {
            Self::Success(result) => Self::Success(secrets.json(result)),
            Self::Failure(error) => Self::Failure(secrets.json(error)),
        }
    }

    fn is_success(&self) -> bool {
        matches!(self, Self::Success(_))
    }

    fn is_answer(&self) -> bool {
        match self {
            Self::Success(_) => true,
            Self::Failure(error) => ledger::rpc_error_counts(error),
        }
    }
}

impl Unredacted<Reply> {
    /// Classifies the reply to an effect, and returns it with every secret redacted.
    pub fn receive(self, arguments: &Secrets) -> (ledger::Receipt, Reply) {
        let Self { content, credentials } = self;
        let receipt = match &content {
            Reply::Http(response) => ledger::Receipt::of_http(response.status),
            Reply::Rpc(RpcResponse::Failure(error)) => ledger::Receipt::of_rpc_error(error),
            Reply::File(Err(_)) => ledger::Receipt::Rejected,
            Reply::Rpc(RpcResponse::Success(_)) | Reply::File(Ok(())) => ledger::Receipt::Accepted,
        };
        let reply = match content {
            Reply::Http(content) => Reply::Http(Unredacted { content, credentials }.redact(arguments)),
            Reply::Rpc(content) => Reply::Rpc(Unredacted { content, credentials }.redact(arguments)),
            // The host wrote this reply itself, so it holds no secret.
            file @ Reply::File(_) => file,
        };
        (receipt, reply)
    }
}

#[cfg(test)]
mod tests {
    use super::could_occur_by_chance;

    #[test]
    fn a_short_credential_or_a_plain_word_could_occur_by_chance() {
        assert!(["a1!", "protected", "created_time", "20240501"].into_iter().all(could_occur_by_chance));
        assert!(!["hvs.Zq81", "r3ad-s3cr3t", "correcthorsebatterystaple"].into_iter().any(could_occur_by_chance));
    }
}
