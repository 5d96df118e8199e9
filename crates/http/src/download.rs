//! A reply's body that a blocking thread writes, no faster than the caller takes it.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 << 10;
/// How long a download may stand still. It holds a thread, and what that reads from.
const STALL: Duration = Duration::from_secs(60);

/// An error of `write` is logged, and breaks the reply off, so that it is not taken for whole.
pub(crate) fn body(
    what: String,
    write: impl FnOnce(&mut BufWriter<Pipe>) -> io::Result<()> + Send + 'static,
) -> Body {
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut pipe = BufWriter::with_capacity(CHUNK_BYTES, Pipe(sender));
        if let Err(error) = write(&mut pipe).and_then(|()| pipe.flush()) {
            tracing::warn!(%error, "the download of {what} broke off");
            pipe.into_parts().0.send(Err(error)).ok();
        }
    });
    Body::from_stream(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)))
}

pub(crate) struct Pipe(mpsc::Sender<io::Result<Bytes>>);

impl Pipe {
    fn send(&self, chunk: io::Result<Bytes>) -> io::Result<()> {
        Handle::current().block_on(self.0.send_timeout(chunk, STALL)).map_err(io::Error::other)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Ok(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
