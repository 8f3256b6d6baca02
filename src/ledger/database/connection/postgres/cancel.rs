//! A cancel request that stays connected until the database closes the connection, as libpq's does.
//!
//! The driver's own request hangs up at once. PgBouncer then drops the request, and PgBouncer 1.18 can crash.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::Host;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres::{CancelToken, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::ledger::database::failure::Failure;

pub async fn cancel(
    token: CancelToken,
    config: &Config,
    mut tls: MakeRustlsConnect,
) -> Result<(), Failure> {
    let port = config.get_ports()[0];
    let address = config.get_hostaddrs().first().map(ToString::to_string);
    let (socket, name): (Box<dyn Socket>, _) = match (config.get_hosts().first(), &address) {
        (Some(Host::Unix(directory)), None) => (
            Box::new(UnixStream::connect(directory.join(format!(".s.PGSQL.{port}"))).await?),
            "",
        ),
        (Some(Host::Tcp(name)), _) | (_, Some(name)) => {
            let place = address.as_ref().unwrap_or(name).as_str();
            (
                Box::new(TcpStream::connect((place, port)).await?),
                name.as_str(),
            )
        }
        (None, None) => return Ok(()),
    };
    let tls = MakeTlsConnect::<Lingering>::make_tls_connect(&mut tls, name)?;
    Ok(token
        .cancel_query_raw(Lingering(socket), LingeringTls(tls))
        .await?)
}

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Socket for S {}

/// A socket whose shutdown waits for the other side to close.
struct Lingering(Box<dyn Socket>);

impl AsyncRead for Lingering {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Lingering {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    /// The database never answers a cancel request, so this read ends when the database closes the connection.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_read(context, &mut ReadBuf::new(&mut [0]))
    }
}

impl TlsStream for Lingering {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

struct LingeringTls<T>(T);

impl<T> TlsConnect<Lingering> for LingeringTls<T>
where
    T: TlsConnect<Lingering, Stream: Send + 'static, Future: Send + 'static>,
{
    type Stream = Lingering;
    type Error = T::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Lingering, T::Error>> + Send>>;

    fn connect(self, stream: Lingering) -> Self::Future {
        let handshake = self.0.connect(stream);
        Box::pin(async { Ok(Lingering(Box::new(handshake.await?))) })
    }
}
