//! Every figure of docs/performance.md: `cargo bench`, or `cargo bench -- gdb` for one part.

mod accesses;
mod chip;
mod exchange;
mod gdb;
mod measure;
mod polling;
mod simulator;
#[path = "../../tests/product/support.rs"]
mod support;

fn main() {
    let parts: [(&str, fn()); 6] = [
        ("gdb", gdb::run),
        ("accesses", accesses::run),
        ("simulator", simulator::run),
        ("chip", chip::run),
        ("exchange", exchange::run),
        ("polling", polling::run),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|name| parts.iter().all(|(known, _)| known != name)) {
        panic!("there is no benchmark {unknown:?}; there are {:?}", parts.map(|(name, _)| name));
    }
    for (name, run) in
        parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n## {name}");
        run();
    }
}
