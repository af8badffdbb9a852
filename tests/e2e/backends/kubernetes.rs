//! The kubernetes plugin.
