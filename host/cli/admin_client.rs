//! Running an admin request, in the home or at a server.

use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::shell::Shell;
use crate::admin::Admin;
use crate::admin::AdminRequest;
use crate::backend::{Dialer, unreachable};
use crate::config::private_url;
use crate::error::{Error, ErrorKind, Result};
use crate::policy::Principal;
use crate::store::Access;
use anyhow::Context;

/// Long enough for the server to verify a large log.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, clap::Args)]
pub struct Remote {
    /// Decide and administer through this server, without its home [default: $PAWL_SERVER]
    #[arg(long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The certificates to trust, in place of the system's, for --server [default: $PAWL_CA_FILE], a plugin being added, or a database being copied to
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

pub struct AdminClient<'a> {
    shell: &'a Shell,
    place: Place,
    /// Asked for once, when it is first needed.
    token: OnceCell<String>,
}

enum Place {
    Home(Admin),
    Server(Url, Box<Dialer>),
}

impl<'a> AdminClient<'a> {
    pub fn open(shell: &'a Shell, access: Access) -> Result<Self> {
        let Some(server) = &shell.remote.server else { return Ok(Self::at_home(shell, shell.admin(access)?)) };
        let mut url = private_url(server).map_err(|why| Error::new(why).help("correct --server or PAWL_SERVER"))?;
        url.set_path(crate::server::API_PATH);
        let dialer = Dialer::to(&url, shell.remote.ca_file.as_deref()).map_err(Error::new)?;
        Ok(Self { shell, place: Place::Server(url, dialer.into()), token: OnceCell::new() })
    }

    pub fn at_home(shell: &'a Shell, admin: Admin) -> Self {
        Self { shell, place: Place::Home(admin), token: OnceCell::new() }
    }

    /// Uses `token`, and so asks for none.
    pub fn with_token(self, token: &str) -> Self {
        Self { token: OnceCell::new_with(Some(token.into())), ..self }
    }

    /// Where the server is, if requests go through one.
    pub fn server_url(&self) -> Option<String> {
        match &self.place {
            Place::Home(_) => None,
            Place::Server(url, _) => Some(url.origin().ascii_serialization()),
        }
    }

    /// The whole id of the plan that a person named by its id or a prefix of it.
    pub async fn plan_id(&self, typed: &str) -> Result<String> {
        self.run(AdminRequest::CompletePlanId { prefix: typed.into() }).await
    }

    /// Fails on a store that is read through a copy, in which nothing would ever change.
    pub fn require_live(&self) -> Result<()> {
        match &self.place {
            Place::Home(admin) if admin.is_outdated() => Err(Error::new("the store is from an earlier release")
                .help("start this release's server first, which upgrades it")),
            _ => Ok(()),
        }
    }

    pub async fn run<T: DeserializeOwned>(&self, request: AdminRequest) -> Result<T> {
        let reply = match &self.place {
            Place::Home(admin) => self.run_at_home(admin, request).await?,
            Place::Server(url, dialer) => ask(url, dialer, self.token().await?, &request).await?,
        };
        Ok(serde_json::from_value(reply).context("the reply is not from this version of Pawl")?)
    }

    /// The token in the environment, or else one typed at a hidden prompt.
    pub async fn token(&self) -> Result<&String> {
        let obtain = self.shell.token(async |token| match &self.place {
            Place::Home(admin) => admin.authenticate(token).await.map(drop),
            Place::Server(url, dialer) => ask(url, dialer, token, &AdminRequest::Mode).await.map(drop),
        });
        self.token.get_or_try_init(|| obtain).await
    }

    async fn run_at_home(&self, admin: &Admin, request: AdminRequest) -> Result<Value> {
        let by = match (&request, self.shell.token_in_environment()) {
            _ if request.needs_token() => admin.authenticate(self.token().await?).await?,
            // The token only names the actor in the audit log. A bad one must not prevent turning read-only mode on.
            (AdminRequest::StopWrites, Some(token)) => {
                admin.authenticate(&token).await.unwrap_or_else(|_| Principal::local())
            }
            _ => Principal::local(),
        };
        match request.needs_config() {
            true => request.run(&admin.with_config(&self.shell.home()?).await?, &by).await,
            false => request.run(admin, &by).await,
        }
    }
}

async fn ask(url: &Url, dialer: &Dialer, token: &str, request: &AdminRequest) -> Result<Value> {
    let outgoing =
        dialer.http().map_err(Error::new)?.post(url.clone()).bearer_auth(token).json(request).timeout(TIMEOUT);
    let response = outgoing.send().await.map_err(|error| {
        Error::new(unreachable("the server", &error))
            .of(ErrorKind::Store)
            .help("check --server, and --ca-file if it has one")
    })?;
    let status = response.status();
    let reply: Option<Value> = response.json().await.ok();
    let text = |field| reply.as_ref()?.get(field)?.as_str().map(String::from);
    match (status.as_u16(), text("help")) {
        (200, _) => reply.ok_or_else(|| Error::new("the server answered nonsense").help("check --server")),
        (401, _) => Err(Error::unauthenticated()),
        (403, None) => {
            Err(Error::new("the server forbids this")
                .help("use an approver's or admin's token, and the server's own URL"))
        }
        (code, help) => {
            let error = Error::new(text("error").unwrap_or_else(|| format!("the server answered {status}")));
            // These statuses are temporary, as when a server restarts behind a load balancer.
            Err(Error { help, ..if matches!(code, 502..=504) { error.of(ErrorKind::Store) } else { error } })
        }
    }
}
