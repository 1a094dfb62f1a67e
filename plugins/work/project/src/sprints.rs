//! Sprints, each with its tasks if they are asked for.

use std::collections::HashMap;

use toolrack_core::prelude::*;
use toolrack_users::{Label, page};

use crate::tasks::{self, TaskStatus, TaskSummary};

/// The methods for sprints.
pub struct SprintService;

/// Sprints and the tasks in them.
#[service]
impl SprintService {
    /// Lists the sprints, by id.
    #[query(get = "/sprints")]
    pub async fn list_sprints(
        db: Db,
        selection: Selection,
        /// The most to return. Leave it out for all.
        #[arg(min = 1)]
        limit: Option<i32>,
        /// The last id of the page before.
        after: Option<i32>,
    ) -> Result<Vec<SprintSummary>> {
        let sql = "SELECT id, name FROM sprints WHERE id > $1 ORDER BY id LIMIT $2";
        let mut sprints = db.all(sql, page(after, limit)).await?;
        add_tasks(&db, &selection, &mut sprints).await?;
        Ok(sprints)
    }

    /// Gets one sprint, or null if there is none with that id.
    #[query(get = "/sprints/{sprint_id}")]
    pub async fn get_sprint(
        db: Db,
        selection: Selection,
        /// The sprint's id.
        sprint_id: i32,
    ) -> Result<Option<SprintSummary>> {
        let mut sprint = db.optional("SELECT id, name FROM sprints WHERE id = $1", sprint_id).await?;
        add_tasks(&db, &selection, sprint.as_mut_slice()).await?;
        Ok(sprint)
    }

    /// Creates a sprint with no tasks.
    #[mutation(post = "/sprints", destructive = false)]
    pub async fn create_sprint(tx: Tx, name: Label) -> Result<SprintSummary> {
        tx.one("INSERT INTO sprints (name) VALUES ($1) RETURNING id, name", name).await
    }
}

/// A stretch of work.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct SprintSummary {
    pub id: i32,
    pub name: String,
    /// Its tasks, by id.
    #[serde(default)]
    pub tasks: Vec<TaskSummary>,
}

#[relations]
impl SprintSummary {
    /// Its tasks, by id.
    #[relation(key = id, requires = list_tasks)]
    async fn tasks(
        db: Db,
        selection: Selection,
        ids: Vec<i32>,
        /// Only those with this status.
        status: Option<TaskStatus>,
    ) -> Result<HashMap<i32, Vec<TaskSummary>>> {
        let filter =
            format!("sprint_id {} AND status = coalesce($2, status) ORDER BY sprint_id, tasks.id", db.in_list("$1"));
        let mut by_sprint = HashMap::<_, Vec<_>>::new();
        for task in tasks::load(&db, &selection, &filter, (ids, status)).await? {
            if let Some(sprint_id) = task.sprint_id {
                by_sprint.entry(sprint_id).or_default().push(task);
            }
        }
        Ok(by_sprint)
    }
}

/// A tool's or a route's reply has no selection, and always has the tasks. A query loads the relation instead.
pub(crate) async fn add_tasks(db: &Db, selection: &Selection, sprints: &mut [SprintSummary]) -> Result<()> {
    let Some(selection) = selection.within("tasks").filter(|_| !sprints.is_empty()) else { return Ok(()) };
    let ids = sprints.iter().map(|sprint| sprint.id).collect();
    let mut tasks = SprintSummary::tasks(db.clone(), selection.clone(), ids, None).await?;
    for sprint in sprints {
        sprint.tasks = tasks.remove(&sprint.id).unwrap_or_default();
    }
    Ok(())
}

/// Fails with "not found" unless the sprint exists.
pub(crate) async fn require(db: &Db, sprint_id: i32) -> Result<()> {
    match db.optional::<i32>("SELECT id FROM sprints WHERE id = $1", sprint_id).await? {
        Some(_) => Ok(()),
        None => Err(Error::not_found(format!("There is no sprint {sprint_id}. Use the id of an existing sprint."))),
    }
}
