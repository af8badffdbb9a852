//! Who someone is, and what their role lets them do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::plan::Approver;

/// The caller on stdio and in `pawl call`.
const LOCAL: &str = "local";
/// The actor of audit records that no person caused, such as an expiry.
pub const HOST: &str = "pawl";

const OIDC: &str = "oidc:";
/// Put before a person's id, it gives the id of the agent that holds their JWT for `/mcp`.
const AGENT_OF: &str = "agent-of:";

/// What a user may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Calls tools.
    Agent,
    /// Approves and denies plans.
    Approver,
    /// Decides too, and manages users, grants and the read-only switch.
    Admin,
}

impl Role {
    /// Deciding does not include calling: a token that decides must never be handed to an agent.
    pub(crate) fn includes(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Admin, Self::Approver)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Someone whose token has been checked. Whenever they act, the gate checks that they are still active.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Principal {
    /// Never reused, so a name that is removed and added again inherits no votes.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) role: Role,
    /// For an agent, the person who is responsible for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
    /// On stdio, the client that the call comes through, which is empty if it was not named.
    #[serde(skip)]
    pub(crate) client: Option<String>,
}

impl Principal {
    /// The agent `local`, which needs no token: whoever can open the home is already trusted with it.
    pub fn local() -> Self {
        Self { id: LOCAL.into(), name: LOCAL.into(), role: Role::Agent, owner: None, client: None }
    }

    /// `local`, calling through an MCP client.
    pub(crate) fn on_stdio(client: Option<&str>) -> Self {
        Self { client: Some(client.unwrap_or_default().into()), ..Self::local() }
    }

    /// Whether a server that is only for these clients is for this caller. `claude:/srv/shop` is a client of its own,
    /// and also counts as `claude`. Pawl's own commands, such as `pawl call`, go through no client and reach them all.
    pub(crate) fn is_among(&self, clients: &[String]) -> bool {
        let is_listed = |client: &str| clients.iter().any(|it| it == client || client.split(':').next() == Some(it));
        self.is_local() && self.client.as_deref().is_none_or(|client| !client.is_empty() && is_listed(client))
    }

    /// Someone who was authenticated by the identity provider, and is not listed in the store.
    pub(crate) fn from_oidc(issuer: &str, subject: &str, name: &str, role: Role) -> Self {
        Self { id: format!("{OIDC}{issuer} {subject}"), name: name.into(), role, owner: None, client: None }
    }

    /// The agent that acts for this person. It has their name, but an id of its own and none of their rights.
    pub(crate) fn into_agent(self) -> Self {
        Self {
            id: format!("{AGENT_OF}{}", self.id),
            owner: Some(self.name.clone()),
            name: self.name,
            role: Role::Agent,
            client: None,
        }
    }

    /// The agent from the identity provider that has this id and name.
    pub(crate) fn oidc_agent(id: &str, name: &str) -> Self {
        let owner = id.starts_with(AGENT_OF).then(|| name.into());
        Self { id: id.into(), name: name.into(), role: Role::Agent, owner, client: None }
    }

    /// The id of the person that this agent was made from by [`into_agent`](Self::into_agent).
    pub(crate) fn acts_for(&self) -> Option<&str> {
        self.id.strip_prefix(AGENT_OF)
    }

    /// Their OIDC issuer, if they come from one.
    pub(crate) fn issuer(&self) -> Option<&str> {
        issuer_of(&self.id)
    }

    /// This person as a plan records them. The caller has checked that their role may approve.
    pub(crate) fn as_approver(&self) -> Approver {
        Approver { id: self.id.clone(), name: self.name.clone() }
    }

    /// Whether they are a user in the store, which then decides if they are still active.
    pub(crate) fn is_listed(&self) -> bool {
        !self.is_local() && self.issuer().is_none()
    }

    /// The name that rules and the audit log use.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_local(&self) -> bool {
        is_local(&self.id)
    }

    pub(crate) fn must_be(&self, role: Role) -> Result<()> {
        if self.role.includes(role) {
            return Ok(());
        }
        Err(Error::new(format!("`{}` is an {}, and this takes an {role}", self.name, self.role))
            .of(ErrorKind::Forbidden)
            .help(format!("use an {role}'s token")))
    }
}

/// The OIDC issuer of the principal with this id, if it has one.
pub fn issuer_of(id: &str) -> Option<&str> {
    Some(id.strip_prefix(AGENT_OF).unwrap_or(id).strip_prefix(OIDC)?.split_once(' ')?.0)
}

pub fn is_local(id: &str) -> bool {
    id == LOCAL
}

/// Checks the name of a new user.
pub fn check_user_name(name: &str) -> Result<()> {
    if is_reserved(name) {
        return Err(Error::new(format!("the name `{name}` is reserved")).help("choose another name"));
    }
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@+".contains(&byte));
    if !plain || !(1..=64).contains(&name.len()) {
        return Err(Error::new(format!("`{name}` cannot be a user's name"))
            .help("use 1 to 64 letters, digits and the signs . _ - @ +"));
    }
    Ok(())
}

pub fn is_reserved(name: &str) -> bool {
    [LOCAL, HOST].iter().any(|reserved| name.eq_ignore_ascii_case(reserved))
}
