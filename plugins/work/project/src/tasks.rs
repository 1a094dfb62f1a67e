//! Tasks, each with its owner if that is asked for.

use std::collections::HashMap;

use toolrack_core::prelude::*;
use toolrack_users::{self as users, Label, UserSummary, page};

use crate::sprints::{self, SprintSummary};

/// The methods for tasks.
pub struct TaskService;

/// Tasks, their owners and their status.
#[service]
impl TaskService {
    /// Lists the tasks, by id.
    #[query(get = "/tasks")]
    pub async fn list_tasks(
        db: Db,
        selection: Selection,
        /// The most to return. Leave it out for all.
        #[arg(min = 1)]
        limit: Option<i32>,
        /// The last id of the page before.
        after: Option<i32>,
    ) -> Result<Vec<TaskSummary>> {
        load(&db, &selection, "tasks.id > $1 ORDER BY tasks.id LIMIT $2", page(after, limit)).await
    }

    /// Gets one task, or null if there is none with that id.
    #[query(get = "/tasks/{task_id}")]
    pub async fn get_task(
        db: Db,
        selection: Selection,
        /// The task's id.
        task_id: i32,
    ) -> Result<Option<TaskSummary>> {
        Ok(load(&db, &selection, "tasks.id = $1", task_id).await?.pop())
    }

    /// Lists the caller's tasks, by id.
    #[query(get = "/my-tasks")]
    pub async fn get_my_tasks(
        db: Db,
        selection: Selection,
        user_id: FromContext<i32>,
        /// The most to return. Leave it out for all.
        #[arg(min = 1)]
        limit: Option<i32>,
        /// The last id of the page before.
        after: Option<i32>,
    ) -> Result<Vec<TaskSummary>> {
        let (after, limit) = page(after, limit);
        let filter = "owner_id = $1 AND tasks.id > $2 ORDER BY tasks.id LIMIT $3";
        load(&db, &selection, filter, (user_id, after, limit)).await
    }

    /// Creates a task, with the status `todo`.
    #[mutation(post = "/tasks", destructive = false)]
    pub async fn create_task(
        tx: Tx,
        title: Label,
        /// The user who will do it.
        owner_id: Option<i32>,
        /// The sprint that it belongs to.
        sprint_id: Option<i32>,
    ) -> Result<TaskSummary> {
        check_links(&tx, owner_id, sprint_id).await?;
        let sql = "INSERT INTO tasks (title, owner_id, sprint_id) VALUES ($1, $2, $3) RETURNING id";
        let task_id = tx.one(sql, (title, owner_id, sprint_id)).await?;
        require(&tx, task_id).await
    }

    /// Changes a task. What is left out stays as it is.
    #[mutation(patch = "/tasks/{task_id}", idempotent)]
    pub async fn update_task(
        tx: Tx,
        /// The task to change.
        task_id: i32,
        title: Option<Label>,
        status: Option<TaskStatus>,
        /// The new owner, or null for none.
        owner_id: Patch<i32>,
        /// The new sprint, or null for none.
        sprint_id: Patch<i32>,
    ) -> Result<TaskSummary> {
        // Every column is written back, so a change made since the read would be lost.
        tx.lock(&format!("task:{task_id}")).await?;
        let task = require(&tx, task_id).await?;
        let title = title.as_ref().map_or(task.title.as_str(), Label::as_ref);
        let status = status.unwrap_or(task.status);
        let (owner_id, sprint_id) = (owner_id.apply(task.owner_id), sprint_id.apply(task.sprint_id));
        check_links(&tx, owner_id, sprint_id).await?;

        let sql = "UPDATE tasks SET title = $2, status = $3, owner_id = $4, sprint_id = $5 WHERE id = $1";
        tx.execute(sql, (task_id, title, status, owner_id, sprint_id)).await?;
        require(&tx, task_id).await
    }

    /// Deletes a task for good, and returns true.
    #[mutation(delete = "/tasks/{task_id}", idempotent)]
    pub async fn delete_task(
        tx: Tx,
        /// The task to delete.
        task_id: i32,
    ) -> Result<bool> {
        match tx.execute("DELETE FROM tasks WHERE id = $1", task_id).await? {
            0 => Err(missing(task_id)),
            _ => Ok(true),
        }
    }
}

/// A piece of work.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct TaskSummary {
    pub id: i32,
    pub title: String,
    pub status: TaskStatus,
    pub owner_id: Option<i32>,
    pub owner_name: Option<String>,
    /// Who will do it, if anyone.
    pub owner: Option<UserSummary>,
    pub sprint_id: Option<i32>,
}

#[relations]
impl TaskSummary {
    /// Who will do it, if anyone.
    #[relation(key = owner_id)]
    async fn owner(db: Db, ids: Vec<i32>) -> Result<HashMap<i32, UserSummary>> {
        let sql = format!("SELECT id, name FROM users WHERE id {}", db.in_list("$1"));
        let owners: Vec<UserSummary> = db.all(&sql, (ids,)).await?;
        Ok(owners.into_iter().map(|owner| (owner.id, owner)).collect())
    }

    /// The sprint that it belongs to, if any.
    #[relation(key = sprint_id)]
    async fn sprint(db: Db, selection: Selection, ids: Vec<i32>) -> Result<HashMap<i32, SprintSummary>> {
        let sql = format!("SELECT id, name FROM sprints WHERE id {}", db.in_list("$1"));
        let mut found: Vec<SprintSummary> = db.all(&sql, (ids,)).await?;
        sprints::add_tasks(&db, &selection, &mut found).await?;
        Ok(found.into_iter().map(|sprint| (sprint.id, sprint)).collect())
    }
}

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Todo,
    InProgress,
    Done,
}

/// The tasks that `filter` matches. `users` is joined only if the caller selected something of it.
pub(crate) async fn load(
    db: &Db,
    selection: &Selection,
    filter: &str,
    parameters: impl Serialize,
) -> Result<Vec<TaskSummary>> {
    let select = if selection.has("owner") || selection.has("owner_name") {
        "SELECT tasks.id, title, status, owner_id, sprint_id, users.name AS owner_name
         FROM tasks LEFT JOIN users ON users.id = owner_id"
    } else {
        "SELECT id, title, status, owner_id, sprint_id FROM tasks"
    };
    let mut tasks: Vec<TaskSummary> = db.all(&format!("{select} WHERE {filter}"), parameters).await?;
    for task in &mut tasks {
        task.owner = task.owner_id.zip(task.owner_name.clone()).map(|(id, name)| UserSummary { id, name });
    }
    Ok(tasks)
}

async fn require(db: &Db, task_id: i32) -> Result<TaskSummary> {
    TaskService::get_task(db.clone(), Selection::all(), task_id).await?.ok_or_else(|| missing(task_id))
}

/// The foreign keys would refuse these too, but could not say which one is wrong.
async fn check_links(db: &Db, owner_id: Option<i32>, sprint_id: Option<i32>) -> Result<()> {
    if let Some(owner_id) = owner_id {
        users::require(db, owner_id).await?;
    }
    if let Some(sprint_id) = sprint_id {
        sprints::require(db, sprint_id).await?;
    }
    Ok(())
}

fn missing(task_id: i32) -> Error {
    Error::not_found(format!("There is no task {task_id}. Use the id of an existing task."))
}
