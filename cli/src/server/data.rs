//! The data folder of `outlay up`, and where the root key comes from.

use std::{
    env,
    fs::{self, DirBuilder, OpenOptions},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use outlay_keys::{Keys, RootKey};
use outlay_ledger::Store;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::output::Output;

const ROOT_KEY_VARIABLE: &str = "OUTLAY_ROOT_KEY";
const ROOT_KEY_FILE: &str = "root.key";
const DATABASE_FILE: &str = "outlay.db";

#[derive(clap::Args)]
pub struct DataFolder {
    /// Where the root key and the SQLite database are kept [default: ~/.outlay]
    #[arg(long, env = "OUTLAY_DATA", value_name = "DIR")]
    pub(crate) data: Option<PathBuf>,
}

impl DataFolder {
    pub fn print_operator_key(&self, output: Output) -> Result<()> {
        let key = Keys::new(&self.known_root_key()?)?.operator_key();
        Ok(output.either(&json!({ "operatorKey": key }), &[key])?)
    }

    pub(crate) fn known_root_key(&self) -> Result<RootKey> {
        let missing = format!(
            "no root key in {}; pass --data, or set {ROOT_KEY_VARIABLE}",
            self.path().unwrap_or_default().display()
        );
        self.existing_root_key()?.context(missing)
    }

    pub(crate) fn path(&self) -> Result<PathBuf> {
        let home = || env::home_dir().map(|home| home.join(".outlay"));
        self.data.clone().or_else(home).context("there is no home folder; pass --data")
    }

    /// The root key, which a first start makes.
    pub(crate) fn root_key(&self) -> Result<RootKey> {
        if let Some(key) = self.existing_root_key()? {
            return Ok(key);
        }
        let folder = self.create()?;
        let file = folder.join(ROOT_KEY_FILE);
        // A new key would lock every member and agent out of the database that is there.
        ensure!(
            !folder.join(DATABASE_FILE).exists() || file.exists(),
            "{} has a database but no {ROOT_KEY_FILE}; restore it, or set {ROOT_KEY_VARIABLE}. \
             If it is lost, `outlay next-root-key --lost` makes another",
            folder.display()
        );
        let write = || -> std::io::Result<()> {
            let mut draft = NamedTempFile::new_in(&folder)?;
            writeln!(draft, "{}", RootKey::generate().expose_hex())?;
            draft.as_file().sync_all()?;
            // Of processes that start together one key wins, and all read that one.
            match draft.persist_noclobber(&file) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
                _ => fs::File::open(&folder)?.sync_all(),
            }
        };
        write().with_context(|| format!("cannot write {}", file.display()))?;
        self.existing_root_key()?.context("the root key was removed as it was made")
    }

    /// The database's file, which only this user can read.
    pub(crate) fn database(&self) -> Result<PathBuf> {
        let file = self.create()?.join(DATABASE_FILE);
        let opened = OpenOptions::new().append(true).create(true).mode(0o600).open(&file);
        opened.with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }

    /// The PostgreSQL database, if one is named, or else this folder's, if it has one.
    pub(crate) async fn existing_store(&self, database_url: Option<&str>) -> Result<Option<Store>> {
        if let Some(url) = database_url {
            return Store::postgres(url).await.map(Some);
        }
        let file = self.path()?.join(DATABASE_FILE);
        Ok(if file.exists() { Some(Store::sqlite(&file).await?) } else { None })
    }

    fn existing_root_key(&self) -> Result<Option<RootKey>> {
        if env::var_os(ROOT_KEY_VARIABLE).is_some() {
            return shared_root_key().map(Some);
        }
        let file = self.path()?.join(ROOT_KEY_FILE);
        let unreadable = || format!("cannot read {}", file.display());
        match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text.with_context(unreadable)?.parse().map(Some).with_context(unreadable),
        }
    }

    fn create(&self) -> Result<PathBuf> {
        let folder = self.path()?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(folder)
    }
}

/// The key that replicas share. It is never a flag, which other users of the machine could read.
pub fn shared_root_key() -> Result<RootKey> {
    let cure = format!("set {ROOT_KEY_VARIABLE} to the same 64 hex digits for every service");
    env::var(ROOT_KEY_VARIABLE).ok().context(cure)?.parse().context(ROOT_KEY_VARIABLE)
}
