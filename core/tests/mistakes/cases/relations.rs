use std::collections::HashMap;

use toolrack_core::prelude::*;

#[derive(Serialize, JsonSchema)]
struct Sprint {
    id: i32,
}

#[relations]
impl Sprint {
    /// Has no key.
    #[relation]
    fn keyless(_ids: Vec<i32>) -> Result<HashMap<i32, u32>> { todo!() }

    /// Quotes its key.
    #[relation(key = "id")]
    fn quoted(_ids: Vec<i32>) -> Result<HashMap<i32, u32>> { todo!() }

    /// Takes one parent.
    #[relation(key = id)]
    fn single(&self) -> Result<u32> { todo!() }

    /// Takes one key.
    #[relation(key = id)]
    fn one_key(_id: i32) -> Result<HashMap<i32, u32>> { todo!() }

    /// Takes too few parts.
    #[relation(key = (id, id))]
    fn parts(_ids: Vec<i32>) -> Result<HashMap<i32, u32>> { todo!() }

    /// Names no field.
    #[relation(key = sprint_id)]
    fn misnamed(_ids: Vec<i32>) -> Result<HashMap<i32, u32>> { todo!() }

    /// Takes keys of another type.
    #[relation(key = id)]
    fn mistyped(_ids: Vec<String>) -> Result<HashMap<String, u32>> { todo!() }

    /// Returns a list.
    #[relation(key = id)]
    fn listed(_ids: Vec<i32>) -> Result<Vec<u32>> { todo!() }

    /// Is no relation.
    #[query]
    fn count() -> Result<u32> { todo!() }
}

struct Sprints;

#[service]
impl Sprints {
    /// Is in a service.
    #[relation(key = id)]
    fn tasks(_ids: Vec<i32>) -> Result<HashMap<i32, u32>> { todo!() }
}

fn main() {
    let _ = Plugin::new().service(Sprints).relations::<Sprint>();
}
