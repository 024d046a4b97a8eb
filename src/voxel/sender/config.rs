use crate::voxel::RangeError;
use crate::voxel::codec::DEFAULT_LEVEL;

/// The settings of a [`Sender`](super::Sender).
#[derive(Clone, Debug)]
#[must_use]
pub struct SenderConfig {
    pub(super) sky: bool,
    pub(super) compression_level: u32,
    pub(super) max_bulk_columns: usize,
    pub(super) window_bytes: usize,
}

impl Default for SenderConfig {
    fn default() -> Self {
        Self {
            sky: true,
            compression_level: DEFAULT_LEVEL,
            max_bulk_columns: 64,
            window_bytes: 1 << 20,
        }
    }
}

impl SenderConfig {
    /// Whether the world has sky light, as it does by default. It must be false in the Nether and
    /// the End, or clients misread every column.
    pub fn sky(mut self, sky: bool) -> Self {
        self.sky = sky;
        self
    }

    /// The zlib level, from 0 (none) to 9 (smallest and slowest). The default is 6.
    pub fn compression_level(mut self, level: u32) -> Self {
        self.compression_level = level;
        self
    }

    /// The most columns in one bulk, 1 to 512. The default is 64. A bulk leaves once all its
    /// columns are compressed, and the client inflates it in one go.
    pub fn max_bulk_columns(mut self, columns: usize) -> Self {
        self.max_bulk_columns = columns;
        self
    }

    /// A viewer gets no more frames while this many bytes await
    /// [`handle_sent`](super::Sender::handle_sent). The default is 1 MiB. The host holds at most
    /// that and one frame for each viewer.
    pub fn window_bytes(mut self, bytes: usize) -> Self {
        self.window_bytes = bytes;
        self
    }

    pub(super) fn check(&self) -> Result<(), RangeError> {
        RangeError::check("compression_level", self.compression_level, 0, 9)?;
        RangeError::check("max_bulk_columns", self.max_bulk_columns, 1, 512)?;
        RangeError::check("window_bytes", self.window_bytes.min(1), 1, i32::MAX)
    }
}
