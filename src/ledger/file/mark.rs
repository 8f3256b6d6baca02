//! The mark of doubt: a small file beside the ledger. It has a thread of its own, because it matters
//! most when the ledger's thread is stuck.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::disk::{sync_directory, with_suffix};
use super::shown;
use crate::engine::Mark;
use crate::ledger::Signals;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

fn path_beside(ledger: &Path) -> PathBuf {
    with_suffix(ledger, ".doubt")
}

fn text(mark: Mark) -> &'static [u8] {
    match mark {
        Mark::Primary => b"primary\n",
        Mark::Replica => b"replica\n",
        Mark::Shared => b"shared\n",
        Mark::CountedOn => b"counted on\n",
    }
}

/// A mark that cannot be read counts as the strictest for the file.
pub fn read(ledger: &Path) -> Option<Mark> {
    let found = match fs::read(path_beside(ledger)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        found => found.unwrap_or_default(),
    };
    let mut marks = [Mark::Primary, Mark::Replica, Mark::CountedOn].into_iter();
    marks
        .find(|&mark| text(mark) == found)
        .or(Some(Mark::Shared))
}

pub fn write(ledger: &Path, mark: Option<Mark>) -> io::Result<()> {
    let path = path_beside(ledger);
    match mark {
        Some(mark) => {
            let mut file = File::create(&path)?;
            file.write_all(text(mark))?;
            file.sync_all()?;
        }
        None if fs::exists(&path)? => fs::remove_file(&path)?,
        None => {}
    }
    sync_directory(ledger)
}

pub struct Marker {
    marks: Sender<Option<Mark>>,
    thread: JoinHandle<bool>,
    signals: Signals,
}

impl Marker {
    pub fn start(ledger: &Path, signals: Signals) -> io::Result<Self> {
        let ((marks, receiver), ledger) = (mpsc::channel(), ledger.to_owned());
        let thread = thread::Builder::new().name("idgen-doubt".into());
        Ok(Self {
            thread: thread.spawn(move || run(&ledger, &receiver, signals))?,
            marks,
            signals,
        })
    }

    pub fn set(&self, mark: Option<Mark>) {
        if self.marks.send(mark).is_err() {
            (self.signals.warn)("internal error: the thread that keeps the mark of doubt is gone");
        }
    }

    /// `false` if the last mark could not be written.
    pub fn stop(self) -> bool {
        drop(self.marks);
        self.thread.join().unwrap_or(false)
    }
}

fn run(ledger: &Path, marks: &Receiver<Option<Mark>>, signals: Signals) -> bool {
    let mut unwritten = None;
    loop {
        let mark = match marks.recv_timeout(RETRY_PAUSE) {
            Ok(mark) => Some(marks.try_iter().last().unwrap_or(mark)),
            Err(RecvTimeoutError::Timeout) => unwritten,
            Err(RecvTimeoutError::Disconnected) => return unwritten.is_none(),
        };
        let Some(mark) = mark else { continue };
        let result = write(ledger, mark);
        if let (Err(error), None) = (&result, unwritten) {
            (signals.warn)(&format!(
                "cannot update {}, so a restart would not know whether this server is in doubt: {error}",
                shown(&path_beside(ledger))
            ));
        }
        unwritten = result.is_err().then_some(mark);
    }
}
