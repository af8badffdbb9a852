//! Creating, building and adding a plugin, and reloading a running server.

mod commands;
mod languages;
mod reloading;
