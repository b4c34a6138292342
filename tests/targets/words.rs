//! Counts words on two threads, for as many seconds of CPU time as it is told.
use std::collections::BTreeMap;

extern "C" {
    fn clock() -> i64;
}

struct Tally(BTreeMap<String, usize>);

impl Tally {
    #[inline(never)]
    fn fill(&mut self) {
        for number in 0..5000_usize {
            *self.0.entry(format!("{:x}", number * 7919 % 1009)).or_default() += 1;
        }
    }
}

fn work(end_us: i64) -> usize {
    let mut tally = Tally(BTreeMap::new());
    while unsafe { clock() } < end_us {
        tally.fill();
    }
    tally.0.len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let end_us = (seconds * 1e6) as i64;
    let other = std::thread::spawn(move || work(end_us));
    assert_eq!(work(end_us), other.join().unwrap());
}
