//! The demo's workload: a web server that finishes its requests before it exits.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;

/// Long enough that some request is always in progress, and a rude stop would show.
const WORK: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    address: SocketAddr,
}

pub fn run(Args { address }: Args) -> Result<ExitCode> {
    crate::cli::block_on(async {
        let interrupted = super::interruption()?;
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        let hello = async move || {
            tokio::time::sleep(WORK).await;
            format!("Hello from {address}\n")
        };
        let routes = Router::new().route("/", get(hello)).route("/health", get(async || "ok\n"));
        axum::serve(listener, routes).with_graceful_shutdown(interrupted).await?;
        Ok(ExitCode::SUCCESS)
    })
}
