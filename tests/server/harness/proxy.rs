//! A loopback link that a test can stall or cut, as a network does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Link {
    target: AtomicU16,
    is_stalled: AtomicBool,
    is_closed: AtomicBool,
    /// If set, one end of a connection can close without the other end noticing.
    hides_closing: AtomicBool,
    delay_ms: AtomicU64,
    streams: Mutex<Vec<TcpStream>>,
}

pub struct Proxy {
    pub port: u16,
    link: Arc<Link>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            link: Arc::default(),
        };
        proxy.lead_to(target);
        let link = proxy.link.clone();
        thread::spawn(move || {
            for near in listener
                .incoming()
                .flatten()
                .take_while(|_| !link.is_closed.load(SeqCst))
            {
                let Ok(far) = TcpStream::connect(("127.0.0.1", link.target.load(SeqCst))) else {
                    continue;
                };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, link) = (
                        from.try_clone().unwrap(),
                        to.try_clone().unwrap(),
                        link.clone(),
                    );
                    to.set_nodelay(true).unwrap();
                    link.streams.lock().unwrap().push(from.try_clone().unwrap());
                    thread::spawn(move || forward(from, to, &link));
                }
            }
        });
        proxy
    }

    /// Sends new connections to `target`, as a virtual IP address does after a failover.
    pub fn lead_to(&self, target: u16) {
        self.link.target.store(target, SeqCst);
    }

    /// Nothing gets through, and neither end is told.
    pub fn stall(&self) {
        self.link.is_stalled.store(true, SeqCst);
    }

    /// Like [`Self::stall`], but if one end closes or dies, the other end does not learn of that either.
    pub fn stall_forever(&self) {
        self.link.hides_closing.store(true, SeqCst);
        self.stall();
    }

    /// Delays all bytes by this long, in each direction.
    pub fn delay(&self, milliseconds: u64) {
        self.link.delay_ms.store(milliseconds, SeqCst);
    }

    /// Breaks the present connections.
    pub fn cut(&self) {
        for stream in self.link.streams.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn resume(&self) {
        self.link.is_stalled.store(false, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.link.is_closed.store(true, SeqCst);
        self.cut();
        self.resume();
        // Wakes the listening thread from `accept`, so that it sees `is_closed`.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Copies one direction of a connection. A second thread keeps reading while earlier bytes are delayed. So a message
/// that arrives in several parts is delayed only once, as on a long cable.
fn forward(mut from: TcpStream, mut to: TcpStream, link: &Link) {
    let (sender, parts) = mpsc::sync_channel(64);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender
                .send((Instant::now(), buffer[..length].to_vec()))
                .is_ok()
        {}
    });
    for (read_at, part) in parts {
        while link.is_stalled.load(SeqCst) {
            thread::sleep(Duration::from_millis(2));
        }
        let delay = Duration::from_millis(link.delay_ms.load(SeqCst));
        thread::sleep(delay.saturating_sub(read_at.elapsed()));
        if to.write_all(&part).is_err() {
            break;
        }
    }
    if !link.hides_closing.load(SeqCst) {
        let _ = to.shutdown(Shutdown::Both);
    }
}
