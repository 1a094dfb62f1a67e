//! Adds the apps of a database that was down at start-up, once it answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::watch;

use crate::plan::{OpenReason, probe};
use crate::{Instance, Options};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// It follows the config in force, so nothing that is wrong with the file on disk can hold it up.
pub(super) async fn run(current: Arc<ArcSwap<Instance>>, changes: watch::Sender<()>, options: Options) {
    let (mut reloads, mut pause, mut logged) = (changes.subscribe(), FIRST_PAUSE, HashMap::new());
    loop {
        let databases = current.load().plan.unreachable.clone();
        if databases.is_empty() {
            // A reload that was prepared before a database joined is still without it.
            reloads.changed().await.expect("this task holds a sender");
            pause = FIRST_PAUSE;
            continue;
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
        for database in databases {
            match join(&current, &database, options).await {
                Ok(true) => {
                    changes.send_replace(());
                    tracing::info!(database, "it answers, and its apps have joined");
                }
                Err(cause) if logged.get(&database) != Some(&cause) => {
                    tracing::error!(database, cause, "its apps cannot join yet");
                    logged.insert(database, cause);
                }
                Ok(false) | Err(_) => {}
            }
        }
    }
}

/// False if a reload came in between, which this must not undo.
async fn join(current: &ArcSwap<Instance>, database: &str, options: Options) -> Result<bool, String> {
    let previous = current.load_full();
    if !previous.plan.unreachable.contains(database) {
        return Ok(false);
    }
    // Plugins are not built again for each try at a server that is still down.
    probe(&previous.config.databases[database]).await.map_err(|error| error.to_string())?;
    let joined =
        previous.plan.clone().open(OpenReason::Join(&previous, database), options, previous.shared.clone()).await;
    let joined = joined.map_err(|problems| problems.in_one_line())?;
    Ok(Arc::ptr_eq(&current.compare_and_swap(&previous, Arc::new(joined)), &previous))
}
