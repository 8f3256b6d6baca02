//! Runs the real redis_exporter against a real server, and checks the alert rules and the dashboard against its output.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::harness::{Server, free_port, wait_until};
use crate::programs::Running;

fn scrape(port: u16) -> HashMap<String, f64> {
    let mut page = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
    }
    let sample = |line: &str| {
        let key = line
            .strip_prefix("redis_script_values")?
            .split("key=\"")
            .nth(1)?
            .split('"')
            .next()?;
        Some((key.to_owned(), line.rsplit(' ').next()?.parse().ok()?))
    };
    page.lines().filter_map(sample).collect()
}

fn promtool(args: &[&str]) {
    let output = Command::new("promtool")
        .args(args)
        .output()
        .expect("run `make test-clients`");
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn the_exporter_has_every_value_that_the_alerts_and_the_dashboard_use() {
    let (mut server, port) = (Server::new("").with_faulty_disk().started(), free_port());
    let args = format!(
        "--redis.addr 127.0.0.1:{} --web.listen-address 127.0.0.1:{port} --script packaging/monitoring/idgen.lua",
        server.port
    );
    let mut exporter = Command::new("prometheus-redis-exporter");
    let _exporter = Running(
        exporter
            .args(args.split(' '))
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    server.client().run_all(&[
        "IDGEN.SEGMENT a 500",
        "IDGEN.CREATE b SEQUENCE MAX 100",
        "IDGEN.SEGMENT b 95",
    ]);
    wait_until("the exporter serves", || !scrape(port).is_empty());
    let values = scrape(port);
    let keys = [
        "ids_issued",
        "generators_near_end",
        "ledger_status_ok",
        "ledger_status_failing",
        "failover_no_replicas",
        "warning_near_end",
    ];
    assert_eq!(
        keys.map(|key| values[&format!("idgen_{key}")]),
        [595.0, 1.0, 1.0, 0.0, 1.0, 1.0]
    );

    for file in ["alerts.yml", "dashboard.json"] {
        let text = fs::read_to_string(format!("packaging/monitoring/{file}"))
            .unwrap()
            .replace('\\', "");
        let selectors: Vec<_> = text.split("{key=").skip(1).collect();
        assert!(selectors.len() >= 5);
        for key in selectors
            .iter()
            .flat_map(|rest| rest.split('"').nth(1).unwrap().split('|'))
        {
            let is_it = |known: &String| {
                known == key
                    || key
                        .strip_suffix(".*")
                        .is_some_and(|it| known.starts_with(it))
            };
            assert!(values.keys().any(is_it), "{file} uses {key}");
        }
    }

    server.set_disk("fail");
    server.client().refuses("IDGEN.NEXT new", "TRYAGAIN", "");
    server
        .client()
        .run_all(&["CONFIG SET maxmemory 1", "CLIENT PAUSE 600000 WRITE"]);
    let values = scrape(port);
    assert_eq!(
        [
            "idgen_ledger_status_failing",
            "idgen_health_problem",
            "idgen_loaded"
        ]
        .map(|it| values[it]),
        [1.0; 3]
    );

    server.module_args = None;
    server.crash_and_restart();
    assert_eq!(scrape(port)["idgen_loaded"], 0.0);
}

#[test]
fn each_alert_fires_when_it_should() {
    promtool(&["test", "rules", "tests/clients/alerts_test.yml"]);
}

#[test]
fn the_dashboards_queries_parse() {
    let script = "import json; panels = json.load(open('packaging/monitoring/dashboard.json'))['panels']; \
        rules = [{'record': f'query{i}', 'expr': t['expr'].replace('$__rate_interval', '5m')} \
                 for i, t in enumerate(t for p in panels for t in p['targets'])]; \
        print(json.dumps({'groups': [{'name': 'dashboard', 'rules': rules}]}))";
    let rules = Command::new("python3")
        .args(["-c", script])
        .output()
        .unwrap()
        .stdout;
    assert!(String::from_utf8_lossy(&rules).contains("query5"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, rules).unwrap();
    promtool(&["check", "rules", file.path().to_str().unwrap()]);
}
