//! A stream to a server, over TCP, TLS or a Unix socket, that carries the protocol's messages.

use std::io;
use std::net::SocketAddr;

use bytes::BytesMut;
use futures_util::FutureExt;
use postgres_protocol::message::backend::{Header, Message};
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::certificate::channel_binding;
use super::config::{Config, Host};
use super::errors::{DriverError, DriverResult, ServerError};
use super::tls::Mode;
use crate::failure;
use crate::statement::RESULT_BYTES;

const READ_BYTES: usize = 16 << 10;

/// A buffer that has carried more than this is let go, or each idle connection would keep its largest.
const KEPT_BYTES: usize = 256 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// One way to reach a server.
#[derive(Clone, Copy)]
pub(super) struct Route {
    /// An index into the config's hosts.
    pub(super) host: usize,
    /// `None` for a Unix socket.
    pub(super) address: Option<SocketAddr>,
    pub(super) tries_tls: bool,
}

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    input: BytesMut,
    /// Messages that have yet to be sent.
    pub(super) output: BytesMut,
    pub(super) is_encrypted: bool,
    pub(super) channel_binding: Option<Vec<u8>>,
}

impl Socket {
    pub(super) async fn open(config: &Config, route: Route) -> DriverResult<Self> {
        let host = &config.hosts[route.host];
        let Some(address) = route.address else { return Self::open_unix(host).await };
        let mut tcp = TcpStream::connect(address).await?;
        tcp.set_nodelay(true)?;
        if let Some(keepalive) = &config.keepalive {
            SockRef::from(&tcp).set_tcp_keepalive(keepalive)?;
        }
        #[cfg(target_os = "linux")]
        SockRef::from(&tcp).set_tcp_user_timeout(Some(config.tcp_user_timeout))?;

        if route.tries_tls && (config.tls.is_direct || offers_tls(&mut tcp).await?) {
            Self::encrypt(tcp, config, host).await
        } else if config.tls.mode >= Mode::Require {
            Err(DriverError::Rejected("the server does not support TLS, which sslmode requires".into()))
        } else {
            Ok(Self::over(tcp))
        }
    }

    #[cfg(unix)]
    async fn open_unix(host: &Host) -> DriverResult<Self> {
        Ok(Self::over(tokio::net::UnixStream::connect(format!("{}/.s.PGSQL.{}", host.name, host.port)).await?))
    }

    #[cfg(not(unix))]
    async fn open_unix(_: &Host) -> DriverResult<Self> {
        Err(DriverError::Rejected("this system has no Unix sockets".into()))
    }

    async fn encrypt(tcp: TcpStream, config: &Config, host: &Host) -> DriverResult<Self> {
        let name = ServerName::try_from(host.name.clone()).map_err(|error| DriverError::Tls(error.to_string()))?;
        let stream = config.tls.connector.connect(name, tcp).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => DriverError::Tls(error.to_string()),
            _ => error.into(),
        })?;
        let channel_binding = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).and_then(channel_binding);
        Ok(Self { is_encrypted: true, channel_binding, ..Self::over(stream) })
    }

    fn over(stream: impl Stream + 'static) -> Self {
        let (input, output) = (BytesMut::new(), BytesMut::new());
        Self { stream: Box::new(stream), input, output, is_encrypted: false, channel_binding: None }
    }

    /// Moves the stream out, and leaves a closed one.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::over(tokio::io::empty()))
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.output).await?;
        self.output.clear();
        if self.output.capacity() > KEPT_BYTES {
            self.output = BytesMut::new();
        }
        self.stream.flush().await
    }

    /// Flushes, and meanwhile takes in what the server sends. A trigger's notices during a `COPY`
    /// would otherwise fill the socket, and both ends would wait for ever.
    pub(super) async fn flush_while_listening(&mut self) -> DriverResult<()> {
        let (mut reader, mut writer) = tokio::io::split(&mut self.stream);
        let listen = async {
            while reader.read_buf(&mut self.input).await? > 0 {}
            io::Result::Err(io::ErrorKind::UnexpectedEof.into())
        };
        tokio::select! {
            result = async { writer.write_all_buf(&mut self.output).await.and(writer.flush().await) } => result?,
            result = listen => result?,
        }
        match self.receive().now_or_never().transpose()? {
            Some(Message::ErrorResponse(body)) => Err(DriverError::Server(ServerError::read(&body)?)),
            Some(_) => Err(DriverError::unexpected()),
            None => Ok(()),
        }
    }

    /// The next message, apart from those that the server sends unasked.
    pub(super) async fn receive(&mut self) -> DriverResult<Message> {
        loop {
            if Header::parse(&self.input)?.is_some_and(|header| header.len() as usize > RESULT_BYTES) {
                return Err(failure::too_much().into());
            }
            match Message::parse(&mut self.input)? {
                Some(Message::NoticeResponse(_) | Message::ParameterStatus(_) | Message::NotificationResponse(_)) => {}
                Some(message) => return Ok(message),
                None => {
                    self.input.reserve(READ_BYTES);
                    if self.stream.read_buf(&mut self.input).await? == 0 {
                        return Err(DriverError::Lost("the connection is closed".into()));
                    }
                }
            }
        }
    }

    /// Sends what is waiting and gives the next message. After an error the connection is of no more use.
    pub(super) async fn request(&mut self) -> DriverResult<Message> {
        self.flush().await?;
        match self.receive().await? {
            Message::ErrorResponse(body) => Err(DriverError::Server(ServerError::read(&body)?)),
            message => Ok(message),
        }
    }

    /// Frees the memory that a reply of `bytes` has taken.
    pub(super) fn trim(&mut self, bytes: usize) {
        if bytes > KEPT_BYTES {
            self.input = BytesMut::from(&self.input[..]);
        }
    }

    /// Whether the server has closed an idle connection, as far as can be told without asking it.
    pub(super) fn is_closed(&mut self) -> bool {
        self.receive().now_or_never().is_some()
    }
}

/// Reads one byte and no more, so that nothing sent in the clear is taken as part of the TLS stream.
async fn offers_tls(tcp: &mut TcpStream) -> io::Result<bool> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    tcp.write_all(&request).await?;
    match tcp.read_u8().await? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        _ => Err(io::Error::other("what answers there is not a PostgreSQL server that takes connections")),
    }
}
