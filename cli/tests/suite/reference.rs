//! Writes `docs/reference.md` from the protos and the command line's own definitions.

use std::{collections::BTreeMap, fmt::Write, fs};

use clap::{Arg, Command, CommandFactory};
use outlay_api::{Method, PUBLIC_DESCRIPTORS, PUBLIC_METHODS, Reason, Refusal, word};
use prost_reflect::{DescriptorPool, FieldDescriptor, FileDescriptor, Kind};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md");
const OPENING: &str = "\
# Reference

[Methods](#methods) · [Reasons](#reasons) · [Settings](#settings) · [Messages](#messages)

A test writes this page from `proto/` and the command line's definitions. [The API](api.md) says how to make a call.
";

#[test]
fn the_reference_is_what_the_source_says() {
    let pool = DescriptorPool::decode(PUBLIC_DESCRIPTORS).unwrap();
    let page =
        [OPENING.into(), methods(&pool), reasons(&pool), settings(), messages(&pool)].concat();
    let stored = fs::read_to_string(PAGE).unwrap_or_default();
    if stored != page {
        fs::write(PAGE, page).unwrap();
        panic!("docs/reference.md was out of date. It has been written again: commit it");
    }
}

fn methods(pool: &DescriptorPool) -> String {
    let mut text = String::from(
        "\n## Methods\n\nA role includes those above it: member, approver, admin, owner.\n",
    );
    for service in pool.services() {
        let (name, about) = (service.name(), comment(&service.parent_file(), service.path()));
        writeln!(text, "\n### {name}\n\n{about}\n\n| Method | Answer | Callers | What it does |\n| --- | --- | --- | --- |").unwrap();
        for method in service.methods() {
            let declared = PUBLIC_METHODS.iter().find(|it| it.names().1 == method.name()).unwrap();
            let stream = if declared.is_stream { "stream of " } else { "" };
            let cells = [
                link(method.name(), method.input().name()),
                format!("{stream}{}", link(method.output().name(), method.output().name())),
                callers(declared),
                comment(&method.parent_file(), method.path()),
            ];
            text += &row(&cells);
        }
    }
    text
}

fn callers(Method { access, .. }: &Method) -> String {
    let role = word(access.role().as_str_name());
    let kinds = [
        (access.anyone, "anyone"),
        (access.operator, "operator"),
        (access.agent, "agent"),
        (access.executor, "executor"),
        (access.invite, "invite"),
        (access.role != 0, &role),
        (access.auditor, "auditor"),
    ];
    kinds.iter().filter(|(may, _)| *may).map(|(_, kind)| *kind).collect::<Vec<_>>().join(", ")
}

fn reasons(pool: &DescriptorPool) -> String {
    let mut text = String::from(
        "\n## Reasons\n\nA spend and a refusal each carry a reason. The status is that of a call refused for it; \
         a spend is an answer, with status OK, even if it is denied. Some reasons are only ever a spend's.\n\n| Reason | Status | Meaning |\n| --- | --- | --- |\n",
    );
    for value in pool.get_enum_by_name("outlay.v1.Reason").unwrap().values().skip(1) {
        let code = Refusal::new(Reason::try_from(value.number()).unwrap(), "").code();
        text += &row(&[
            format!("`{}`", value.name()),
            format!("{code:?}"),
            comment(&value.parent_file(), value.path()),
        ]);
    }
    text
}

fn settings() -> String {
    let outlay = outlay::Arguments::command();
    let servers = outlay
        .find_subcommand("up")
        .into_iter()
        .chain(outlay.find_subcommand("serve").unwrap().get_subcommands());
    let mut settings = BTreeMap::<_, Vec<_>>::new();
    for server in servers {
        for setting in server.get_arguments() {
            settings.entry(describe(setting)).or_default().push(Command::get_name(server));
        }
    }
    let mut text = String::from(
        "\n## Settings\n\nOf `outlay up` and each `outlay serve ROLE`.\n\n| Option | Variable | Default | Meaning | Read by |\n| --- | --- | --- | --- | --- |\n",
    );
    for (cells, servers) in settings {
        text += &row(&[&cells[..], &[servers.join(", ")]].concat());
    }
    text + &format!("\n```text\n{}\n```\n", outlay.get_after_help().unwrap())
}

fn describe(setting: &Arg) -> [String; 4] {
    let code = |text: Option<String>| text.map(|text| format!("`{text}`")).unwrap_or_default();
    [
        code(setting.get_long().map(|name| format!("--{name}"))),
        code(setting.get_env().map(|name| name.display().to_string())),
        code(setting.get_default_values().first().map(|value| value.display().to_string())),
        setting
            .get_help()
            .unwrap_or_else(|| panic!("{} has no help", setting.get_id()))
            .to_string(),
    ]
}

fn messages(pool: &DescriptorPool) -> String {
    let mut messages: Vec<_> = pool
        .all_messages()
        .filter(|it| it.package_name() == "outlay.v1" && !it.is_map_entry())
        .collect();
    messages.sort_by_key(|message| message.name().to_owned());
    let mut text = String::from("\n## Messages\n");
    for message in messages {
        writeln!(
            text,
            "\n### {}\n\n{}",
            message.name(),
            comment(&message.parent_file(), message.path())
        )
        .unwrap();
        if message.fields().len() > 0 {
            text += "\n| Field | Type | Meaning |\n| --- | --- | --- |\n";
        }
        for field in message.fields() {
            text += &row(&[
                format!("`{}`", field.name()),
                kind(&field),
                comment(&field.parent_file(), field.path()),
            ]);
        }
    }
    text
}

fn kind(field: &FieldDescriptor) -> String {
    let kind = match field.kind() {
        Kind::Message(map) if map.is_map_entry() => {
            format!("map of {}", kind(&map.map_entry_value_field()))
        }
        Kind::Message(message) if message.package_name() == "outlay.v1" => {
            link(message.name(), message.name())
        }
        Kind::Message(message) => message.name().into(),
        Kind::Enum(values) if values.name() == "Reason" => link("Reason", "reasons"),
        Kind::Enum(values) => values
            .values()
            .skip(1)
            .map(|value| format!("`{}`", value.name()))
            .collect::<Vec<_>>()
            .join(", "),
        scalar => format!("{scalar:?}"),
    };
    if field.is_list() { format!("list of {kind}") } else { kind }
}

fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let locations = &file.file_descriptor_proto().source_code_info.as_ref().unwrap().location;
    let location = locations.iter().find(|location| location.path == path).unwrap();
    location.leading_comments().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn link(text: &str, heading: &str) -> String {
    format!("[{text}](#{})", heading.to_lowercase())
}

fn row(cells: &[String]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|\n"
}
