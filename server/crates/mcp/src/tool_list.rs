//! `tools/list`. Each tool is described once for the instance, and the views that show all of it share that.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::Tool;
use serde::{Serialize, Serializer};
use toolrack_core::Json;
use toolrack_engine::View;

use crate::{built_in, listing};

/// About what a listed tool takes in memory, parsed and as text, for each byte of its JSON.
const PARSED_BYTES_PER_BYTE: usize = 8;

/// The tools of one view. It serializes as their array.
#[derive(PartialEq)]
pub(crate) struct ToolList {
    tools: Vec<Arc<ListedTool>>,
    /// The length of that array's JSON, or a little more.
    pub(crate) bytes: usize,
}

struct ListedTool {
    tool: Tool,
    json: Json,
}

/// The plugins' tools that any view has listed, by name.
#[derive(Default)]
struct ListedTools(Mutex<HashMap<String, Arc<ListedTool>>>);

impl ToolList {
    pub(crate) fn of(view: &View) -> Arc<Self> {
        view.cached(|| {
            let common = view.common::<ListedTools>();
            let entries =
                listing::apps_with_tools(view).flat_map(|app| app.tools.iter().map(move |entry| (app, entry)));
            let plugins = entries.map(|(app, entry)| {
                if let Some(input) = app.narrowed_input(entry) {
                    let listed = ListedTool::new(listing::plugin_tool(entry, &input));
                    view.size.add(PARSED_BYTES_PER_BYTE * listed.json.get().len());
                    return listed;
                }
                let describe = || ListedTool::new(listing::plugin_tool(entry, entry.input()));
                common.0.lock().entry(entry.name.clone()).or_insert_with(describe).clone()
            });
            let tools: Vec<_> = plugins.chain(built_in::definitions(view).map(ListedTool::new)).collect();
            view.size.add(size_of_val(&tools[..]));
            Self { bytes: 2 + tools.iter().map(|tool| tool.json.get().len() + 1).sum::<usize>(), tools }
        })
    }

    /// The list as rmcp takes it.
    pub(crate) fn to_vec(&self) -> Vec<Tool> {
        self.tools.iter().map(|listed| listed.tool.clone()).collect()
    }
}

impl Serialize for ToolList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.tools.iter().map(|tool| &tool.json))
    }
}

impl ListedTool {
    fn new(tool: Tool) -> Arc<Self> {
        Arc::new(Self { json: serde_json::value::to_raw_value(&tool).expect("a tool serializes"), tool })
    }
}

impl PartialEq for ListedTool {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get()
    }
}
