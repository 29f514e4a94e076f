//! TLS that always checks the server's certificate and name.

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::Verifier;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::agent::store::StoreError;

pub(super) fn connector(extra_roots: &[Vec<u8>]) -> Result<MakeRustlsConnect, StoreError> {
    let mut roots = Vec::new();
    for pem in extra_roots {
        match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => roots.extend(certificates),
            _ => return Err(StoreError::rejected("the root certificates are not certificates in PEM")),
        }
    }
    let provider = match CryptoProvider::get_default() {
        Some(chosen_by_the_application) => chosen_by_the_application.clone(),
        None => Arc::new(aws_lc_rs::default_provider()),
    };
    let verifier = Verifier::new_with_extra_roots(roots, provider.clone()).map_err(StoreError::unavailable)?;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(StoreError::unavailable)?
        .dangerous() // rustls says so of any verifier but its own
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}
