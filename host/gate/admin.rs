//! Users and the read-only switch.

use std::path::Path;
use std::sync::Arc;

use crate::clock::Clock;
use crate::config::StoreConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Plan;
use crate::policy::{HOST, Principal, Role, check_user_name, is_reserved};
use crate::store::{Access, Location, READ_ONLY_TURNED_ON, Record, Store, Tx};

/// What people do to a home. It needs no plugin and no policy, so a broken one cannot keep read-only mode off.
#[derive(Clone)]
pub struct Admin {
    pub(super) store: Arc<Store>,
}

impl Admin {
    /// Opens the store of the home that `pawl init` made.
    pub fn open(home: &Path) -> Result<Self> {
        Self::open_for(Access::Write, home, &StoreConfig::load(home)?, Clock::default())
    }

    pub(crate) fn open_for(access: Access, home: &Path, config: &StoreConfig, clock: Clock) -> Result<Self> {
        Ok(Self { store: Arc::new(Store::open(home, Location::of(home, config, clock)?, access)?) })
    }

    /// Whether this is a copy, made to look at a store of an earlier format without upgrading it.
    pub(crate) fn is_outdated(&self) -> bool {
        self.store.is_outdated()
    }

    /// The user who holds `token`.
    pub async fn authenticate(&self, token: &str) -> Result<Principal> {
        let token = token.to_owned();
        self.store.read(move |view| view.user_holding(&token)).await?.ok_or_else(unauthenticated)
    }

    /// Makes a change as someone who, within its transaction, still has `role`.
    pub(super) async fn act<T: Send + 'static>(
        &self,
        by: &Principal,
        role: Role,
        change: impl FnOnce(&Tx, &Principal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        by.must_be(role)?;
        let by = by.clone();
        self.store
            .write_first(move |tx| if tx.in_standing(&by)? { change(tx, &by) } else { Err(unauthenticated()) })
            .await
    }

    /// A plan as it stands now. If it has lapsed, that is recorded first, unless the store is only being read.
    pub(super) async fn plan(&self, id: &str) -> Result<Option<Plan>> {
        let id = id.to_owned();
        if self.store.access() == Access::Read {
            return self.store.read(move |view| view.current_plan(&id)).await;
        }
        match self.store.read(move |view| Ok((view.stored_plan(&id)?, view.now))).await? {
            (Some(plan), now) if plan.stage.at(now) != plan.stage => {
                self.store.write(move |tx| tx.plan(&plan.id)).await.map(Some)
            }
            (plan, _) => Ok(plan),
        }
    }

    /// Whether the store says that writes are off.
    pub async fn is_read_only(&self) -> Result<bool> {
        self.store.read(|view| view.read_only()).await
    }

    /// Turns read-only mode on, which anyone may do. Running plans stop before their next effect. Returns how many
    /// other open plans that withdrew.
    pub async fn stop_writes(&self, by: &Principal) -> Result<usize> {
        let (by, same) = (by.name.clone(), by.name.clone());
        // The mode goes first and alone, so that it is in force however many plans are open and however full the disk.
        self.store.write_first(move |tx| tx.set_read_only(true, &by)).await?;
        let withdrawn = self.store.write_first(move |tx| stop_plans_if_read_only(tx, &same)).await;
        Ok(withdrawn.unwrap_or_else(|error| {
            tracing::warn!("no open plan can run, but they are withdrawn only when the store takes it: {error}");
            0
        }))
    }

    /// Turns read-only mode off.
    pub async fn allow_writes(&self, by: &Principal) -> Result<()> {
        let allow = |tx: &Tx, by: &Principal| {
            stop_plans_if_read_only(tx, HOST)?;
            tx.set_read_only(false, &by.name)
        };
        self.act(by, Role::Admin, allow).await
    }

    /// Every user, by name.
    pub async fn users(&self, by: &Principal) -> Result<Vec<Principal>> {
        by.must_be(Role::Admin)?;
        self.store.read(|view| view.users()).await
    }

