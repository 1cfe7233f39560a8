//! An outside HTTP service on loopback, which answers as it is told and keeps what it was sent.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

#[derive(Clone)]
pub struct StandIn {
    pub url: String,
    /// The status line's end with any headers, and the body. `None` never answers.
    answer: Arc<Mutex<Option<(String, String)>>>,
    received: Arc<Mutex<Vec<Received>>>,
}

#[derive(Clone)]
pub struct Received {
    /// The method and the target.
    pub call: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let stand_in = Self { url, answer: Arc::default(), received: Arc::default() };
        let serving = stand_in.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(BufReader::new(stream)));
            }
        });
        stand_in
    }

    pub fn answer(&self, status: &str, body: &str) {
        *self.answer.lock().unwrap() = Some((status.into(), body.into()));
    }

    pub fn origin(&self) -> &str {
        self.url.trim_end_matches("/hook")
    }

    pub fn hang(&self) {
        *self.answer.lock().unwrap() = None;
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    async fn serve(self, mut stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let (mut headers, mut line) = (HashMap::new(), String::new());
        let mut call = String::new();
        stream.read_line(&mut call).await?;
        let call = call.trim_end().trim_end_matches(" HTTP/1.1").into();
        while stream.read_line(&mut line).await? > 2 {
            headers.extend(
                line.trim()
                    .split_once(": ")
                    .map(|(name, value)| (name.to_owned(), value.to_owned())),
            );
            line.clear();
        }
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await?;
        self.received.lock().unwrap().push(Received {
            call,
            headers,
            body: String::from_utf8(body).unwrap(),
        });
        let Some((status, body)) = self.answer.lock().unwrap().clone() else {
            return std::future::pending().await;
        };
        let response = format!(
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(response.as_bytes()).await
    }
}
