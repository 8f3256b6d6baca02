//! Imports run downward, also inside a layer, and the lower layers stay free of the outside world.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, with the layers that it may import.
const LAYERS: [(&str, &[&str]); 7] = [
    ("commands", &["host", "engine", "stored", "id", "ffi"]),
    ("host", &["ledger", "engine", "stored", "id", "ffi"]),
    ("ledger", &["engine", "stored", "id"]),
    ("engine", &["stored", "id"]),
    ("stored", &["id"]),
    ("id", &[]),
    ("ffi", &[]),
];
/// These layers must not use the clock, I/O or threads, so that the simulation can run them.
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

/// The forbidden imports and words in `source`, a file that lies `depth` modules below its layer.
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

/// The text of each file below `folder`, without comments, by its path from `src`.
fn sources(folder: &str) -> BTreeMap<PathBuf, String> {
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|it| !it.trim_start().starts_with("//"));
        let code = code.collect::<Vec<_>>().join("\n");
        (path.strip_prefix("src").unwrap().into(), code)
    };
    files(Path::new(folder)).into_iter().map(read).collect()
}

fn samples(files: &[(&str, &str)]) -> BTreeMap<PathBuf, String> {
    let sample = |&(path, code): &(&str, &str)| (path.into(), code.into());
    files.iter().map(sample).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// `engine/model` for both `engine/model.rs` and `engine/model/mod.rs`.
fn module_of(file: &Path) -> PathBuf {
    if file.ends_with("mod.rs") {
        file.parent().unwrap().into()
    } else {
        file.with_extension("")
    }
}

/// One name that a `use` at the top level of a file brings in.
struct Import {
    /// From the crate's root, such as `engine/model/key/KeyState`.
    path: PathBuf,
    /// Whether the file passes the name on with `pub use`, and makes no use of it itself.
    is_only_passed_on: bool,
}

fn imports(module: &Path, code: &str) -> Vec<Import> {
    let mut imports = Vec::new();
    for (keyword, is_public) in [("\nuse ", false), ("\npub use ", true)] {
        for rest in format!("\n{code}").split(keyword).skip(1) {
            let statement = rest.split(';').next().unwrap();
            let (prefix, names) = (statement.split_once('{'))
                .or_else(|| statement.rsplit_once("::"))
                .unwrap_or(("", statement));
            for name in names.split(',').filter(|it| words(it).next().is_some()) {
                // A path into another crate becomes one to an item of this module, which leads nowhere.
                let mut path = module.to_owned();
                for segment in words(prefix).chain(words(name)) {
                    match segment {
                        "crate" => path.clear(),
                        "super" => _ = path.pop(),
                        "self" => {}
                        _ => path.push(segment),
                    }
                }
                let mentions = words(code).filter(|word| path.ends_with(word)).count();
                imports.push(Import {
                    is_only_passed_on: is_public && mentions == 1,
                    path,
                });
            }
        }
    }
    imports
}

/// The parts of `folder`, each with the parts that it imports. A part is a file, a folder with all that it holds, or
/// `mod` for the folder's own `mod.rs`. A name that `mod.rs` passes on counts as an import of the part that it is from.
fn imports_between_parts(
    folder: &Path,
    sources: &BTreeMap<PathBuf, String>,
) -> BTreeMap<String, Vec<String>> {
    let first_below = |path: &Path| {
        let first = path.strip_prefix(folder).ok()?.iter().next();
        Some(first.map_or("mod", |it| it.to_str().unwrap()).to_owned())
    };
    let parts: BTreeSet<_> = (sources.keys())
        .filter_map(|file| first_below(&module_of(file)))
        .collect();
    let in_mod = imports(folder, &sources[&folder.join("mod.rs")]);
    let part_of = |path: &Path| {
        let name = first_below(path)?;
        if parts.contains(&name) {
            return Some(name);
        }
        let origin = in_mod.iter().find(|it| it.path.ends_with(&name));
        let origin = origin.map_or(Some(name), |it| first_below(&it.path))?;
        Some(parts.get(&origin).map_or("mod", |it| it).to_owned())
    };
    let mut used = BTreeMap::<String, Vec<String>>::new();
    for (file, code) in sources {
        let module = module_of(file);
        if let Some(part) = first_below(&module) {
            let imports = imports(&module, code).into_iter();
            let imports = imports.filter(|it| module != folder || !it.is_only_passed_on);
            (used.entry(part).or_default()).extend(imports.filter_map(|it| part_of(&it.path)));
        }
    }
    used
}

/// Removes, again and again, each part that imports no remaining part. What is left are the parts in a circle, and the
/// parts that import those.
fn parts_in_circles(mut imports: BTreeMap<String, Vec<String>>) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|part, used| used.iter().any(|it| it != part && before.contains_key(it)));
        if imports.len() == before.len() {
            return imports.into_keys().collect();
        }
    }
}

