//! The generator's HTTP/2 connections. They are the same for every contender, and as lean as can be,
//! since the generator shares the machine.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use h2::client::SendRequest;
use http::{HeaderValue, Request, Uri, header};
use outlay_runtime::serve::Socket;
use tokio::{net::TcpStream, sync::OnceCell};

const CONNECTIONS: usize = 4;
const WINDOW_BYTES: u32 = 4 * 1024 * 1024;

#[derive(Clone)]
pub struct Wire {
    connections: Vec<Connection>,
    uri: Uri,
    content_type: HeaderValue,
}

#[derive(Clone)]
struct Connection {
    sender: SendRequest<Bytes>,
    /// What replaces it for all its callers, when the server asks for a new one.
    successor: Arc<OnceCell<Connection>>,
}

impl Connection {
    async fn open(uri: &Uri) -> Result<Self> {
        let stream =
            TcpStream::connect(uri.authority().context("the URL has no host")?.as_str()).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .handshake(Socket::new(stream))
            .await?;
        tokio::spawn(connection);
        Ok(Self { sender, successor: Arc::default() })
    }

    async fn ready(&mut self, uri: &Uri) -> Result<&mut SendRequest<Bytes>> {
        while let Err(error) = std::future::poll_fn(|context| self.sender.poll_ready(context)).await
        {
            ensure!(error.reason() == Some(h2::Reason::NO_ERROR), error);
            *self = self.successor.get_or_try_init(|| Self::open(uri)).await?.clone();
        }
        Ok(&mut self.sender)
    }
}

impl Wire {
    pub async fn connect(url: &str, content_type: &'static str) -> Result<Self> {
        let uri: Uri = url.parse()?;
        let connections = try_join_all((0..CONNECTIONS).map(|_| Connection::open(&uri))).await?;
        Ok(Self { connections, uri, content_type: HeaderValue::from_static(content_type) })
    }

    /// The same wire for one caller, who keeps to one connection.
    pub fn for_caller(&self, index: usize) -> Self {
        Self {
            connections: vec![self.connections[index % self.connections.len()].clone()],
            uri: self.uri.clone(),
            content_type: self.content_type.clone(),
        }
    }

    pub async fn post(
        &mut self,
        authorization: Option<&HeaderValue>,
        body: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let mut request = Request::post(self.uri.clone())
            .header(header::CONTENT_TYPE, self.content_type.clone())
            .body(())?;
        request
            .headers_mut()
            .extend(authorization.map(|value| (header::AUTHORIZATION, value.clone())));
        let connection = self.connections[0].ready(&self.uri).await?;
        let (response, mut sending) = connection.send_request(request, false)?;
        sending.send_data(body.into(), true)?;
        let (head, mut receiving) = response.await?.into_parts();
        let mut answer = Vec::new();
        while let Some(data) = receiving.data().await.transpose()? {
            receiving.flow_control().release_capacity(data.len())?;
            answer.extend_from_slice(&data);
        }
        ensure!(head.status.is_success(), "it answered {}", head.status);
        Ok(answer)
    }
}
