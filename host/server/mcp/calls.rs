//! The one path by which a [`Request`], such as `tools/call`, reaches the gate and is cancelled, on either transport.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::reply::Reply;
use super::request::{List, Method, Request};
use super::{listing, resources};
use crate::backend::mcp::Progress;
use crate::error::Result;
use crate::gate::{Answer, Call, Gate};
use crate::json;
use crate::memory::Reservation;
use crate::policy::Principal;

/// Who sends a message.
#[derive(Clone)]
pub struct Client {
    pub caller: Principal,
    /// Distinguishes its request ids from those of the same caller's other clients.
    pub session: String,
}

impl Client {
    /// Names one of its calls, the same way in every process.
    fn call_id(&self, request: &RequestId) -> String {
        json::to_text(&(&self.caller.id, &self.session, request))
    }
}

/// The calls that one transport has under way.
pub struct Calls {
    gate: Arc<Gate>,
    /// Abandons every call when it is cancelled.
    hangup: CancellationToken,
    /// Each call's cancellation token, by its id. Clients that have no session can use the same id at once.
    under_way: Mutex<HashMap<String, Arc<CancellationToken>>>,
}

/// A call that a cancel notice can find until this is dropped.
struct Started {
    calls: Arc<Calls>,
    call_id: String,
    /// It is taken only on drop.
    abandon: Option<Arc<CancellationToken>>,
}

impl Calls {
    pub fn new(gate: Arc<Gate>, hangup: CancellationToken) -> Arc<Self> {
        Arc::new(Self { gate, hangup, under_way: Mutex::default() })
    }

    /// Registers a call at once, so that a notice that is read next finds it. The future gives its reply, and
    /// whether a notice cancelled it. Dropping the future abandons the call.
    ///
    /// `reservation` covers the request's memory, and `arrived` is when the request arrived.
    /// `notify` takes the progress notifications that come before the reply.
    pub fn answer<N: Fn(String) + Send + Sync + 'static>(
        self: &Arc<Self>,
        client: Client,
        request: Request,
        arguments: String,
        reservation: Reservation,
        arrived: Instant,
        notify: N,
    ) -> impl Future<Output = (Reply, bool)> + use<N> {
        let call_id = client.call_id(&request.id);
        let new = || Arc::new(self.hangup.child_token());
        let abandon = Arc::clone(self.under_way.lock().entry(call_id.clone()).or_insert_with(new));
        let call = Call {
            caller: client.caller,
            tool: request.name.clone(),
            arguments,
            abandoned: CancellationToken::clone(&abandon),
            arrived,
            call_id: Some(call_id.clone()),
            resumed: request.resumed,
            keeps_relayed: true,
            why: None,
            shows_request: request.opens_links && self.gate.console_url.current().is_some(),
            progress: request.progress_token.clone().map(|token| {
                Progress(Arc::new(move |mut params| {
                    params.insert("progressToken".into(), json!(token));
                    notify(json::to_text(
                        &json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }),
                    ));
                }))
            }),
        };
        let started = Started { calls: Arc::clone(self), call_id, abandon: Some(abandon) };
        // It takes several KiB, which each future that wraps it would otherwise copy.
        Box::pin(async move {
            let reply = reply(&started.calls.gate, &request, call, reservation).await;
            (reply, started.is_cancelled())
        })
    }

    /// Handles a cancel notice. Its call may be in another process, or already answered, so it is also recorded in the
    /// store. The future says whether that succeeded. The work continues even if the future is dropped.
    pub fn cancel(&self, client: &Client, request: &RequestId) -> impl Future<Output = bool> + use<> {
        let call_id = client.call_id(request);
        self.under_way.lock().remove(&call_id).inspect(|abandon| abandon.cancel());
        self.gate.cancel_call(call_id)
    }
}

impl Started {
    fn is_cancelled(&self) -> bool {
        self.abandon.as_ref().is_some_and(|it| it.is_cancelled()) && !self.calls.hangup.is_cancelled()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let mut under_way = self.calls.under_way.lock();
        // The count is read and lowered under the lock, so the last call with an id is the one that removes it.
        if let Some(abandon) = self.abandon.take().filter(|it| Arc::strong_count(it) == 2)
            && under_way.get(&self.call_id).is_some_and(|it| Arc::ptr_eq(it, &abandon))
        {
            under_way.remove(&self.call_id);
        }
    }
}

async fn reply(gate: &Arc<Gate>, request: &Request, mut call: Call, reservation: Reservation) -> Reply {
    let route = match request.method {
        Method::CallTool => None,
        Method::List(kind) => return Box::pin(list(gate, request, &call.caller, kind)).await,
        Method::ReadResource => Some(
            resources::route(&gate.loaded(), &request.name)
                .map_err(|why| ErrorData::resource_not_found(why, Some(json!({ "uri": request.name })))),
        ),
        Method::GetPrompt => Some(
            resources::route_prompt(&gate.loaded(), &request.name, &call.arguments)
                .ok_or_else(|| ErrorData::invalid_params("there is no such prompt", None)),
        ),
    };
    match route {
        Some(Ok(route)) => (call.tool, call.arguments) = route,
        Some(Err(error)) => return request.error(error),
        None => {}
    }
    match call_holding(gate, call, reservation).await {
        Ok(answer) => request.reply(answer),
        Err(no_such_tool) => request.error(ErrorData::invalid_params(no_such_tool.in_full(), None)),
    }
}

async fn list(gate: &Gate, request: &Request, caller: &Principal, kind: List) -> Reply {
    let loaded = gate.loaded();
    match kind {
        List::Tools => match gate.tools(caller).await {
            Ok(tools) => request.list("tools", &listing::describe(&tools)),
            Err(error) => request.error(ErrorData::internal_error(error.in_full(), None)),
        },
        List::Prompts => request.list("prompts", &resources::list_prompts(&loaded, caller)),
        List::Resources => request.list("resources", &resources::list(&loaded, caller, false).await),
        List::Templates => request.list("resourceTemplates", &resources::list(&loaded, caller, true).await),
    }
}

/// A write outlives a caller that gives up, so a large call runs in a task that owns its reservation. Otherwise a
/// client could fill memory by sending calls and hanging up.
async fn call_holding(gate: &Arc<Gate>, call: Call, reservation: Reservation) -> Result<Answer> {
    if !reservation.is_counted() {
        return gate.call(call).await;
    }
    let (gate, call) = (Arc::clone(gate), Call { abandoned: call.abandoned.child_token(), ..call });
    let _if_dropped = call.abandoned.clone().drop_guard();
    let answering = tokio::spawn(async move {
        let _reservation = reservation;
        gate.call(call).await
    });
    answering.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}
