//! A client's message, measured and split into its arguments and its envelope before any tree is built.
//!
//! Only the gate parses arguments. rmcp sees the envelope alone, so it can neither round nor copy them.

use std::borrow::Cow;

use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::refusal::Refusal;
use crate::json::{MAX_VALUES, RESERVED_KEY, Shape};

const MAX_ENVELOPE_BYTES: usize = 1 << 20;
const MAX_ENVELOPE_VALUES: usize = 4096;
/// The longest id that is looked for in a message that is refused.
const MAX_REFUSED_ID: usize = 1024;
/// How many copies of its text a call holds while it is under way: its own, the tree's and the plugin's.
const COPIES: usize = 3;
const NO_ARGUMENTS: &str = "{}";

pub struct Message<'a> {
    /// The message with an empty object in place of its arguments. It is small enough to parse as a tree.
    pub envelope: Cow<'a, [u8]>,
    /// `params.arguments`, as it was written.
    pub arguments: &'a str,
    /// An estimate of the memory that the message takes until it is answered.
    pub footprint: usize,
}

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    params: Option<Params<'a>>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    pub fn split(text: &'a [u8]) -> Result<Self, Refusal> {
        let Outline { params } = serde_json::from_slice(text).map_err(|_| malformed(text))?;
        let written = params.and_then(|params| params.arguments).map(RawValue::get);
        let refuse = |why: String| Refusal::new(ErrorData::invalid_request(why, None), id_of(text));
        let too_large = || {
            refuse(format!(
                "outside its arguments a message is at most 1 MiB and {MAX_ENVELOPE_VALUES} values; send less in `_meta`"
            ))
        };
        if text.len() - written.map_or(0, str::len) > MAX_ENVELOPE_BYTES {
            return Err(too_large());
        }
        let envelope = written.map_or(Cow::Borrowed(text), |arguments| {
            // `arguments` is borrowed from `text`.
            let start = arguments.as_ptr().addr() - text.as_ptr().addr();
            [&text[..start], NO_ARGUMENTS.as_bytes(), &text[start + arguments.len()..]].concat().into()
        });
        let outside = Shape::of(&envelope);
        if outside.values > MAX_ENVELOPE_VALUES {
            return Err(too_large());
        } else if outside.has_reserved_key {
            return Err(refuse(format!("the key `{RESERVED_KEY}` is reserved; rename it")));
        }
        let arguments = written.unwrap_or(NO_ARGUMENTS);
        // The gate builds no tree for arguments that have too many values.
        let inside = Some(Shape::of(arguments.as_bytes())).filter(|shape| shape.values <= MAX_VALUES);
        let footprint = text.len() * COPIES + outside.tree_bytes() + inside.unwrap_or_default().tree_bytes();
        Ok(Self { envelope, arguments, footprint })
    }
}

#[derive(Deserialize)]
struct Addressed<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

/// The id of a message of any size. An id is parsed by way of a tree, so a long one is not.
pub fn id_of(text: &[u8]) -> Option<RequestId> {
    let id = serde_json::from_slice::<Addressed>(text).ok()?.id?.get();
    (id.len() <= MAX_REFUSED_ID).then(|| serde_json::from_str(id).ok())?
}

/// Refuses text that does not have the form of an MCP message.
pub fn malformed(text: &[u8]) -> Refusal {
    match serde_json::from_slice::<Addressed>(text) {
        Ok(_) => Refusal::new(ErrorData::invalid_request("this is not an MCP message", None), id_of(text)),
        Err(_) => Refusal::new(ErrorData::parse_error("this message is not a JSON object", None), None),
    }
}
