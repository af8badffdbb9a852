//! End-to-end tests of the real binary. They judge by what the disk saw, not by Pawl's report.
//!
//! One test binary, so that it is linked once. `support` is the harness; the rest are topics.

#![expect(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod support;

mod components;
mod interleavings;
mod sandbox;
