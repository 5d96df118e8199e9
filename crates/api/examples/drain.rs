//! Drains a node, and prints each step until it is safe to switch off.
//!
//! `NOMAD_ADDR=http://127.0.0.1:4646 cargo run -p decamp-api --example drain -- NODE_NAME`

use std::error::Error;
use std::time::Duration;

use decamp_api::monitor::MonitorOptions;
use decamp_api::nodes::{Deadline, DrainRequest};
use decamp_api::{Client, QueryOptions, WriteOptions};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).ok_or("usage: drain NODE_NAME")?;
    let nodes = Client::from_env()?.nodes();

    let all = nodes.list(&QueryOptions::new()).await?.value;
    let node = all.iter().find(|node| node.name == name).ok_or("no node has that name")?;

    let request =
        DrainRequest::start(Deadline::After(Duration::from_secs(600))).message("kernel upgrade");
    let update = nodes.drain(&node.id, &request, &WriteOptions::new()).await?;

    let mut monitor = nodes.monitor_drain(&node.id, update.index, &MonitorOptions::new());
    while let Some(message) = monitor.next().await {
        let message = message?;
        println!("[{}/{}] {message}", message.progress.stopped, message.progress.total);
    }
    Ok(())
}
