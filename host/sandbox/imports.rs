//! What a guest may ask of the host.

use std::time::Duration;

use tokio::time::Instant;
use wasmtime::component::Resource;

use super::guest::Guest;
use crate::contract::{self as wit, Approved, effects, files, net, runtime, types};
use crate::error::Fault;

/// The outer error traps the guest. The inner one is its to handle.
type Imported<T> = wasmtime::Result<Result<T, wit::Error>>;

impl Guest {
    /// How long a read may take. It ends before the call does, so that a slow backend is named as the cause.
    fn patience(&self) -> Duration {
        self.time_left().mul_f32(0.9).min(self.limits.time.0.mul_f32(0.75))
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Hands over the result of a read, noting that the guest has looked at its target.
    fn looked<T>(&mut self, result: Result<T, Fault>) -> Imported<T> {
        if let (Some(execution), Ok(_)) = (&mut self.execution, &result) {
            execution.ledger.read_back = true;
        }
        Ok(result.map_err(Into::into))
    }
}

impl types::Host for Guest {}

impl net::Host for Guest {
    async fn http(&mut self, request: wit::HttpRequest) -> Imported<wit::HttpResponse> {
        let (target, secrets, patience) = (&self.target, &self.secrets, self.patience());
        let response = async { target.remote()?.read_http(&request.try_into()?, secrets, patience).await }.await;
        self.looked(response)
    }

    async fn rpc(&mut self, request: wit::RpcRequest) -> Imported<wit::RpcResponse> {
        let (target, secrets, patience) = (&self.target, &self.secrets, self.patience());
        let response = async { target.remote()?.read_rpc(&request.try_into()?, secrets, patience).await }.await;
        self.looked(response)
    }

    async fn path(&mut self) -> Imported<net::Endpoints> {
        let target = &self.target;
        Ok(async { target.remote()?.endpoints().await }.await.map_err(Into::into))
    }
}

impl files::Host for Guest {
    async fn dirs(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.target.dirs.names())
    }

    async fn entries(&mut self, directory: wit::FilePath) -> Imported<Vec<files::Entry>> {
        let entries = self.target.dirs.entries(&directory.into(), self.limits.reply).await;
        self.looked(entries)
    }

    async fn stat(&mut self, file: wit::FilePath) -> Imported<Option<files::Metadata>> {
        let metadata = self.target.dirs.stat(&file.into());
        self.looked(metadata)
    }

    async fn read(&mut self, file: wit::FilePath) -> Imported<Vec<u8>> {
        let contents = self.target.dirs.read(&file.into(), self.limits.reply).await;
        self.looked(contents.map(|contents| self.secrets.redactor().bytes(contents)))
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
        // The other half is for finding out what happened if no reply comes.
        let patience = self.time_left() / 2;
        let Some(execution) = &mut self.execution else { wasmtime::bail!("fired an effect outside `execute`") };
        Ok(execution.fire(position, &self.target, &self.secrets, patience).await.map_err(Into::into))
    }

    async fn drop(&mut self, effect: Resource<Approved>) -> wasmtime::Result<()> {
        Ok(self.handles.delete(effect).map(|_| ())?)
    }
}
