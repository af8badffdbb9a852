//! The forms that decide plans and flip the mode.

use axum::response::{IntoResponse, Redirect, Response};

use super::session::Submission;
use crate::error::Error;
use crate::gate::{Decision, Verdict};

pub async fn decide(Submission(viewer, fields): Submission) -> Response {
    let (reason, plans) = (fields.get("reason"), fields.all("plan").map(|shown| shown.split_once(':')));
    let verdict = match fields.get("verdict") {
        Some("approve") => Some(Verdict::Approve),
        Some("deny") => Some(Verdict::Deny),
        _ => None,
    };
    let Some((verdict, plans)) = verdict.zip(plans.collect::<Option<Vec<_>>>().filter(|plans| !plans.is_empty()))
    else {
        return viewer
            .failure(&[Error::new("no plan was selected").help("tick one or more, then approve or deny")], reason);
    };
    let mut errors = Vec::new();
    for (plan, digest) in &plans {
        let decision =
            Decision { plan: (*plan).into(), digest: Some((*digest).into()), verdict, reason: reason.map(Into::into) };
        errors.extend(viewer.gate().admin().decide(&viewer.who, decision).await.err());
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

pub async fn switch_mode(Submission(viewer, fields): Submission) -> Response {
    let gate = viewer.gate();
    let switched = match fields.get("read_only") {
        Some("off") => gate.allow_writes(&viewer.who).await,
        _ => gate.admin().stop_writes(&viewer.who).await.map(drop),
    };
    viewer.finish(switched.map(|()| Redirect::to(fields.next_path())))
}
