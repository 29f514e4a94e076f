//! Reaching a model: credentials that refresh, signatures, proxies and certificates.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use toolwright::Agent;
use toolwright::model::{ModelError, ModelErrorKind};
use toolwright::providers::{Credential, HttpModelBuilder};

use crate::replies::answer;
use crate::server::{Response, Server, closed_url, model, serve};
use crate::support::*;

fn agent(model: HttpModelBuilder) -> Agent {
    Agent::builder(model.build().unwrap()).build().unwrap()
}

async fn failure(model: HttpModelBuilder) -> ModelError {
    agent(model).run("Go.").await.unwrap_err().model_error().unwrap().clone()
}

/// The model fetches `token-number-1`, then `token-number-2` and so on, each valid for so long.
fn with_tokens(model: HttpModelBuilder, lifetime: Duration) -> HttpModelBuilder {
    let fetches = AtomicUsize::new(0);
    model.credentials(move || {
        let token = format!("token-number-{}", fetches.fetch_add(1, Ordering::Relaxed) + 1);
        async move {
            tokio::task::yield_now().await;
            Ok(Credential::bearer(token).expires_in(lifetime))
        }
    })
}

/// The number of the token in each request.
fn tokens_sent(server: &Server) -> Vec<char> {
    let number = |head: &str| head.split_once("authorization: Bearer token-number-")?.1.chars().next();
    server.received().iter().map(|request| number(&request.head).unwrap()).collect()
}

const HOUR: Duration = Duration::from_secs(3_600);

#[tokio::test]
async fn requests_that_arrive_together_share_one_token() {
    let server = Server::scripted([answer("chat")]).await;
    let agent = agent(with_tokens(server.model("chat"), HOUR));
    join_all((0..3).map(|_| agent.run("Go.").into_future())).await;
    assert_eq!(tokens_sent(&server), ['1'; 3]);
}

#[tokio::test]
async fn a_token_is_replaced_shortly_before_it_expires() {
    let server = Server::scripted([answer("chat").header("connection: close")]).await;
    let agent = agent(with_tokens(server.model("chat"), HOUR));
    for seconds in [0, 3_000, 550] {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(seconds)).await;
        tokio::time::resume();
        agent.run("Go.").await.unwrap();
    }
    assert_eq!(tokens_sent(&server), ['1', '1', '2']);
}

