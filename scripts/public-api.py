"""Lists the public API from rustdoc's pages. CI compares the listing with public-api.txt."""

import html
import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
DECLARATION = r'<pre class="rust item-decl">(.*?)</pre>|<h([34]) class="code-header">(.*?)</h[34]>'
# Losing one of these would break users' code, though no source line shows them.
AUTOMATIC = r"impl.* !?(Send|Sync) for "


def plain(markup):
    markup = re.sub(r"<summary.*?</summary>", "", markup, flags=re.S).replace('<div class="where">', " ")
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).replace("ⓘ", "").split())


for page in sorted(set(re.findall(r'<li><a href="([^"#]+\.html)"', (root / "all.html").read_text()))):
    text = (root / page).read_text().split('<h2 id="blanket-implementations"')[0]
    text = re.sub(r'<h2 id="deref-methods.*?(?=<h2 id="trait-implementations")', "", text, flags=re.S)
    own, _, automatic = text.partition('<h2 id="synthetic-implementations"')
    print(page.removesuffix(".html"))
    for whole, level, header in re.findall(DECLARATION, own, flags=re.S):
        line = plain(whole or header)
        if level != "4" or line.startswith(("pub ", "type ")):
            print("   ", line)
    for _, _, header in re.findall(DECLARATION, automatic, flags=re.S):
        if re.match(AUTOMATIC, plain(header)):
            print("   ", plain(header))
