//! Lists that stay small enough for a model's context.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The arguments that pick a page. Add them to a list tool with `#[serde(flatten)]`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Paging {
    /// The most items to return.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 200))]
    pub limit: usize,
    /// The `next` of the previous page.
    pub after: Option<String>,
}

fn default_limit() -> usize {
    50
}

/// One page of a list.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct Page<T> {
    /// This page's items.
    pub items: Vec<T>,
    /// Present if there are more: pass it as `after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Paging {
    /// How many items came before this page, for a backend that pages by offset.
    pub fn offset(&self) -> Result<usize> {
        let after = self.after.as_deref().filter(|after| !after.is_empty()).unwrap_or("0");
        let offset = after.parse::<u32>().map_err(|_| Error::invalid("`after` must be the `next` of an earlier page"));
        Ok(offset? as usize)
    }

    /// Takes this page from a whole list.
    pub fn cut<T>(&self, list: impl IntoIterator<Item = T>) -> Result<Page<T>> {
        self.page(list.into_iter().skip(self.offset()?))
    }

    /// Takes this page from a list that starts at [`offset`](Self::offset). Fetch `limit + 1` items, so that it
    /// can tell whether there are more.
    pub fn page<T>(&self, rest: impl IntoIterator<Item = T>) -> Result<Page<T>> {
        let (offset, mut rest) = (self.offset()?, rest.into_iter());
        let items = rest.by_ref().take(self.limit).collect();
        Ok(Page { items, next: rest.next().map(|_| (offset + self.limit).to_string()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_cover_a_list_once_and_the_last_has_no_next() {
        let first = Paging { limit: 2, after: None }.cut(1..=4).unwrap();
        let last = Paging { limit: 2, after: first.next }.cut(1..=4).unwrap();
        assert_eq!((first.items, last.items, last.next), (vec![1, 2], vec![3, 4], None));
        assert!(matches!(Paging { limit: 2, after: Some("x".into()) }.cut(1..=4), Err(Error::Invalid(_))));
    }
}