#[tokio::test]
async fn a_token_that_is_refused_is_replaced() {
    let server = Server::scripted([Response::new(401, ""), answer("chat")]).await;
    agent(with_tokens(server.model("chat").max_retries(0), HOUR)).run("Go.").await.unwrap();
    assert_eq!(tokens_sent(&server), ['1', '2']);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_requests_that_are_refused_together_all_get_the_one_new_token() {
    let url = Server::answering(|request| {
        if request.head.contains("token-number-2") { answer("chat") } else { Response::new(401, "") }
    });
    let url = url.await;
    for _ in 0..10 {
        let agent = agent(with_tokens(model("chat", &url), HOUR));
        let runs = (0..40).map(|_| agent.clone()).map(|agent| tokio::spawn(async move { agent.run("Go.").await }));
        for run in join_all(runs).await {
            assert_eq!(run.unwrap().unwrap().answer(), Some("Done."));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn requests_that_wait_for_a_fetch_share_its_failure_and_later_ones_do_not() {
    let fetches = AtomicUsize::new(0);
    let agent = agent(model("chat", &closed_url()).credentials(move || {
        let number = fetches.fetch_add(1, Ordering::Relaxed) + 1;
        async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Err(ModelError::new(ModelErrorKind::Authentication, format!("fetch {number}")))
        }
    }));
    let message = async || agent.run("Go.").await.unwrap_err().model_error().unwrap().message().to_owned();
    assert_eq!(join_all([message(), message(), message()]).await, ["fetch 1"; 3]);
    assert_eq!(message().await, "fetch 2");
}

#[tokio::test]
async fn a_second_refusal_is_passed_on_without_the_token() {
    let server = Server::scripted([Response::new(401, "token-number-2 is no good")]).await;
    let error = failure(with_tokens(server.model("chat"), HOUR)).await;
    assert_eq!(error.message(), "[redacted] is no good");
    assert_eq!(server.received().len(), 2);
}

#[tokio::test]
async fn a_fetched_key_goes_in_the_providers_own_header() {
    let server = Server::scripted([answer("anthropic")]).await;
    agent(server.model("anthropic").credentials(async || Ok(Credential::api_key("fetched")))).run("Go.").await.unwrap();
    assert_has(&server.received()[0].head, &["x-api-key: fetched"]);
}

#[tokio::test]
async fn a_header_of_ones_own_wins_over_a_fetched_token() {
    let server = Server::scripted([answer("chat")]).await;
    let model = with_tokens(server.model("chat"), HOUR).header("authorization", "Bearer token-number-9");
    agent(model).run("Go.").await.unwrap();
    assert_eq!(tokens_sent(&server), ['9']);
}

#[tokio::test(start_paused = true)]
async fn a_fetch_counts_toward_the_requests_time_out() {
    let model = model("chat", &closed_url()).credentials(std::future::pending).request_timeout(HOUR);
    assert_eq!(failure(model).await.kind(), ModelErrorKind::Timeout);
}

#[tokio::test]
async fn a_base_url_with_a_path_is_used_as_it_is() {
    let server = Server::scripted([answer("chat")]).await;
    agent(server.model("chat").base_url(format!("{}/team", server.url))).run("Go.").await.unwrap();
    assert_has(&server.received()[0].head, &["POST /team/chat/completions "]);
}

#[tokio::test]
async fn a_fetch_that_panics_fails_the_request_before_it_is_sent() {
    let server = Server::scripted([answer("chat")]).await;
    let error = failure(server.model("chat").credentials(async || panic!("no vault"))).await;
    assert_eq!(error.kind(), ModelErrorKind::Authentication);
    assert_eq!(server.received().len(), 0);
}

#[tokio::test]
async fn each_try_is_signed_as_it_is_sent() {
    let server = Server::scripted([Response::new(503, "").header("retry-after-ms: 1"), answer("chat")]).await;
    let tries = AtomicUsize::new(0);
    let model = server.model("chat").api_key("key").body_field("seed", 7).sign(move |request| {
        let has_key = request.headers().any(|(name, _)| name == "authorization");
        let number = tries.fetch_add(1, Ordering::Relaxed);
        let signature = format!("{number} {} {} {has_key}", request.url(), request.body().len());
        std::future::ready(request.with_header("x-signature", &signature))
    });
    agent(model).run("Go.").await.unwrap();
    let second = server.received().remove(1);
    assert_has(
        &second.head,
        &[&format!("x-signature: 1 {}/v1/chat/completions {} true", server.url, second.text.len())],
    );
}

#[tokio::test]
async fn a_signature_is_kept_out_of_errors() {
    let server = Server::scripted([Response::new(403, "wrong: a-long-signature")]).await;
    let model = server.model("chat").sign(async |request| request.with_header("x-signature", "a-long-signature"));
    assert_eq!(failure(model).await.message(), "wrong: [redacted]");
}

#[tokio::test]
async fn words_that_a_header_also_has_stay_in_an_error() {
    let message = "thinking blocks, a bad signature and https://example.org/help";
    let server = Server::scripted([Response::new(400, message)]).await;
    let model = server
        .model("chat")
        .header("anthropic-beta", "interleaved-thinking-2025-05-14")
        .header("http-referer", "https://example.com")
        .header("x-signed", "Signature=0a1b2c3d4e5f");
    assert_eq!(failure(model).await.message(), message);
}

#[tokio::test]
async fn a_piece_of_a_key_is_kept_out_of_errors_even_if_it_reads_as_words() {
    let server = Server::scripted([Response::new(401, "not correcthorse...")]).await;
    assert_eq!(failure(server.model("chat").api_key("correcthorsebattery")).await.message(), "not [redacted]");
}

#[tokio::test]
async fn the_token_in_a_header_of_ones_own_is_kept_out_of_errors() {
    let server = Server::scripted([Response::new(403, "not opensesame")]).await;
    let model = server.model("chat").header("authorization", "Bearer opensesame");
    assert_eq!(failure(model).await.message(), "not [redacted]");
}

#[tokio::test]
async fn secrets_in_the_base_url_and_the_proxys_are_kept_out_of_errors() {
    let proxy = Server::scripted([Response::new(403, "inthequery, forproxy, Basic bWU6Zm9yc2VydmVy")]).await;
    let base_url = closed_url().replace("://", "://me:forserver@") + "?key=inthequery";
    let model = model("chat", &closed_url()).base_url(base_url).proxy(proxy.url.replace("://", "://me:forproxy@"));
    assert_eq!(failure(model).await.message(), "[redacted], [redacted], Basic [redacted]");
}

#[tokio::test]
async fn a_proxy_that_refuses_the_tunnel_for_its_password_is_asked_once() {
    let proxy = Server::scripted([Response::new(407, "")]).await;
    failure(model("chat", &closed_url().replace("http:", "https:")).proxy(&proxy.url)).await;
    assert_eq!(proxy.received().len(), 1);
}

#[tokio::test]
async fn requests_go_through_the_models_proxy() {
    let proxy = Server::scripted([answer("chat")]).await;
    let with_password = proxy.url.replace("://", "://me:pw@");
    agent(model("chat", &closed_url()).proxy(with_password)).run("Go.").await.unwrap();
    assert_has(
        &proxy.received()[0].head,
        &[&format!("POST {}/v1/", closed_url()), "proxy-authorization: Basic bWU6cHc="],
    );
}

#[test]
fn a_bad_proxy_or_certificate_is_named_when_the_model_is_built() {
    let base = || model("chat", &closed_url());
    let cases = [
        (base().proxy("me:pw@nowhere"), "the proxy's URL"),
        (base().proxy("socks5://127.0.0.1:1"), "must start with http://"),
        (base().root_certificates("no PEM"), "root certificates"),
        (base().client_identity("no PEM"), "client identity"),
    ];
    for (builder, cause) in cases {
        assert_has(builder.build().unwrap_err().message(), &[cause]);
    }
}

fn certificate_for(name: &str) -> CertifiedKey<KeyPair> {
    generate_simple_self_signed([name.to_owned()]).unwrap()
}

/// A server that shows a certificate of its own making, and lets in only one client.
struct PrivateServer {
    url: String,
    certificate: String,
    client_identity: String,
}

impl PrivateServer {
    async fn start() -> Self {
        let (own, client) = (certificate_for("127.0.0.1"), certificate_for("client"));
        let mut trusted = RootCertStore::empty();
        trusted.add(client.cert.der().clone()).unwrap();
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(trusted.into(), provider.clone()).build().unwrap();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                if let Ok(connection) = acceptor.accept(connection).await {
                    _ = serve(connection, &|_| answer("chat")).await;
                }
            }
        });
        Self {
            url,
            certificate: own.cert.pem(),
            client_identity: client.cert.pem() + &client.signing_key.serialize_pem(),
        }
    }
}

#[tokio::test]
async fn a_private_server_is_reached_with_its_root_and_a_client_identity() {
    let server = PrivateServer::start().await;
    let model =
        model("chat", &server.url).root_certificates(server.certificate).client_identity(server.client_identity);
    assert_eq!(agent(model).run("Go.").await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_is_not_tried_again() {
    let server = PrivateServer::start().await;
    let error = failure(model("chat", &server.url).root_certificates(certificate_for("other").cert.pem())).await;
    assert_has(error.message(), &["certificate"]);
    assert!(!error.is_retryable());
}
