#![doc = include_str!("../../docs/minecraft.md")]

mod codec;
mod column;
mod content;
mod error;
mod position;
mod section;
mod sender;
mod tables;

pub use codec::{Codec, Packet};
pub use column::Column;
pub use error::{DecodeError, EncodeError, RangeError};
pub use position::{BlockChange, ColumnPos, ColumnRect};
pub use sender::{ColumnEffect, Completion, Job, Sender, SenderConfig, Transmit};
