//! Settings, and the client that follows from them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use slatedb::object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use slatedb::object_store::{ObjectStoreScheme, RetryConfig};

use super::http::Connector;
use crate::store::StoreError;

const INSTANCE_CREDENTIALS: &str = "CHUNKWIRE_S3_INSTANCE_CREDENTIALS";

/// How to reach an S3-compatible service. Needs the `s3` feature.
///
/// Settings have the names of their environment variables:
///
/// | Name | Meaning |
/// | --- | --- |
/// | `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`, `AWS_SESSION_TOKEN` | the keys; the token is optional |
/// | `AWS_REGION` | the bucket's region, by default `us-east-1` |
/// | `AWS_ENDPOINT_URL` | the service, if it is not Amazon's |
/// | `AWS_ALLOW_HTTP` | `true` allows an endpoint without TLS |
/// | `AWS_TIMEOUT` | the time for one request, by default `30s`, in which the largest save must be sent |
/// | `CHUNKWIRE_S3_INSTANCE_CREDENTIALS` | `true` takes the credentials of the instance, container or web identity if no keys are set |
///
/// The default has none of them set. `Debug` shows no values.
#[derive(Clone)]
pub struct S3Config {
    vars: BTreeMap<String, String>,
    pub(super) timeout: Duration,
}

impl Default for S3Config {
    fn default() -> Self {
        Self { vars: BTreeMap::new(), timeout: Duration::from_secs(10) }
    }
}

impl S3Config {
    /// The settings in this process's environment.
    pub fn from_env() -> Self {
        std::env::vars_os().fold(Self::default(), |config, (name, value)| match name.to_str() {
            Some(name) if name.starts_with("AWS_") || name == INSTANCE_CREDENTIALS => {
                config.var(name, &value.to_string_lossy())
            }
            _ => config,
        })
    }

    /// Sets one variable. Space around the value is dropped, an empty value unsets it, and an
    /// unknown name is ignored.
    #[must_use]
    pub fn var(mut self, name: &str, value: &str) -> Self {
        match value.trim() {
            "" => self.vars.remove(name),
            value => self.vars.insert(name.into(), value.into()),
        };
        self
    }

    /// How long a call waits for the service before it fails with
    /// [`Io`](crate::store::StoreErrorKind::Io). The default is 10 s.
    ///
    /// A long read goes on while it gets answers. A save gets a tenth more for each MiB. Closing gets
    /// twice as long, and opening or listing worlds six times.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        // Some calls multiply it, which must not overflow.
        self.timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    fn is_on(&self, name: &str) -> bool {
        let on = |value: &String| ["true", "1", "yes", "y", "on"].contains(&&*value.to_lowercase());
        self.vars.get(name).is_some_and(on)
    }

    /// Checks the settings, and contacts nobody.
    pub(super) fn client(&self, bucket: &str) -> Result<AmazonS3, StoreError> {
        let mut builder = AmazonS3Builder::new();
        for (name, value) in &self.vars {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                self.check(name, key, value)?;
                builder = builder.with_config(key, value);
            }
        }
        let has = |key| builder.get_config_value(&key).is_some();
        let missing = match (has(Key::AccessKeyId), has(Key::SecretAccessKey)) {
            (true, true) => None,
            (false, false) if self.is_on(INSTANCE_CREDENTIALS) => None,
            (false, false) => Some(format!(
                "no keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {INSTANCE_CREDENTIALS}=true to use this machine's own"
            )),
            (true, false) => Some("AWS_SECRET_ACCESS_KEY is not set".into()),
            (false, true) => Some("AWS_ACCESS_KEY_ID is not set".into()),
        };
        if let Some(missing) = missing {
            return Err(StoreError::invalid(missing));
        }
        // SlateDB retries on top of this. Long pauses here would only hide causes and slow recovery.
        let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
        let builder = builder.with_bucket_name(bucket).with_retry(retry);
        let client = builder.with_http_connector(Connector).build();
        client.map_err(|error| StoreError::invalid(error.to_string()))
    }

    /// Refuses what would panic in the client or put a secret in its errors, and repeats no value.
    fn check(&self, name: &str, key: Key, value: &str) -> Result<(), StoreError> {
        let is_endpoint = matches!(key, Key::Endpoint | Key::S3Endpoint);
        let is_sent = is_endpoint
            || matches!(key, Key::AccessKeyId | Key::Token | Key::Region | Key::DefaultRegion);
        let lower = value.to_ascii_lowercase();
        let fault = if is_sent && !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            "has a space, or a character that is not ASCII"
        } else if is_sent && value.contains(['"', '\'']) {
            "has quotation marks in it"
        } else if !is_endpoint {
            return Ok(());
        } else if value.contains(['@', '?', '#']) {
            "must have no user, password or query"
        } else if lower.starts_with("http://") && !self.is_on("AWS_ALLOW_HTTP") {
            "has no TLS: set AWS_ALLOW_HTTP=true to allow that"
        } else if !lower.starts_with("http://") && !lower.starts_with("https://") {
            "must start with https:// or http://"
        } else if !value.parse().is_ok_and(|url| ObjectStoreScheme::parse(&url).is_ok()) {
            "is not a URL"
        } else {
            return Ok(());
        };
        Err(StoreError::invalid(format!("{name} {fault}")))
    }
}

impl fmt::Debug for S3Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3Config")
            .field("vars", &self.vars.keys())
            .field("timeout", &self.timeout)
            .finish()
    }
}
