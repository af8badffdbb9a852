//! Reading a request's body within a size, a time and a memory budget.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use hyper::body::{Frame, Incoming, SizeHint};

use super::connections::{Connection, Usage};
use crate::memory::{Budget, Reservation};

/// The largest request. Well above the limit on arguments, so that those get a proper answer.
pub const MAX_BODY: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A body that makes its connection count as idle from when a handler first has to wait for it.
pub struct RequestBody {
    incoming: Incoming,
    connection: Connection,
    awaited: Option<Usage>,
}

impl RequestBody {
    pub fn new(incoming: Incoming, connection: Connection) -> Self {
        Self { incoming, connection, awaited: None }
    }
}

impl HttpBody for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { incoming, connection, awaited } = self.get_mut();
        let polled = Pin::new(&mut *incoming).poll_frame(context);
        if incoming.is_end_stream() || matches!(polled, Poll::Ready(None)) {
            *awaited = None;
        } else if polled.is_pending() {
            awaited.get_or_insert_with(|| connection.awaiting_body());
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

/// A request's whole body, unless it is too large or too slow in coming. It uses no budget, so `limit` must be
/// small enough for every idle connection to hold that much.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, StatusCode> {
    read(body, limit, |_| true).await
}

/// Like [`read_body`], reserving memory as the body arrives. The status is 503 if `budget` is spent.
pub async fn read_reserved_body(
    body: Body,
    limit: usize,
    budget: &'static Budget,
) -> Result<(Bytes, Reservation), StatusCode> {
    let mut reservation = Some(budget.empty());
    let reserve = |bytes| {
        reservation.take_if(|reservation| reservation.grow(bytes).is_err());
        reservation.is_some()
    };
    let body = read(body, limit, reserve).await?;
    Ok((body, reservation.ok_or(StatusCode::SERVICE_UNAVAILABLE)?))
}

/// Chunks are copied, since each would keep a whole read buffer alive. Once `reserve` refuses, the rest is read and
/// discarded, because many clients read no response until they have sent the request.
async fn read(body: Body, limit: usize, mut reserve: impl FnMut(usize) -> bool) -> Result<Bytes, StatusCode> {
    let declared = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let (mut chunks, mut kept, mut length) = (body.into_data_stream(), Some(Vec::new()), 0);
    let reading = async {
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
            length += chunk.len();
            if length > limit {
                return Err(StatusCode::PAYLOAD_TOO_LARGE);
            }
            kept = kept.take().and_then(|mut bytes| {
                if length > bytes.capacity() {
                    let capacity = (length * 4).min(declared.unwrap_or(limit)).clamp(length, limit);
                    reserve(capacity - bytes.capacity()).then(|| bytes.reserve_exact(capacity - bytes.len()))?;
                }
                bytes.extend_from_slice(&chunk);
                Some(bytes)
            });
        }
        kept.take().map(Bytes::from).ok_or(StatusCode::SERVICE_UNAVAILABLE)
    };
    tokio::time::timeout(BODY_TIMEOUT, reading).await.map_err(|_| StatusCode::REQUEST_TIMEOUT)?
}
