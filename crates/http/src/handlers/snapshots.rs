//! Saving the cluster's state to a file, and restoring it from one.

use std::io;
use std::time::Duration;

use axum::http::{HeaderName, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use decamp_server::{Backup, Server};
use tokio::sync::Mutex;

use crate::call::Call;
use crate::error::{Error, Result};
use crate::{download, listen, query};

const DIGEST: HeaderName = HeaderName::from_static("digest");
const LARGEST_UPLOAD: usize = 1 << 30;
const LONGEST_UPLOAD: Duration = Duration::from_secs(15 * 60);
/// A download keeps its state alive, with all that has since been replaced.
const LONGEST_DOWNLOAD: Duration = LONGEST_UPLOAD;

/// The digest precedes the file, so the state is encoded twice, and the file is never held.
pub(crate) async fn save(server: &Server, call: &Call) -> Result {
    let state = query::current_state(server, call.params.flag("stale")?).await?;
    if state.cluster().is_none() {
        return Err(Error::unavailable("this server has no state yet"));
    }
    let (index, same) = (state.index(), state.clone());
    let digest = move |_: &Call| Backup::write(&same, &mut io::sink()).map_err(Error::internal);
    let digest = format!("sha-256={}", BASE64_STANDARD.encode(call.offload(digest).await?));

    let body = download::body("a snapshot".into(), Some(LONGEST_DOWNLOAD), move |out| {
        Backup::write(&state, out).map(drop).map_err(io::Error::other)
    });
    let headers = [(DIGEST, digest), (header::CONTENT_TYPE, "application/octet-stream".into())];
    Ok(query::stamped(server, index, Ok((headers, body).into_response())))
}

/// The whole file is checked before any of it enters the log.
pub(crate) async fn restore(server: &Server, call: &Call) -> Result {
    static ONE_IN_MEMORY: Mutex<()> = Mutex::const_new(());
    let turn = ONE_IN_MEMORY.lock().await;

    let upload = call.upload.as_ref().ok_or_else(|| Error::internal("the body was read early"))?;
    let file = listen::read_body(upload.take().await?, LARGEST_UPLOAD, LONGEST_UPLOAD).await?;
    let backup = call.offload(move |_| Backup::read(&file).map_err(Error::bad_request)).await?;
    // On a task of its own, so that a caller who hangs up leaves no half of it in the state.
    let server = server.clone();
    let restored = tokio::spawn(async move {
        let _turn = turn;
        server.restore(backup).await
    });
    call.written(&restored.await.map_err(Error::internal)??, &())
}
