//! When a server with a local ledger is in doubt: at a first start, on a copied directory, or on another server's data.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{
    Backend, Database, Issued, KINDS, Server, copy_directory, create_every_kind, free_port,
    wait_until,
};

const HOLD: &str = "idgen.on-lost-ledger hold\n";

fn next_id(server: &Server) -> u64 {
    server.client().number("IDGEN.NEXT plain")
}

fn start_and_issue_one_id(config: &str) -> Server {
    let server = Server::start(config);
    server.client().run("IDGEN.CREATE plain SEQUENCE");
    assert_eq!(next_id(&server), 1);
    server
}

#[test]
fn a_first_start_is_in_doubt_only_with_on_lost_ledger_hold() {
    assert_eq!(Server::start("").client().stat("in_doubt"), 0);
    let mut server = Server::start(HOLD);
    server.assert_in_doubt("on-lost-ledger is set to hold");
    assert_eq!(server.client().run("IDGEN.CREATE plain SEQUENCE"), "OK");
    server.restart();
    server.assert_in_doubt("on-lost-ledger is set to hold");
    assert_eq!(server.client().run("IDGEN.RESUME"), "OK");
    server.crash_and_restart();
    assert_eq!(next_id(&server), 1);
}

#[test]
fn an_old_rdb_on_a_new_machine_is_in_doubt_until_resume() {
    let (old, mut issued) = (Server::start(""), Issued::default());
    create_every_kind(&mut old.client());
    old.client().run("SAVE");
    issued.burst(&mut old.client());
    // The new machine has been started once before the RDB is copied in.
    let mut new = Server::start("idgen.incr-prefixes id:");
    new.shut_down();
    fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
    new.launch();
    new.wait_for_log("in doubt, because its RDB or AOF comes from another ledger");
    for line in ["INCR id:new", "GET id:new"] {
        new.client().refuses(line, "MISCONF", "in doubt");
    }
    // An RDB that the server saves while it is in doubt does not end the doubt.
    new.client().run("SAVE");
    new.crash_and_restart();
    new.assert_in_doubt("comes from another ledger");

    let mut client = new.client();
    for (name, _) in KINDS {
        let last = &old.client().map(&format!("IDGEN.INFO {name}"))["last"];
        client.run(&format!("IDGEN.ADVANCE {name} {last}"));
    }
    client.run("IDGEN.RESUME");
    assert_eq!(client.stat("in_doubt"), 0);
    issued.burst(&mut client);
    // After RESUME the server's ledger covers that RDB, so loading it again causes no doubt.
    new.crash_and_restart();
    assert_eq!(new.client().stat("in_doubt"), 0);
    issued.burst(&mut new.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn an_rdb_from_a_server_that_knew_no_ledger_is_no_first_start() {
    // Sentinel can promote a replica that has never synced.
    let old = Server::start(&format!("replicaof 127.0.0.1 {}", free_port()));
    old.client()
        .run_all(&["REPLICAOF NO ONE", "IDGEN.CREATE plain SEQUENCE", "SAVE"]);
    let new = Server::new("");
    fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
    let new = new.started();
    new.client()
        .refuses("IDGEN.NEXT plain", "TRYAGAIN", "comes from another ledger");
}

#[test]
fn an_aof_without_its_ledger_causes_doubt_too() {
    for preamble in ["", "yes", "no"] {
        let mut server = start_and_issue_one_id("appendonly yes");
        if !preamble.is_empty() {
            let mut client = server.client();
            client.run(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"));
            client.rewrite_aof();
        }
        server.kill();
        fs::remove_file(server.path("idgen.ledger")).unwrap();
        server.launch();
        server.assert_in_doubt("comes from another ledger");
    }
}

#[test]
fn a_directory_that_is_copied_or_restored_is_in_doubt() {
    for restore in ["elsewhere", "over its files", "into the emptied directory"] {
        let (mut server, mut backup) = (start_and_issue_one_id(""), Server::new(""));
        server.shut_down();
        copy_directory(server.dir.path(), backup.dir.path());
        server.launch();
        server.client().run("IDGEN.SEGMENT plain 1000");
        server.kill();
        if restore == "into the emptied directory" {
            fs::remove_dir_all(&server.dir).unwrap();
        }
        copy_directory(backup.dir.path(), server.dir.path());
        let restored = if restore == "elsewhere" {
            &mut backup
        } else {
            &mut server
        };
        restored.launch();
        restored.crash_and_restart();
        restored.assert_in_doubt("is a copy or a restored backup");
        // The backup says that 2 to 33 were released. The original has issued them since, so that release must not
        // count.
        restored.client().run("IDGEN.RESUME SKIP 5000");
        assert_eq!(next_id(restored), 33 + 5000 + 1);
    }
}

#[test]
fn a_restored_backup_of_a_running_server_is_noticed_after_a_crash() {
    let (mut server, backup) = (start_and_issue_one_id(""), Server::new(""));
    server.while_frozen(|| copy_directory(server.dir.path(), backup.dir.path()));
    let before = server.stamps();
    server.client().run("IDGEN.SEGMENT plain 1000");
    wait_until("the stamp is new", || {
        server.stamps().iter().all(|it| !before.contains(it))
    });
    server.kill();
    copy_directory(backup.dir.path(), server.dir.path());
    server.launch();
    server.assert_in_doubt("is a copy or a restored backup");
}

#[test]
fn a_restored_backup_is_noticed_on_a_file_system_with_no_birth_times() {
    let mut server = Server::new("").with_faulty_disk();
    server.set_disk("no-birth");
    server.launch();
    server.client().run("IDGEN.CREATE plain SEQUENCE");
    // The file system may give a later stamp the same inode as the stamp in the backup. One round could pass by chance,
    // if the inodes happened to differ.
    for _ in 0..6 {
        let backup = Server::new("");
        server.shut_down();
        copy_directory(server.dir.path(), backup.dir.path());
        server.launch();
        server.client().run("IDGEN.SEGMENT plain 1000");
        server.shut_down();
        copy_directory(backup.dir.path(), server.dir.path());
        server.launch();
        server.assert_in_doubt("is a copy or a restored backup");
        server.client().run("IDGEN.RESUME SKIP 5000");
        assert_eq!(server.stamps().len(), 1);
    }
}

#[test]
fn a_backup_from_before_a_failover_or_a_new_url_is_in_doubt() {
    let database = Database::start(Backend::Postgres);
    for has_new_url in [false, true] {
        let (mut server, replica, backup) = (
            start_and_issue_one_id(""),
            Server::start(""),
            Server::new(""),
        );
        replica.client().follow(server.port);
        // The stamp is renewed a second after any ledger write. Restart, so that no such renewal is pending, and only
        // the failover or the new URL can renew the stamp.
        server.restart();
        server.client().wait_for("idgen_failover", "uncovered");
        server.while_frozen(|| copy_directory(server.dir.path(), backup.dir.path()));
        if has_new_url {
            server
                .client()
                .run(&format!("CONFIG SET idgen.ledger-url {}", database.url()));
            server.client().retry("IDGEN.SEGMENT plain 1000");
        } else {
            server.client().fail_over();
            replica.client().run("IDGEN.SEGMENT plain 1000");
        }
        server.kill();
        // Restore as rsync does, which leaves alone each file that has not changed. So only the ledger file is written.
        fs::copy(backup.path("idgen.ledger"), server.path("idgen.ledger")).unwrap();
        server.launch();
        server.assert_in_doubt("is a copy or a restored backup");
    }
}

#[test]
fn a_stamp_with_no_ledger_is_no_first_start() {
    let database = Database::start(Backend::Postgres);
    for config in [String::new(), database.config()] {
        let mut server = Server::start("");
        server.client().run("IDGEN.SEGMENT plain 1000");
        server.kill();
        fs::remove_file(server.path("idgen.ledger")).unwrap();
        server.config += &config;
        server.launch();
        server.restart();
        server.assert_in_doubt("a stamp file shows that it had one");
        (server.client()).run_all(&["IDGEN.CREATE plain SEQUENCE", "IDGEN.ADVANCE plain 1000"]);
        server.client().retry("IDGEN.RESUME");
        server.restart();
        assert_eq!(next_id(&server), 1001);
    }
}

#[test]
fn a_damaged_ledger_file_is_set_aside_when_there_is_an_sql_ledger() {
    let database = Database::start(Backend::Postgres);
    let mut server = start_and_issue_one_id(&database.config());
    let tear = |server: &mut Server| {
        server.kill();
        let bytes = fs::read(server.path("idgen.ledger")).unwrap();
        fs::write(server.path("idgen.ledger"), &bytes[..bytes.len() / 4]).unwrap();
    };
    tear(&mut server);
    server.launch();
    assert!(next_id(&server) > 1 && server.path("idgen.ledger.damaged").exists());

    // The damaged file may have been all that was left of a ledger. So if the table is missing too, the server must not
    // create one as at a first start.
    tear(&mut server);
    server.config += "idgen.ledger-table missing";
    server.launch();
    server.assert_in_doubt("a stamp file shows");
}

#[test]
fn a_file_that_is_older_than_its_data_is_in_doubt() {
    let mut server = start_and_issue_one_id("");
    let old_file = server.while_frozen(|| fs::read(server.path("idgen.ledger")).unwrap());
    server
        .client()
        .run_all(&["IDGEN.SEGMENT plain 1000", "SAVE"]);
    server.kill();
    fs::write(server.path("idgen.ledger"), old_file).unwrap();
    server.launch();
    // There are two possible causes, so the text is not checked. The data is newer than the ledger. If the stamp has
    // been renewed meanwhile, the ledger file also looks like a copy.
    server.assert_in_doubt("its ");
}

#[test]
fn everyday_events_raise_no_doubt() {
    let mut server = start_and_issue_one_id("");
    server.client().run_all(&[
        "IDGEN.NEXT dropped",
        "IDGEN.NEXT source",
        "SAVE",
        "IDGEN.SEGMENT plain 1000",
        "IDGEN.DROP dropped",
    ]);
    server.crash_and_restart();
    assert!(next_id(&server) > 1001);

    // This RDB has the key `target`, which RENAME has created without a reservation.
    server
        .client()
        .run_all(&["MULTI", "RENAME source target", "BGSAVE", "EXEC"]);
    server.client().run("SAVE");
    server.crash_and_restart();
    assert!(next_id(&server) > 1001);

    server.kill();
    let mut renamed = Server::new("");
    fs::rename(&server.dir, &renamed.dir).unwrap();
    renamed.launch();
    assert!(next_id(&renamed) > 1001);

    // Kubernetes changes the permissions of a volume's files, which moves the stamp's change time.
    renamed.shut_down();
    for stamp in renamed.stamps() {
        fs::set_permissions(stamp, fs::Permissions::from_mode(0o660)).unwrap();
    }
    renamed.launch();
    assert!(next_id(&renamed) > 1001);
    assert!(!renamed.log().contains("in doubt"));
}

#[test]
fn skip_moves_each_generator_once_and_by_a_tenth_at_most() {
    let mut server = Server::new(HOLD)
        .with_clock("2026-12-25T12:00:00Z")
        .started();
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE plain SEQUENCE",
        "IDGEN.CREATE narrow SEQUENCE FORMAT {seq:3}",
        "IDGEN.CREATE daily SEQUENCE FORMAT {yyyy}{MM}{dd}-{seq} RESET DAILY",
        "IDGEN.ADVANCE daily 20261224-77",
        "EVAL \"for i = 1, 1200 do redis.call('SET', 'n' .. i, 0) end\" 0",
    ]);
    (1..=1200).for_each(|name| _ = client.run(&format!("IDGEN.CREATE n{name} SEQUENCE ADOPT")));
    client.refuses("IDGEN.RESUME SKIP -1", "ERR", "SKIP");
    client.refuses("IDGEN.RESUME 5", "ERR", "SKIP");
    client.run_all(&["MULTI", "idgen.resume skip 500", "IDGEN.RESUME SKIP 500"]);
    assert_eq!(client.run("EXEC"), "OK OK");
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.RESUME SKIP 500"), "OK");
    let ids =
        ["plain", "narrow", "daily", "n1200"].map(|name| client.run(&format!("IDGEN.NEXT {name}")));
    assert_eq!(ids, ["501", "100", "20261225-501", "501"]);
}

#[test]
fn resume_replies_only_once_it_is_durable() {
    let server = Server::new(&format!("{HOLD}idgen.timeout-ms 100"))
        .with_faulty_disk()
        .started();
    let mut client = server.client();
    client.run("IDGEN.CREATE plain SEQUENCE");
    server.set_disk("hang");
    (0..2).for_each(|_| client.refuses("IDGEN.RESUME SKIP 10", "TRYAGAIN", "has not synced"));
    server.set_disk("ok");
    assert_eq!(client.retry("IDGEN.RESUME SKIP 10"), "OK");
    assert_eq!(client.retry("IDGEN.NEXT plain"), "11");
}

#[test]
fn a_cluster_node_does_not_start_without_a_ledger_url() {
    let mut node = Server::new(&format!(
        "cluster-enabled yes\ncluster-port {}",
        crate::harness::free_port()
    ));
    assert!(!node.try_launch());
    assert!(node.log().contains("a cluster needs idgen.ledger-url"));
}
