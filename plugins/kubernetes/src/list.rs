//! Lists, filtered and paged by the API server.

use pawl_sdk::prelude::*;
use serde::de::DeserializeOwned;

use crate::api::{Chunk, Collection, NAMESPACE};
use crate::cronjob::{CRONJOBS, CronJob, Schedule};
use crate::workload::{Kind, Object, Summary};

const BAD_CURSOR: &str = "`after` must be the `next` of a recent page of the same list; start again without it";

/// The arguments that every list takes.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "")]
struct Filter {
    /// Only in this namespace, rather than in all.
    #[schemars(pattern(NAMESPACE))]
    namespace: Option<String>,
    /// Only those whose labels match, such as `app=web,tier!=cache`.
    #[schemars(length(max = 1024))]
    label_selector: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

impl Filter {
    fn after(&self) -> &str {
        self.paging.after.as_deref().unwrap_or_default()
    }

    fn fetch<T: DeserializeOwned>(&self, of: Collection, limit: usize, token: &str) -> Result<Page<T>> {
        let mut request = of.chunk(self.namespace.as_deref(), limit, token);
        if let Some(selector) = &self.label_selector {
            request = request.query("labelSelector", selector);
        }
        let response = request.send()?;
        let Chunk { metadata, items } = response.json().map_err(|error| match response.status() {
            400 | 410 if !token.is_empty() => Error::invalid(BAD_CURSOR),
            400 if self.label_selector.is_some() => Error::invalid(format!("`label_selector` is not valid: {error}")),
            _ => error,
        })?;
        Ok(Page { items, next: metadata.next() })
    }
}

/// Lists Deployments and then StatefulSets, with the replicas that each wants and has.
#[derive(Deserialize, JsonSchema)]
pub struct Workloads {
    /// Only this kind.
    kind: Option<Kind>,
    #[serde(flatten)]
    filter: Filter,
}

impl Workloads {
    /// Where the page starts. A cursor is a kind, a colon, and the API's token within that kind.
    fn start(&self) -> Result<(Vec<Kind>, &str)> {
        let kinds = Kind::among(self.kind);
        if self.filter.after().is_empty() {
            return Ok((kinds.collect(), ""));
        }
        let (first, token) = self.filter.after().split_once(':').unwrap_or_default();
        let kinds: Vec<_> = kinds.skip_while(|kind| kind.name() != first).collect();
        if kinds.is_empty() { Err(Error::invalid(BAD_CURSOR)) } else { Ok((kinds, token)) }
    }
}

impl ReadTool for Workloads {
    const NAME: &str = "workloads";
    type Output = Page<Summary>;

    fn query(self) -> Result<Page<Summary>> {
        let (kinds, mut token) = self.start()?;
        let mut items = Vec::new();
        for kind in kinds {
            let until = |items, token: &str| Ok(Page { items, next: Some(format!("{}:{token}", kind.name())) });
            // To the API, a limit of zero means no limit.
            let room = self.filter.paging.limit.saturating_sub(items.len());
            if room == 0 {
                return until(items, "");
            }
            let page = self.filter.fetch::<Object>(kind.collection(), room, std::mem::take(&mut token))?;
            items.extend(page.items.into_iter().map(|object| object.of(kind).summary()));
            if let Some(token) = page.next {
                return until(items, &token);
            }
        }
        Ok(Page { items, next: None })
    }
}

/// Lists CronJobs, with their schedules, time zones and last runs.
#[derive(Deserialize, JsonSchema)]
pub struct Schedules {
    #[serde(flatten)]
    filter: Filter,
}

impl ReadTool for Schedules {
    const NAME: &str = "schedules";
    type Output = Page<Schedule>;

    fn query(self) -> Result<Page<Schedule>> {
        let Page { items, next } = self.filter.fetch(CRONJOBS, self.filter.paging.limit, self.filter.after())?;
        Ok(Page { items: items.into_iter().map(CronJob::into_schedule).collect(), next })
    }
}
