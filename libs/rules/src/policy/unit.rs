//! What a meter counts of each spend.

use outlay_api::{
    Result,
    v1::{Money, Quantity, Spend},
};

use crate::money::{self, Millionths};

#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    Currency(String),
    Quantity(String),
    Spends,
    /// The amount, in whatever currency the spend has.
    Amount,
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Currency(name) | Self::Quantity(name) => name,
            Self::Spends => "spends",
            Self::Amount => "amount",
        }
    }

    pub(super) fn identity(&self) -> String {
        let kind = if matches!(self, Self::Quantity(_)) { "quantity of " } else { "" };
        format!("{kind}{}", self.name())
    }

    pub(crate) fn counts(&self, spend: &Spend) -> bool {
        match self {
            Self::Currency(code) => spend.amount.as_ref().is_some_and(|sum| sum.currency == *code),
            Self::Quantity(name) => spend.quantities.iter().any(|quantity| quantity.name == *name),
            Self::Spends | Self::Amount => true,
        }
    }

    pub(crate) fn asked(&self, spend: &Spend) -> Result<Millionths> {
        self.measure(spend.amount.as_ref(), &spend.quantities)
    }

    pub(crate) fn settled(&self, spend: &Spend) -> Result<Millionths> {
        self.measure(spend.settled_amount.as_ref(), &spend.settled_quantities)
    }

    fn measure(&self, sum: Option<&Money>, quantities: &[Quantity]) -> Result<Millionths> {
        match self {
            Self::Currency(_) | Self::Amount => money::amount(sum),
            Self::Quantity(name) => {
                let quantity = quantities.iter().find(|quantity| quantity.name == *name);
                quantity
                    .map_or(Ok(0), |quantity| money::parse("a stored quantity", &quantity.value))
            }
            Self::Spends => Ok(money::UNIT),
        }
    }
}
