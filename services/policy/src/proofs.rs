//! Checkpoints, keys, proofs and receipts.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{ProveRequest, ProveResponse},
    v1::*,
};
use outlay_proof::line;
use outlay_rules::query::receipt;
use outlay_runtime::{Context, Router};

use crate::Author;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router.on(checkpoint).on(keys).on(inclusion).on(consistency).on(receipt)
}

async fn checkpoint(
    author: Arc<Author>,
    call: Context,
    _: GetCheckpointRequest,
) -> Result<Checkpoint> {
    Ok(prove(&author, &call, ProveRequest::default()).await?.checkpoint.unwrap_or_default())
}

async fn keys(
    author: Arc<Author>,
    call: Context,
    _: ListVerifierKeysRequest,
) -> Result<ListVerifierKeysResponse> {
    author.admit(&call).await?;
    Ok(ListVerifierKeysResponse {
        keys: author.parts.keys.verifier_keys(&outlay_proof::origin(call.workspace)),
    })
}

async fn inclusion(
    author: Arc<Author>,
    call: Context,
    request: ProveInclusionRequest,
) -> Result<Proof> {
    let asked =
        ProveRequest { size: request.size, included: vec![request.sequence], ..Default::default() };
    Ok(prove(&author, &call, asked).await?.inclusion.pop().unwrap_or_default())
}

async fn consistency(
    author: Arc<Author>,
    call: Context,
    request: ProveConsistencyRequest,
) -> Result<Proof> {
    let asked = ProveRequest {
        size: request.size,
        old_sizes: vec![request.old_size],
        ..Default::default()
    };
    Ok(prove(&author, &call, asked).await?.consistency.pop().unwrap_or_default())
}

async fn receipt(
    author: Arc<Author>,
    call: Context,
    request: GetReceiptRequest,
) -> Result<Receipt> {
    author.admit(&call).await?;
    let steps = author.steps(call.workspace, &request.id).await?;
    let sequences = author.read(&call, |config, _| receipt::sequences(config, &steps.rows)).await?;
    author.receipt(call.workspace, sequences).await
}

async fn prove(author: &Author, call: &Context, request: ProveRequest) -> Result<ProveResponse> {
    author.admit(call).await?;
    author.parts.ledger.call(call.workspace, &request).await
}

impl Author {
    pub async fn receipt(&self, workspace: WorkspaceId, included: Vec<i64>) -> Result<Receipt> {
        let rows = self.entries(workspace, &included).await?;
        if rows.len() != included.len() {
            return Err(Refusal::internal(format!(
                "one of entries {included:?} of {workspace} is missing"
            )));
        }
        let proved = self
            .parts
            .ledger
            .call(workspace, &ProveRequest { included, ..Default::default() })
            .await?;
        let lines = rows
            .iter()
            .zip(proved.inclusion)
            .map(|(row, proof)| Line { inclusion: proof.hashes, ..line::of(row) });
        Ok(Receipt {
            checkpoint: proved.checkpoint.unwrap_or_default().note,
            lines: lines.collect(),
        })
    }
}
