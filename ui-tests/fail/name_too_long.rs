use toolwright::tool;

#[tool(name = "longlonglonglonglonglonglonglonglonglonglonglonglonglonglonglonglong")]
fn search() {}

fn main() {}
