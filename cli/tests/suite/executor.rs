//! A real executor process, which logs all that it can.

use std::fs::{self, File};

use http::{HeaderMap, Method};
use outlay_egress::Egress;
use outlay_testbed::Outlay;
use serde_json::Value;
use tempfile::TempDir;

use crate::{tenant::Tenant, world::binary};

pub const SECRET: &str = "s3cret/For+the=rail";

pub struct Executor {
    pub process: Outlay,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Executor {
    pub async fn start(gateway: &str, tenant: &Tenant, config: &str) -> Self {
        Self::try_start(gateway, tenant, config).await.unwrap()
    }

    /// The error is what it logged.
    pub async fn try_start(gateway: &str, tenant: &Tenant, config: &str) -> Result<Self, String> {
        let folder = TempDir::new().unwrap();
        let [file, log] = ["executor.yaml", "log"].map(|name| folder.path().join(name));
        fs::write(&file, config).unwrap();
        let mut command = Outlay::command(binary());
        command
            .args(["serve", "executor", "--config"])
            .arg(file)
            .stderr(File::create(&log).unwrap());
        command.envs([
            ("OUTLAY_URL", gateway),
            ("OUTLAY_TOKEN", &tenant.executor.credential),
            ("OUTLAY_LOG", "trace"),
            ("SECRET", SECRET),
        ]);
        // It calls the server as it starts, and the server runs on this thread.
        let started =
            tokio::task::spawn_blocking(move || Outlay::start(&mut command)).await.unwrap();
        let process = started.map_err(|_| fs::read_to_string(log).unwrap())?;
        Ok(Self { process, folder })
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || !self.log().contains(SECRET));
    }
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// `None` if the connection broke. No answer may hold the secret.
pub async fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Option<Answer> {
    let egress = Egress::new(vec!["127.0.0.1/32".parse().unwrap()]);
    let request = egress.request(method.parse::<Method>().unwrap(), url).unwrap();
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = request
        .timeout(std::time::Duration::from_secs(30))
        .body(body.to_owned())
        .send()
        .await
        .ok()?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let answer = Answer { status, headers, body: response.text().await.ok()? };
    assert!(!format!("{answer:?}").contains(SECRET), "{answer:?}");
    Some(answer)
}
