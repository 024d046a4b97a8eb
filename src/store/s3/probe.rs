//! Checks that the keys and the service can do what a writer needs.

use slatedb::object_store::path::Path;
use slatedb::object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::cause::{lacks_bucket, service_fault};
use crate::store::StoreError;

/// Checks that the keys may write, and that the service honours the condition that fencing rests
/// on, which SlateDB takes on trust. This leaves an object at `path`.
pub(super) async fn create(objects: &dyn ObjectStore, path: &Path) -> Result<(), StoreError> {
    for _ in 0..2 {
        match objects.put_opts(path, "\n".into(), PutMode::Create.into()).await {
            Ok(_) => {}
            Err(Error::AlreadyExists { .. }) => return Ok(()),
            Err(error) => return Err(service_fault(error)),
        }
    }
    Err(ignored("If-None-Match"))
}

/// Checks the other condition, on an object that exists.
pub(super) async fn replace(objects: &dyn ObjectStore, path: &Path) -> Result<(), StoreError> {
    let wrong = UpdateVersion { e_tag: Some(format!("\"{:032}\"", 0)), version: None };
    match objects.put_opts(path, "\n".into(), PutMode::Update(wrong).into()).await {
        Ok(_) => Err(ignored("If-Match")),
        Err(Error::Precondition { .. }) => Ok(()),
        Err(error) => Err(service_fault(error)),
    }
}

/// Checks that the keys may delete. S3 decides that before it looks for the object, so there need
/// be none.
pub(super) async fn delete(objects: &dyn ObjectStore, path: &Path) -> Result<(), StoreError> {
    match objects.delete(path).await {
        Ok(()) => Ok(()),
        Err(error @ Error::NotFound { .. }) if !lacks_bucket(&error) => Ok(()),
        Err(error) => {
            let error = service_fault(error);
            let cause =
                format!("a writer must write and delete objects, but a delete failed: {error}");
            Err(StoreError::new(error.kind(), cause))
        }
    }
}

fn ignored(header: &str) -> StoreError {
    StoreError::invalid(format!(
        "the service ignores conditional writes ({header}), so two writers could overwrite each other"
    ))
}
