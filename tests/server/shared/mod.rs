//! The shared ledger. Each test runs on PostgreSQL, and on MariaDB or MySQL.

/// Declares a test for each database, from functions that take a [`crate::harness::Backend`].
macro_rules! on_each_database {
    ($($test:ident),+ $(,)?) => {
        mod postgres {
            $(#[test] fn $test() { super::$test(crate::harness::Backend::Postgres) })+
        }
        mod mysql {
            $(#[test] fn $test() { super::$test(crate::harness::Backend::Mysql) })+
        }
    };
}

mod deployments;
mod outages;
mod rows;
mod sequences;
mod two_ledgers;
