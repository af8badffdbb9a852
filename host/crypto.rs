//! Digests, keyed hashes and random names.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

const TAG_BYTES: usize = 16;

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// `N` random bytes, in hex.
pub fn random<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system supplies random numbers");
    hex::encode(bytes)
}

/// An HMAC-SHA256 key.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

impl Key {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 32] {
        self.0.clone().chain_update(message).finalize().into_bytes().into()
    }

    /// A 128-bit tag in hex. `purpose` keeps a tag made for one use from serving another.
    pub fn tag(&self, purpose: &str, message: &str) -> String {
        let mac = self.0.clone().chain_update(purpose).chain_update("\n").chain_update(message);
        hex::encode(&mac.finalize().into_bytes()[..TAG_BYTES])
    }
}
