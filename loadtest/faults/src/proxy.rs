//! A TCP link on loopback that can be cut, slowed, or made to lose replies.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
    time::sleep,
};

/// Below the ephemeral ports, so that no outgoing connection takes a link's port while it is cut.
const PORTS: Range<u16> = 12_000..32_000;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Open,
    /// Connections are closed, and new ones refused.
    Cut,
    /// Each chunk waits this long, both ways.
    Slow(Duration),
    /// A connection that carries a request with these bytes gets no more replies. It is closed when
    /// the mode ends.
    LoseRepliesTo(&'static [u8]),
    LoseReplies,
}

#[derive(Clone)]
pub struct Proxy(Arc<Link>);

struct Link {
    port: u16,
    target: AtomicU16,
    mode: watch::Sender<Mode>,
    lost: AtomicU64,
}

impl Proxy {
    /// A link to the port in a loopback URL.
    pub fn to(url: &str) -> Result<Self> {
        let listener = listen_anywhere()?;
        let link = Arc::new(Link {
            port: listener.local_addr()?.port(),
            target: port_of(url)?.into(),
            mode: watch::Sender::new(Mode::Open),
            lost: AtomicU64::default(),
        });
        tokio::spawn(Arc::clone(&link).serve(listener));
        Ok(Self(link))
    }

    /// The same URL, through this link.
    pub fn reroute(&self, url: &str) -> Result<String> {
        Ok(url.replace(&format!(":{}", port_of(url)?), &format!(":{}", self.0.port)))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.port)
    }

    /// Opens the link, and sends new connections to another server.
    pub fn aim(&self, url: &str) -> Result<()> {
        self.0.target.store(port_of(url)?, SeqCst);
        self.set(Mode::Open);
        Ok(())
    }

    pub fn set(&self, mode: Mode) {
        self.0.mode.send_replace(mode);
    }

    /// How many connections have lost a reply.
    pub fn lost(&self) -> u64 {
        self.0.lost.load(SeqCst)
    }
}

impl Link {
    async fn serve(self: Arc<Self>, mut listener: TcpListener) {
        loop {
            tokio::select! {
                Ok((caller, _)) = listener.accept() => {
                    drop(tokio::spawn(Arc::clone(&self).carry(caller)));
                }
                () = self.until(|mode| mode == Mode::Cut) => {
                    drop(listener);
                    self.until(|mode| mode != Mode::Cut).await;
                    listener = loop {
                        match listen(self.port) {
                            Ok(listener) => break listener,
                            Err(_) => sleep(Duration::from_millis(10)).await,
                        }
                    };
                }
            }
        }
    }

    async fn carry(self: Arc<Self>, mut caller: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(loopback(self.target.load(SeqCst))).await?;
        caller.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((mut from_caller, mut to_caller), (mut from_server, mut to_server)) =
            (caller.split(), server.split());
        let is_marked = AtomicBool::new(false);
        let requests = async {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while from_caller.read_buf(&mut chunk).await? > 0 {
                match self.mode() {
                    Mode::Slow(delay) => sleep(delay).await,
                    Mode::LoseRepliesTo(mark) if chunk.windows(mark.len()).any(|at| at == mark) => {
                        is_marked.store(true, SeqCst)
                    }
                    _ => {}
                }
                to_server.write_all(&chunk).await?;
                chunk.clear();
            }
            Ok(())
        };
        let replies = async {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while from_server.read_buf(&mut chunk).await? > 0 {
                let mode = self.mode();
                if mode == Mode::LoseReplies || is_marked.load(SeqCst) {
                    self.lost.fetch_add(1, SeqCst);
                    self.until(|later| later != mode || later == Mode::Open).await;
                    break;
                } else if let Mode::Slow(delay) = mode {
                    sleep(delay).await;
                }
                to_caller.write_all(&chunk).await?;
                chunk.clear();
            }
            Ok(())
        };
        tokio::select! {
            ended = requests => ended,
            ended = replies => ended,
            () = self.until(|mode| mode == Mode::Cut) => Ok(()),
        }
    }

    fn mode(&self) -> Mode {
        *self.mode.borrow()
    }

    async fn until(&self, is_reached: impl Fn(Mode) -> bool) {
        drop(self.mode.subscribe().wait_for(|&mode| is_reached(mode)).await);
    }
}

/// A port that a server can leave and come back to.
pub fn free_port() -> Result<u16> {
    Ok(listen_anywhere()?.local_addr()?.port())
}

fn listen_anywhere() -> Result<TcpListener> {
    (0..100).find_map(|_| listen(rand::random_range(PORTS)).ok()).context("no port is free")
}

fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(loopback(port))?;
    socket.listen(1024)
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn port_of(url: &str) -> Result<u16> {
    let port = url.rsplit(':').next().and_then(|rest| rest.split('/').next()?.parse().ok());
    port.with_context(|| format!("{url} has no port"))
}
