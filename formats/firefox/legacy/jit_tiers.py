"""Before version 54, a frame's JIT tier was a column of its own rather than a subcategory."""

from __future__ import annotations

from profedit.formats.firefox.wire import WireTable
from profedit.model import Builder


class JitTiers:
    """Moves tiers into subcategories of JavaScript, for profiles that have none of their own."""

    def __init__(self, builder: Builder) -> None:
        self._categories = builder.categories
        names = [category.name for category in self._categories]
        is_flat = all(len(category.subcategories) == 1 for category in self._categories)
        self._js = names.index("JavaScript") if is_flat and "JavaScript" in names else None

    def move(self, frames: WireTable, strings: list[str]) -> None:
        if self._js is None or not frames.has("implementation"):
            return
        tiers = list(self._categories[self._js].subcategories)
        category, subcategory = frames.ints("category").copy(), frames.ints("subcategory", 0).copy()
        names = frames.indices("implementation", "stringArray", len(strings))
        for row, tier in enumerate(names.tolist()):
            if tier >= 0:
                if (name := f"JIT ({strings[tier]})") not in tiers:
                    tiers.append(name)
                category[row], subcategory[row] = self._js, tiers.index(name)
        frames.columns |= {"category": category, "subcategory": subcategory}
        self._categories[self._js] = self._categories[self._js]._replace(subcategories=tuple(tiers))
