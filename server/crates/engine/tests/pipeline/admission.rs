//! The order of admission's stages, which is the same however a call arrives.

use serde_json::{Value, json};
use toolrack_core::prelude::*;
use toolrack_core::{BoxFuture, ContextSpec, Json, Kind, Object, Spec, Tool, ToolSpec};
use toolrack_engine::{Failure, Request};

use crate::rig::{Rig, assert_fails, call, keys};

/// A tool and a prompt that every stage can refuse.
#[plugin]
fn fussy() -> Result<Plugin> {
    Ok(Plugin::new().tool(Fussy).service(Fussy))
}

struct Fussy;

#[service]
impl Fussy {
    /// Greets.
    #[prompt]
    fn greet(user_id: FromContext<i32>, #[arg(max_length = 1)] word: String) -> Result<String> {
        Ok(format!("{word} {}", *user_id))
    }
}

impl Tool for Fussy {
    fn spec(&self) -> ToolSpec {
        let mut spec = Spec::new("Fussy", "fuss", "Refuses.");
        spec.input["properties"]["word"] = json!({ "type": "string", "maxLength": 1 });
        spec.context.push(ContextSpec { name: "user_id".into(), schema: json!({}), required: true, confines: false });
        ToolSpec::new(spec, Kind::Mutation, json!({}))
    }

    fn check(&self, _: &Object) -> Result<()> {
        Err(Error::invalid("The check refuses."))
    }

    fn call(&self, _: Call) -> BoxFuture<'_, Result<Json>> {
        unreachable!("the check refuses every call")
    }
}

async fn refusal(way: &str, request: Request, arguments: Value) -> Result<(), Failure> {
    let object: Object = serde_json::from_value(arguments.clone()).unwrap();
    match way {
        "tool" => call(request, "fuss", arguments).await.map(drop),
        "batch" => request
            .admit_all(vec![(request.tool("fuss").unwrap(), object)], Vec::new())
            .map(drop)
            .map_err(|(_, why)| why),
        _ => request.prompt("greet", object).await.map(drop),
    }
}

#[tokio::test]
async fn the_first_stage_that_would_refuse_a_call_does() {
    let (scopes, whole) = ("scopes = ['fussy:write']", "scopes = ['fussy:write']\nclaims.user_id = 1");
    let keys = keys(&[("stranger", "scopes = ['bank:read']"), ("nameless", scopes), ("a", whole), ("b", whole)]);
    let config = format!("[apps.fussy]\nplugins = ['fussy']\ndatabase = 'main'\n{keys}[limits]\ncalls_per_minute = 1");
    for way in ["tool", "batch", "prompt"] {
        let rig = Rig::start(&config).await;
        let unfit = async |who| refusal(way, rig.from(who), json!({ "word": "long" })).await;
        assert_fails(unfit("stranger").await, "needs the scopes");
        assert_fails(unfit("stranger").await, "needs the scopes");
        assert_fails(unfit("nameless").await, "`user_id` is missing");
        assert_fails(unfit("nameless").await, "Too many calls");
        assert_fails(unfit("a").await, "`word`");
        let fit = refusal(way, rig.from("b"), json!({ "word": "x" })).await;
        if way == "prompt" { fit.unwrap() } else { assert_fails(fit, "The check refuses") }
    }
}
