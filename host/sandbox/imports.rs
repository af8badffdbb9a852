//! What a guest may ask of the host.

use std::time::Duration;

use tokio::time::Instant;
use wasmtime::component::Resource;

use super::guest::Guest;
use crate::backend::{Bounds, Content, Secrets, Unredacted};
use crate::error::Fault;
use crate::sandbox::contract::{self as wit, Approved, effects, files, net, runtime, types};

/// The outer error traps the guest. The inner one is returned to it.
type Imported<T> = wasmtime::Result<Result<T, wit::Error>>;

impl Guest {
    /// The limits on a read. It times out before the call does, so that a slow backend is reported as the cause.
    fn read_bounds(&self) -> Bounds<'_> {
        let time_limit = self.time_left().mul_f32(0.9).min(self.limits.time.0.mul_f32(0.75));
        Bounds { time_limit, memory: &self.allowance }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Hands over the result of a read, noting a read-back if it `is_answer`.
    fn deliver<T>(&mut self, result: Result<T, Fault>, is_answer: impl FnOnce(&T) -> bool) -> Imported<T> {
        match (&result, &mut self.execution) {
            (Err(busy @ Fault::Busy(_)), _) => return Err(busy.clone().into()),
            (Ok(reply), Some(execution)) => execution.ledger.read_back |= is_answer(reply),
            _ => {}
        }
        Ok(result.map_err(Into::into))
    }

    /// Like `deliver`, for a reply that may hold secrets. While an effect is unsent a guard may depend on the reply, so
    /// secret arguments stay in it, and are redacted from what the plugin emits.
    fn deliver_redacted<T: Content + Into<U>, U>(&mut self, result: Result<Unredacted<T>, Fault>) -> Imported<U> {
        if let Ok(reply) = &result {
            // A trap, so that the plugin cannot carry on without the reply.
            reply.check_credentials()?;
        }
        let all_sent = self.execution.as_ref().is_some_and(|it| it.ledger.sent.len() == it.ledger.planned);
        let shown = result.map(|reply| {
            if all_sent {
                return reply.redact(&self.secrets);
            }
            let reply = reply.redact(&Secrets::default());
            self.exposure.note(&reply, &self.secrets);
            reply
        });
        Ok(self.deliver(shown, T::is_answer)?.map(Into::into))
    }
}

impl types::Host for Guest {}

impl net::Host for Guest {
    async fn http(&mut self, request: wit::HttpRequest) -> Imported<wit::HttpResponse> {
        let (target, bounds) = (&self.target, self.read_bounds());
        let response = async { target.remote()?.read_http(&request.try_into()?, bounds).await }.await;
        self.deliver_redacted(response)
    }

    async fn rpc(&mut self, request: wit::RpcRequest) -> Imported<wit::RpcResponse> {
        let (target, bounds) = (&self.target, self.read_bounds());
        let secrets = &self.secrets;
        let response = async { target.read_rpc(&request.try_into()?, secrets, bounds).await }.await;
        let response = response.map(|(response, evidence)| {
            self.evidence = self.evidence.max(evidence);
            response
        });
        self.deliver_redacted(response)
    }

    async fn path(&mut self) -> Imported<net::Endpoints> {
        let target = &self.target;
        Ok(async { target.remote()?.endpoints().await }.await.map(Into::into).map_err(Into::into))
    }
}

impl files::Host for Guest {
    async fn dirs(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.target.dirs.names())
    }

    async fn entries(&mut self, directory: wit::FilePath) -> Imported<Vec<files::Entry>> {
        let entries = self.target.dirs.entries(&directory.into(), self.limits.reply, self.allowance.clone()).await;
        self.deliver(entries.map(|entries| entries.into_iter().map(Into::into).collect()), |_| true)
    }

    async fn stat(&mut self, file: wit::FilePath) -> Imported<Option<files::Metadata>> {
        let metadata = self.target.dirs.stat(&file.into());
        self.deliver(metadata.map(|found| found.map(Into::into)), |_| true)
    }

    async fn read(&mut self, file: wit::FilePath) -> Imported<Vec<u8>> {
        let contents = self.target.dirs.read(&file.into(), self.limits.reply, self.allowance.clone()).await;
        self.deliver_redacted(contents.map(Unredacted::local))
    }
}

impl runtime::Host for Guest {
    async fn log(&mut self, level: runtime::Level, message: String) -> wasmtime::Result<()> {
        self.log.line(&self.target.instance, level, &message);
        Ok(())
    }

    async fn sleep(&mut self, milliseconds: u32) -> wasmtime::Result<()> {
        tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
        Ok(())
    }
}

impl effects::Host for Guest {}

impl effects::HostApproved for Guest {
    async fn fire(&mut self, effect: Resource<Approved>) -> Imported<wit::Reply> {
        let Approved(position) = self.handles.delete(effect)?;
        // The other half of the time is for finding out what happened if no reply comes. An execution's
        // allowance refuses nothing, so no reply to an effect is dropped for want of memory.
        let bounds = Bounds { time_limit: self.time_left() / 2, memory: &self.allowance };
        let Some(execution) = &mut self.execution else { wasmtime::bail!("fired an effect outside `execute`") };
        Ok(execution.fire(position, &self.target, &self.secrets, bounds).await.map(Into::into).map_err(Into::into))
    }

    async fn drop(&mut self, effect: Resource<Approved>) -> wasmtime::Result<()> {
        Ok(self.handles.delete(effect).map(|_| ())?)
    }
}
