// A cycle through a Once and a Mutex, neither of which records its owner.
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, Once, RwLock};
use std::thread;

static CACHE: Mutex<u32> = Mutex::new(0);
static QUEUE: Mutex<u32> = Mutex::new(0);
static TABLE: RwLock<u32> = RwLock::new(0);
static HAS_WORK: Condvar = Condvar::new();
static SETUP: Once = Once::new();
static IS_INITIALISING: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn fill_cache() {
    IS_INITIALISING.store(true, Ordering::SeqCst);
    *CACHE.lock().unwrap() += 1;
}

#[inline(never)]
fn set_up() {
    SETUP.call_once(fill_cache);
    unsafe { std::arch::asm!("") };
}

fn named(name: &str, body: fn()) {
    thread::Builder::new().name(name.into()).spawn(body).unwrap();
}

fn main() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let _cache = CACHE.lock().unwrap();
    let _table = TABLE.write().unwrap();
    named("initialiser", set_up);
    named("reader", || drop(TABLE.read()));
    named("idle", || drop(HAS_WORK.wait_while(QUEUE.lock().unwrap(), |_| true)));
    while !IS_INITIALISING.load(Ordering::SeqCst) {
        thread::yield_now();
    }
    println!("hung");
    set_up();
}
