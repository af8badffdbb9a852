//! The exports of a running plugin. The generated bindings check the types of all five for each instance, which costs
//! a twentieth of a small call, so these check only the one that is called.

use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower, Resource};
use wasmtime::{Result, Store};

use super::contract::{Approved, Call, Change, Error, Manifest, Outcome, Plan, Verdict};
use super::guest::Guest;

pub struct Exports(pub Instance);

impl Exports {
    pub async fn describe(&self, store: &mut Store<Guest>) -> Result<Manifest> {
        self.call(store, "describe", ()).await
    }

    pub async fn query(&self, store: &mut Store<Guest>, call: &Call) -> Result<Result<String, Error>> {
        self.call(store, "query", (call,)).await
    }

    pub async fn preflight(&self, store: &mut Store<Guest>, call: &Call) -> Result<Result<Verdict, Error>> {
        self.call(store, "preflight", (call,)).await
    }

    pub async fn dry_run(&self, store: &mut Store<Guest>, call: &Call) -> Result<Result<Plan, Error>> {
        self.call(store, "dry-run", (call,)).await
    }

    pub async fn execute(
        &self,
        store: &mut Store<Guest>,
        call: &Call,
        changes: &[Change],
        effects: &[Resource<Approved>],
    ) -> Result<Result<Outcome, Error>> {
        self.call(store, "execute", (call, changes, effects)).await
    }

    async fn call<P, R>(&self, store: &mut Store<Guest>, name: &str, parameters: P) -> Result<R>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let export = self.0.get_typed_func::<P, (R,)>(&mut *store, name)?;
        Ok(export.call_async(store, parameters).await?.0)
    }
}
