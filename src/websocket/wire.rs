//! The socket, as the WebSocket sees it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Up to this size, copying the parts together costs less than the kernel takes to gather them.
const JOINED_BYTES: usize = 1024;

/// Counts the bytes written, and swallows errors in writing. The WebSocket would stop reading at the
/// first error, and lose the edits that a client sent just before it left. The reader sees the end
/// soon enough.
pub(super) struct Wire<W> {
    stream: W,
    written: usize,
}

impl<W> Wire<W> {
    pub(super) fn new(stream: W) -> Self {
        Self { stream, written: 0 }
    }

    /// The bytes written since the last call.
    pub(super) fn take_written(&mut self) -> usize {
        std::mem::take(&mut self.written)
    }
}

impl<W: AsyncRead + Unpin> AsyncRead for Wire<W> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Wire<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (length, stream) =
            (parts.iter().map(|part| part.len()).sum(), Pin::new(&mut self.stream));
        let written = if length <= JOINED_BYTES {
            let (mut joined, mut end) = ([0; JOINED_BYTES], 0);
            for part in parts {
                joined[end..][..part.len()].copy_from_slice(part);
                end += part.len();
            }
            stream.poll_write(context, &joined[..end])
        } else {
            stream.poll_write_vectored(context, parts)
        };
        let bytes = ready!(written).unwrap_or(length);
        self.written += bytes;
        Poll::Ready(Ok(bytes))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
