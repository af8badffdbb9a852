//! TLS and outgoing connections, for targets, webhooks, the issuer, PostgreSQL and `--server` alike.

mod dialer;
pub mod tls;

pub use dialer::{CONNECT_TIMEOUT, Dialer, cause, unreachable};
