//! Keeps the session token out of errors and logs.
//!
//! The secret key is never sent. The token is, and S3 quotes it in some refusals, whose text the
//! client then puts in its errors.

use futures_util::future::BoxFuture;
use slatedb::object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use slatedb::object_store::{ClientOptions, Result};

#[derive(Debug)]
pub(super) struct Redacting;

impl HttpConnector for Redacting {
    fn connect(&self, options: &ClientOptions) -> Result<HttpClient> {
        Ok(HttpClient::new(Client(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Client(HttpClient);

impl HttpService for Client {
    fn call<'client: 'call, 'call>(
        &'client self,
        request: HttpRequest,
    ) -> BoxFuture<'call, Result<HttpResponse, HttpError>> {
        Box::pin(async move {
            let token = request.headers().get("x-amz-security-token").cloned();
            let response = self.0.execute(request).await?;
            let Some(token) = token.filter(|_| !response.status().is_success()) else {
                return Ok(response);
            };
            let (head, body) = response.into_parts();
            let text = String::from_utf8_lossy(&body.bytes().await?).into_owned();
            // `CanonicalRequestBytes` has the token again, in hexadecimal.
            let text = text.split("<CanonicalRequest").next().unwrap_or_default();
            let text = text.replace(&*String::from_utf8_lossy(token.as_bytes()), "[token]");
            Ok(HttpResponse::from_parts(head, text.into()))
        })
    }
}
