"""Measures the check time of 200 tools, and the crates and clean build time of a program with one tool."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

here = Path(__file__).resolve().parent
SERDE = 'serde = { version = "1", features = ["derive"] }\nschemars = "1"\n'
FIELDS = "query: String, limit: u32, exact: Option<bool>"
BODY = 'format!("{query} {limit} {exact:?}")'
STRUCT = "#[derive(serde::Deserialize, schemars::JsonSchema)] pub struct A# { " + FIELDS + " }\n"


def each(template, count):
    return "".join(template.replace("A#", f"A{n}").replace("t#", f"tool_{n}") for n in range(count))


def rmcp(count):
    taken = "Parameters(A# { query, limit, exact }): Parameters<A#>"
    methods = each(f"/// Search.\n#[rmcp::tool] async fn t#(&self, {taken}) -> String {{ {BODY} }}\n", count)
    head = "use rmcp::handler::server::wrapper::Parameters;\npub struct Server;\n"
    return head + each(STRUCT, count) + f"#[rmcp::tool_router(vis = \"pub\")] impl Server {{ {methods} }}"


PLAIN = f"pub async fn t#(A# {{ query, limit, exact }}: A#) -> String {{ {BODY} }}\n"
OURS = f"/// Search.\n#[toolwright::tool] pub async fn t#({FIELDS}) -> String {{ {BODY} }}\n"
RIG = f"/// Search.\n#[rig::rig_tool] pub async fn t#({FIELDS}) -> Result<String, rig::tool::ToolExecutionError> {{ Ok({BODY}) }}\n"
PROGRAMS = {
    "derived-structs": (SERDE, lambda count: each(STRUCT + PLAIN, count)),
    "toolwright": (f'toolwright = {{ path = "{here.parent / "runtime"}" }}\n', lambda count: each(OURS, count)),
    "rmcp": (SERDE + 'rmcp = "3.16"\n', rmcp),
    "rig": (SERDE + 'rig = "0.44"\n', lambda count: each(RIG, count)),
}


def cargo(folder, *words):
    started = time.perf_counter()
    output = subprocess.run(["cargo", "--quiet", "--config", "build.incremental=false", *words], cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - started, output.stdout


def write(name, count):
    folder = here / "target" / "weight" / name
    (folder / "src").mkdir(parents=True, exist_ok=True)
    dependencies, source = PROGRAMS[name]
    (folder / "Cargo.toml").write_text(f'[package]\nname = "with-{name}"\nedition = "2024"\n[workspace]\n[dependencies]\n{dependencies}')
    (folder / "src" / "lib.rs").write_text(source(count))
    return folder


names = ["derived-structs", *(sys.argv[1:] or ["toolwright", "rmcp", "rig"])]
rows = {}
for name in names:
    folder = write(name, 1)
    tree = cargo(folder, "tree", "--edges", "normal,build", "--prefix", "none")[1]
    shutil.rmtree(folder / "target", ignore_errors=True)
    rows[name] = (len({tuple(line.split()[:2]) for line in tree.splitlines()}) - 1, cargo(folder, "build")[0])
# The first round also checks the dependencies, so it does not count.
rounds = [{name: cargo(write(name, 200), "check")[0] for name in names} for _ in range(6)][1:]
print("| Library | Crates | Clean build, s | Check of 200 tools, s | Ratio |\n|---|---|---|---|---|")
for name, (crates, build) in rows.items():
    check, ratio = (statistics.median(of(times) for times in rounds) for of in (lambda t: t[name], lambda t: t[name] / t[names[0]]))
    print(f"| {name} | {crates} | {build:.0f} | {check:.2f} | {ratio:.2f} |")
