//! Whom a connection trusts: the system's authorities, a file of them, or one pinned certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::crypto;

pub enum Trust {
    System,
    Authorities(RootCertStore),
    /// The SHA-256 of the one certificate to accept, in hex.
    Pinned(String),
}

impl Trust {
    pub fn file(path: &Path) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(path)? {
            roots.add(certificate).map_err(|error| format!("{} holds a bad certificate: {error}", path.display()))?;
        }
        Ok(Self::Authorities(roots))
    }

    pub fn client(&self) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match self {
            Self::System => builder.with_platform_verifier().map_err(|error| error.to_string())?,
            Self::Authorities(roots) => builder.with_root_certificates(roots.clone()),
            Self::Pinned(digest) => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(Pin(digest.clone(), algorithms)))
            }
        };
        Ok(builder.with_no_client_auth())
    }
}

pub fn server(certificate: &Path, key: &Path) -> Result<ServerConfig, String> {
    let private = PrivateKeyDer::from_pem_slice(crate::text::read_file(key)?.as_bytes());
    let private = private.map_err(|_| format!("{} holds no private key in PEM form", key.display()))?;
    let chain = certificates(certificate)?;
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    builder
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
        .map_err(|error| format!("cannot serve TLS: {error}"))
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// The certificates in a PEM file, of which there must be some.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = crate::text::read_file(path)?;
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("{} holds no certificate in PEM form", path.display())),
    }
}

/// Accepts one certificate, whatever names and dates it bears, from a server that holds its key.
#[derive(Debug)]
struct Pin(String, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match crypto::digest(certificate) {
            found if found == self.0 => Ok(ServerCertVerified::assertion()),
            found => {
                Err(rustls::Error::General(format!("the certificate's fingerprint is {found}, not the pinned one")))
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}
