//! The truenas plugin.
