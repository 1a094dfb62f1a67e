//! The `project` plugin: sprints and their tasks.

mod sprints;
mod tasks;
#[cfg(test)]
mod tests;

use toolrack_core::prelude::*;

pub use sprints::{SprintService, SprintSummary};
pub use tasks::{TaskService, TaskStatus, TaskSummary};

/// Sprints and their tasks.
#[plugin]
fn project() -> Result<Plugin> {
    let plugin = Plugin::new().schema(toolrack_users::schema()).schema(schema());
    Ok(plugin.service(SprintService).service(TaskService).relations::<SprintSummary>().relations::<TaskSummary>())
}

fn schema() -> Schema {
    Schema::new("project")
        .migration_by_engine(include_str!("../migrations/1.sqlite.sql"), include_str!("../migrations/1.postgres.sql"))
        .tables(["sprints", "tasks"])
        .sample(sample)
}

async fn sample(tx: Tx, _: Sample) -> Result<()> {
    tx.execute("INSERT INTO sprints (id, name) VALUES (1, 'Sprint 1'), (2, 'Sprint 2')", ()).await?;
    let tasks = "INSERT INTO tasks (id, title, owner_id, sprint_id) VALUES
        (1, 'Design the schema', 1, 1),
        (2, 'Write the importer', 2, 1),
        (3, 'Review the API', 1, 1),
        (4, '整理发票', 3, 2),
        (5, 'Plan the launch', NULL, 2)";
    tx.execute(tasks, ()).await?;
    Ok(())
}
