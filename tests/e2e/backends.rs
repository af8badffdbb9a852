//! The plugins for real systems, and the host's side of reaching one.

mod connections;
mod kubernetes;
mod opnsense;
mod retry_after;
mod truenas;
mod vault;
