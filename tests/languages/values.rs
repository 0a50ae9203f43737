// The ways in which Rust passes and names values. gdb is asked about each t_ function and PROBE line.
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

static SINK: AtomicUsize = AtomicUsize::new(0);
static mut ORDERS: u32 = 40;

#[derive(Debug, Clone, Copy)]
enum Colour {
    Red,
    Green,
}

#[derive(Debug)]
struct Item {
    id: i32,
    name: String,
    colour: Colour,
    pair: (u8, i64),
}

#[inline(never)]
fn keep(value: &dyn Debug) {
    SINK.fetch_add(format!("{:?}", value).len(), Ordering::SeqCst);
}

#[inline(never)]
fn t_texts(text: &str, owned: &String, after: i16) {
    keep(&(text, owned, after));
}

#[inline(never)]
fn t_slices(numbers: &[i32], vector: &Vec<u16>, flag: bool) {
    keep(&(numbers, vector, flag));
}

#[inline(never)]
fn t_by_value(owned: String, after: i16, colour: Colour) -> String {
    keep(&(&owned, after, colour));
    owned
}

#[inline(never)]
fn t_item(item: &Item, count: &u64) {
    keep(&(item.id, &item.name, item.colour, item.pair, count));
}

#[inline(never)]
fn t_shadow(number: i64) {
    let number = number * 2 + 1000;
    keep(&number);
    keep(&"after"); // PROBE
    keep(&number);
}

mod ledger {
    #[inline(never)]
    pub fn post(cents: u64) {
        crate::keep(&cents);
    }
}

mod audit {
    #[inline(never)]
    pub fn post(cents: u64) {
        crate::keep(&(cents * 7));
    }
}

trait Priced {
    fn price(&self);
}

struct Basket<T>(Vec<T>);

impl<T: Copy + Into<u64>> Priced for Basket<T> {
    #[inline(never)]
    fn price(&self) {
        for item in &self.0 {
            ledger::post((*item).into());
        }
        keep(&"priced");
    }
}

fn main() {
    let texts = ["", "/index.html", "gr\u{fc}n\0and more"];
    let rounds = 2 + std::env::args().count();

    for i in 0..rounds {
        let colour = if i % 2 == 0 { Colour::Red } else { Colour::Green };
        let item = Item { id: -(i as i32), name: texts[i].to_string(), colour, pair: (i as u8, -9) };

        t_texts(texts[i], &item.name, -(i as i16));
        t_slices(&[10, -20, 30][..i + 1], &vec![7; i], i == 1);
        t_by_value(texts[i].to_string(), i as i16, colour);
        t_item(&item, &(i as u64 + 5));
        t_shadow(i as i64);
        audit::post(i as u64);
        unsafe {
            ORDERS += 1;
            keep(&{ ORDERS });
        }
    }
    Basket(vec![40u32; 22 + rounds]).price();
}
