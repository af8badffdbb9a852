//! What every kind of object shares: names, paths, metadata and lists.

use pawl_sdk::prelude::*;
use serde::de::DeserializeOwned;

/// The pattern of a namespace's name. Like `NAME`, it allows no slash, so a name is always one path segment.
pub const NAMESPACE: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const NAME: &str = "^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$";

/// How many objects to fetch at once when all are needed.
const CHUNK: usize = 500;

/// The arguments that name an object.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Named {
    /// Its namespace.
    #[serde(default = "default_namespace")]
    #[schemars(pattern(NAMESPACE))]
    pub namespace: String,
    /// Its name.
    #[schemars(pattern(NAME))]
    pub name: String,
}

fn default_namespace() -> String {
    "default".into()
}

impl Named {
    /// How plans, rules and grants name the object.
    pub fn resource(&self, of: Collection) -> String {
        format!("{}/{}/{}", self.namespace, of.plural, self.name)
    }

    pub fn path(&self, of: Collection) -> String {
        format!("{}/{}", of.path(Some(&self.namespace)), self.name)
    }

    pub fn get<T: DeserializeOwned>(&self, of: Collection) -> Result<Option<T>> {
        http::get(self.path(of)).send()?.optional()
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where the API keeps one kind of object.
#[derive(Clone, Copy)]
pub struct Collection {
    pub group: &'static str,
    pub plural: &'static str,
}

impl Collection {
    /// The path of the list in one namespace, or in all.
    pub fn path(self, namespace: Option<&str>) -> String {
        let Self { group, plural } = self;
        match namespace {
            Some(namespace) => format!("/apis/{group}/namespaces/{namespace}/{plural}"),
            None => format!("/apis/{group}/{plural}"),
        }
    }

    /// Asks for one chunk of the list, from an earlier chunk's token or, if that is empty, from the start.
    pub fn chunk(self, namespace: Option<&str>, limit: usize, token: &str) -> http::Request {
        let request = http::get(self.path(namespace)).query("limit", limit);
        if token.is_empty() { request } else { request.query("continue", token) }
    }

    /// The objects in a namespace that are `wanted`, for conditions that the API cannot filter by.
    pub fn search<T: DeserializeOwned>(self, namespace: &str, wanted: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        let (mut found, mut token) = (Vec::new(), String::new());
        loop {
            let chunk: Chunk<T> = self.chunk(Some(namespace), CHUNK, &token).send()?.json()?;
            found.extend(chunk.items.into_iter().filter(&wanted));
            match chunk.metadata.next() {
                Some(next) => token = next,
                None => return Ok(found),
            }
        }
    }
}

/// One page of a list, as the API returns it.
#[derive(Deserialize)]
pub struct Chunk<T> {
    pub metadata: ChunkMetadata,
    pub items: Vec<T>,
}

#[derive(Deserialize)]
pub struct ChunkMetadata {
    r#continue: Option<String>,
}

impl ChunkMetadata {
    /// The token of the next chunk, if there is one.
    pub fn next(self) -> Option<String> {
        self.r#continue.filter(|token| !token.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Counts changes to the spec. Unlike `resourceVersion`, it ignores the status.
    #[serde(default)]
    pub generation: u64,
    #[serde(default)]
    owner_references: Vec<Reference>,
}

/// A reference from one object to another in the same namespace.
#[derive(Deserialize)]
pub struct Reference {
    pub kind: String,
    pub name: String,
}

impl Metadata {
    pub fn named(&self) -> Named {
        Named { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// A change to this object's spec. Showing the generation makes any other edit of the spec, even one
    /// that was reverted, invalidate the plan or its undo.
    pub fn change(&self, action: &str, of: Collection, mut before: Value, mut after: Value) -> Change {
        before["generation"] = self.generation.into();
        after["generation"] = self.generation.saturating_add(1).into();
        Change::new(action, self.named().resource(of), &self.uid).before(before).after(after)
    }

    /// A note for each owner, such as an operator, that may revert the change.
    pub fn owner_notes(&self) -> impl Iterator<Item = String> {
        let note = |Reference { kind, name }: &_| format!("It belongs to {kind} {name}, which may revert this change.");
        self.owner_references.iter().map(note)
    }
}
