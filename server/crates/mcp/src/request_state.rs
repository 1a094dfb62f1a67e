//! The `requestState` that carries a call's questions and answers from one round trip to the
//! next, in revision 2026-07-28.
//!
//! It reads `SIGNER|ANSWERS|QUESTIONS`. Each process signs with a key of its own, and uses the
//! answers only of a state that it signed. The questions are in the clear, so that another replica
//! can ask them all again at once; asked one by one, they might alternate for ever.

use std::sync::LazyLock;

use rmcp::ErrorData;
use rmcp::model::{
    InputRequests, InputRequiredResult, InputResponses, RequestStateCodec, RequestStateError, SealOptions,
};
use serde_json::{Value, json};
use toolrack_core::Object;

use crate::questions::{ANSWER_TIMEOUT, answer};

struct Signer {
    name: String,
    codec: RequestStateCodec,
}

static SIGNER: LazyLock<Signer> = LazyLock::new(|| Signer {
    name: format!("{:016x}", rand::random::<u64>()),
    codec: RequestStateCodec::try_new(rand::random::<[u8; 32]>()).expect("the key is long enough"),
});

/// What a request says of itself and of the round trip before it.
pub(crate) struct RoundTrip<'a> {
    /// The method, name and arguments.
    pub(crate) call: Value,
    pub(crate) state: Option<&'a str>,
    pub(crate) responses: Option<&'a InputResponses>,
}

/// What one call has asked and been told so far.
pub(crate) struct RequestState {
    pub(crate) answers: Object,
    asked: InputRequests,
    /// The caller and the call, which a signature covers.
    binding: Value,
}

impl RequestState {
    /// An answer that is malformed, late or another replica's is left out, and so is asked for again.
    pub(crate) fn open(round_trip: RoundTrip<'_>, caller: &str) -> Result<Self, ErrorData> {
        let mut request_state =
            Self { answers: Object::new(), asked: InputRequests::new(), binding: json!([caller, round_trip.call]) };
        request_state.binding.sort_all_objects();
        if let Some(state) = round_trip.state {
            match request_state.restore(state) {
                Ok(()) => {}
                Err(RequestStateError::Expired) => return Ok(request_state),
                Err(_) => {
                    let text = "The requestState was changed, or belongs to another call. Call again without it.";
                    return Err(ErrorData::invalid_params(text, None));
                }
            }
        }
        let latest = round_trip.responses.into_iter().flatten();
        request_state.answers.extend(latest.filter_map(|(key, result)| Some((key.clone(), answer(result)?))));
        Ok(request_state)
    }

    /// The result that puts `open` to the client.
    pub(crate) fn ask(mut self, mut open: InputRequests) -> InputRequiredResult {
        let repeats = open.keys().any(|key| self.asked.contains_key(key));
        self.asked.extend(open.clone());
        if repeats {
            open = self.asked.clone();
        }
        let asked = json!(self.asked).to_string();
        let covered = self.covered(&asked);
        let options = SealOptions::new().associated_data(covered.as_bytes()).ttl(ANSWER_TIMEOUT);
        let answers = SIGNER.codec.seal_with(Value::Object(self.answers).to_string().as_bytes(), &options);
        InputRequiredResult::new(Some(open), Some(format!("{}|{answers}|{asked}", SIGNER.name)))
    }

    fn restore(&mut self, state: &str) -> Result<(), RequestStateError> {
        let (signer, rest) = state.split_once('|').ok_or(RequestStateError::MalformedFormat)?;
        let (answers, asked) = rest.split_once('|').ok_or(RequestStateError::MalformedFormat)?;
        if signer == SIGNER.name {
            self.answers = SIGNER.codec.open_json_with(answers, self.covered(asked).as_bytes())?;
        }
        self.asked = serde_json::from_str(asked).map_err(RequestStateError::Deserialization)?;
        Ok(())
    }

    fn covered(&self, asked: &str) -> String {
        format!("{}{asked}", self.binding)
    }
}
