//! The server and the caller that the environment names, and the ways to print their answers.

use std::env;

use anyhow::Result;
use outlay_api::{Reason, Refusal, Rpc, json};
use outlay_client::{Client, Paged};
use prost::Message;
use serde_json::Value;

use crate::{output::Output, server::GATEWAY_URL};

#[derive(Clone)]
pub struct Session {
    pub output: Output,
    url: String,
    workspace: Option<String>,
    token: Option<String>,
    agent_key: Option<String>,
}

impl Session {
    pub fn from_environment(output: Output) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let url = variable("OUTLAY_URL").unwrap_or_else(|| GATEWAY_URL.into());
        Self {
            output,
            url,
            workspace: variable("OUTLAY_WORKSPACE"),
            token: variable("OUTLAY_TOKEN"),
            agent_key: variable("OUTLAY_AGENT_KEY"),
        }
    }

    /// A page of the console.
    pub fn link(&self, path: &str) -> String {
        format!("{}/{path}", self.url.trim_end_matches('/'))
    }

    /// For what has no other form.
    pub fn as_json(&self) -> Self {
        Self { output: Output { json: true }, ..self.clone() }
    }

    pub fn client_with(&self, credential: &str) -> Result<Client> {
        let client = Client::new(&self.url, credential)?;
        Ok(match &self.workspace {
            Some(id) => client.in_workspace(id.parse()?),
            None => client,
        })
    }

    /// The caller of most commands: the token, or the agent's key if that is all there is.
    pub fn client(&self) -> Result<Client> {
        let cure = "Set OUTLAY_TOKEN to your token, which `outlay login INVITE` prints.";
        let credential = self.token.as_ref().or(self.agent_key.as_ref());
        self.client_with(credential.ok_or_else(|| Refusal::new(Reason::BadCredential, cure))?)
    }

    /// Never the token, so that an agent cannot inherit a person's rights from their shell.
    pub fn agent_client(&self) -> Result<Client> {
        self.client_with(self.agent_key()?)
    }

    pub fn agent_key(&self) -> Result<&str> {
        let cure = "Set OUTLAY_AGENT_KEY to the agent's key, which `outlay agent create` prints.";
        Ok(self.agent_key.as_ref().ok_or_else(|| Refusal::new(Reason::BadCredential, cure))?)
    }

    /// Makes a call and prints its answer.
    pub async fn run<R: Rpc>(
        &self,
        request: R,
        lines: impl FnOnce(&R::Response) -> Vec<String>,
    ) -> Result<()> {
        let response = self.client()?.call(request).await?;
        self.print::<R>(&response, &lines(&response))
    }

    pub fn print<R: Rpc>(&self, response: &R::Response, lines: &[String]) -> Result<()> {
        let json = if self.output.json { as_json::<R>(response)? } else { Value::Null };
        Ok(self.output.either(&json, lines)?)
    }

    /// Prints a whole list as a table. `empty` is the hint for when there is nothing.
    pub async fn table<R: Paged>(
        &self,
        request: R,
        header: &[&str],
        empty: &str,
        row: impl Fn(R::Item) -> Vec<String>,
    ) -> Result<()> {
        let mut rows = Vec::new();
        let count = self.each(request, |item| {
            rows.push(row(item));
            Ok(())
        });
        if count.await? == 0 {
            self.output.note(empty);
        } else if !self.output.json {
            self.output.table(header, rows)?;
        }
        Ok(())
    }

    /// Goes through a whole list, and returns its length.
    pub async fn each<R: Paged>(
        &self,
        mut request: R,
        mut show: impl FnMut(R::Item) -> Result<()>,
    ) -> Result<usize> {
        let (client, mut page_token, mut count) = (self.client()?, String::new(), 0);
        loop {
            request.ask_for(page_token);
            let shown;
            (shown, page_token) = self.page::<R>(client.call(request.clone()).await?, &mut show)?;
            count += shown;
            if page_token.is_empty() {
                return Ok(count);
            }
        }
    }

    /// Prints a page's items as JSON, or else hands them to `show`. Returns their number and the
    /// next page's token.
    pub fn page<R: Paged>(
        &self,
        response: R::Response,
        show: impl FnMut(R::Item) -> Result<()>,
    ) -> Result<(usize, String)> {
        let json = self.output.json.then(|| as_json::<R>(&response)).transpose()?;
        let (items, next_page_token) = R::split(response);
        let count = items.len();
        match json {
            Some(json) => json[R::FIELD]
                .as_array()
                .into_iter()
                .flatten()
                .try_for_each(|item| self.output.either(item, &[]))?,
            None => items.into_iter().try_for_each(show)?,
        }
        Ok((count, next_page_token))
    }
}

fn as_json<R: Rpc>(response: &R::Response) -> Result<Value> {
    Ok(json::response_value(&R::METHOD, &response.encode_to_vec())?)
}
