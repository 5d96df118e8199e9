//! A request body that is too large to hold at every hop. It stays on its connection until a
//! handler reads it or it is passed on, and so its request can be routed only once.

use std::sync::Arc;

use hyper::body::Incoming;
use tokio::sync::Mutex;

use crate::error::{Error, Result};

/// Travels in its request's extensions.
#[derive(Clone, Debug)]
pub(crate) struct Upload(Arc<Mutex<Option<Incoming>>>);

impl Upload {
    pub fn new(body: Incoming) -> Self {
        Self(Arc::new(Mutex::new(Some(body))))
    }

    pub async fn take(&self) -> Result<Incoming> {
        self.0.lock().await.take().ok_or_else(|| {
            Error::unavailable(
                "the upload did not reach the leader, and changed nothing; try again",
            )
        })
    }
}
