//! Loading the module, and its settings.

use std::fs;

use crate::harness::{Server, module_path};

#[test]
fn module_load_takes_arguments_and_unload_is_refused() {
    let server = Server::new("").without_module().started();
    let (mut client, load) = (
        server.client(),
        format!("MODULE LOAD {}", module_path().display()),
    );
    client.run(&format!(
        "{load} NODE-ID 7 idgen.timeout-ms 5000 ledger-file ids.ledger auto-create NO"
    ));
    let settings = client.map("CONFIG GET idgen.*");
    let expected = [
        ("node-id", "7"),
        ("timeout-ms", "5000"),
        ("ledger-file", "ids.ledger"),
        ("auto-create", "no"),
        ("failover-skip", "0"),
        ("ledger-table", "idgen_ledger"),
        ("reserve-seconds", "auto"),
        ("snowflake-reserve-seconds", "6"),
        ("on-lost-ledger", "serve"),
        ("incr-prefixes", ""),
        ("incr-keys", ""),
        ("idle-seconds", "300"),
        ("ledger-password-file", ""),
    ];
    assert_eq!(
        settings,
        expected
            .map(|(name, value)| (format!("idgen.{name}"), value.into()))
            .into()
    );
    assert!(server.path("ids.ledger").exists());
    client.refuses("MODULE UNLOAD idgen", "ERR", "data types");
    client.refuses(&load, "ERR", "loading");
    client.run("IDGEN.CREATE a SEQUENCE FORMAT {node}_{seq}");
    assert_eq!(client.run("IDGEN.NEXT a"), "7_1");
}

#[test]
fn a_bad_load_argument_fails_the_load_with_its_name() {
    let server = Server::new("").without_module().started();
    let mut client = server.client();
    for (args, message) in [
        ("min-replica 1", "unknown setting 'min-replica'"),
        ("node-id", "'node-id' needs a value"),
        (
            "incr-prefixes id: ledger_url postgres://u:secret@127.0.0.1:1/ids",
            "'ledger_url': write ledger-url",
        ),
        (
            "incr-prefixes id: url postgres://u:secret@127.0.0.1:1/ids",
            "belongs in the setting ledger-url",
        ),
        ("incr-keys id:* --ledger-flie a", "write ledger-file"),
        ("incr-keys id:* node-id=3", "write node-id"),
        ("incr-prefixes id: timeout 500", "unknown setting 'timeout'"),
        ("timeout-ms 0", "'timeout-ms' must be 1 to 3600000, not '0'"),
        (
            "auto-create %s%n",
            "'auto-create' must be yes or no, not '%s%n'",
        ),
        ("ledger-file \"\"", "ledger-file must not be empty"),
    ] {
        client.refuses(
            &format!("MODULE LOAD {} {args}", module_path().display()),
            "ERR",
            "loading",
        );
        assert!(server.log().contains(message), "{args}");
    }
    assert!(!server.log().contains("secret"));
    client.run("SET a b");
    client.run("RENAME a c");
    client.run("DEBUG RELOAD");
    assert!(!server.path("idgen.ledger").exists());
}

#[test]
fn a_bad_line_in_the_configuration_fails_the_start() {
    for (line, message) in [
        (
            "idgen.incr-prefixes id: # not the rate limiter",
            "on a line of its own",
        ),
        (
            "idgen.ledger-file idgen.ledger # on a volume",
            "on a line of its own",
        ),
        ("idgen.ledger-file “idgen.ledger”", "straight quotes"),
        (
            "idgen.ledger-url postgres://127.0.0.1:1/ids # main",
            "on a line of its own",
        ),
        ("idgen.incr-prefixes id:,order:", "by spaces"),
        ("idgen.incr-keys \"id:*, order:*\"", "by spaces"),
        ("idgen.incr-prefixes id:*", "leave the * out"),
        ("idgen.auto-create maybe", "auto-create"),
        ("idgen.nodeid 1", "onfiguration"),
    ] {
        let mut server = Server::new(line);
        assert!(!server.try_launch(), "{line}");
        assert!(server.log().contains(message), "{line}");
    }
}

