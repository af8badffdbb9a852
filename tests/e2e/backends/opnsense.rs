//! The opnsense plugin.
