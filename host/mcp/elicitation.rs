//! Offering a client the console's link. Whatever it answers is ignored: only the console can approve.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolResponse, ClientCapabilities, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult,
    ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};

use crate::gate::Answer;

/// Marks the retry that follows an offer. It carries no authority, and only keeps that retry from running anything.
const OFFERED: &str = "link-offered";

pub fn opens_links(capabilities: Option<ClientCapabilities>) -> bool {
    capabilities.and_then(|capabilities| capabilities.elicitation?.url).is_some()
}

/// Offers the link of a request that was just opened. Returns what takes the answer's place, if anything does.
pub async fn offer(answer: &Answer, context: &RequestContext<RoleServer>) -> Option<CallToolResponse> {
    let (plan, url) = answer.plan.as_ref().zip(answer.approval.as_ref()?.url.clone())?;
    let message = format!("Plan {} needs an approver. Opening this link approves nothing.", plan.id);
    let request = ElicitRequest::new(ElicitRequestParams::UrlElicitationParams {
        meta: None,
        message,
        url,
        elicitation_id: plan.id.clone(),
    });
    if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
        let requests = [("approval".to_owned(), InputRequest::Elicitation(request))].into_iter().collect();
        return Some(CallToolResponse::InputRequired(InputRequiredResult::new(Some(requests), Some(OFFERED.into()))));
    }
    _ = context
        .peer
        .send_cancellable_request(ServerRequest::ElicitRequest(request), PeerRequestOptions::no_options())
        .await;
    None
}
