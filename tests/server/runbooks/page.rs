//! Reads the blocks of code from the manual's pages.

use std::fs;
use std::path::PathBuf;

/// The path and the text of each page of the manual.
pub fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir("docs").unwrap().map(|it| it.unwrap().path());
    let top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(PathBuf::from);
    (docs.filter(|path| path.extension().is_some_and(|end| end == "md")))
        .chain(top)
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each fenced block of `text` with its language, and without the indentation that it has in a list.
pub fn blocks(text: &str) -> Vec<(&str, String)> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .map(|block| {
            let (language, body) = block.split_once('\n').unwrap();
            let (body, indent) = body.rsplit_once('\n').unwrap();
            let lines = body
                .lines()
                .map(|line| line.get(indent.len()..).unwrap_or_default());
            (language, lines.collect::<Vec<_>>().join("\n"))
        })
        .collect()
}

/// The blocks under one heading of a page in docs/, up to the next heading. A test has to name every block, so a step
/// that is added to the page cannot go untested.
#[track_caller]
pub fn steps<const N: usize>(page: &str, heading: &str) -> [String; N] {
    let text = fs::read_to_string(format!("docs/{page}.md")).unwrap();
    let section = text.split_once(&format!("# {heading}\n")).unwrap().1;
    let blocks = blocks(section.split("\n#").next().unwrap());
    let bodies: Vec<_> = blocks.into_iter().map(|(_, body)| body).collect();
    bodies.try_into().unwrap()
}

/// Whether the output is what the manual shows. There, `...` stands for any text, and alone on a line for any lines.
pub fn is_as_shown(printed: &str, shown: &str) -> bool {
    let [printed, shown] = [printed, shown].map(|it| it.trim().lines().collect::<Vec<_>>());
    lines_fit(&printed, &shown)
}

fn lines_fit(printed: &[&str], shown: &[&str]) -> bool {
    match (printed, shown) {
        (_, ["...", rest @ ..]) => {
            (0..=printed.len()).any(|skip| lines_fit(&printed[skip..], rest))
        }
        ([line, printed @ ..], [pattern, shown @ ..]) => {
            line_fits(line.trim_end(), pattern) && lines_fit(printed, shown)
        }
        _ => printed.is_empty() && shown.is_empty(),
    }
}

fn line_fits(line: &str, pattern: &str) -> bool {
    let Some((beginning, pattern)) = pattern.split_once("...") else {
        return line == pattern;
    };
    line.strip_prefix(beginning).is_some_and(|rest| {
        (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|it| line_fits(it, pattern)))
    })
}

#[test]
fn output_that_differs_from_the_manual_is_noticed() {
    assert!(is_as_shown("OK: fine\nmore\nend", "OK: ...\n...\nend"));
    assert!(is_as_shown("a 1 b", "a ... b\n..."));
    assert!(!is_as_shown("WARNING: OK: fine", "OK: ..."));
    assert!(!is_as_shown("OK: fine\n- a finding", "OK: ..."));
    assert!(!is_as_shown("a 1 b c", "a ... b"));
    assert!(!is_as_shown("", "OK"));
}
