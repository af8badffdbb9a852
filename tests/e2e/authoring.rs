//! From an empty directory to a guarded tool, and changing a server while it runs.

mod commands;
mod languages;
mod reloading;
