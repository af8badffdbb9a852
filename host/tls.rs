//! Whom a connection trusts: the system's authorities, a file of them, or one pinned certificate.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::crypto;

#[derive(Clone, Debug)]
pub enum Trust {
    /// For a connection that has no TLS.
    Nobody,
    System,
    /// Authorities, any of which may also be the server's own certificate.
    Listed(Vec<CertificateDer<'static>>, Arc<WebPkiServerVerifier>),
    /// The SHA-256, in hex, of the one certificate to accept, whatever names and dates it bears.
    Pinned(String),
}

impl Trust {
    pub fn file(path: &Path) -> Result<Self, String> {
        let (certificates, mut roots) = (certificates(path)?, RootCertStore::empty());
        let bad = |error: &dyn Display| format!("{} holds a bad certificate: {error}", path.display());
        certificates.iter().try_for_each(|certificate| roots.add(certificate.clone())).map_err(|error| bad(&error))?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
        Ok(Self::Listed(certificates, verifier.map_err(|error| bad(&error))?))
    }

    pub fn client(&self) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match self {
            Self::System => builder.with_platform_verifier().map_err(|error| error.to_string())?,
            _ => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier(self.clone(), algorithms)))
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

#[derive(Debug, thiserror::Error)]
#[error("the certificate's fingerprint is {0}, not the pinned one")]
struct NotPinned(String);

/// Whether a connection failed because the other end's certificate was not accepted.
pub fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    match (error.downcast_ref(), error.downcast_ref::<std::io::Error>()) {
        (Some(rustls::Error::Other(other)), _) => other.0.is::<NotPinned>(),
        (Some(tls), _) => matches!(tls, rustls::Error::InvalidCertificate(_)),
        // An I/O error's `source` skips the error that it wraps.
        (_, Some(io)) => io.get_ref().is_some_and(|inner| is_untrusted(inner)),
        _ => error.source().is_some_and(is_untrusted),
    }
}

#[derive(Debug)]
struct Verifier(Trust, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.0 {
            Trust::Listed(listed, verifier) => match verifier.verify_server_cert(certificate, chain, name, ocsp, now) {
                // `openssl req -x509` marks its certificate as an authority, which webpki refuses for a server. That is
                // accepted for a listed certificate. Its dates have already been checked.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if listed.contains(certificate) => {
                    verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
                }
                verdict => verdict,
            },
            Trust::Pinned(pin) => match crypto::digest(certificate) {
                found if found == *pin => Ok(ServerCertVerified::assertion()),
                found => Err(rustls::Error::Other(rustls::OtherError(Arc::new(NotPinned(found))))),
            },
            Trust::Nobody | Trust::System => Err(CertificateError::UnknownIssuer.into()),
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
