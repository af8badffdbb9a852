//! The log, on stderr.

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

/// How many lines a server holds for a reader that has stalled. Past that it drops them, and goes on serving.
const BACKLOG: usize = 2048;

/// Lines are flushed when the result is dropped.
pub fn start(json: bool, serving: bool) -> Option<WorkerGuard> {
    let (writer, guard) = if serving {
        let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(std::io::stderr());
        (BoxMakeWriter::new(writer), Some(guard))
    } else {
        (BoxMakeWriter::new(std::io::stderr), None)
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = match (json, serving) {
        (true, _) => lines.json().flatten_event(true).with_span_list(false).boxed(),
        (false, true) => lines.boxed(),
        (false, false) => lines.without_time().boxed(),
    };
    // A command other than `serve` prints its own results, so it need not log them.
    let quiet = if serving { LevelFilter::TRACE } else { LevelFilter::OFF };
    let level = std::env::var("PAWL_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // Only Pawl's own lines are logged, because libraries log whole requests, including secrets.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("pawl", level).with_target("pawl::store::commit", level.min(quiet)))
        .init();
    guard
}