#[test]
fn a_list_that_would_protect_nothing_is_refused_with_the_right_spelling() {
    let server = Server::start("");
    let mut client = server.client();
    let mut set = |setting: &str, value: &str| {
        let setting = format!("idgen.{setting}");
        client.call(&[b"CONFIG", b"SET", setting.as_bytes(), value.as_bytes()])
    };
    for (setting, value, advice) in [
        ("incr-prefixes", "id:;order:", "by spaces"),
        ("incr-prefixes", "id:，order:", "by spaces"),
        ("incr-prefixes", "id:|order:", "by spaces"),
        ("incr-prefixes", "id:\u{a0}order:", "by spaces"),
        ("incr-prefixes", "“id: order:”", "straight quotes"),
        ("incr-prefixes", "'id: order:'", "straight quotes"),
        ("incr-prefixes", "id：", "ASCII colon"),
        ("incr-prefixes", "^id:", "regular expression"),
        ("incr-keys", "^id:.*", "regular expression"),
        ("incr-keys", "id:.*", "regular expression"),
        ("incr-keys", r"id:\d+", "regular expression"),
        ("incr-keys", "*:id$", "regular expression"),
    ] {
        let refusal = set(setting, value).unwrap_err();
        let has_example = refusal.contains(&format!("idgen.{setting} \"id:"));
        assert!(refusal.contains(advice) && has_example, "{refusal}");
    }
    set("incr-prefixes", "order# t=1: {shop}: user$ 订单: it's:").unwrap();
    set("incr-keys", r"id.* a\;b \#* [^x]:n").unwrap();
    for key in [
        "order#1", "t=1:a", "{shop}:a", "订单:1", "id.a", "a;b", "#1",
    ] {
        client.run_all(&[&format!("INCR {key}"), &format!("DEL {key}")]);
        assert_eq!(client.run(&format!("INCR {key}")), "2", "{key}");
    }
}

#[test]
fn a_ledger_that_was_named_with_a_comment_is_not_left_behind() {
    let mut server = Server::start("");
    server.client().run("IDGEN.SEGMENT a 500");
    server.shut_down();
    let rename = |server: &Server, from: &str, to: &str| {
        for file in server.stamps().into_iter().chain([server.path(from)]) {
            fs::rename(&file, file.to_str().unwrap().replace(from, to)).unwrap();
        }
    };
    rename(&server, "idgen.ledger", "ids # on a volume");
    server.config += "idgen.ledger-file ids # on a volume";
    assert!(!server.try_launch());
    assert!(server.log().contains("is the ledger in use"));

    rename(&server, "ids # on a volume", "ids");
    server.config = server.config.replace(" # on a volume", "");
    server.launch();
    assert_eq!(server.client().run("IDGEN.NEXT a"), "501");
}

#[test]
fn redis_survives_loadex_with_an_unknown_setting() {
    let server = Server::new("").without_module().started();
    let mut client = server.client();
    // Valkey 9.1 crashes on this for any module with a data type.
    if client.is_valkey() {
        return;
    }
    let path = module_path();
    let loadex = format!("MODULE LOADEX {} CONFIG idgen.nodeid 1", path.display());
    client.refuses(&loadex, "ERR", "loading");
    client.run_all(&["SET a b", "RENAME a c", "DEBUG RELOAD", "INFO everything"]);
    assert_eq!(client.run("GET c"), "b");
}

#[test]
fn module_loadex_takes_settings() {
    let server = Server::new("").without_module().started();
    let mut client = server.client();
    let loadex = format!(
        "MODULE LOADEX {} CONFIG idgen.node-id",
        module_path().display()
    );
    client.refuses(&format!("{loadex} -1"), "ERR", "loading");
    client.run(&format!("{loadex} 5"));
    assert_eq!(client.run("CONFIG GET idgen.node-id"), "idgen.node-id 5");
}

#[test]
fn config_set_applies_at_once_and_config_rewrite_keeps_it() {
    let mut server = Server::new("idgen.timeout-ms 2000");
    server.module_args = Some("node-id 3 timeout-ms 4000".into());
    server.launch();
    let mut client = server.client();
    assert_eq!(
        client.run("CONFIG GET idgen.timeout-ms"),
        "idgen.timeout-ms 2000"
    );
    client.refuses("CONFIG SET idgen.ledger-file other", "ERR", "immutable");
    client.refuses("CONFIG SET idgen.timeout-ms -1", "ERR", "between");
    client.run("IDGEN.CREATE a SEQUENCE FORMAT {node:1}-{seq}");
    assert_eq!(client.run("IDGEN.NEXT a"), "3-1");
    client.run("CONFIG SET idgen.node-id 10");
    client.refuses("IDGEN.NEXT a", "ERR", "idgen.node-id 10 does not fit");
    assert_eq!(client.run("IDGEN.SEGMENT no-node-field 2"), "1 2");
    client.run("CONFIG SET idgen.node-id 0 idgen.auto-create no");
    client.run("CONFIG REWRITE");
    server.shut_down();
    assert!(server.try_launch_on_own_config());
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.NEXT a"), "0-2");
    client.refuses("IDGEN.NEXT unknown", "ERR", "auto-create is off");
    client.refuses("IDGEN.SEGMENT unknown 5", "ERR", "auto-create is off");
}

