"""Draws docs/figures.svg from the first table of docs/figures.md."""

from pathlib import Path

docs = Path(__file__).resolve().parent.parent / "docs"
COLOURS = {"toolwright": "#0072b2", "toolwright executor": "#56b4e9", "rmcp": "#e69f00", "rig": "#999999"}
LEFT, WIDTH, ROW = 270, 400, 19

table = (docs / "figures.md").read_text().split("|---|\n")[1].split("\n\n")[0]
groups = {}
for line in table.splitlines():
    work, _floor, *ratios = (cell.strip() for cell in line.split("|")[1:-1])
    groups[work] = {contender: float(ratio) for contender, ratio in zip(COLOURS, ratios) if ratio}

longest = max(ratio for bars in groups.values() for ratio in bars.values())
shapes, y = ['<text x="12" y="22" font-weight="bold">Time as a multiple of the floor (dashed). Shorter is faster.</text>'], 40
for work, bars in groups.items():
    shapes.append(f'<text x="12" y="{y + 12}" font-weight="bold">{work}</text>')
    for contender, ratio in bars.items():
        length = max(1, ratio / longest * WIDTH)
        shapes.append(f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{contender}</text>')
        shapes.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="15" fill="{COLOURS[contender]}"/>')
        shapes.append(f'<text x="{LEFT + max(length, WIDTH / longest) + 6:.0f}" y="{y + 12}">{ratio:g}</text>')
        y += ROW
    y += 12
shapes.append(f'<path d="M{LEFT + WIDTH / longest:.0f} 34V{y - 10}" stroke="#333" stroke-dasharray="3"/>')
head = f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" font-family="sans-serif" font-size="12">'
(docs / "figures.svg").write_text("\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"]))
