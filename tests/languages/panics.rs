// Calls halve() 100 times. It panics for each odd number, and the program counts its catches.
use std::panic;

#[no_mangle]
#[inline(never)]
pub fn halve(number: i64) -> i64 {
    assert!(number % 2 == 0);
    number / 2
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let rounds = 99 + std::env::args().count() as i64;
    let results: Vec<_> = (0..rounds).map(|number| panic::catch_unwind(|| halve(number))).collect();
    let sum: i64 = results.iter().flatten().sum();
    println!("caught {}, sum {}", results.iter().filter(|result| result.is_err()).count(), sum);
}
