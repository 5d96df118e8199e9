//! One gRPC call, and what its failure means.

use std::error::Error;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use decamp_model::{FaultKind, PluginFault};
use http::uri::PathAndQuery;
use prost::Message;
use tonic::client::Grpc;
use tonic::transport::Endpoint;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::Plugin;

impl Plugin {
    /// `method` is as in `Node/NodeStageVolume`.
    pub(crate) async fn call<Reply: Message + Default + 'static>(
        &self,
        method: &str,
        request: impl Message + 'static,
        patience: Duration,
    ) -> Result<Reply, PluginFault> {
        let exchange = async {
            // By its descriptor, a socket has a short path. A symlink in its place leads nowhere.
            let flags = libc::O_PATH | libc::O_NOFOLLOW;
            let socket = File::options().read(true).custom_flags(flags).open(&self.socket);
            let socket = socket.map_err(unreached)?;
            let address = format!("unix:///proc/self/fd/{}", socket.as_raw_fd());
            let endpoint = Endpoint::from_shared(address).map_err(unreached)?;
            let mut grpc = Grpc::new(endpoint.connect().await.map_err(unreached)?);
            grpc.ready().await.map_err(unreached)?;

            let path = PathAndQuery::try_from(format!("/csi.v1.{method}")).map_err(unreached)?;
            let mut request = Request::new(request);
            request.set_timeout(patience);
            let reply = grpc.unary(request, path, ProstCodec::default()).await;
            reply.map(tonic::Response::into_inner).map_err(|status| fault_of(&status))
        };
        tokio::time::timeout(patience, exchange).await.unwrap_or_else(|_| {
            Err(fault(FaultKind::Unknown, format!("the plugin gave no answer in {patience:?}")))
        })
    }
}

pub(crate) fn fault(kind: FaultKind, message: impl Into<String>) -> PluginFault {
    PluginFault { kind, message: message.into() }
}

fn unreached(error: impl Error) -> PluginFault {
    fault(FaultKind::Unknown, format!("cannot reach the plugin's socket: {}", root_of(&error)))
}

fn root_of(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_of)
}

fn fault_of(status: &Status) -> PluginFault {
    // Only a status that was made on this side has a cause.
    if let Some(cause) = status.source() {
        return fault(FaultKind::Unknown, format!("the plugin gave no answer: {}", root_of(cause)));
    }
    let kind = match status.code() {
        // `Aborted` says that another operation on the volume is pending.
        Code::Aborted | Code::Cancelled | Code::DeadlineExceeded | Code::Unavailable | Code::Ok => {
            FaultKind::Unknown
        }
        Code::NotFound => FaultKind::NotFound,
        Code::AlreadyExists
        | Code::InvalidArgument
        | Code::OutOfRange
        | Code::PermissionDenied
        | Code::Unauthenticated
        | Code::Unimplemented => FaultKind::Permanent,
        Code::DataLoss
        | Code::FailedPrecondition
        | Code::Internal
        | Code::ResourceExhausted
        | Code::Unknown => FaultKind::Transient,
    };
    let words = Some(status.message()).filter(|words| !words.is_empty());
    fault(kind, format!("{} ({:?})", words.unwrap_or("no reason given"), status.code()))
}
