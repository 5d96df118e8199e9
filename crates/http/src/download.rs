//! A reply's body that a blocking thread writes, no faster than the caller takes it.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 << 10;
/// How long a download may stand still. It holds a thread, and what that reads from.
const STALL: Duration = Duration::from_secs(60);

/// An error of `write` is logged, and breaks the reply off, so that it is not taken for whole.
/// So does taking longer than `longest`.
pub(crate) fn body(
    what: String,
    longest: Option<Duration>,
    write: impl FnOnce(&mut BufWriter<Pipe>) -> io::Result<()> + Send + 'static,
) -> Body {
    let (sender, mut chunks) = mpsc::channel(2);
    let deadline = longest.map(|longest| Instant::now() + longest);
    tokio::task::spawn_blocking(move || {
        let mut pipe = BufWriter::with_capacity(CHUNK_BYTES, Pipe { sender, deadline });
        if let Err(error) = write(&mut pipe).and_then(|()| pipe.flush()) {
            tracing::warn!(%error, "the download of {what} broke off");
            pipe.into_parts().0.send(Err(error)).ok();
        }
    });
    Body::from_stream(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)))
}

pub(crate) struct Pipe {
    sender: mpsc::Sender<io::Result<Bytes>>,
    deadline: Option<Instant>,
}

impl Pipe {
    fn send(&self, chunk: io::Result<Bytes>) -> io::Result<()> {
        Handle::current().block_on(self.sender.send_timeout(chunk, STALL)).map_err(io::Error::other)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the caller reads too slowly"));
        }
        self.send(Ok(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_download_that_is_out_of_time_breaks_off() {
        let download = |longest| body("a word".into(), longest, |out| out.write_all(b"word"));
        assert_eq!(download(None).collect().await.unwrap().to_bytes(), "word");
        let error = download(Some(Duration::ZERO)).collect().await.unwrap_err();
        assert!(error.to_string().contains("too slowly"), "{error}");
    }
}
