//! Conditions: Cedar expressions that can deny a spend or ask for a review, and never allow one.
//!
//! Cedar skips a policy that errors, so a broken `forbid` would allow. Here any error is an error.

use std::collections::BTreeMap;

use cedar_policy::{
    Authorizer, Context, Entities, EntityUid, Policy, PolicySet, Request, RestrictedExpression,
    Schema, ValidationMode, Validator,
};
use outlay_api::{
    Refusal, Result,
    v1::{Condition, Details, Scope, Spend},
};
use serde_json::Value;

use crate::{money, payee_name, text};

/// Far deeper than anyone writes by hand, and shallow enough for any stack.
const DEPTH_MAX: usize = 64;
const PATH_PARTS_MAX: usize = 8;
const TEXT_FIELDS: [&str; 8] =
    ["agent", "team", "tool", "payee", "destination", "currency", "reference", "memo"];
/// Fields that are names, in which case and spacing matter no more than elsewhere in a policy.
const NAME_FIELDS: [(&str, Scope); 6] = [
    ("agent", Scope::Agent),
    ("team", Scope::Team),
    ("tool", Scope::Tool),
    ("payee", Scope::Payee),
    ("destination", Scope::Unspecified),
    ("currency", Scope::Unspecified),
];
/// Each type of argument, and Cedar's name for it.
const TYPES: [(&str, &str); 5] = [
    ("string", "String"),
    ("integer", "Long"),
    ("decimal", "decimal"),
    ("boolean", "Bool"),
    ("strings", "Set<String>"),
];

#[derive(Debug)]
pub struct Compiled {
    pub condition: Condition,
    policy: PolicySet,
    arguments: Fields,
    subject: EntityUid,
    action: EntityUid,
}

/// One spend, as it is put to each condition in turn.
pub struct Trial<'a> {
    spend: &'a Spend,
    details: &'a Details,
    arguments: Value,
    /// By declared arguments. Making one takes longer than evaluating it.
    requests: BTreeMap<&'a [String], Result<Request, String>>,
}

type Fields = BTreeMap<String, Field>;

#[derive(Debug)]
enum Field {
    Value { kind: &'static str, cedar: &'static str, is_optional: bool },
    Object(Fields),
}