/// The parts that are in a circle or lead to one, in each folder of `sources`.
fn circles(sources: &BTreeMap<PathBuf, String>) -> Vec<String> {
    let roots = sources.keys().filter(|file| file.ends_with("mod.rs"));
    let in_folder = |folder: PathBuf| {
        let parts = parts_in_circles(imports_between_parts(&folder, sources));
        (parts.into_iter()).map(move |part| folder.join(part).display().to_string())
    };
    roots.map(|it| module_of(it)).flat_map(in_folder).collect()
}

#[test]
fn no_import_runs_in_a_circle() {
    // One known import of each layer shows that the test has understood that layer's files.
    for (layer, part, imported) in [
        ("commands", "issue", "args"),
        ("host", "calls", "state"),
        ("engine", "issue", "catalog"),
        ("id", "definition", "limits"),
    ] {
        let sources = sources(&format!("src/{layer}"));
        let between_parts = imports_between_parts(Path::new(layer), &sources);
        assert!(between_parts[part].contains(&imported.into()), "{layer}");
        assert_eq!(circles(&sources), [""; 0]);
    }
}

#[test]
fn a_circle_between_folders_is_found() {
    let sources = samples(&[
        ("top/mod.rs", "pub use b::Thing;"),
        ("top/a/mod.rs", ""),
        ("top/a/deep.rs", "use crate::top::Thing;"),
        ("top/b.rs", "use super::{\n    a::deep,\n    c::Leaf,\n};"),
        ("top/c.rs", "use std::time::Duration;"),
    ]);
    assert_eq!(circles(&sources), ["top/a", "top/b"]);
}

#[test]
fn a_circle_inside_a_folder_is_found() {
    let with_mod = |code| {
        circles(&samples(&[
            ("top/mod.rs", ""),
            ("top/a/mod.rs", code),
            ("top/a/child.rs", "use super::Parent;"),
        ]))
    };
    assert_eq!(with_mod("pub use child::Child;\nstruct Parent;"), [""; 0]);
    assert_eq!(
        with_mod("pub use child::Child;\nstruct Parent(Child);"),
        ["top/a/child", "top/a/mod"]
    );
}

/// The names that more than one type has. An indented `type` is an associated type, and does not count.
fn shared_type_names(sources: &BTreeMap<PathBuf, String>) -> Vec<String> {
    let mut names: Vec<_> = (sources.values().flat_map(|code| code.lines()))
        .filter_map(|line| {
            let is_modifier =
                |word: &&str| ["pub", "crate", "super", "in", "engine", "unsafe"].contains(word);
            let mut words = words(line).skip_while(is_modifier);
            match words.next()? {
                "struct" | "enum" | "union" | "trait" => words.next(),
                "type" if !line.starts_with(' ') => words.next(),
                _ => None,
            }
        })
        .collect();
    names.sort();
    let shared = names.chunk_by(|a, b| a == b).filter(|it| it.len() > 1);
    shared.map(|it| it[0].to_owned()).collect()
}

#[test]
fn no_two_types_share_a_name() {
    let mut sources = sources("src");
    // Each stored format has frozen copies of the live types. `no_connection.rs` takes the place of `connection` in a
    // build with no database drivers, so it has to use the same names.
    let exempt = [
        "tests/",
        "stored/format",
        "ledger/database/no_connection.rs",
    ];
    sources.retain(|file, _| {
        !exempt
            .iter()
            .any(|it| file.to_str().unwrap().starts_with(it))
    });
    assert_eq!(shared_type_names(&sources), [""; 0]);
}

#[test]
fn a_shared_type_name_is_found() {
    let sources = samples(&[
        (
            "a.rs",
            "pub struct Page;\ntype Stage = u8;\n    type Item = u8;",
        ),
        (
            "b.rs",
            "pub(super) enum Page {}\ntrait Stage {}\n    type Item = u8;",
        ),
        ("c.rs", "struct Row;"),
    ]);
    assert_eq!(shared_type_names(&sources), ["Page", "Stage"]);
}
