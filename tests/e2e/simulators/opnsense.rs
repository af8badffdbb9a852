//! opnsense.