impl Compiled {
    /// Parses a condition and checks its types, strictly.
    pub fn new(condition: &Condition) -> Result<Self> {
        let invalid = |problem: &dyn std::fmt::Display| {
            Refusal::invalid(&format!("condition {}", condition.name), problem)
        };
        let mut arguments = Fields::new();
        for declared in &condition.arguments {
            declare(&mut arguments, declared).map_err(|problem| invalid(&problem))?;
        }
        let (tree, _) = parse(&condition.expression).map_err(|problem| invalid(&problem))?;
        let policy = Policy::from_json(None, tree).map_err(|error| invalid(&error))?;
        let policy = PolicySet::from_policies([policy]).map_err(Refusal::internal)?;

        let texts: String = TEXT_FIELDS.map(|field| format!("{field}: String, ")).concat();
        let context = format!(
            "{{ {texts}amount: decimal, millionths: Long, arguments: {} }}",
            record_type(&arguments)
        );
        let schema = format!(
            "entity Spend; action spend appliesTo {{ principal: Spend, resource: Spend, context: {context} }};"
        );
        let schema: Schema = schema.parse().map_err(|error| invalid(&error))?;
        if let Some(error) = Validator::new(schema)
            .validate(&policy, ValidationMode::Strict)
            .validation_errors()
            .next()
        {
            let problem = error.to_string().replace("for policy `policy0`, ", "");
            return Err(invalid(&format!(
                "{problem}; declare each argument that it reads, with its type, under `arguments`"
            )));
        }
        let uid = |text: &str| text.parse().map_err(Refusal::internal);
        Ok(Self {
            condition: condition.clone(),
            policy,
            arguments,
            subject: uid(r#"Spend::"it""#)?,
            action: uid(r#"Action::"spend""#)?,
        })
    }

    pub fn covers(&self, spend: &Spend) -> bool {
        text::covers_tool(&self.condition.tools, &spend.tool)
    }

    /// What Cedar is asked, which is the same for all conditions that declare the same arguments.
    fn request(
        &self,
        spend: &Spend,
        details: &Details,
        arguments: &Value,
    ) -> Result<Request, String> {
        let sum = spend.amount.clone().unwrap_or_default();
        let millionths = money::amount(Some(&sum)).map_err(|refusal| refusal.message)?;
        let Spend { agent, team, tool, payee, destination, reference, .. } = spend;
        let texts =
            [agent, team, tool, payee, destination, &sum.currency, reference, &details.memo];
        let mut context: Vec<_> = TEXT_FIELDS
            .into_iter()
            .zip(texts)
            .map(|(field, text)| (field, RestrictedExpression::new_string(fold(field, text))))
            .collect();
        context.push(("millionths", RestrictedExpression::new_long(millionths)));
        // An amount that Cedar's four decimals cannot hold is left out, so that reading it is an error.
        context.extend(decimal(&sum.value).map(|amount| ("amount", amount)));
        context.push(("arguments", record(&self.arguments, arguments, "")?));

        let context =
            Context::from_pairs(context.into_iter().map(|(name, value)| (name.into(), value)))
                .map_err(|error| error.to_string())?;
        Request::new(self.subject.clone(), self.action.clone(), self.subject.clone(), context, None)
            .map_err(|error| error.to_string())
    }
}

impl<'a> Trial<'a> {
    pub fn new(spend: &'a Spend, details: &'a Details) -> Self {
        let arguments = serde_json::from_str(&details.arguments).unwrap_or_default();
        Self { spend, details, arguments, requests: BTreeMap::new() }
    }

    /// The error says why the condition cannot be evaluated.
    pub fn meets(&mut self, compiled: &'a Compiled) -> Result<bool, String> {
        let request = self
            .requests
            .entry(&compiled.condition.arguments)
            .or_insert_with(|| compiled.request(self.spend, self.details, &self.arguments));
        let request = request.as_ref().map_err(String::clone)?;
        let response =
            Authorizer::new().is_authorized(request, &compiled.policy, &Entities::empty());
        match response.diagnostics().errors().next() {
            Some(cedar_policy::AuthorizationError::PolicyEvaluationError(error)) => {
                Err(format!("{}", error.inner()))
            }
            None => Ok(response.decision() == cedar_policy::Decision::Allow),
        }
    }
}

/// The names that a condition compares a spend's own with.
pub fn names_compared(condition: &Condition) -> Vec<(Scope, String)> {
    parse(&condition.expression).map(|(_, names)| names).unwrap_or_default()
}

/// An expression as Cedar's JSON tree, with the names in it folded as a spend's are.
fn parse(expression: &str) -> Result<(Value, Vec<(Scope, String)>), String> {
    let source = format!("permit (principal, action, resource) when {{\n{expression}\n}};");
    let set = PolicySet::from_str_with_depth_limit(&source, DEPTH_MAX)
        .map_err(|error| error.to_string())?;
    let only =
        set.policies().next().filter(|_| set.num_of_policies() == 1 && set.num_of_templates() == 0);
    let mut tree = only
        .ok_or("write one expression, not whole Cedar policies")?
        .to_json()
        .map_err(|error| error.to_string())?;
    let mut names = Vec::new();
    fold_names(&mut tree, &mut names);
    Ok((tree, names))
}

/// Without this, `context.team == "Marketing"` could never be true, and so would never deny.
fn fold_names(node: &mut Value, names: &mut Vec<(Scope, String)>) {
    let field_of = |operand: &Value| {
        let access = Some(&operand["."]).filter(|access| access["left"]["Var"] == "context")?;
        NAME_FIELDS.into_iter().find(|(field, _)| access["attr"] == *field)
    };
    let compared = field_of(&node["left"]).or(field_of(&node["right"]));
    for (key, child) in node.as_object_mut().into_iter().flatten() {
        let literals = match (key.as_str(), compared) {
            ("pattern", Some(_)) => child
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(|part| part.get_mut("Literal"))
                .collect(),
            (_, Some(_)) if child["Set"].is_array() => child["Set"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(|item| item.get_mut("Value"))
                .collect(),
            (_, Some(_)) => Vec::from_iter(child.get_mut("Value")),
            _ => Vec::new(),
        };
        for (literal, (field, scope)) in literals.into_iter().zip(compared.into_iter().cycle()) {
            let Value::String(text) = literal else { continue };
            // A part of a pattern keeps the spaces at its ends.
            *text = if key == "pattern" && field == "payee" {
                text.to_lowercase()
            } else {
                fold(field, text)
            };
            names.extend((key != "pattern").then(|| (scope, text.clone())));
        }
        fold_names(child, names);
    }
    node.as_array_mut().into_iter().flatten().for_each(|item| fold_names(item, names));
}

fn fold(field: &str, text: &str) -> String {
    match field {
        "reference" | "memo" => text.into(),
        "destination" => payee_name::spelling(text),
        _ => payee_name::key(text),
    }
}

/// Adds one `path: type` to the tree. A type that ends in `?` may be absent.
fn declare(mut fields: &mut Fields, declared: &str) -> Result<(), String> {
    let (path, kind) = declared.rsplit_once(": ").unwrap_or((declared, ""));
    let found = TYPES.into_iter().find(|(name, _)| *name == kind.trim_end_matches('?'));
    let names = TYPES.map(|(name, _)| name).join(", ");
    let (name, cedar) =
        found.ok_or(format!("the argument `{path}` must have one of the types {names}"))?;
    let mut parts: Vec<_> = path.split('.').collect();
    let clash =
        || format!("the argument `{path}` is empty, too deep, or both a value and an object");
    let last = parts
        .pop()
        .filter(|last| !last.is_empty() && parts.len() < PATH_PARTS_MAX)
        .ok_or_else(clash)?;
    for part in parts {
        let Field::Object(inner) =
            fields.entry(part.into()).or_insert(Field::Object(Fields::new()))
        else {
            return Err(clash());
        };
        fields = inner;
    }
    let replaced = fields
        .insert(last.into(), Field::Value { kind: name, cedar, is_optional: kind.ends_with('?') });
    replaced.map_or(Ok(()), |_| Err(clash()))
}

fn record_type(fields: &Fields) -> String {
    let attributes = fields.iter().map(|(name, field)| match field {
        Field::Value { cedar, is_optional, .. } => {
            format!("{name:?}{}: {cedar}", if *is_optional { "?" } else { "" })
        }
        Field::Object(inner) => format!("{name:?}: {}", record_type(inner)),
    });
    format!("{{ {} }}", attributes.collect::<Vec<_>>().join(", "))
}

/// Only declared arguments reach Cedar, each as its declared type, so JSON cannot pose as another.
fn record(fields: &Fields, object: &Value, prefix: &str) -> Result<RestrictedExpression, String> {
    if !(object.is_object() || object.is_null() || fields.is_empty()) {
        return Err(format!(
            "`arguments{}` must be an object",
            prefix.strip_suffix('.').map(|path| format!(".{path}")).unwrap_or_default()
        ));
    }
    let mut pairs = Vec::new();
    for (name, field) in fields {
        let value = match (field, &object[name]) {
            (Field::Object(inner), value) => record(inner, value, &format!("{prefix}{name}."))?,
            (Field::Value { is_optional: true, .. }, Value::Null) => continue,
            (Field::Value { .. }, Value::Null) => {
                return Err(format!("the argument `{prefix}{name}` is missing"));
            }
            (Field::Value { kind, .. }, value) => convert(kind, value)
                .ok_or(format!("the argument `{prefix}{name}` must be of type {kind}"))?,
        };
        pairs.push((name.clone(), value));
    }
    RestrictedExpression::new_record(pairs).map_err(|error| error.to_string())
}

fn convert(kind: &str, value: &Value) -> Option<RestrictedExpression> {
    match (kind, value) {
        ("string", Value::String(text)) => Some(RestrictedExpression::new_string(text.clone())),
        ("integer", _) => value.as_i64().map(RestrictedExpression::new_long),
        ("decimal", Value::Number(number)) => decimal(&number.to_string()),
        ("decimal", Value::String(text)) => decimal(text),
        ("boolean", Value::Bool(flag)) => Some(RestrictedExpression::new_bool(*flag)),
        ("strings", Value::Array(items)) => items
            .iter()
            .map(|item| convert("string", item))
            .collect::<Option<Vec<_>>>()
            .map(RestrictedExpression::new_set),
        _ => None,
    }
}

fn decimal(text: &str) -> Option<RestrictedExpression> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
    let millionths =
        money::parse("decimal", digits).ok().filter(|millionths| millionths % 100 == 0)?;
    Some(RestrictedExpression::new_decimal(format!(
        "{sign}{}.{:04}",
        millionths / money::UNIT,
        millionths % money::UNIT / 100
    )))
}
