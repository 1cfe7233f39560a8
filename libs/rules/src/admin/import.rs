//! Importing payees, members and agents from CSV: all of a file, or none of it.

use std::collections::BTreeMap;

use outlay_api::{
    Refusal, Result,
    v1::{
        AddMemberRequest, CreateAgentRequest, ImportReport, ImportedRow, Role,
        SetMemberRoleRequest, SetPayeeRequest, UpdateAgentRequest, imported_row::Effect,
    },
    word,
};

use super::{
    Edit, agents,
    members::{self, Invitation},
    payees,
};
use crate::{
    Caller, Config, Draft, destination, payee_name,
    table::{Column, Row, Table},
    text, yaml,
};

/// Enough to fix a file by; a dry run lists them all.
const ERRORS_SHOWN_MAX: usize = 10;
const NAME_MARKS: [char; 4] = [';', '|', ',', ' '];

const PAYEES: [Column; 4] = [
    Column { headings: &["name", "payee", "payee_name"], is_required: true },
    Column { headings: &["destination", "iban", "account"], is_required: true },
    Column { headings: &["aliases", "alias"], is_required: false },
    Column { headings: &["agents", "agent"], is_required: false },
];
const MEMBERS: [Column; 2] = [
    Column { headings: &["email", "email_address"], is_required: true },
    Column { headings: &["role"], is_required: true },
];
const AGENTS: [Column; 5] = [
    Column { headings: &["name", "agent", "agent_name"], is_required: true },
    Column { headings: &["tools", "tool"], is_required: true },
    Column { headings: &["sponsor"], is_required: false },
    Column { headings: &["team"], is_required: false },
    Column { headings: &["self_settle"], is_required: false },
];
pub(crate) const ROLES: [(&str, Role); 5] = [
    ("owner", Role::Owner),
    ("admin", Role::Admin),
    ("approver", Role::Approver),
    ("member", Role::Member),
    ("auditor", Role::Auditor),
];

/// Makes a new key or invite: what is stored of it, and its text.
pub type Issue<'a> = &'a dyn Fn() -> (Invitation, String);

/// An import as it is put together, row by row.
pub(crate) struct Import {
    pub report: ImportReport,
    drafts: Vec<Draft>,
    /// The row on which each thing first appears.
    seen: BTreeMap<String, i32>,
}

/// Several rows for one payee give it several destinations.
pub fn payees(
    config: &Config,
    caller: &Caller,
    csv: &str,
    dry_run: bool,
) -> Result<Edit<ImportReport>> {
    let table = Table::read(csv, &PAYEES)?;
    let (mut import, mut wanted) =
        (Import::new(&table), BTreeMap::<_, (i32, SetPayeeRequest)>::new());
    import.each_row(&table, |_, row| {
        let name = payee_name::listable("name", row.cell("name").unwrap_or_default())?;
        let destination = payees::listable_destination(&row.identifier("destination")?)?;
        if row.is_headed("destination", "iban") && !destination::is_iban(&destination) {
            return Err(Refusal::invalid(
                "iban",
                format!(
                    "{} is not one; correct it, or head the column `destination`",
                    text::quoted(&destination)
                ),
            ));
        }
        let first = SetPayeeRequest {
            name: name.into(),
            clear_aliases: row.cell("aliases").is_some(),
            ..Default::default()
        };
        let (_, request) =
            wanted.entry(payee_name::spelling(name)).or_insert((row.number(), first));
        request.destinations.push(destination);
        request.aliases.extend(row.list("aliases", &[';', '|']));
        request.agents.extend(row.list("agents", &NAME_MARKS));
        request.clear_agents = row.cell("agents").is_some();
        Ok(())
    });
    let mut looks = BTreeMap::new();
    let mut wanted: Vec<_> = wanted.into_values().collect();
    wanted.sort_by_key(|(row, _)| *row);
    for (row, request) in wanted {
        let added = payees::set(config, caller, &request).and_then(|edit| {
            let payee = &edit.answer;
            payees::names(payee)
                .try_for_each(|name| import.claim(payee_name::spelling(name), row))?;
            for (name, look) in payees::names(payee)
                .flat_map(|name| payee_name::looks(name).map(|look| (name, look)))
            {
                let (first_row, first) = looks.entry(look).or_insert((row, name.clone()));
                if *first_row != row {
                    payees::check_distinct(name, first)?;
                }
            }
            let before = config.payee(&payee.name).map(payees::terms);
            import.add(row, &payee.name, before, payees::terms(payee), edit.drafts, String::new());
            Ok(())
        });
        import.note(row, added);
    }
    import.finish(dry_run)
}

