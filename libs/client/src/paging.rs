//! Going through a list, a page at a time.

use futures_util::{Stream, TryStreamExt, stream};
use outlay_api::{Result, Rpc, v1};

use crate::Client;

const PAGE_SIZE: i32 = 1000;

/// A request for a list.
pub trait Paged: Rpc + Clone {
    type Item;
    /// The list's name in the response's JSON.
    const FIELD: &str;
    fn ask_for(&mut self, page_token: String);
    fn split(response: Self::Response) -> (Vec<Self::Item>, String);
}

macro_rules! paged {
    ($($request:ident => $field:ident: $item:ident),* $(,)?) => {$(
        impl Paged for v1::$request {
            type Item = v1::$item;
            const FIELD: &str = stringify!($field);

            fn ask_for(&mut self, page_token: String) {
                (self.page_size, self.page_token) = (PAGE_SIZE, page_token);
            }

            fn split(response: Self::Response) -> (Vec<Self::Item>, String) {
                (response.$field, response.next_page_token)
            }
        }
    )*};
}

paged! {
    ListAgentsRequest => agents: Agent,
    ListDeliveriesRequest => deliveries: Delivery,
    ListEntriesRequest => records: Record,
    ListExecutorsRequest => executors: Executor,
    ListGrantsRequest => grants: Grant,
    ListIncidentsRequest => incidents: Incident,
    ListMembersRequest => members: Member,
    ListPayeesRequest => payees: Payee,
    ListPaymentsRequest => payments: Payment,
    ListPlansRequest => plans: Plan,
    ListPolicyVersionsRequest => versions: PolicyVersion,
    ListResolversRequest => resolvers: Resolver,
    ListSpendsRequest => spends: Spend,
    ListTotalsRequest => totals: Total,
    ListUsageRequest => usage: Usage,
    ListWebhooksRequest => webhooks: Webhook,
    ListWorkspacesRequest => workspaces: WorkspaceListing,
}

impl Client {
    /// Every item of a list. A page is fetched when it is needed.
    pub fn list<R: Paged>(&self, request: R) -> impl Stream<Item = Result<R::Item>> + use<R> {
        let pages = stream::try_unfold(
            (self.clone(), request, Some(String::new())),
            async |(client, mut request, token)| -> Result<_> {
                let Some(token) = token else { return Ok(None) };
                request.ask_for(token);
                let (items, next) = R::split(client.call_with_retries(request.clone()).await?);
                Ok(Some((
                    stream::iter(items.into_iter().map(Ok)),
                    (client, request, Some(next).filter(|next| !next.is_empty())),
                )))
            },
        );
        pages.try_flatten()
    }
}
