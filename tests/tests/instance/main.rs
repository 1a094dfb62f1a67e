//! Tests of whole instances: real processes, sockets and databases. They share one binary, which saves linking.

mod agent;
mod callers;
mod clients;
mod cloudledger;
mod commands;
mod conformance;
mod console;
mod databases;
mod existing_databases;
mod hosts;
mod install;
mod issuer;
mod layout;
mod libraries;
mod log;
mod manual;
mod memory;
mod mutation_switch;
mod numbers;
mod operations;
#[cfg(unix)]
mod postgres;
mod probe;
mod records;
mod reload;
mod rest;
mod revocation;
mod samples;
mod serving;
mod sql_tools;
mod sql_values;
mod sqlite;
mod start_up;
mod tls_proxy;
mod tokens;
mod tool_list;
