//! A port's TLS.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use outlay_keys::Keys;
use tokio::time::Instant;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

/// How soon a renewed certificate is in use.
const REREAD_AFTER: Duration = Duration::from_secs(60);

pub struct Tls {
    acceptor: TlsAcceptor,
    /// The certificate's and the key's, and when they were read.
    files: Option<(PathBuf, PathBuf, Instant)>,
}

impl Tls {
    pub fn from_files(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let chain: Vec<_> = CertificateDer::pem_file_iter(&certificate)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read {} as PEM", certificate.display()))?;
        let secret = PrivateKeyDer::from_pem_file(&key)
            .with_context(|| format!("cannot read {} as a key in PEM", key.display()))?;
        let config = builder()?.with_no_client_auth().with_single_cert(chain, secret);
        let acceptor = acceptor(config.with_context(|| {
            format!("{} is not the certificate of {}", certificate.display(), key.display())
        })?);
        Ok(Self { acceptor, files: Some((certificate, key, Instant::now())) })
    }

    /// Admits only services that share the root key.
    pub fn mutual(keys: &Keys) -> Result<Self> {
        let (certificate, mut trusted) = (keys.certificate()?, RootCertStore::empty());
        for root in CertificateDer::pem_slice_iter(certificate.trusted.as_bytes()) {
            trusted.add(root?)?;
        }
        let config = builder()?.with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(trusted.into(), default_provider().into())
                .build()?,
        );
        let chain = vec![CertificateDer::from_pem_slice(certificate.own.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(certificate.key.as_bytes())?;
        Ok(Self { acceptor: acceptor(config.with_single_cert(chain, key)?), files: None })
    }

    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        if let Some((certificate, key, read)) =
            self.files.as_mut().filter(|(.., read)| read.elapsed() > REREAD_AFTER)
        {
            *read = Instant::now();
            match Self::from_files(certificate.clone(), key.clone()) {
                Ok(renewed) => self.acceptor = renewed.acceptor,
                Err(error) => tracing::warn!(%error, "the certificate was not read again"),
            }
        }
        self.acceptor.clone()
    }
}

fn builder() -> Result<ConfigBuilder<ServerConfig, WantsVerifier>> {
    Ok(ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?)
}

fn acceptor(mut config: ServerConfig) -> TlsAcceptor {
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Arc::new(config).into()
}
