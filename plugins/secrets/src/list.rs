//! Listing secrets, a page at a time.

use pawl_sdk::prelude::*;

use crate::scope::Scope;

/// Lists the names of secrets, never their values, sorted by scope and name.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only this scope. Leave it out for all of them.
    scope: Option<String>,
    /// Only names that start with this.
    prefix: Option<String>,
    /// The most secrets to return.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 10_000))]
    limit: usize,
    /// The `next` of the previous page.
    after: Option<String>,
}

fn default_limit() -> usize {
    500
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    secrets: Vec<Listed>,
    /// How many secrets match, on all pages.
    total: usize,
    /// Present if there are more: pass it as `after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    /// Present if some names are not regular files, and so are not secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    left_out: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    scope: String,
    name: String,
}

impl ReadTool for List {
    const NAME: &str = "list";
    type Output = Page;

    fn query(self) -> Result<Page> {
        let scopes = match &self.scope {
            Some(name) => vec![Scope::named(name)?],
            None => Scope::all(),
        };
        // The cursor is the last name returned, not an index, so a removal between pages skips nothing.
        let after = match self.after.as_deref().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => cursor
                .rsplit_once('/')
                .ok_or_else(|| Error::invalid("`after` must be the `next` of an earlier page"))?,
            None => ("", ""),
        };
        let prefix = self.prefix.as_deref().unwrap_or_default();

        let (mut matches, mut others) = (Vec::new(), Vec::new());
        for scope in &scopes {
            let names = scope.secrets()?.iter().filter(|name| name.starts_with(prefix));
            matches.extend(names.map(|name| (scope.name(), name.as_str())));
            let names = scope.listing()?.others.iter().filter(|name| name.starts_with(prefix));
            others.extend(names.map(|name| format!("{}/{name}", scope.name())));
        }
        let mut rest = matches.iter().skip_while(|secret| **secret <= after);
        let page = rest.by_ref().take(self.limit);
        let secrets: Vec<_> = page.map(|&(scope, name)| Listed { scope: scope.into(), name: name.into() }).collect();
        let next = rest.next().and(secrets.last()).map(|last| format!("{}/{}", last.scope, last.name));
        let left_out = (!others.is_empty()).then(|| {
            let (number, names) = (words::count(others.len(), "name"), words::few(&others, 5).join(", "));
            format!("{number}, since a symbolic link or a directory is not a secret: {names}")
        });
        Ok(Page { secrets, total: matches.len(), next, left_out })
    }
}
