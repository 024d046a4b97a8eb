//! Plain HTTP responses.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub fn body(bytes: impl Into<Bytes>) -> UnsyncBoxBody<Bytes, io::Error> {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn wrong_method(allowed: &'static str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, format!("only {allowed} is served\n"));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

pub fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = file("text/plain; charset=utf-8", body);
    *response.status_mut() = status;
    response
}

pub fn file(content_type: &'static str, bytes: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body(bytes));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(body(""));
    *response.status_mut() = status;
    response
}
