//! HTTP: one request and its reply.

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::credential::Access;
use super::{Allowance, HttpResponse, SendError, paths, unreachable};
use crate::config::Size;
use crate::error::Fault;
use crate::error::root_cause;
use crate::plan::{HttpRequest, Method};

/// Any other header could change what a request does, or whom it comes from.
const READ_HEADERS: [&str; 2] = ["accept", "content-type"];
const EFFECT_HEADERS: [&str; 5] = ["if-match", "if-none-match", "if-unmodified-since", "idempotency-key", "prefer"];

pub fn method(request: &HttpRequest) -> reqwest::Method {
    match request.method {
        Method::Get => reqwest::Method::GET,
        Method::Head => reqwest::Method::HEAD,
        Method::Post => reqwest::Method::POST,
        Method::Put => reqwest::Method::PUT,
        Method::Patch => reqwest::Method::PATCH,
        Method::Delete => reqwest::Method::DELETE,
    }
}

pub fn url(base: &Url, request: &HttpRequest) -> Result<Url, Fault> {
    let mut url = base.clone();
    if !url.scheme().starts_with("http") {
        return Err(Fault::Denied("the plugin speaks HTTP, so its `url` must start with https://".into()));
    }
    url.path_segments_mut()
        .expect("an HTTP URL has a path")
        .pop_if_empty()
        .extend(paths::segments(&request.path).map_err(Fault::Denied)?);
    if !request.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&request.query);
    }
    Ok(url)
}

pub fn headers(request: &HttpRequest, access: Access) -> Result<HeaderMap, Fault> {
    let json = HeaderValue::from_static("application/json");
    let mut headers = HeaderMap::from_iter([(ACCEPT, json.clone())]);
    if request.body.is_some() {
        headers.insert(CONTENT_TYPE, json);
    }
    let allowed = |name: &HeaderName| {
        READ_HEADERS.contains(&name.as_str()) || (access == Access::Write && EFFECT_HEADERS.contains(&name.as_str()))
    };
    for (name, value) in &request.headers {
        let header = name.parse().ok().filter(allowed).zip(value.parse::<HeaderValue>().ok());
        let (name, value) = header.ok_or_else(|| Fault::Denied(format!("the header `{name}` may not be set so")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

pub async fn exchange(request: RequestBuilder, limit: Size, memory: &Allowance) -> Result<HttpResponse, SendError> {
    read_body(request.send().await.map_err(send_error)?, limit, memory).await
}

pub async fn read_body(mut response: Response, limit: Size, memory: &Allowance) -> Result<HttpResponse, SendError> {
    let admit = |bytes: usize| {
        if bytes > limit.0 {
            return Err(SendError::Unanswered(format!("the backend's reply is larger than `limits.reply`, {limit}")));
        }
        Ok(memory.buffer(bytes)?)
    };
    // Charged at once, so that large replies do not each take part of the budget and then all fail.
    let announced = response.content_length().unwrap_or(0).try_into().unwrap_or(usize::MAX);
    admit(announced)?;
    let mut body = Vec::with_capacity(announced);
    while let Some(chunk) = response.chunk().await.map_err(send_error)? {
        admit(body.len() + chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    // A session cookie gives the same access as the credential, so the plugin must not see it.
    let headers = response.headers().iter().filter(|(name, _)| *name != "set-cookie");
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
    Ok(HttpResponse { status: response.status().as_u16(), headers: headers.collect(), body })
}

fn send_error(error: reqwest::Error) -> SendError {
    if error.is_connect() {
        SendError::Unsent(down(&error))
    } else {
        SendError::Unanswered(format!(
            "the backend dropped the connection or answered nonsense: {}",
            root_cause(&error)
        ))
    }
}

pub fn down(error: &(dyn std::error::Error + 'static)) -> Fault {
    Fault::Unavailable(unreachable("the backend", error))
}
