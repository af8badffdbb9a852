//! Stdin and stdout, without the trip to another thread that tokio's own make for each read and write.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use tokio::io::{AsyncRead, AsyncWrite, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

enum Stream {
    Pipe(OwnedFd),
    /// What Node gives a child in place of a pipe.
    Socket(UnixStream),
    /// A file or a terminal, which cannot be polled or must not be made non-blocking.
    Other,
}

fn classify(stream: impl AsFd) -> io::Result<Stream> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    let kind = file.metadata()?.file_type();
    Ok(if kind.is_fifo() {
        Stream::Pipe(file.into())
    } else if kind.is_socket() {
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        Stream::Socket(UnixStream::from_std(socket)?)
    } else {
        Stream::Other
    })
}

pub fn stdin() -> io::Result<Input> {
    Ok(match classify(io::stdin())? {
        Stream::Pipe(pipe) => Box::new(pipe::Receiver::from_owned_fd(pipe)?),
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdin()),
    })
}

/// Whether the client has closed stdin, even if input is still unread. It waits until there is input or an end.
pub async fn is_stdin_closed() -> io::Result<bool> {
    // A new registration reports the present state, without reading anything.
    Ok(match classify(io::stdin())? {
        Stream::Pipe(pipe) => pipe::Receiver::from_owned_fd(pipe)?.ready(Interest::READABLE).await?.is_read_closed(),
        Stream::Socket(socket) => socket.ready(Interest::READABLE).await?.is_read_closed(),
        Stream::Other => false,
    })
}

pub fn stdout() -> io::Result<Output> {
    Ok(match classify(io::stdout())? {
        Stream::Pipe(pipe) => {
            // A large reply then goes in one write, without waiting for the client to make room.
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(&pipe, 256 << 10);
            Box::new(pipe::Sender::from_owned_fd(pipe)?)
        }
        Stream::Socket(socket) => Box::new(socket),
        Stream::Other => Box::new(tokio::io::stdout()),
    })
}
