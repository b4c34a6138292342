//! Panics through a function in half of its calls.
#[inline(never)]
fn victim(number: u64) -> u64 {
    assert!(number % 2 == 0);
    number + 1
}

fn main() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    std::panic::set_hook(Box::new(|_| {}));
    let amount: u64 = std::env::args().nth(2).unwrap().parse().unwrap();
    let total: u64 = (0..amount).filter_map(|i| std::panic::catch_unwind(|| victim(i)).ok()).sum();
    println!("{total}");
}
