//! Tests against real servers, which they start on free loopback ports and in temporary directories.
//!
//! `REDIS_SERVER` names the server (default: `redis-server` on PATH), and `IDGEN_MODULE` the library
//! (default: a debug build of this checkout).

mod harness;

mod adopting;
mod altering;
mod bad_input;
mod blocked_calls;
mod built_in;
mod campaign;
mod cli;
mod clock;
mod cluster;
mod codes;
mod counts;
mod crashes;
mod doctor;
mod doubt;
mod erasing;
mod failover;
mod first_start;
mod gaps;
mod idle_names;
mod issuing;
mod keyspace;
mod ledger;
mod limits;
mod listed_keys;
mod manual;
mod mistakes;
mod mixed_events;
mod moved_keys;
mod periods;
mod permissions;
mod recipes;
mod recovery;
mod replicas;
mod rewinding;
mod runbooks;
mod samples;
mod scripts;
mod series;
mod settings;
mod shared;
mod standard_fields;
