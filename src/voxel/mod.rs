#![doc = include_str!("../../docs/minecraft.md")]

mod codec;
mod column;
mod content;
mod error;
mod position;
mod range_error;
mod section;
mod sender;
mod tables;

pub use codec::{Codec, Packet};
pub use column::Column;
pub use error::{DecodeError, EncodeError};
pub use position::{BlockChange, ColumnPos, ColumnRect};
pub use range_error::RangeError;
pub use sender::{ColumnEffect, Completion, Job, Sender, SenderConfig, Transmit};
