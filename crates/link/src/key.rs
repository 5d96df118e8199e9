//! A mutual proof that both ends of a stream know the same key, which never travels.
//!
//! Each end sends a fresh challenge, and an HMAC over both challenges, its role and the stream's
//! purpose. The dialler proves itself first, so a stranger who connects gets nothing to guess the
//! key from. What follows on the stream is neither encrypted nor signed.

use std::fmt;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hmac::{Hmac, Mac};
use sha2::Sha256;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use uuid::Uuid;

use crate::{Purpose, Stream};

const TIMEOUT: Duration = Duration::from_secs(10);
const DIALLER: u8 = 0;
const LISTENER: u8 = 1;

type Challenge = [u8; 16];
type Proof = [u8; 32];

/// The default is the empty key, which everyone knows.
#[derive(Clone, Default)]
pub struct SharedKey(Arc<[u8]>);

impl fmt::Debug for SharedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<redacted>")
    }
}

impl SharedKey {
    pub fn new(key: &[u8]) -> Self {
        Self(key.into())
    }

    /// The dialler's half. Another key at the far end is a `PermissionDenied`.
    pub async fn introduce(&self, purpose: Purpose, stream: &mut Stream) -> io::Result<()> {
        let exchange = async {
            let ours = Uuid::new_v4().into_bytes();
            stream.write_all(&ours).await?;
            let challenges = [ours, read(stream).await?];
            stream
                .write_all(&self.mac(DIALLER, purpose, challenges).finalize().into_bytes())
                .await?;
            verify(self.mac(LISTENER, purpose, challenges), read(stream).await?)
        };
        tokio::time::timeout(TIMEOUT, exchange).await?
    }

    /// The listener's half.
    pub async fn admit(&self, purpose: Purpose, stream: &mut Stream) -> io::Result<()> {
        let exchange = async {
            let ours = Uuid::new_v4().into_bytes();
            stream.write_all(&ours).await?;
            let challenges = [read(stream).await?, ours];
            let verdict = verify(self.mac(DIALLER, purpose, challenges), read(stream).await?);
            let proof = match verdict {
                Ok(()) => self.mac(LISTENER, purpose, challenges).finalize().into_bytes().into(),
                Err(_) => Proof::default(),
            };
            verdict.and(stream.write_all(&proof).await)
        };
        tokio::time::timeout(TIMEOUT, exchange).await?
    }

    fn mac(&self, role: u8, purpose: Purpose, challenges: [Challenge; 2]) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update([role])
            .chain_update(challenges.as_flattened())
            .chain_update(purpose.path())
    }
}

async fn read<const N: usize>(stream: &mut Stream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}

fn verify(expected: Hmac<Sha256>, proof: Proof) -> io::Result<()> {
    expected.verify_slice(&proof).map_err(|_| {
        io::Error::new(io::ErrorKind::PermissionDenied, "the two have different encrypt keys")
    })
}
