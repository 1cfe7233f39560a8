//! Opening a store, and bringing its schema up to date.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use outlay_runtime::is_loopback;
use sqlx::{
    ConnectOptions, Connection, Executor, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions},
};

use super::{Appender, Pools, Store, with_pool};

/// Two batches of appends, with room beside them for loads and reads.
const POSTGRES_CONNECTIONS: u32 = 10;
const SQLITE_READERS: u32 = 4;
const CONNECT_DEADLINE: Duration = Duration::from_secs(3);

/// Every statement is a look-up by index. The planner is told so, because a plan that it made while
/// a table was empty would go on scanning that table as it grew.
const POSTGRES_SESSION: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan;
    SET statement_timeout = '8s'; SET lock_timeout = '2s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

const SQLITE_WRITING: [(&str, &str); 4] = [
    ("synchronous", "FULL"),
    // What is erased must not stay in a free page.
    ("secure_delete", "on"),
    // Spend ids are random, so each append touches pages all over their index.
    ("cache_size", "-65536"),
    ("wal_autocheckpoint", "16384"),
];

macro_rules! migrator {
    ($dialect:literal) => {
        migrator(&[
            ("ledger", include_str!("../../../../migrations/0001_ledger.sql")),
            (
                "append only",
                include_str!(concat!("../../../../migrations/", $dialect, "/0002_append_only.sql")),
            ),
        ])
    };
}

impl Store {
    pub async fn postgres(url: &str) -> Result<Self> {
        let form = "the database URL must be like postgres://USER:PASSWORD@HOST/DATABASE";
        anyhow::ensure!(url.starts_with("postgres"), form);
        let mut options =
            url.parse::<PgConnectOptions>().context(form)?.disable_statement_logging();
        // The usual default falls back to no encryption, which beyond this machine must be asked for.
        let is_local = options.get_socket().is_some()
            || options.get_host().starts_with('/')
            || is_loopback(options.get_host());
        if !is_local && matches!(options.get_ssl_mode(), PgSslMode::Allow | PgSslMode::Prefer) {
            options = options.ssl_mode(PgSslMode::Require);
        }
        let place = format!("{}:{}", options.get_host(), options.get_port());
        // The migrator takes a lock, so of replicas that start together one migrates.
        let mut connection = options.connect().await.map_err(|error| {
            let cause =
                error.as_database_error().map_or(error.to_string(), |error| error.message().into());
            let cure = if matches!(error, sqlx::Error::Tls(_)) {
                ". To do without TLS, end the URL with ?sslmode=disable"
            } else {
                ""
            };
            anyhow!("cannot open PostgreSQL at {place}: {cause}{cure}")
        })?;
        migrator!("postgres")
            .run_direct(None, &mut connection, false)
            .await
            .context("cannot migrate the database")?;
        connection.close().await?;

        let pool = PgPoolOptions::new()
            .max_connections(POSTGRES_CONNECTIONS)
            .acquire_timeout(CONNECT_DEADLINE)
            .test_before_acquire(false)
            // A ping costs a round trip, so only a connection that has been resting gets one.
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    Ok(state.idle_for < Duration::from_millis(100)
                        || connection.ping().await.is_ok())
                })
            })
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute(POSTGRES_SESSION).await.map(drop) })
            })
            .connect_lazy_with(options);
        Ok(Self(Pools::Postgres(pool)))
    }

    pub async fn sqlite(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .disable_statement_logging();
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(CONNECT_DEADLINE)
                .test_before_acquire(false)
        };
        let writing = SQLITE_WRITING
            .into_iter()
            .fold(options.clone(), |options, (name, value)| options.pragma(name, value));
        let writer = pool(1)
            .connect_with(writing)
            .await
            .with_context(|| format!("cannot open {}", file.display()))?;
        migrator!("sqlite")
            .run(&writer)
            .await
            .with_context(|| format!("cannot migrate {}", file.display()))?;
        let readers = pool(SQLITE_READERS).connect_lazy_with(options.read_only(true));
        Ok(Self(Pools::Sqlite {
            readers,
            writer,
            appender: Appender::open(file, &SQLITE_WRITING)?,
        }))
    }

    pub async fn is_ready(&self) -> bool {
        self.head(outlay_api::WorkspaceId::NONE).await.is_ok()
    }

    /// PostgreSQL's settings that the promises rest on, and its clock, each by name.
    pub async fn settings(&self) -> Result<Vec<(String, String)>> {
        let Pools::Postgres(pool) = &self.0 else { return Ok(Vec::new()) };
        let sql = "SELECT name, setting FROM pg_settings WHERE name IN ('fsync', 'full_page_writes', 'synchronous_standby_names', 'transaction_read_only')
                   UNION ALL SELECT 'standbys', count(*)::text FROM pg_stat_replication
                   UNION ALL SELECT 'triggers', count(*)::text FROM pg_trigger WHERE tgrelid = 'entries'::regclass AND tgenabled <> 'D'
                   UNION ALL SELECT 'time', (extract(epoch FROM clock_timestamp()) * 1e6)::bigint::text";
        Ok(sqlx::query_as(sql).fetch_all(pool).await?)
    }

    /// Closes the connections. SQLite then folds its log into the one file.
    pub async fn close(&self) {
        with_pool!(self, readers, |pool| pool.close().await);
        if let Pools::Sqlite { writer, appender, .. } = &self.0 {
            appender.turn().await.take();
            writer.close().await;
        }
    }
}

fn migrator(steps: &[(&'static str, &'static str)]) -> Migrator {
    let migrations = steps.iter().zip(1..).map(|(&(name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}
