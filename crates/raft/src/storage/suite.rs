//! openraft's own tests of a log and a state machine, on real files.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::{Log, Storage, open};
use crate::consensus::Types;
use crate::error::Failure;
use crate::machine::Applier;
use crate::{Machine, ServerId, SnapshotWriter};

impl From<u64> for ServerId {
    fn from(number: u64) -> Self {
        Self(uuid::Uuid::from_u128(number.into()))
    }
}

/// The suite logs only blank and membership entries, which no machine sees.
struct Stateless;

impl Machine for Stateless {
    fn apply(&self, _: u64, _: &[u8]) -> io::Result<Bytes> {
        Ok(Bytes::new())
    }

    fn snapshot(&self) -> SnapshotWriter {
        Box::new(|_| Ok(()))
    }

    fn restore(&self, _: &mut dyn Read) -> io::Result<()> {
        Ok(())
    }
}

impl StoreBuilder<Types, Log, Applier, TempDir> for Stateless {
    async fn build(&self) -> Result<(TempDir, Log, Applier), StorageError<Types>> {
        let (dir, failure) = (TempDir::new().unwrap(), Failure::default());
        let Storage { log, snapshots, .. } =
            open(dir.path().to_owned(), failure.clone()).await.unwrap();
        Ok((dir, log, Applier::new(Arc::new(Self), snapshots, failure)))
    }
}

#[tokio::test(start_paused = true)]
async fn openraft_storage_suite() {
    Suite::test_all(Stateless).await.unwrap();
}
