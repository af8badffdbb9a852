//! Stateful stand-ins for the appliances that cannot be run in a test.

pub mod opnsense;
pub mod truenas;
