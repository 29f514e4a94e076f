"""Fails if a module of the runtime uses one that lies above it or beside it."""

import re
import sys
from pathlib import Path

LAYERS = "budget json,name,sync,text http,schema arguments call tool toolset private registry executor,lock model agent providers,mcp,log,postgres,code,testing cli"
rank = {module: index for index, layer in enumerate(LAYERS.split()) for module in layer.split(",")}
source = Path(__file__).resolve().parent.parent / "runtime" / "src"
faults = []
for path in sorted(source.rglob("*.rs")):
    own = path.relative_to(source).parts[0].removesuffix(".rs")
    for number, line in enumerate(path.read_text().splitlines(), 1):
        for used in re.findall(r"(?<!\$)\bcrate::(\w+)", line.split("//")[0]):
            if own != "lib" and used != own and rank[used] >= rank[own]:
                faults.append(f"{path}:{number}: {own} uses {used}")
sys.exit("\n".join(faults) or None)
