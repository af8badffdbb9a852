//! Offering a client the console's link. Whatever it answers is ignored: only the console can approve.

use rmcp::model::{
    CallToolResponse, ClientCapabilities, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult,
    RequestId, ServerJsonRpcMessage, ServerRequest,
};

use crate::gate::Answer;

/// Marks the retry that follows an offer. It carries no authority, and only keeps that retry from running anything.
const OFFERED: &str = "link-offered";

pub fn opens_links(capabilities: Option<ClientCapabilities>) -> bool {
    capabilities.and_then(|capabilities| capabilities.elicitation?.url).is_some()
}

/// The offer as a request that goes ahead of the answer, in the revisions before 2026-07-28.
pub fn as_request(answer: &Answer) -> Option<String> {
    let (request, id) = (ServerRequest::ElicitRequest(offer(answer)?), answer.plan.as_ref()?.id.as_str());
    Some(crate::json::to_text(&ServerJsonRpcMessage::request(request, RequestId::String(id.into()))))
}

/// The offer as a result that takes the answer's place, from 2026-07-28.
pub fn as_result(answer: &Answer) -> Option<CallToolResponse> {
    let requests = [("approval".to_owned(), InputRequest::Elicitation(offer(answer)?))].into_iter().collect();
    Some(CallToolResponse::InputRequired(InputRequiredResult::new(Some(requests), Some(OFFERED.into()))))
}

/// Only the call that opens a request offers its link, so that nobody is prompted twice.
fn offer(answer: &Answer) -> Option<ElicitRequest> {
    let plan = answer.plan.as_ref().filter(|_| answer.opened_request)?;
    Some(ElicitRequest::new(ElicitRequestParams::UrlElicitationParams {
        meta: None,
        message: format!("Plan {} needs an approver. Opening this link approves nothing.", plan.id),
        url: answer.approval.as_ref()?.url.clone()?,
        elicitation_id: plan.id.clone(),
    }))
}