pub fn members(
    config: &Config,
    caller: &Caller,
    csv: &str,
    dry_run: bool,
    issue: Issue,
) -> Result<Edit<ImportReport>> {
    let table = Table::read(csv, &MEMBERS)?;
    let mut import = Import::new(&table);
    import.each_row(&table, |import, row| {
        let email = text::email("email", &row.text("email"))?;
        let role = yaml::choose("role", &row.text("role"), &ROLES)?;
        import.claim(email.clone(), row.number())?;
        let before =
            config.member_by_email("email", &email).ok().map(|record| record.member.role());
        let (drafts, secret) = match before {
            // One row at a time cannot tell whether the file leaves an owner.
            Some(Role::Owner) if role != Role::Owner => {
                return Err(Refusal::invalid(
                    "role",
                    "an import cannot demote an owner; set their role by itself",
                ));
            }
            Some(_) => {
                let request = SetMemberRoleRequest { email: email.clone(), role: role.into() };
                (members::set_role(config, caller, &request)?.drafts, String::new())
            }
            None => {
                let (invitation, invite) = issue();
                let request = AddMemberRequest { email: email.clone(), role: role.into() };
                (members::add(config, caller, &request, &invitation)?.drafts, invite)
            }
        };
        let spoken = |role: Role| word(role.as_str_name());
        import.add(row.number(), &email, before.map(spoken), spoken(role), drafts, secret);
        Ok(())
    });
    import.finish(dry_run)
}

pub fn agents(
    config: &Config,
    caller: &Caller,
    csv: &str,
    dry_run: bool,
    issue: Issue,
) -> Result<Edit<ImportReport>> {
    let table = Table::read(csv, &AGENTS)?;
    let mut import = Import::new(&table);
    import.each_row(&table, |import, row| {
        let name = text::name("name", &row.text("name"))?;
        let tools = text::tools("tools", &row.list("tools", &NAME_MARKS))?;
        import.claim(name.clone(), row.number())?;
        let sponsor = row.text("sponsor");
        let team = row.cell("team").map(String::from);
        let self_settle = row.flag("self_settle")?;
        let before = config.agents.get(&name).map(|record| agents::terms(config, &record.agent));
        let (edit, secret) = if before.is_some() {
            let request = UpdateAgentRequest { name, tools, sponsor, team, self_settle };
            (agents::update(config, caller, &request)?, String::new())
        } else {
            let (stored, key) = issue();
            let request = CreateAgentRequest {
                name,
                tools,
                sponsor,
                team: team.unwrap_or_default(),
                self_settle: self_settle.unwrap_or_default(),
            };
            (agents::create(config, caller, &request, &stored.digest)?, key)
        };
        import.add(
            row.number(),
            &edit.answer.name,
            before,
            agents::terms(config, &edit.answer),
            edit.drafts,
            secret,
        );
        Ok(())
    });
    import.finish(dry_run)
}

impl Import {
    pub fn new(table: &Table) -> Self {
        let report = ImportReport {
            ignored_columns: table.ignored_columns.clone(),
            ..ImportReport::default()
        };
        Self { report, drafts: Vec::new(), seen: BTreeMap::new() }
    }

    pub fn each_row(&mut self, table: &Table, mut read: impl FnMut(&mut Self, &Row) -> Result<()>) {
        for row in table.rows() {
            let outcome = row.check_width().and_then(|()| read(self, &row));
            self.note(row.number(), outcome);
        }
    }

    /// A dry run reports errors and shows no secret. A real one is refused if there is any error.
    pub fn finish(mut self, dry_run: bool) -> Result<Edit<ImportReport>> {
        self.report.rows.sort_by_key(|row| row.row);
        let errors = &self.report.errors;
        if dry_run {
            self.report.rows.iter_mut().for_each(|row| row.secret.clear());
            return Ok(Edit::unchanged(self.report));
        } else if !errors.is_empty() {
            let more = errors.len().saturating_sub(ERRORS_SHOWN_MAX);
            let rest =
                if more > 0 { format!(" A dry run lists {more} more.") } else { String::new() };
            return Err(Refusal::invalid(
                "csv",
                format!("nothing was imported. {}{rest}", errors[..errors.len() - more].join(" ")),
            ));
        }
        Ok(Edit { drafts: self.drafts, answer: self.report })
    }

    fn note(&mut self, row: i32, outcome: Result<()>) {
        self.report.errors.extend(
            outcome
                .err()
                .map(|refusal| format!("Row {row}: {}.", refusal.message.trim_end_matches('.'))),
        );
    }

    fn claim(&mut self, name: String, row: i32) -> Result<()> {
        match self.seen.insert(name, row) {
            Some(first) if first != row => {
                Err(Refusal::invalid("repeat", format!("row {first} names the same one; keep one")))
            }
            _ => Ok(()),
        }
    }

    fn add(
        &mut self,
        row: i32,
        name: &str,
        before: Option<String>,
        after: String,
        drafts: Vec<Draft>,
        secret: String,
    ) {
        let (effect, change) = match before {
            None => (Effect::Created, after),
            Some(_) if drafts.is_empty() => (Effect::Unchanged, String::new()),
            Some(before) => (Effect::Changed, format!("was {before}; now {after}")),
        };
        self.report.rows.push(ImportedRow {
            row,
            name: name.into(),
            effect: effect.into(),
            change,
            secret,
        });
        self.drafts.extend(drafts);
    }
}
