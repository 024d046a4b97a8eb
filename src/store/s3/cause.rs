//! Says in plain words why a request failed.
//!
//! The errors of a listing or a delete all have one variant, so only their text shows the cause.

use std::error::Error;

use slatedb::object_store;

use crate::store::{StoreError, StoreErrorKind};

/// A refusal, which no quick retry will cure, has the kind `Invalid`.
pub(super) fn service_fault(error: object_store::Error) -> StoreError {
    describe(&error)
}

pub(super) fn describe(error: &object_store::Error) -> StoreError {
    let text = error.to_string();
    if let Some(refusal) = refusal(&text) {
        return StoreError::invalid(refusal);
    }
    // Only the innermost error says, for example, that the connection was refused.
    let innermost = std::iter::successors(error.source(), |&error| error.source()).last();
    match innermost.map(ToString::to_string).filter(|cause| !text.contains(cause)) {
        Some(cause) => StoreError::new(StoreErrorKind::Io, format!("{text}: {cause}")),
        None => StoreError::new(StoreErrorKind::Io, text),
    }
}

pub(super) fn lacks_bucket(error: &object_store::Error) -> bool {
    code(&error.to_string()) == Some("NoSuchBucket")
}

fn refusal(text: &str) -> Option<String> {
    let keys = |code| {
        format!("the service refuses these keys ({code}): check them, and what they are allowed")
    };
    let is_forbidden = ["401 Unauthorized", "403 Forbidden"].iter().any(|it| text.contains(it));
    Some(match code(text) {
        Some("NoSuchBucket") => "the bucket does not exist".into(),
        // S3 gives the tokens' codes with the status 400.
        Some(code @ ("ExpiredToken" | "TokenRefreshRequired")) => {
            format!("the session token has expired ({code}): start again with new keys")
        }
        Some(code @ ("InvalidToken" | "AccessDenied")) => keys(code),
        Some(code @ "RequestTimeTooSkewed") => {
            format!("this machine's clock is too far from the service's ({code})")
        }
        code if is_forbidden => keys(code.unwrap_or("no reason given")),
        // The answer to a HEAD has no body, and so no code.
        None if text.contains("performing HEAD") && text.contains("400 Bad Request") => {
            "the service refuses a request with the status 400, as it does once the session token has expired".into()
        }
        _ => return None,
    })
}

/// S3's code for the error. A delete that fails for one key has the second form.
fn code(text: &str) -> Option<&str> {
    let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
    between("<Code>", '<').or_else(|| between("(code: ", ')'))
}
