//! Namespaces.

use decamp_server::Server;
use decamp_state::Key;
use decamp_wire::namespace;

use crate::call::Call;
use crate::error::{Error, Result};
use crate::query;

pub(crate) async fn list(server: &Server, call: &Call) -> Result {
    query::list(server, call, &[Key::Namespaces], |state, list| {
        let named = state.namespaces().filter(|each| each.name.starts_with(list.params().prefix()));
        list.page(named, |each| each.name.clone(), |each| namespace::full(each))
    })
    .await
}

pub(crate) async fn read(server: &Server, call: &Call) -> Result {
    query::record(server, call, &[Key::Namespaces], |state| {
        let found = state.namespace(&call.subject).ok_or_else(|| Error::not_found("namespace"))?;
        call.json(&namespace::full(found))
    })
    .await
}
