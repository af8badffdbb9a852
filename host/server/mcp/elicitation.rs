//! Offering a client the console's link. Whatever it answers is ignored: only the console can approve.

use rmcp::model::{
    ClientCapabilities, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, RequestId,
    ServerJsonRpcMessage, ServerRequest,
};

use crate::gate::{Answer, PlanReport};

/// Marks the retry that follows an offer. It carries no authority, and only keeps that retry from running anything.
const OFFERED: &str = "link-offered";

pub fn opens_links(capabilities: Option<ClientCapabilities>) -> bool {
    capabilities.and_then(|capabilities| capabilities.elicitation?.url).is_some()
}

/// The offer as a request that goes ahead of the answer, in the revisions before 2026-07-28.
pub fn as_request(offer: ElicitRequest, plan: &PlanReport) -> String {
    let id = RequestId::String(plan.id.as_str().into());
    crate::json::to_text(&ServerJsonRpcMessage::request(ServerRequest::ElicitRequest(offer), id))
}

/// The offer as a result that takes the answer's place, from 2026-07-28.
pub fn as_result(offer: ElicitRequest) -> InputRequiredResult {
    let requests = [("approval".to_owned(), InputRequest::Elicitation(offer))].into_iter().collect();
    InputRequiredResult::new(Some(requests), Some(OFFERED.into()))
}

/// Only the call that opens a request offers its link, so that nobody is prompted twice.
pub fn offer(answer: &Answer) -> Option<ElicitRequest> {
    let plan = answer.plan.as_ref().filter(|_| answer.opened_request)?;
    Some(ElicitRequest::new(ElicitRequestParams::UrlElicitationParams {
        meta: None,
        message: format!("Plan {} needs an approver. Opening this link approves nothing.", plan.id),
        url: answer.approval.as_ref()?.url.clone()?,
        elicitation_id: plan.id.clone(),
    }))
}
