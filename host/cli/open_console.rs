//! `pawl console`: opening the browser on the console, signed in.
//!
//! Every account can read a program's arguments, and an agent that read a code there could use it first. So the browser
//! is given only the name of an owner-only file, which sends it on to the console with the code.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use maud::{DOCTYPE, html};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use super::admin_client::AdminClient;
use super::shell::{Shell, interruption};
use crate::admin::{AdminRequest, CODE_LIFETIME};
use crate::error::{Error, ErrorKind, Result};
use crate::gate::{ConsoleUrl, Gate, Options};
use crate::server::serve_console_now;
use crate::service::{Desktop, Services};
use crate::store::Access;

const POLL: Duration = Duration::from_millis(100);

pub async fn run(shell: &Shell) -> Result<()> {
    let client = AdminClient::open(shell, Access::Write)?;
    open_console_signed_in(shell, client.token().await?).await
}

/// Opens the console in the browser, signed in as the holder of `token`. Where no process serves the console, this one
/// does, and returns only at Ctrl-C. From this call on, Ctrl-C no longer kills the process.
pub async fn open_console_signed_in(shell: &Shell, token: &str) -> Result<()> {
    let client = AdminClient::open(shell, Access::Write)?.with_token(token);
    let stop = interruption()?;
    let running = match client.server_url() {
        Some(url) => Some(url),
        None => ConsoleUrl::in_home(&shell.home()?).current(),
    };
    if let Some(url) = running {
        return open(shell, &client, &url, &stop).await;
    }
    let gate = Gate::open(&shell.home()?, Options::default()).await?;
    let served = async {
        let url = serve_console_now(&gate, Arc::new(Services::start(&gate).await?), stop.clone())?;
        match open(shell, &client, &url, &stop).await {
            // The person can still open the address themselves, so the console stays up.
            Err(error) if error.kind == ErrorKind::Refused && !shell.json && !stop.is_cancelled() => {
                shell.print_error(&error)
            }
            opened => opened?,
        }
        shell.say("No other Pawl is running, so this command serves the console. Ctrl-C stops it.");
        stop.cancelled().await;
        Ok(())
    };
    served.await.and(gate.close().await)
}

async fn open(shell: &Shell, client: &AdminClient<'_>, url: &str, stop: &CancellationToken) -> Result<()> {
    let Some(desktop) = Desktop::of_terminal() else {
        let text = format!("There is no desktop to open a browser on. Open {url} and sign in with your token.");
        shell.report(json!({ "url": url, "signed_in": false }), text);
        return Ok(());
    };
    let code: String = client.run(AdminRequest::AddSignInCode).await?;
    shell.say(format!("Opening {url} in your browser."));
    let handed = stop.run_until_cancelled(hand_over(&desktop, client, url, &code)).await;
    let handed = handed.unwrap_or_else(|| Err(Error::new("interrupted")));
    if let Err(error) = handed {
        // If this fails too, the code still lapses.
        _ = client.run::<()>(AdminRequest::RemoveSignInCode { code }).await;
        return Err(error.help(format!("open {url} and sign in with your token")));
    }
    shell.report(json!({ "url": url, "signed_in": true }), "You are signed in there.");
    Ok(())
}

/// Starts the browser, and waits until it has used the code.
async fn hand_over(desktop: &Desktop, client: &AdminClient<'_>, url: &str, code: &str) -> Result<()> {
    let page = forwarding_page(&format!("{url}/sign-in#code={code}")).context("cannot write the sign-in page")?;
    let used = async {
        while client.run(AdminRequest::HasSignInCode { code: code.into() }).await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    };
    tokio::select! {
        Err(error) = desktop.open(page.path().as_os_str()) => Err(Error::new(format!("no browser opened: {error}"))),
        // Before the code lapses, since a code that has lapsed looks like one that was used.
        () = tokio::time::sleep(CODE_LIFETIME * 3 / 4) => Err(Error::new("the browser did not sign in in time")),
        used = used => used,
    }
}

/// An owner-only file, deleted on drop, that sends a browser to `link`.
fn forwarding_page(link: &str) -> std::io::Result<NamedTempFile> {
    // A browser that is a snap has a /tmp of its own, and can read the user's files unless they are hidden.
    let dir = std::env::home_dir().filter(|user| user.join("snap").is_dir()).unwrap_or_else(std::env::temp_dir);
    let mut file = tempfile::Builder::new().prefix("pawl-sign-in-").suffix(".html").tempfile_in(dir)?;
    let page = html! {
        (DOCTYPE)
        meta http-equiv="refresh" content={ "0; url=" (link) };
        title { "Pawl" }
        a href=(link) { "Open the console" }
    };
    file.write_all(page.into_string().as_bytes()).map(|()| file)
}
