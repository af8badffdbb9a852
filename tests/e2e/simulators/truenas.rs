//! truenas.
