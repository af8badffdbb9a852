//! One webhook: where it is, what it wants, and how its messages are signed (Standard Webhooks).

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::StatusCode;
use url::Url;

use super::Dialer;
use crate::clock::Timestamp;
use crate::config::{Config, WebhookConfig, WebhookEvent, WebhookFormat, WebhookUrl, private_url};
use crate::crypto::{self, Key};
use crate::error::root_cause;
use crate::files::resolve;

pub const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Receiver {
    /// Its name in the store. For a secret URL, it is derived from where the URL is kept and not from its value.
    pub id: String,
    /// The only part of the URL that may be logged.
    pub host: String,
    /// The kinds of audit record that are sent to it.
    pub kinds: Vec<&'static str>,
    pub format: WebhookFormat,
    url: Url,
    key: Option<Key>,
    dialer: Dialer,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it answered {0}")]
    Malformed(StatusCode),
    #[error("{0}")]
    Other(String),
}

/// The configured webhooks. Their secrets may be available only to a server process.
pub fn receivers(config: &Config) -> crate::error::Result<Vec<Receiver>> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for webhook in &config.webhooks {
        let error = |why| config.source.error(&webhook.url, why);
        let receiver = Receiver::new(webhook, &config.home)
            .map_err(|why| error(why).help("correct this webhook, or remove it"))?;
        if receivers.iter().any(|earlier| earlier.address() == receiver.address()) {
            return Err(error("an earlier webhook has this URL and format".into()).help("list all its `events` in one"));
        }
        receivers.push(receiver);
    }
    Ok(receivers)
}

impl Receiver {
    fn new(config: &WebhookConfig, home: &Path) -> Result<Self, String> {
        let (url, spelling) = match config.url.get_ref() {
            WebhookUrl::Plain(url) => private_url(url).map(|url| (url.clone(), url.to_string()))?,
            WebhookUrl::Secret(source) => (private_url(&source.resolved(home).read()?)?, source.to_string()),
        };
        let key = config.secret.as_ref().map(|source| {
            let secret = source.resolved(home).read()?;
            let bytes =
                STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(&secret)).ok().filter(|key| key.len() >= 16);
            bytes
                .map(|bytes| Key::new(&bytes))
                .ok_or_else(|| "the secret is not `whsec_` and 16 or more bytes in base64".to_owned())
        });
        let events =
            config.events.as_deref().unwrap_or(&[WebhookEvent::Request, WebhookEvent::Decision, WebhookEvent::Outcome]);
        let kinds = events.iter().flat_map(|event| match event {
            WebhookEvent::Request => &["requested"][..],
            WebhookEvent::Decision => &["approved", "denied"],
            WebhookEvent::Outcome => &["executed", "failed", "unknown", "withdrawn", "expired", "stale"],
        });
        Ok(Self {
            id: crypto::digest(format!("{:?} {spelling}", config.format)),
            host: url.host_str().unwrap_or_default().into(),
            kinds: kinds.copied().collect(),
            format: config.format,
            key: key.transpose()?,
            dialer: Dialer::to(&url, config.ca_file.as_ref().map(|file| resolve(home, file)).as_deref())?,
            url,
        })
    }

    /// Its format and URL, which no other webhook may share.
    pub fn address(&self) -> String {
        format!("{:?} {}", self.format, self.url)
    }

    /// `record_hash` gives the message its id. It is the same for each retry, so that the receiver can drop repeats.
    pub async fn send(&self, record_hash: &str, body: String) -> Result<(), Refusal> {
        let id = format!("msg_{record_hash:.32}");
        let time = Timestamp::now().0 / 1000;
        let mut request = self.dialer.http().map_err(Refusal::Other)?.post(self.url.clone()).timeout(TIMEOUT);
        if let Some(key) = &self.key {
            let signature = STANDARD.encode(key.sign(format!("{id}.{time}.{body}").as_bytes()));
            request = request.header("webhook-signature", format!("v1,{signature}"));
        }
        request = request
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header("content-type", "application/json");
        let response =
            request.body(body).send().await.map_err(|error| Refusal::Other(root_cause(&error.without_url())))?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status if matches!(status.as_u16(), 400 | 413 | 422) => Err(Refusal::Malformed(status)),
            status => Err(Refusal::Other(format!("it answered {status}"))),
        }
    }
}
