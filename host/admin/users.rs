//! Users and their tokens.

use super::Admin;
use super::mode::stop_plans_if_read_only;
use crate::error::{Error, Result};
use crate::policy::{Policy, Principal, Role, check_user_name, is_reserved};
use crate::store::{Record, View};

impl Admin {
    /// The user who holds `token`.
    pub async fn authenticate(&self, token: &str) -> Result<Principal> {
        let token = token.to_owned();
        self.store.read(move |view| view.user_holding(&token)).await?.ok_or_else(Error::unauthenticated)
    }

    /// Every user, by name.
    pub async fn users(&self, by: &Principal) -> Result<Vec<Principal>> {
        by.must_be(Role::Admin)?;
        self.store.read(|view| view.users()).await
    }

    /// Adds a user, and returns their token. Only its hash is stored, so it cannot be shown again.
    pub async fn add_user(&self, by: &Principal, name: &str, role: Role) -> Result<String> {
        self.add_owned_user(by, name, role, None).await
    }

    /// Like `add_user`, with the person who is responsible for an agent.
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
        self.write_as(by, Role::Admin, move |tx, by| {
            // With a mistyped owner, `independent = true` would not stop the real owner from approving.
            if let Some(owner) = &owner
                && !tx.has_oidc()?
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
        let removed = self.write_as(by, Role::Admin, move |tx, by| {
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

    /// Makes a new admin for someone who has the home but no token. Read-only mode is turned on, so that others notice.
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

    /// Whether a name belongs to a user, or is reserved for Pawl itself.
    pub(crate) async fn is_taken(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.store.read(move |view| Ok(is_reserved(&name) || view.has_name(&name)?)).await
    }
}

/// The agent of this name.
pub(super) fn caller_named(view: &View, policy: &Policy, name: &str) -> Result<Principal> {
    match view.user_named(name)? {
        Some(user) if user.role == Role::Agent => Ok(user),
        None if name == Principal::local().name => Ok(Principal::local()),
        None if policy.has_oidc => Ok(Principal::from_oidc("", name, name, Role::Agent)),
        _ => {
            Err(Error::new(format!("there is no caller `{name}`"))
                .help("name `local`, or an agent in `pawl user list`"))
        }
    }
}
