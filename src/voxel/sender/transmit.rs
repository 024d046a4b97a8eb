//! What the sender gives its host to write.

use bytes::Bytes;

use crate::hook::ViewerId;
use crate::voxel::ColumnPos;

/// One frame to write to a viewer's connection, after those that came before it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transmit {
    /// Who it is for.
    pub viewer: ViewerId,
    /// The whole frame, with its length.
    pub bytes: Bytes,
    /// Each column that the frame touches, in the frame's order. Write their signs and entities
    /// after it.
    pub columns: Vec<(ColumnPos, ColumnEffect)>,
}

/// What a frame does to one of a client's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnEffect {
    /// The client lacked it, and now has it.
    Loaded,
    /// The client had it, and gets it whole again, which detaches its entities.
    Replaced,
    /// The sections in this mask are sent again. Its entities stay attached.
    Sections(u16),
    /// Single blocks change.
    Blocks,
    /// The client drops it.
    Unloaded,
}
