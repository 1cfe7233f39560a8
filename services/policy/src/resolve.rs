//! Asking a tool's resolver for a preview. The call is signed as a Standard Webhook.

use outlay_api::WorkspaceId;
use outlay_keys::SigningSecret;
use outlay_rules::spend::{Question, Resolved};
use serde_json::{Value, json};

use crate::Author;

impl Author {
    /// The error is a sentence for the caller. It never repeats what the resolver sent.
    pub async fn resolve(
        &self,
        workspace: WorkspaceId,
        question: Question,
    ) -> Result<Resolved, String> {
        let Question { resolver, spend } = &question;
        let amount = spend.amount.clone().unwrap_or_default();
        let body = json!({
            "workspaceId": workspace.to_string(),
            "spendId": spend.id,
            "agent": spend.agent,
            "tool": spend.tool,
            "arguments": serde_json::from_str::<Value>(&spend.arguments).ok(),
            "amount": { "value": amount.value, "currency": amount.currency },
            "payee": spend.payee,
            "destination": spend.destination,
        })
        .to_string();
        let id = format!("msg_{:032x}", rand::random::<u128>());
        let secrets = self.parts.keys.signing_secrets(workspace, &resolver.secret_id);
        let headers = SigningSecret::headers(&secrets, &id, self.parts.clock.now(), &body);
        let tool = spend.tool.clone();
        let failed =
            |cause: &dyn std::fmt::Display| format!("The resolver of {tool} failed: {cause}.");
        let answer = Box::pin(self.parts.egress.post_json(&resolver.url, &headers, body)).await;
        let preview = answer.map_err(|error| failed(error.root_cause()))?;
        question
            .answered(&preview)
            .map_err(|_| failed(&"its answer is not JSON that can be a preview"))
    }
}
