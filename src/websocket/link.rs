//! One WebSocket with its connection to the hub, and the writing of the hub's messages.
//!
//! A tick has a few bytes for each of thousands of sockets. Waking a task for each would cost more
//! than the writes do, and the tasks that read would queue behind them. So the hub's thread makes
//! those writes itself, from the waker. Whatever is large or has to wait is left to the task.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use chunkwire::codec::Message;
use chunkwire::hub::{Closed, Connection};
use futures_util::SinkExt;
use futures_util::task::AtomicWaker;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio_websockets::{Message as Frame, WebSocketStream};

use super::wire::Wire;

/// The most that the hub's thread writes to one socket.
const MAX_DIRECT_BYTES: usize = 16 << 10;

pub(super) type Socket = WebSocketStream<Wire<TokioIo<Upgraded>>>;

pub(super) struct Link {
    /// Locked only during a poll.
    pub(super) socket: Mutex<Socket>,
    pub(super) connection: Connection,
    /// While this is set, only the task writes.
    needs_task: AtomicBool,
    task: AtomicWaker,
}

/// Why writing has stopped, if not for want of messages.
pub(super) enum Stop {
    /// Messages are queued in the WebSocket, and must be flushed before the next.
    Backlog,
    Closed(Closed),
}

impl Link {
    pub(super) fn new(socket: Socket, connection: Connection) -> Arc<Self> {
        let (needs_task, task) = (AtomicBool::new(true), AtomicWaker::new());
        Arc::new(Self { socket: Mutex::new(socket), connection, needs_task, task })
    }

    /// Writes the hub's messages, or leaves that to its waker, until either meets a stop.
    pub(super) async fn write(self: &Arc<Self>) -> Stop {
        poll_fn(|context| {
            self.task.register(context.waker());
            if !self.needs_task.swap(false, SeqCst) {
                return Poll::Pending;
            }
            let stop = self.write_ready(&mut self.socket.lock(), usize::MAX);
            self.needs_task.fetch_or(stop.is_some(), SeqCst);
            stop.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Unless it returns a stop, this link is woken when there is more.
    fn write_ready(self: &Arc<Self>, socket: &mut Socket, max_bytes: usize) -> Option<Stop> {
        let waker = Waker::from(Arc::clone(self));
        let context = &mut Context::from_waker(&waker);
        // Asking for more says that the last have been written, so the flush comes first.
        while socket.poll_flush_unpin(context).is_ready() {
            let messages = match pin!(self.connection.outgoing()).poll(context) {
                Poll::Pending => return None,
                Poll::Ready(Err(reason)) => return Some(Stop::Closed(reason)),
                Poll::Ready(Ok(messages)) => messages,
            };
            let bytes: usize = messages.iter().map(|message| message.bytes().len()).sum();
            socket.get_mut().take_written();
            for message in messages {
                // This fails once the reader has met the end, which it then reports.
                _ = socket.start_send_unpin(match message {
                    Message::Binary(bytes) => Frame::binary(bytes),
                    Message::Text(bytes) => Frame::text(bytes),
                });
            }
            if bytes > max_bytes {
                break;
            }
        }
        Some(Stop::Backlog)
    }
}

impl Wake for Link {
    fn wake(self: Arc<Self>) {
        // A thread of the runtime has other connections to see to.
        let is_written = tokio::runtime::Handle::try_current().is_err()
            && !self.needs_task.load(SeqCst)
            && self.socket.try_lock().is_some_and(|mut socket| {
                self.write_ready(&mut socket, MAX_DIRECT_BYTES).is_none()
            });
        if !is_written {
            self.needs_task.store(true, SeqCst);
            self.task.wake();
        }
    }
}
