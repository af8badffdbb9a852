//! `pawl setup`, for a scratch user with an empty environment.

mod access;
mod connecting;
mod files;
mod moving;
mod terminal;
mod undoing;
mod user;

pub use user::{SERVER, User};
