//! Turns a [`Tls`] into a configuration of rustls. It needs a verifier of its own, because that of rustls supports
//! neither `verify-ca` nor self-signed certificates.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::ledger::database::connection::tls::{Check, Tls};
use crate::ledger::database::failure::Failure;

/// The files are read for each connection, so that a renewed certificate needs no restart.
pub fn client_config(tls: &Tls) -> Result<ClientConfig, Failure> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it cross-compiles with no more than cc"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let trusted = match &tls.roots {
        _ if tls.check == Check::Nothing => Vec::new(),
        Some(path) => read_certificates(path, "sslrootcert")?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier {
        check: tls.check,
        roots,
        pinned: tls.roots.as_ref().map_or(Vec::new(), |_| trusted),
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &tls.client_certificate {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|error| format!("cannot read sslkey: {error}"))?;
            builder.with_client_auth_cert(read_certificates(certificate, "sslcert")?, key)?
        }
    };
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

fn read_certificates(path: &str, parameter: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read {parameter}: {error}"))
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    roots: RootCertStore,
    /// The certificates in `sslrootcert`. A database that shows one of these very certificates needs no other proof.
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// rustls cannot read a certificate of version 1, which `openssl x509 -req` has long made, and so cannot verify the
    /// handshake's signature. If the URL asks for no check, such a handshake is accepted. `None` means: verify as
    /// usual.
    fn accept_unreadable(
        &self,
        certificate: &CertificateDer,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        (self.check == Check::Nothing && ParsedCertificate::try_from(certificate).is_err())
            .then(|| Ok(HandshakeSignatureValid::assertion()))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing && !self.pinned.iter().any(|it| it == certificate) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.check == Check::AuthorityAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.accept_unreadable(certificate).unwrap_or_else(|| {
            verify_tls12_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.accept_unreadable(certificate).unwrap_or_else(|| {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
