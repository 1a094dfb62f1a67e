//! The drivers, on real SQLite files and a real PostgreSQL server.

/// Makes each `async fn(Scratch)` a test on SQLite and a test on PostgreSQL.
macro_rules! on_both_engines {
    ($($name:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $name() {
                super::$name(&toolrack_db::testing::Scratch::sqlite()).await;
            })*
        }

        mod on_postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $name() {
                super::$name(&toolrack_db::testing::Scratch::postgres().await).await;
            })*
        }
    };
}

mod copy;
mod postgres;
mod postgres_sessions;
mod postgres_types;
mod schemas;
mod sqlite_files;
mod sqlite_reads;
mod sqlite_statements;
mod sqlite_writes;
mod statements;
mod support;
mod transactions;
mod values;
