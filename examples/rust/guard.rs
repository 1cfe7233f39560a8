//! Run it after `outlay up` and `outlay init`: `cargo run --example guard`.

use outlay_client::{AgentClient, Guard, Guarded, Outcome, money, v1::RequestSpendRequest};

#[tokio::main]
async fn main() -> outlay_client::Result<()> {
    let guard = Guard::new(AgentClient::from_environment()?);
    let (tool, payee, amount) = ("pay".into(), "example-shop".into(), money("4.50", "USD"));
    let request = RequestSpendRequest {
        idempotency_key: "order-19".into(),
        tool,
        payee,
        amount,
        ..Default::default()
    };
    // Pay here. This runs only if Outlay allows it, and at most once for this key.
    let pay = async |spend: &_| Ok::<_, std::io::Error>(Outcome::InFull(receipt(spend)));
    match guard.run(request, pay).await? {
        Guarded::Paid { value, .. } => println!("{value}"),
        Guarded::Pending(spend) | Guarded::Denied(spend) | Guarded::Replayed(spend) => {
            println!("Not paying: {}", spend.message)
        }
        other => println!("{other:?}"),
    }
    Ok(())
}

fn receipt(spend: &outlay_client::v1::Spend) -> String {
    format!("Paid {}", spend.destination)
}
