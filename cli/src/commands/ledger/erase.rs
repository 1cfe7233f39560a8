//! Erasing details.

use anyhow::Result;
use outlay_api::v1::EraseDetailsRequest;

use crate::session::Session;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whose").required(true))]
pub struct Erase {
    /// A member who has been removed: their address and notes
    #[arg(long, value_name = "EMAIL", group = "whose")]
    member: Option<String>,
    /// A closed spend: its arguments, preview, memo and notes; repeat for more
    #[arg(long = "spend", value_name = "ID", group = "whose")]
    spends: Vec<String>,
    /// The same for every closed spend to this payee
    #[arg(long, value_name = "NAME", group = "whose")]
    payee: Option<String>,
    /// Only say what would be erased
    #[arg(long)]
    dry_run: bool,
}

impl Erase {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { member, spends: spend_ids, payee, dry_run } = self;
        let mut request = EraseDetailsRequest {
            email: member.unwrap_or_default(),
            spend_ids,
            payee: payee.unwrap_or_default(),
            dry_run,
            page_token: String::new(),
        };
        let (client, mut erased) = (session.client()?, std::collections::BTreeSet::<i64>::new());
        loop {
            let page = client.call(request.clone()).await?;
            let open: Vec<_> = page
                .open_spend_ids
                .iter()
                .map(|id| format!("{id} may still be paid, and was left."))
                .collect();
            session.print::<EraseDetailsRequest>(&page, &open)?;
            erased.extend(page.erasure.unwrap_or_default().sequences);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let heading = if dry_run {
            "Dry run. Entries whose details would be erased"
        } else {
            "Entries whose details were erased"
        };
        if !session.output.json {
            session.output.line(&format!("{heading}: {}.", erased.len()))?;
        }
        if !request.email.is_empty() {
            session.output.note("What agents wrote is not searched for the address. Erase such spends with --spend.");
        }
        Ok(())
    }
}
