//! What stands for the commands of history in a build without it.

use chunkwire::hub::LiveRoom;

use super::super::command::{Call, CommandResult};
pub(super) use {refuse as rollback, refuse as unrollback, refuse as who};

pub(super) fn refuse(_: &mut LiveRoom<'_>, _: &Call<'_>) -> CommandResult {
    Err("History: this server was built without the `history` feature.".into())
}
