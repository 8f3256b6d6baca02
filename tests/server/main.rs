//! Tests against real servers, which they start on free loopback ports and in temporary directories.
//!
//! `REDIS_SERVER` names the server (default: `redis-server` on PATH), and `IDGEN_MODULE` the library
//! (default: a debug build of this checkout).

mod harness;

mod bad_input;
mod built_in;
mod clock;
mod cluster;
mod counts;
mod crashes;
mod failover;
mod held_replies;
mod issuing;
mod keyspace;
mod ledger;
mod limits;
mod manual;
mod recipes;
mod replicas;
mod samples;
mod sequences;
mod settings;
