//! Who is asking.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

/// Ada and Bob are customers, and Sam is staff. Put your own sign-in in the place of these tokens.
pub struct User {
    pub name: &'static str,
    is_staff: bool,
}

/// A user who may decide on refunds.
pub struct Staff;

impl<S: Sync> FromRequestParts<S> for User {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let Some(header) = request.headers.get(AUTHORIZATION) else {
            return Err(StatusCode::UNAUTHORIZED);
        };
        match header.as_bytes() {
            b"Bearer adas-token" => Ok(Self { name: "ada", is_staff: false }),
            b"Bearer bobs-token" => Ok(Self { name: "bob", is_staff: false }),
            b"Bearer sams-token" => Ok(Self { name: "sam", is_staff: true }),
            _ => Err(StatusCode::UNAUTHORIZED),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Staff {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, StatusCode> {
        let user = User::from_request_parts(request, state).await?;
        if user.is_staff { Ok(Self) } else { Err(StatusCode::FORBIDDEN) }
    }
}
