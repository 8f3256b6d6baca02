//! docs/backup.md, while clients take IDs of every kind.

use std::fs;

use super::doubt::raise_and_resume;
use super::page::steps;
use super::site::Site;
use crate::harness::{
    Backend, Database, LISTED_KEY, Load, Server, copy_directory, create_every_kind,
};

/// A busy server that has saved an RDB, and has gone on issuing IDs since.
fn busy_server(ledger: &str) -> (Server, Load) {
    let server = Server::start(&format!("idgen.incr-prefixes {LISTED_KEY}\n{ledger}"));
    create_every_kind(&mut server.client());
    let load = Load::default().with_listed_key().on(&[server.port]);
    load.wait_for_successes(server.port);
    server.client().run("SAVE");
    load.wait_for_successes(server.port);
    (server, load)
}

/// The server is both `redis-1` and `redis-2`, since the steps that end a doubt use the second name.
fn site_of(server: &Server) -> Site {
    Site::of([server, server]).with("/var/lib/redis", server.dir.path().to_str().unwrap())
}

#[test]
fn an_old_rdb_is_restored_beside_the_current_ledger() {
    let [shut_down, copy, doctor] = steps("backup", "Restore an RDB");
    let database = Database::start(Backend::Postgres);
    for ledger in [String::new(), database.config()] {
        let (mut server, load) = busy_server(&ledger);
        let site = site_of(&server).with("/backups/", "./");
        fs::rename(server.path("dump.rdb"), site.path("dump.rdb")).unwrap();
        site.run(&shut_down);
        server.wait_for_exit();
        // A service manager starts the server before the backup is in place, so the operator begins again.
        server.launch();
        load.wait_for_successes(server.port);
        site.run(&shut_down);
        server.wait_for_exit();
        site.run(&copy);
        server.launch();
        site.repeat(&doctor);
        load.wait_for_successes(server.port);
        load.finish().assert_unique();
    }
}

#[test]
fn a_backup_is_restored_on_a_new_machine() {
    let (mut old, load) = busy_server("");
    old.kill();
    let mut new = Server::new(&format!("idgen.incr-prefixes {LISTED_KEY}"));
    fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
    new.launch();
    let load = load.on(&[new.port]);
    new.assert_in_doubt("its RDB or AOF comes from another ledger");
    raise_and_resume(&site_of(&new), &load);
    load.wait_for_successes(new.port);
    load.finish().assert_unique();
}

#[test]
fn a_snapshot_of_the_disk_is_restored() {
    let [delete_stamps, check] = steps("backup", "Restore a snapshot of the disk");
    let (mut server, load) = busy_server("");
    let site = site_of(&server);
    server.while_frozen(|| copy_directory(server.dir.path(), &site.path("snapshot")));
    load.wait_for_successes(server.port);
    server.kill();
    // Written over the files in place, which is as near to a rollback of the disk as a test can come.
    copy_directory(&site.path("snapshot"), server.dir.path());
    site.run(&delete_stamps);
    server.launch();
    site.run(&check);
    server.crash_and_restart();
    site.run(&check);
    raise_and_resume(&site, &load);
    load.wait_for_successes(server.port);
    load.finish().assert_unique();
}

#[test]
fn a_server_moves_to_another_machine_after_a_move_that_was_called_off() {
    let [shut_down, resume] = steps("backup", "Move a server to another machine");
    let (mut old, mut load) = busy_server("");
    for is_called_off in [true, false] {
        let mut new = Server::new(&format!("idgen.incr-prefixes {LISTED_KEY}"));
        let site = Site::of([&old, &new]);
        site.run(&shut_down);
        old.wait_for_exit();
        copy_directory(old.dir.path(), new.dir.path());
        new.launch();
        new.assert_in_doubt("is a copy");
        if is_called_off {
            old.launch();
            load.wait_for_successes(old.port);
        } else {
            site.run(&resume);
            load = load.on(&[new.port]);
            load.wait_for_successes(new.port);
        }
    }
    load.finish().assert_unique();
}
