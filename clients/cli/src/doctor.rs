//! `idgen-cli doctor`: IDGEN.DOCTOR of every server, and what only a comparison of the servers shows.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Write};

use anyhow::{Result, ensure};
use redis::{InfoDict, Value, cmd};
use tabwriter::TabWriter;

use crate::servers::{Deployment, Server, is_cluster_node};
use crate::terminal::counted;

/// What one server has said.
#[derive(Default)]
struct Checkup {
    address: String,
    /// The same server can have several addresses.
    run_id: String,
    role: &'static str,
    /// `None` if it does not run idgen, or has not answered.
    idgen: Option<Module>,
    verdict: String,
    findings: Vec<String>,
    neighbours: Vec<Server>,
    is_cluster_node: bool,
}

struct Module {
    version: String,
    ledger: String,
    /// The identity of the SQL ledger, once the server has reached it.
    ledger_id: Option<String>,
}

pub async fn run(deployment: &Deployment) -> Result<()> {
    let checkups = check_every_server(deployment).await?;
    let mut table = TabWriter::new(io::stdout().lock());
    for checkup in &checkups {
        let (version, ledger) = match &checkup.idgen {
            Some(module) => (format!("idgen {}", module.version), module.ledger.as_str()),
            None => ("-".into(), "-"),
        };
        writeln!(
            table,
            "{}\t{}\t{version}\t{ledger}\t{}",
            checkup.address, checkup.role, checkup.verdict
        )?;
    }

    // Most findings are the same on several servers, and are printed once.
    let mut findings = differences(&checkups);
    let own = checkups
        .iter()
        .flat_map(|it| it.findings.iter().map(move |text| (text.clone(), it)));
    findings.extend(
        addresses_by(own)
            .iter()
            .map(|(text, addresses)| format!("{addresses}: {text}")),
    );
    for finding in &findings {
        writeln!(table, "\n- {finding}")?;
    }
    table.flush()?;
    ensure!(
        findings.is_empty(),
        "{}",
        counted(findings.len(), "finding")
    );
    Ok(())
}

/// Goes from server to server: to its primary, its replicas, and the other nodes of its cluster.
async fn check_every_server(deployment: &Deployment) -> Result<Vec<Checkup>> {
    let mut waiting = VecDeque::from([deployment.first_server().await?]);
    waiting.extend(deployment.replicas_known_to_sentinel().await?);
    let (mut addresses, mut run_ids) = (BTreeSet::new(), BTreeSet::new());
    let mut checkups = Vec::new();
    while let Some(server) = waiting.pop_front() {
        if !addresses.insert(server.to_string()) {
            continue;
        }
        let mut checkup = Checkup {
            address: server.to_string(),
            role: "unknown",
            verdict: "PROBLEM".into(),
            ..Checkup::default()
        };
        match checkup.ask(&server).await {
            Ok(()) if !run_ids.insert(checkup.run_id.clone()) => continue,
            Ok(()) => {}
            Err(error)
                if checkups.is_empty() && waiting.is_empty() && checkup.run_id.is_empty() =>
            {
                return Err(error);
            }
            Err(error) => checkup
                .findings
                .push(format!("This server could not be checked: {error}.")),
        }
        waiting.extend(checkup.neighbours.drain(..));
        checkups.push(checkup);
    }
    checkups.sort_by(|a, b| (a.role, &a.address).cmp(&(b.role, &b.address)));
    Ok(checkups)
}

impl Checkup {
    async fn ask(&mut self, server: &Server) -> Result<()> {
        let mut connection = server.connect().await?;
        let info = server.info(&mut connection).await?;
        self.run_id = info.get("run_id").unwrap_or_else(|| self.address.clone());
        self.role = if server.followed(&info).is_some() {
            "replica"
        } else {
            "primary"
        };
        self.is_cluster_node = is_cluster_node(&info);
        if self.is_cluster_node {
            let nodes = server.cluster_nodes(&mut connection).await?;
            self.neighbours = nodes.into_iter().map(|node| node.server).collect();
        } else {
            self.neighbours = server.followers(&info);
            self.neighbours.extend(server.followed(&info));
        }
        if !info.contains_key(&"idgen_generators") {
            self.findings.push(
                "This server does not run idgen. As a primary it repeats numbers after a crash or a failover, and as a \
                 replica it drops what idgen sends it. Add the loadmodule line to its redis.conf, and restart it. If \
                 it is a primary, follow docs/moving-in.md."
                    .into(),
            );
            return Ok(());
        }
        let hello: Value = cmd("HELLO")
            .query_async(&mut connection)
            .await
            .map_err(|error| server.failed(&error))?;
        self.idgen = Some(Module::of(&info, &hello));

        let text: String = cmd("IDGEN.DOCTOR")
            .query_async(&mut connection)
            .await
            .map_err(|error| server.failed(&error))?;
        self.verdict = text.lines().next().unwrap_or_default().into();
        self.findings = text
            .lines()
            .filter_map(|line| line.strip_prefix("- "))
            .map(String::from)
            .collect();
        Ok(())
    }
}

