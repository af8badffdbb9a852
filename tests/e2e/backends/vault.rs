//! The vault plugin.
