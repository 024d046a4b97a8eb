//! Mends the service's answers before object_store reads them.

use std::time::Duration;

use futures_util::future::BoxFuture;
use slatedb::object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use slatedb::object_store::{ClientOptions, Result};

const CONFLICT: u16 = 409;
const UNAVAILABLE: u16 = 503;
const CONFLICT_PAUSES: [Duration; 3] =
    [Duration::from_millis(20), Duration::from_millis(80), Duration::from_millis(320)];

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> Result<HttpClient> {
        Ok(HttpClient::new(Client(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Client(HttpClient);

impl Client {
    /// S3's 409 means that nothing was written, and to try again. object_store reports it as
    /// "already exists", which SlateDB takes for another writer. So a conflict that lasts is passed
    /// on as a 503, which both retry.
    async fn past_conflicts(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        for pause in CONFLICT_PAUSES {
            let response = self.0.execute(request.clone()).await?;
            if response.status() != CONFLICT {
                return Ok(response);
            }
            tokio::time::sleep(pause).await;
        }
        let mut response = self.0.execute(request).await?;
        if response.status() == CONFLICT {
            *response.status_mut() = UNAVAILABLE.try_into().expect("this is a status");
        }
        Ok(response)
    }
}

impl HttpService for Client {
    fn call<'client: 'call, 'call>(
        &'client self,
        request: HttpRequest,
    ) -> BoxFuture<'call, Result<HttpResponse, HttpError>> {
        Box::pin(async move {
            let token = request.headers().get("x-amz-security-token").cloned();
            let response = self.past_conflicts(request).await?;
            match token.filter(|_| !response.status().is_success()) {
                Some(token) => redact(response, token.as_bytes()).await,
                None => Ok(response),
            }
        })
    }
}

/// Keeps the session token out of errors and logs. The secret key is never sent. The token is, and
/// S3 quotes it in some refusals, whose text the client then puts in its errors.
async fn redact(response: HttpResponse, token: &[u8]) -> Result<HttpResponse, HttpError> {
    let (head, body) = response.into_parts();
    let text = String::from_utf8_lossy(&body.bytes().await?).into_owned();
    // `CanonicalRequestBytes` has the token again, in hexadecimal.
    let text = text.split("<CanonicalRequest").next().unwrap_or_default();
    let text = text.replace(&*String::from_utf8_lossy(token), "[token]");
    Ok(HttpResponse::from_parts(head, text.into()))
}
