use toolwright::toolbox;

#[toolbox]
struct Notes;

fn main() {}
