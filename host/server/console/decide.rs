//! The forms that decide plans and flip the mode.

use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::session::Submission;
use crate::error::Error;
use crate::gate::{Decision, Verdict};

#[derive(Deserialize)]
pub struct Decide {
    verdict: Option<Verdict>,
    /// Each is a plan's id, a colon, and the digest that was shown with it.
    #[serde(default)]
    plan: Vec<String>,
}

#[derive(Deserialize)]
pub struct Switch {
    read_only: Option<String>,
}

pub async fn decide(Submission(viewer, fields, Decide { verdict, plan }): Submission<Decide>) -> Response {
    let (reason, plans) = (fields.reason.as_deref(), plan.iter().map(|shown| shown.split_once(':')));
    let Some((verdict, plans)) = verdict.zip(plans.collect::<Option<Vec<_>>>().filter(|plans| !plans.is_empty()))
    else {
        return viewer
            .failure(&[Error::new("no plan was selected").help("tick one or more, then approve or deny")], reason);
    };
    let mut errors = Vec::new();
    for (plan, digest) in &plans {
        let decision =
            Decision { plan: (*plan).into(), digest: Some((*digest).into()), verdict, reason: reason.map(Into::into) };
        errors.extend(viewer.admin.decide(&viewer.who, decision).await.err());
    }
    if errors.is_empty() {
        return Redirect::to(fields.next_path()).into_response();
    } else if errors.len() < plans.len() {
        errors.push(Error::new(format!(
            "the other {} of the {} went through",
            plans.len() - errors.len(),
            plans.len()
        )));
    }
    viewer.failure(&errors, reason)
}

pub async fn switch_mode(Submission(viewer, fields, Switch { read_only }): Submission<Switch>) -> Response {
    let switched = match read_only.as_deref() {
        Some("off") => viewer.admin.allow_writes(&viewer.who).await,
        _ => viewer.admin.stop_writes(&viewer.who).await.map(drop),
    };
    viewer.finish(switched.map(|()| Redirect::to(fields.next_path())))
}