#[test]
fn a_list_as_a_load_argument_survives_a_rewrite() {
    let mut server = Server::new("");
    server.module_args =
        Some(r#"incr-prefixes "id: order:" incr-keys "a*b c\\,d" node-id 3"#.into());
    server.launch();
    server.client().run("CONFIG REWRITE");
    server.shut_down();
    assert!(server.try_launch_on_own_config());
    let mut client = server.client();
    assert_eq!(client.run("CONFIG GET idgen.node-id"), "idgen.node-id 3");
    for key in ["id:a", "order:a", "a-b", "c,d"] {
        client.run_all(&[&format!("INCR {key}"), &format!("DEL {key}")]);
        assert_eq!(client.run(&format!("INCR {key}")), "2", "{key}");
    }
}

#[test]
fn the_example_configuration_loads() {
    let example = include_str!("../../redis.conf.example");
    let server = start_on_example(example, "/usr/local/lib/redis/modules/libidgen.so");
    let settings = server.client().map("CONFIG GET idgen.*");
    for name in settings.keys() {
        assert!(
            example
                .replace("\n# idgen.", "\nidgen.")
                .contains(&format!("\n{name} ")),
            "{name} is not in the example"
        );
    }
}

#[test]
fn node_id_can_come_from_the_hosts_name() {
    let server = Server::start("");
    let (mut client, name) = (
        server.client(),
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned(),
    );
    client.run("IDGEN.CREATE a SEQUENCE FORMAT {node}-{seq}");
    let host = name.split('.').next().unwrap();
    match host[host.trim_end_matches(char::is_numeric).len()..].parse::<u64>() {
        Ok(number) => {
            client.run("CONFIG SET idgen.node-id hostname");
            assert_eq!(client.run("IDGEN.NEXT a"), format!("{number}-1"));
        }
        Err(_) => client.refuses(
            "CONFIG SET idgen.node-id hostname",
            "ERR",
            "does not end in a number",
        ),
    }
}

/// The official image's entry point loads the module by itself. CONFIG REWRITE also writes a `loadmodule` line, and a
/// second load aborts the start, so our entry point must remove that line. A script stands in for the official one.
#[test]
fn the_containers_entry_point_starts_after_config_rewrite() {
    use std::os::unix::fs::PermissionsExt;
    let mut server = Server::start("");
    server.client().run("CONFIG REWRITE");
    server.shut_down();
    let (official, module) = (
        server.path("docker-entrypoint.sh"),
        crate::harness::module_path(),
    );
    std::fs::write(
        &official,
        format!("#!/bin/sh\necho loadmodule {} >>\"$2\"\n", module.display()),
    )
    .unwrap();
    std::fs::set_permissions(&official, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        server.path("").display(),
        std::env::var("PATH").unwrap()
    );
    let status = std::process::Command::new("packaging/containers/entrypoint.sh")
        .args(["redis-server".into(), server.path("redis.conf")])
        .envs([
            ("PATH", path.as_ref()),
            ("IDGEN_MODULES_DIR", module.parent().unwrap()),
        ])
        .status();
    assert!(status.unwrap().success() && server.try_launch_on_own_config());
    assert_eq!(server.client().run("IDGEN.SEGMENT a 1"), "1 1");
}

#[test]
fn the_example_configuration_of_each_release_starts_a_server() {
    for format in 1..=4 {
        let example =
            fs::read_to_string(format!("tests/samples/format-{format}/redis.conf.example"))
                .unwrap();
        let library = example
            .split_whitespace()
            .find(|word| word.ends_with("libidgen.so"))
            .unwrap();
        // The changelog tells users to remove this line.
        start_on_example(&example.replace("idgen.min-replicas 0", ""), library);
    }
}

/// Starts a server on an `example` of redis.conf, with this build in place of `library`, and asserts that it issues
/// IDs.
fn start_on_example(example: &str, library: &str) -> Server {
    let example = example.replace(library, module_path().to_str().unwrap());
    let mut server = Server::new("");
    let config = format!("{example}\nport {}\nlogfile log\n", server.port);
    fs::write(server.path("redis.conf"), config).unwrap();
    assert!(server.try_launch_on_own_config());
    assert_eq!(server.client().run("IDGEN.SEGMENT a 2"), "1 2");
    server
}
