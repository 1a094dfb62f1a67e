//! Core's content and messages, as MCP spells them.

use rmcp::model::{self, ContentBlock, PromptMessage, ResourceContents};
use toolrack_core::{Body, Content, Message, Role};

pub(crate) fn block(content: Content) -> ContentBlock {
    match content {
        Content::Text { text } => ContentBlock::text(text),
        Content::Image { data, mime_type } => ContentBlock::image(data, mime_type),
        Content::Audio { data, mime_type } => ContentBlock::audio(data, mime_type),
        Content::Resource { uri, mime_type, body } => ContentBlock::resource(document(uri, mime_type, body)),
    }
}

pub(crate) fn document(uri: String, mime_type: String, body: Body) -> ResourceContents {
    let contents = match body {
        Body::Text(text) => ResourceContents::text(text, uri),
        Body::Blob(blob) => ResourceContents::blob(blob, uri),
    };
    contents.with_mime_type(mime_type)
}

pub(crate) fn message(message: Message) -> PromptMessage {
    let role = match message.role {
        Role::User => model::Role::User,
        Role::Assistant => model::Role::Assistant,
    };
    PromptMessage::new(role, block(message.content))
}
