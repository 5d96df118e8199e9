use std::io::IsTerminal;

use decamp_config::{Config, LogLevel};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs to standard output, as Nomad does.
pub fn start(config: &Config) {
    let level = match config.log_level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    // Libraries warn of what Decamp handles, such as each heartbeat that a dead server misses.
    let libraries = if level == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(libraries).with_target("decamp", level);
    let registry = tracing_subscriber::registry().with(filter);
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
    if config.log_json {
        registry.with(lines.json().flatten_event(true)).init();
    } else {
        registry.with(lines.with_target(false).with_ansi(std::io::stdout().is_terminal())).init();
    }
}
