//! Counts words on two threads, for as many seconds as it is told.
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

struct Tally(BTreeMap<String, usize>);

impl Tally {
    #[inline(never)]
    fn fill(&mut self) {
        for number in 0..5000_usize {
            *self.0.entry(format!("{:x}", number * 7919 % 1009)).or_default() += 1;
        }
    }
}

fn work(end: Instant) -> usize {
    let mut tally = Tally(BTreeMap::new());
    while Instant::now() < end {
        tally.fill();
    }
    tally.0.len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let end = Instant::now() + Duration::from_secs_f64(seconds);
    let other = std::thread::spawn(move || work(end));
    assert_eq!(work(end), other.join().unwrap());
}
