//! Imports run downward, also inside the engine, and the lower layers stay free of the outside world.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, with those that it may import.
const LAYERS: [(&str, &[&str]); 7] = [
    ("commands", &["host", "engine", "stored", "id", "ffi"]),
    ("host", &["ledger", "engine", "stored", "id", "ffi"]),
    ("ledger", &["engine", "stored", "id"]),
    ("engine", &["stored", "id"]),
    ("stored", &["id"]),
    ("id", &[]),
    ("ffi", &[]),
];
const PURE: [&str; 3] = ["engine", "stored", "id"];
const IMPURE: [&str; 9] = [
    "redis_module",
    "std::fs",
    "std::io",
    "std::net",
    "std::thread",
    "Instant",
    "SystemTime",
    "Atomic",
    "Mutex",
];

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.into()],
    }
}

/// What `source`, which lies `depth` modules below its layer, must not name.
fn offences(layer: &str, depth: usize, source: &str) -> Vec<String> {
    let allowed = LAYERS.iter().find(|each| each.0 == layer).unwrap().1;
    let first_word = |rest: &str| {
        rest.split(|c: char| !c.is_alphanumeric())
            .next()
            .unwrap()
            .to_owned()
    };
    let imports = source.split("crate::").skip(1).map(first_word);
    let mut offences: Vec<_> = imports
        .filter(|name| name != layer && !allowed.contains(&&**name))
        .collect();
    let mut banned = vec!["super::".repeat(depth + 1)];
    banned.extend(
        IMPURE
            .map(String::from)
            .into_iter()
            .filter(|_| PURE.contains(&layer)),
    );
    banned.extend((layer != "ffi").then(|| "unsafe_code".to_owned()));
    offences.extend(banned.into_iter().filter(|word| source.contains(word)));
    offences
}

#[test]
fn imports_run_downward() {
    for (layer, _) in LAYERS {
        for path in files(&Path::new("src").join(layer)) {
            let depth = path.components().count() - 2 - usize::from(path.ends_with("mod.rs"));
            let offences = offences(layer, depth, &fs::read_to_string(&path).unwrap());
            assert!(offences.is_empty(), "{}: {offences:?}", path.display());
        }
    }
}

#[test]
fn an_import_that_runs_upward_is_found() {
    assert_eq!(
        offences("stored", 1, "use crate::id::zone; use crate::engine::Now;"),
        ["engine"]
    );
    assert_eq!(offences("ffi", 1, "use crate::{host, id};"), [""]);
    assert_eq!(
        offences("id", 1, "use super::super::host;"),
        ["super::super::"]
    );
    assert_eq!(offences("engine", 1, "Instant::now()"), ["Instant"]);
}

/// The parts of the engine that `source` imports. It lies `depth` modules below the engine.
fn parts_imported(depth: usize, source: &str) -> Vec<String> {
    let paths = [
        "crate::engine::".to_owned(),
        "use ".to_owned() + &"super::".repeat(depth),
    ];
    let rests = paths.iter().flat_map(|path| source.split(path).skip(1));
    let part = |rest: &str| {
        let name = rest
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        // Anything else comes through the engine's root, which imports every part.
        name.filter(|name| name.starts_with(char::is_lowercase))
            .unwrap_or("mod")
            .to_owned()
    };
    rests.map(part).collect()
}

/// What is left once every part has been taken away whose imports have been: the circles, and what leads to them.
fn parts_in_circles(mut imports: BTreeMap<String, Vec<String>>) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|part, used| used.iter().any(|it| it != part && before.contains_key(it)));
        if imports.len() == before.len() {
            return imports.into_keys().collect();
        }
    }
}

#[test]
fn no_import_in_the_engine_runs_in_a_circle() {
    let mut imports = BTreeMap::<String, Vec<String>>::new();
    for path in files(Path::new("src/engine")) {
        let part = Path::new(path.iter().nth(2).unwrap()).file_stem().unwrap();
        let depth = path.components().count() - 2 - usize::from(path.ends_with("mod.rs"));
        let used = parts_imported(depth.max(1), &fs::read_to_string(&path).unwrap());
        (imports.entry(part.to_str().unwrap().into()).or_default()).extend(used);
    }
    let all: Vec<_> = imports.keys().cloned().collect();
    imports.insert("mod".into(), all);
    assert!(imports["claims"].contains(&"records".into()));
    assert_eq!(parts_in_circles(imports), [""; 0]);
}

#[test]
fn a_circle_is_found() {
    let imports = [
        ("calls", "use super::right::Right;"),
        (
            "right",
            "use crate::engine::calls::Call; use super::key::Key;",
        ),
        ("key", ""),
    ];
    let imports = imports.map(|(part, source)| (part.into(), parts_imported(1, source)));
    assert_eq!(parts_in_circles(imports.into()), ["calls", "right"]);
}
