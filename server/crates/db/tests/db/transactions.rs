//! A transaction's writes are kept whole or not at all, on both engines.

use toolrack_core::ErrorKind::{Conflict, Internal};
use toolrack_db::testing::Scratch;

use crate::support::*;

on_both_engines!(
    writes_show_only_after_the_commit,
    dropping_rolls_back_and_ends_the_handle,
    a_handler_cannot_end_its_transaction,
    a_swallowed_failure_fails_the_commit,
    dropping_interrupts_a_running_statement,
    a_statement_that_was_cut_off_fails_the_commit,
    statements_of_one_handler_take_turns,
    a_lock_makes_check_then_write_safe,
);

const ADD_ANN: &str = "INSERT INTO owners (name) VALUES ('Ann')";

async fn writes_show_only_after_the_commit(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    let tx = transaction.tx();
    assert_eq!(tx.execute(ADD_ANN, ()).await.unwrap(), 1);
    assert_eq!(tx.execute("UPDATE owners SET name = 'Bob' WHERE id = 9", ()).await.unwrap(), 0);
    assert!(owners(&database).await.is_empty());
    transaction.commit().await.unwrap();
    assert_eq!(owners(&database).await, ["Ann"]);
    assert_fails(tx.execute("DELETE FROM owners", ()).await, Internal, "ended");
}

async fn dropping_rolls_back_and_ends_the_handle(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    let tx = transaction.tx();
    tx.execute(ADD_ANN, ()).await.unwrap();
    drop(transaction);
    assert_fails(tx.execute(ADD_ANN, ()).await, Internal, "ended");
    add_owner(&database, "Ann").await.unwrap();
}

async fn a_handler_cannot_end_its_transaction(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    for sql in [
        "COMMIT",
        "/* a note */ end",
        "ROLLBACK",
        "BEGIN",
        "SAVEPOINT mine",
        "RELEASE call",
        "SELECT 1; COMMIT",
        "PREPARE TRANSACTION 'mine'",
        "DO $$ BEGIN COMMIT; END $$",
        "PRAGMA synchronous = OFF",
        "SET synchronous_commit = off",
        "ATTACH ':memory:' AS other",
        "VACUUM",
    ] {
        let transaction = database.begin().await.unwrap();
        transaction.tx().execute(ADD_ANN, ()).await.unwrap();
        assert_fails(transaction.tx().execute(sql, ()).await, Internal, sql);
    }
    assert!(owners(&database).await.is_empty());
}

async fn a_swallowed_failure_fails_the_commit(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    transaction.tx().execute(ADD_ANN, ()).await.unwrap();
    assert_fails(transaction.tx().execute(ADD_ANN, ()).await, Conflict, "already exists");
    assert_fails(transaction.commit().await, Internal, "failed statement");
    assert!(owners(&database).await.is_empty());
}

async fn dropping_interrupts_a_running_statement(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    let tx = transaction.tx();
    tx.execute(ADD_ANN, ()).await.unwrap();
    let mut running =
        tokio::spawn(async move { tx.execute(&format!("INSERT INTO pets (owner_id) {ENDLESS}"), ()).await });
    assert_pending(&mut running).await;
    drop(transaction);
    assert_fails(running.await.unwrap(), Internal, "ended");
    // This waits for the other Ann, and would give up before that statement's own deadline.
    add_owner(&open_with_short_timeout(scratch).await, "Ann").await.unwrap();
}

async fn a_statement_that_was_cut_off_fails_the_commit(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    transaction.tx().execute(ADD_ANN, ()).await.unwrap();
    assert_pending(transaction.tx().one::<i64>(ENDLESS, ())).await;
    assert_fails(transaction.commit().await, Internal, "cut off");
    add_owner(&database, "Ann").await.unwrap();
}

async fn statements_of_one_handler_take_turns(scratch: &Scratch) {
    let database = open_shop(scratch).await;
    let transaction = database.begin().await.unwrap();
    let tx = transaction.tx();
    let add = |name| tx.execute("INSERT INTO owners (name) VALUES ($1)", name);
    tokio::try_join!(add("Ann"), add("Bob"), add("Cy")).unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(owners(&database).await.len(), 3);
}

async fn a_lock_makes_check_then_write_safe(scratch: &Scratch) {
    let replicas = [open_shop(scratch).await, scratch.open().await];
    let calls = replicas.iter().cycle().take(40).map(async |database| {
        let transaction = database.begin().await?;
        let tx = transaction.tx();
        tx.lock("pets").await?;
        if tx.one::<i64>("SELECT count(*) FROM pets", ()).await? < 25 {
            tx.execute("INSERT INTO pets (name) VALUES ('Rex')", ()).await?;
        }
        transaction.commit().await
    });
    futures_util::future::try_join_all(calls).await.unwrap();
    assert_eq!(replicas[0].reader().one::<i64>("SELECT count(*) FROM pets", ()).await.unwrap(), 25);
}
