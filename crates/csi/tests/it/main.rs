//! Calls over a real socket, to a server that answers with bytes written out from `csi.proto`.

use std::os::fd::AsRawFd;

use bytes::Bytes;
use decamp_csi::{Places, Plugin};
use decamp_model::{
    Capability, ClaimCall, ClaimVerb, ControllerAbilities, Duration, FaultKind, Page, PluginAnswer,
    PluginInstance, PluginNode, PluginReply, PluginRequest, PluginRole, Secrets, Timestamp,
    VolumeSpec,
};
use http::{HeaderMap, Response};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

#[derive(Clone)]
enum Says {
    Reply(Vec<u8>),
    Status(u8),
    Nothing,
}

/// The socket's path is far too long to be dialled as it is.
fn serve(script: impl Fn(&str) -> Says + Clone + Send + 'static) -> (Plugin, TempDir) {
    let home = tempfile::Builder::new().prefix(&"long".repeat(50)).tempdir().unwrap();
    let dir = std::fs::File::open(home.path()).unwrap();
    let listener = UnixListener::bind(format!("/proc/self/fd/{}/s", dir.as_raw_fd())).unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream, script.clone()));
        }
    });
    (Plugin::at(home.path().join("s")), home)
}

async fn answer(stream: UnixStream, script: impl Fn(&str) -> Says) {
    let mut connection = h2::server::handshake(stream).await.unwrap();
    let mut open = Vec::new();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let (code, message) = match script(request.uri().path().rsplit('/').next().unwrap()) {
            Says::Reply(message) => (0, message),
            Says::Status(code) => (code, Vec::new()),
            Says::Nothing => return,
        };
        let head = Response::builder().header("content-type", "application/grpc").body(());
        let mut body = respond.send_response(head.unwrap(), false).unwrap();
        if code == 0 {
            let frame = [&[0, 0, 0, 0, message.len() as u8], &message[..]].concat();
            body.send_data(Bytes::from(frame), false).unwrap();
        }
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", u16::from(code).into());
        trailers.insert("grpc-message", "disk%20on%20fire".parse().unwrap());
        body.send_trailers(trailers).unwrap();
        open.push(request);
    }
}

fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    [&[number << 3 | 2, content.as_ref().len() as u8], content.as_ref()].concat()
}

fn number(number: u8, value: u8) -> Vec<u8> {
    vec![number << 3, value]
}

fn claim(verb: ClaimVerb) -> PluginRequest {
    PluginRequest::Claim(Box::new(ClaimCall {
        verb,
        volume: Default::default(),
        generation: 1,
        external_id: "disk".into(),
        provider_node: "machine".into(),
        by_controller: true,
        usage: Default::default(),
        context: Default::default(),
        publish_context: Default::default(),
        secrets: Secrets::default(),
    }))
}

async fn ask(can: bool, request: PluginRequest, says: Says) -> PluginAnswer {
    let (plugin, _home) = serve(move |_| says.clone());
    let abilities =
        ControllerAbilities { attach_detach: can, list_snapshots: can, ..Default::default() };
    let node = Some(PluginNode { stages: can, ..PluginNode::default() });
    let known = PluginInstance { controller: Some(abilities), node, ..PluginInstance::default() };
    plugin.carry_out(&known, &request, &Places::default()).await
}

#[tokio::test]
async fn a_monolith_without_a_controller_service_is_a_node_with_its_topology() {
    let (plugin, _home) = serve(|method| match method {
        "GetPluginInfo" => Says::Reply(field(1, "acme")),
        "NodeGetInfo" => {
            let zone = field(1, [field(1, "zone"), field(2, "a")].concat());
            Says::Reply([field(1, "i-1"), number(2, 25), field(3, zone)].concat())
        }
        "ControllerGetCapabilities" => Says::Status(12),
        _ => Says::Reply(Vec::new()),
    });
    let declared = PluginInstance { role: PluginRole::Monolith, ..PluginInstance::default() };
    let found = plugin.examine(declared).await.unwrap();

    assert_eq!((&*found.provider, found.has_controller, found.controller), ("acme", false, None));
    let topology = [("zone".into(), "a".into())].into();
    let node = PluginNode { id: "i-1".into(), max_volumes: 25, topology, stages: false };
    assert_eq!(found.node, Some(node));
}

#[tokio::test]
async fn a_plugin_that_is_not_ready_fails_its_probe() {
    let (plugin, _home) = serve(|_| Says::Reply(field(1, [])));
    assert!(plugin.probe().await.unwrap_err().message.contains("not ready"));
}

#[tokio::test]
async fn an_error_keeps_its_words_and_says_whether_the_call_is_over() {
    use FaultKind::{NotFound, Permanent, Transient, Unknown};

    for (code, kind) in
        [(3, Permanent), (4, Unknown), (5, NotFound), (10, Unknown), (13, Transient)]
    {
        let fault = ask(true, claim(ClaimVerb::Detach), Says::Status(code)).await.unwrap_err();
        assert_eq!(fault.kind, kind);
        assert!(fault.message.starts_with("disk on fire"), "{fault}");
    }
    let fault = ask(true, claim(ClaimVerb::Detach), Says::Nothing).await.unwrap_err();
    assert_eq!(fault.kind, Unknown, "{fault}");
}

#[tokio::test]
async fn a_stage_that_a_plugin_lacks_succeeds_without_a_call() {
    for verb in [ClaimVerb::Attach, ClaimVerb::Stage, ClaimVerb::Unstage, ClaimVerb::Detach] {
        assert_eq!(ask(false, claim(verb), Says::Status(12)).await, Ok(PluginReply::Done));
    }
}

#[tokio::test]
async fn a_volume_is_valid_unless_the_plugin_objects_or_confirms_something_else() {
    let confirming = |mode| field(1, field(2, [field(2, []), field(3, number(1, mode))].concat()));
    let volume = VolumeSpec { capabilities: vec![Capability::default()], ..VolumeSpec::default() };
    for (reply, is_valid) in
        [(confirming(1), true), (vec![], true), (confirming(3), false), (field(2, "no"), false)]
    {
        let request = PluginRequest::Validate(Box::new(volume.clone()));
        assert_eq!(ask(true, request, Says::Reply(reply)).await.is_ok(), is_valid);
    }
}

#[tokio::test]
async fn snapshots_are_listed_by_a_plugin_that_can() {
    let snapshot =
        [number(1, 9), field(2, "s"), field(3, "v"), field(4, number(1, 7)), number(5, 1)];
    let says = Says::Reply([field(1, field(1, snapshot.concat())), field(2, "more")].concat());
    let request = PluginRequest::ListSnapshots(Page::default(), Secrets::default());
    let refusal = ask(false, request.clone(), says.clone()).await.unwrap_err();
    assert_eq!(refusal.message, "the plugin does not list snapshots");

    let Ok(PluginReply::Snapshots { snapshots, next_token }) = ask(true, request, says).await
    else {
        panic!("no snapshots");
    };
    let [it] = &snapshots[..] else { panic!("{snapshots:?}") };
    assert_eq!((&*it.id, &*it.external_id, it.size, it.ready), ("s", "v", 9, true));
    assert_eq!(it.created_at, Timestamp::default() + Duration::from_secs(7));
    assert_eq!(next_token, "more");
}
