//! HTTP requests to one server, with the user's headers and token.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};

use super::Failure;
use super::body::{EVENT_STREAM, Events, is_event_stream};
use crate::call::ToolError;
use crate::http::headers::{USER_AGENT, retry_after, sensitive_header};
use crate::http::{Credentials, client_for};

#[derive(Clone)]
pub(crate) enum Token {
    Fixed(String),
    Fetched(Arc<Credentials<ToolError>>),
}

#[derive(Clone)]
pub(crate) struct Remote {
    client: Client,
    pub(super) url: Url,
    headers: HeaderMap,
    token: Option<Token>,
}

impl Remote {
    pub(crate) fn new(url: &str, own_headers: &[(String, String)], token: Option<Token>) -> Result<Self, Failure> {
        let url = Url::parse(url).map_err(|error| Failure::Unsent(format!("its URL is not valid: {error}")))?;
        let mut headers = HeaderMap::new();
        for (name, value) in own_headers {
            add_header(&mut headers, name, value)?;
        }
        let client = client_for(&url).user_agent(USER_AGENT).build()?;
        Ok(Self { client, url, headers, token })
    }

    /// Has the token ready for the next request.
    pub(crate) async fn fetch_token(&self) -> Result<(), Failure> {
        if let Some(Token::Fetched(credentials)) = &self.token {
            credentials.get().await.map_err(Failure::NoToken)?;
        }
        Ok(())
    }

    pub(super) async fn post(&self, url: &Url, mut headers: HeaderMap, message: String) -> Result<Response, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.send(Method::POST, url, headers, Some(message.into())).await
    }

    pub(super) async fn get_events(&self, mut headers: HeaderMap) -> Result<Events, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let response = self.send(Method::GET, &self.url, headers, None).await?;
        if !response.status().is_success() {
            return Err(status_failure(&response));
        }
        if !is_event_stream(&response) {
            return Err(Failure::Unreadable("it is not a stream of events".into()));
        }
        Ok(Events::of(response))
    }

    pub(super) async fn delete(&self, headers: HeaderMap) -> Result<Response, Failure> {
        self.send(Method::DELETE, &self.url, headers, None).await
    }

    /// A server has not acted on a request whose token it refuses, so that is sent once more with a new one.
    async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response, Failure> {
        let send_with = async |token: Option<&str>| {
            let mut all = self.headers.clone();
            all.extend(headers.clone());
            if let Some(token) = token {
                add_header(&mut all, AUTHORIZATION.as_str(), &format!("Bearer {token}"))?;
            }
            let mut request = self.client.request(method.clone(), url.clone()).headers(all);
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            Ok(request.send().await?)
        };
        let credentials = match &self.token {
            None => return send_with(None).await,
            Some(Token::Fixed(token)) => return send_with(Some(token)).await,
            Some(Token::Fetched(credentials)) => credentials,
        };
        let first = credentials.get().await.map_err(Failure::NoToken)?;
        let response = send_with(Some(&first.credential.secret)).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        first.mark_refused();
        let second = credentials.get().await.map_err(Failure::NoToken)?;
        send_with(Some(&second.credential.secret)).await
    }
}

pub(super) fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let (name, value) = sensitive_header(name, value).map_err(Failure::Unsent)?;
    headers.insert(name, value);
    Ok(())
}

pub(super) fn status_failure(response: &Response) -> Failure {
    Failure::Status { status: response.status(), retry_after: retry_after(response.headers()), detail: None }
}
