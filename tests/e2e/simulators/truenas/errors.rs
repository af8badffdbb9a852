//! The `error` member of a reply.

use serde_json::{Value, json};

pub type Reply = Result<Value, Value>;

pub const ENOENT: u32 = 2;
pub const EACCES: u32 = 13;
pub const EFAULT: u32 = 14;
pub const EBUSY: u32 = 16;
pub const EEXIST: u32 = 17;
pub const EINVAL: u32 = 22;
pub const ENOTAUTHENTICATED: u32 = 207;

pub fn no_method() -> Value {
    json!({"code": -32601, "message": "Method does not exist"})
}

pub fn call_error(errno: u32, reason: &str) -> Value {
    let data = json!({"error": errno, "reason": reason, "trace": null, "extra": null});
    json!({"code": -32001, "message": "Method call error", "data": data})
}

/// Its `error` is always `EINVAL`. The true errno is in `extra`.
pub fn validation(attribute: &str, errno: u32, text: &str) -> Value {
    let reason = format!("{attribute}: {text}");
    let data = json!({"error": EINVAL, "reason": reason, "trace": null, "extra": [[attribute, text, errno]]});
    json!({"code": -32602, "message": "Invalid params", "data": data})
}
