//! What `toolrack check` asks of an instance's databases, once it has been built without changing them.

use indexmap::IndexMap;
use toolrack_config::Problems;
use toolrack_core::Result;
use toolrack_db::Preview;

use crate::Instance;
use crate::store::Store;

impl Instance {
    /// For each database, what a start would change there. The problems are all that would make the
    /// start or a call fail, such as a missing privilege.
    pub async fn preview(&self) -> Result<IndexMap<String, Preview>, Problems> {
        let (mut previews, mut problems) = (IndexMap::new(), Problems::default());
        for (name, store) in &self.stores {
            let key = format!("databases.{name}");
            match self.preview_database(store, &key, &mut problems).await {
                Ok(preview) => drop(previews.insert(name.clone(), preview)),
                Err(error) => problems.push(key, error.to_string()),
            }
        }
        if problems.is_empty() { Ok(previews) } else { Err(problems) }
    }

    async fn preview_database(&self, store: &Store, key: &str, problems: &mut Problems) -> Result<Preview> {
        let preview = store.preview().await?;
        for problem in &preview.problems {
            problems.push(key, problem);
        }
        for app in self.apps().iter().filter(|app| self.config.apps[&*app.name].database.as_ref() == Some(&store.name))
        {
            for tool in &app.tools {
                for statement in &tool.spec.statements {
                    if let Some(problem) = store.database.missing_privileges(statement).await? {
                        problems.push(format!("apps.{}.tools.{}", app.name, tool.spec.name), problem);
                    }
                }
            }
        }
        Ok(preview)
    }
}