impl Module {
    fn of(info: &InfoDict, hello: &Value) -> Self {
        let text = |field| info.get::<String>(field).filter(|value| !value.is_empty());
        let ledger = match text("idgen_ledger_backend").unwrap_or_default().as_str() {
            "file" => "local ledger".into(),
            backend => format!("SQL ledger ({backend})"),
        };
        Self {
            version: version_in(hello).unwrap_or("of an unknown version".into()),
            ledger,
            ledger_id: text("idgen_ledger_id"),
        }
    }
}

/// HELLO lists the modules to any user, and MODULE LIST only to an administrator. Version 3.1.4 is the number 30104.
fn version_in(hello: &Value) -> Option<String> {
    fn field<'a>(map: &'a Value, name: &str) -> Option<&'a Value> {
        let name = Value::BulkString(name.into());
        map.as_map_iter()?
            .find_map(|(key, value)| (*key == name).then_some(value))
    }
    let idgen = Value::BulkString("idgen".into());
    let modules = field(hello, "modules")?.as_sequence()?;
    let module = modules
        .iter()
        .find(|module| field(module, "name") == Some(&idgen))?;
    let Value::Int(number) = field(module, "ver")? else {
        return None;
    };
    Some(format!(
        "{}.{}.{}",
        number / 10_000,
        number / 100 % 100,
        number % 100
    ))
}

/// The findings that no single server can see.
fn differences(checkups: &[Checkup]) -> Vec<String> {
    let compare = |property: fn(&Module) -> Option<String>| {
        let values = checkups
            .iter()
            .filter_map(|it| Some((property(it.idgen.as_ref()?)?, it)));
        let groups = addresses_by(values);
        let shown: Vec<_> = groups
            .iter()
            .map(|(value, addresses)| format!("{value} on {addresses}"))
            .collect();
        (groups.len() > 1).then(|| shown.join("; "))
    };
    let versions = compare(|it| Some(it.version.clone())).map(|versions| {
        format!("The servers run different versions of idgen: {versions}. Finish the upgrade as CHANGELOG.md describes it.")
    });
    let ledgers =
        compare(|it| Some(it.ledger.clone())).or_else(|| compare(|it| it.ledger_id.clone()));
    let ledgers = ledgers.map(|ledgers| {
        format!(
            "The servers use different ledgers: {ledgers}. A generator that moves between them is not protected. Give \
             every server the same idgen.ledger-url and idgen.ledger-table."
        )
    });
    (versions.into_iter().chain(ledgers))
        .chain(second_primary(checkups))
        .collect()
}

/// Outside a cluster, the servers that were found are one group, so only one of them should take writes.
fn second_primary(checkups: &[Checkup]) -> Option<String> {
    let primaries: Vec<_> = (checkups.iter())
        .filter(|it| it.role == "primary" && !it.is_cluster_node)
        .map(|it| it.address.as_str())
        .collect();
    (primaries.len() > 1).then(|| {
        format!(
            "This group has more than one primary: {}. That is normal for about 10 seconds after a failover, until \
             Sentinel makes the old primary a replica. If it lasts, send the old primary REPLICAOF.",
            primaries.join(", ")
        )
    })
}

/// For each text, the addresses of its servers, separated by commas. The texts keep their order, so a primary's problems
/// come before the warnings of its replicas.
fn addresses_by<'a>(texts: impl Iterator<Item = (String, &'a Checkup)>) -> Vec<(String, String)> {
    let mut groups = Vec::<(String, String)>::new();
    for (text, checkup) in texts {
        match groups.iter_mut().find(|group| group.0 == text) {
            Some((_, addresses)) => *addresses += &format!(", {}", checkup.address),
            None => groups.push((text, checkup.address.clone())),
        }
    }
    groups
}
