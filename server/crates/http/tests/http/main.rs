//! The gateway on a real socket, with a small plugin and a real database behind it.

mod auth;
mod embedding;
mod hosts;
mod inbox;
mod listener;
mod openapi;
mod rest;
mod server;
mod shop;