    /// Adds a user, and returns their token. It cannot be had again.
    pub async fn add_user(&self, by: &Principal, name: &str, role: Role) -> Result<String> {
        self.add_owned_user(by, name, role, None).await
    }

    /// The same, naming the person who answers for an agent.
    pub(crate) async fn add_owned_user(
        &self,
        by: &Principal,
        name: &str,
        role: Role,
        owner: Option<String>,
    ) -> Result<String> {
        check_user_name(name)?;
        if owner.as_ref().is_some_and(|owner| role != Role::Agent || owner.is_empty() || owner.len() > 256) {
            return Err(Error::new("an owner is a person's name, and only an agent has one").help("leave --owner out"));
        }
        let name = name.to_owned();
        self.act(by, Role::Admin, move |tx, by| {
            // A mistyped owner would be barred from nothing.
            if let Some(owner) = &owner
                && !tx.has_outsiders()?
                && !tx.approvers()?.iter().any(|user| user.name.eq_ignore_ascii_case(owner))
            {
                return Err(Error::new(format!("there is no approver or admin `{owner}`"))
                    .help("add them first, or leave --owner out"));
            }
            tx.add_user(&name, role, owner.as_deref(), &by.name)
        })
        .await
    }

    /// Removes a user. Their open plans are withdrawn, and their approvals stop counting.
    pub async fn remove_user(&self, by: &Principal, name: &str) -> Result<()> {
        let name = name.to_owned();
        let removed = self.act(by, Role::Admin, move |tx, by| {
            let absent = || Error::new(format!("there is no user `{name}`")).help("`pawl user list` names them");
            let user = tx.user_named(&name)?.ok_or_else(absent)?;
            tx.remove_user(&user, &by.name)?;
            if !tx.approvers()?.iter().any(|user| user.role == Role::Admin) {
                return Err(Error::new(format!("`{name}` is the last admin")).help("add another admin first"));
            }
            for grant in tx.grants()?.iter().filter(|grant| grant.caller == name || grant.by == user) {
                tx.end_grant(grant, &by.name, &format!("`{name}` was removed"))?;
            }
            tx.stop_plans(Some(&name), &by.name, "its caller was removed").map(drop)
        });
        removed.await
    }

    /// Makes a new admin for someone who has the home but no token. Writes stop, so that it cannot pass unnoticed.
    pub(crate) async fn recover(&self, name: &str) -> Result<String> {
        check_user_name(name)?;
        let (name, by) = (name.to_owned(), Principal::local().name);
        let recovered = self.store.write_first(move |tx| {
            tx.record(&Record::new("recovery", &by, serde_json::json!({ "user": name })))?;
            tx.set_read_only(true, &by)?;
            stop_plans_if_read_only(tx, &by)?;
            tx.add_user(&name, Role::Admin, None, &by)
        });
        recovered.await
    }

    /// Whether the store can be read, and is not refusing writes.
    pub(crate) async fn is_store_sound(&self) -> bool {
        self.store.check_files().is_ok()
            && self.is_read_only().await.is_ok()
            && (!self.store.is_failing() || self.store.write(|tx| tx.touch()).await.is_ok())
    }

    /// Whether a name is a user's, or is kept for Pawl itself.
    pub(crate) async fn is_taken(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.store.read(move |view| Ok(is_reserved(&name) || view.has_name(&name)?)).await
    }
}

pub fn unauthenticated() -> Error {
    Error::new("the token is not that of any user, or has ended")
        .of(ErrorKind::Unauthenticated)
        .help("ask an admin for a token")
}

fn stop_plans_if_read_only(tx: &Tx, actor: &str) -> Result<usize> {
    if tx.read_only()? { tx.stop_plans(None, actor, READ_ONLY_TURNED_ON) } else { Ok(0) }
}
