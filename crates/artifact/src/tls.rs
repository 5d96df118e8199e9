//! TLS for downloads and checks. The host's roots are read for each connection, and so cost no
//! memory between.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use crate::error::{Error, Result};

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Speaks TLS over `stream`, to a peer that must prove to be `host` unless `insecure`.
pub async fn secure(
    stream: Box<dyn Stream>,
    host: &str,
    insecure: bool,
) -> Result<Box<dyn Stream>> {
    let name = ServerName::try_from(host.to_owned()).map_err(Error::lasting)?;
    let config = tokio::task::spawn_blocking(move || config(insecure));
    let config = config.await.map_err(Error::passing)??;
    match TlsConnector::from(Arc::new(config)).connect(name, stream).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(Error::passing(format_args!("TLS with {host} failed: {error}"))),
    }
}

#[expect(deprecated, reason = "the other provider needs a large C library")]
fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

fn config(insecure: bool) -> Result<ClientConfig> {
    let provider = Arc::new(provider());
    let anyone = AnyCertificate(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::lasting)?;
    if insecure {
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(anyone));
        return Ok(builder.with_no_client_auth());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err(Error::passing("the node has no root certificates; install ca-certificates"));
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// What `insecure = true` asks for.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
