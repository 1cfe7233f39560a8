//! Compiles `proto/` without protoc, and ties each request to its method and access rule.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use prost_reflect::{DescriptorPool, MessageDescriptor, Value};

const PROTO_ROOT: &str = "../../proto";
const LINK_SERVICE: &str = "outlay.internal.v1.LinkService";

/// Messages that hold a key, token or invite, and so must not be printed by `Debug`.
const SECRET_MESSAGES: [&str; 9] = [
    "AddMemberResponse",
    "AgentKey",
    "CreateWorkspaceResponse",
    "ExecutorKey",
    "ImportReport",
    "ResolverSecret",
    "Session",
    "SignInCode",
    "WebhookSecret",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={PROTO_ROOT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let public = compile(&["outlay/v1"])?;
    fs::write(out.join("public.binpb"), public.encode_file_descriptor_set())?;
    let all = compile(&["outlay/v1", "outlay/internal/v1"])?;
    fs::write(out.join("methods.rs"), methods(&all.descriptor_pool())?)?;

    // Every other method travels through the gateway or a link, so only the link needs stubs.
    let mut files = all.file_descriptor_set();
    for file in &mut files.file {
        file.service.retain(|service| LINK_SERVICE.ends_with(&format!(".{}", service.name())));
    }
    tonic_prost_build::configure()
        .bytes(".")
        .boxed(".outlay.v1.Refusal.cap")
        // An entry is moved many times on its way to the ledger, so its large parts stay where they are.
        .boxed(".outlay.v1.Step.spend")
        .boxed(".outlay.v1.Entry.fact.change")
        .boxed(".outlay.v1.Spend.cap")
        .boxed(".outlay.v1.Spend.card")
        .boxed(".outlay.internal.v1.Findings.cap")
        .skip_debug(SECRET_MESSAGES.map(|name| format!(".outlay.v1.{name}")))
        .skip_debug([".outlay.internal.v1.Identity"])
        .include_file("packages.rs")
        .emit_rerun_if_changed(false)
        .compile_fds(files)?;
    Ok(())
}

fn compile(packages: &[&str]) -> Result<protox::Compiler, Box<dyn Error>> {
    let mut files = Vec::new();
    for package in packages {
        for file in fs::read_dir(PathBuf::from(PROTO_ROOT).join(package))? {
            files.push(file?.path());
        }
    }
    files.sort();
    let mut compiler = protox::Compiler::new([PROTO_ROOT])?;
    compiler.include_imports(true).include_source_info(true).open_files(files)?;
    Ok(compiler)
}

fn methods(pool: &DescriptorPool) -> Result<String, Box<dyn Error>> {
    let option = pool.get_extension_by_name("outlay.v1.access").ok_or("no access option")?;
    let (mut code, mut public) = (String::new(), String::new());
    for service in pool.services().filter(|service| service.full_name() != LINK_SERVICE) {
        for method in service.methods() {
            let options = method.options();
            let access = options.get_extension(&option);
            let access = access.as_message().ok_or("the access option is not a message")?;
            let mut fields = String::new();
            for field in option.kind().as_message().into_iter().flat_map(MessageDescriptor::fields)
            {
                match *access.get_field(&field) {
                    Value::Bool(flag) => write!(fields, "{}: {flag}, ", field.name())?,
                    Value::EnumNumber(role) => write!(fields, "{}: {role}, ", field.name())?,
                    _ => return Err("an access field is neither a flag nor a role".into()),
                }
            }
            let (request, response) = (rust_path(&method.input()), rust_path(&method.output()));
            let path = format!("/{}/{}", service.full_name(), method.name());
            let is_stream = method.is_server_streaming();
            writeln!(
                code,
                "impl Rpc for {request} {{ type Response = {response}; const METHOD: Method = \
                 Method {{ path: {path:?}, is_stream: {is_stream}, access: v1::Access {{ {fields} }} }}; }}"
            )?;
            if service.package_name() == "outlay.v1" {
                write!(public, "{request}::METHOD, ")?;
            }
        }
    }
    writeln!(code, "/// Every method of the public API.")?;
    writeln!(code, "pub const PUBLIC_METHODS: &[Method] = &[{public}];")?;
    Ok(code)
}

fn rust_path(message: &MessageDescriptor) -> String {
    let module = if message.package_name() == "outlay.v1" { "v1" } else { "internal" };
    format!("{module}::{}", message.name())
}
