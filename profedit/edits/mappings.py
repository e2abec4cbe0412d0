"""Edits that undo the renaming done by obfuscators and minifiers."""

from __future__ import annotations

import os

from profedit.edits.declaration import Edit, File, Stage, declare
from profedit.io.user_files import FilePath, read_text, url_and_path


@declare(Stage.SYMBOLICATE_WASM, File("FILE"))
def proguard_mapping(file: FilePath) -> Edit:
    """Restore Java and Kotlin names from the mapping.txt of ProGuard or R8."""
    from profedit.symbols.java.proguard import deobfuscate
    from profedit.symbols.java.proguard_mapping import Mapping

    mapping = Mapping(read_text(file), str(file))
    return lambda profile, notes: deobfuscate(profile, mapping, notes)


@declare(Stage.SYMBOLICATE_WASM, File("[URL=]FILE"))
def source_map(file: FilePath) -> Edit:
    """Restore JavaScript names, files and lines from a source map, best with its script beside
    it. URL says which of the profile's scripts it is for.
    """
    from profedit.symbols.js.script_names import Text
    from profedit.symbols.js.source_map_file import parse_source_map
    from profedit.symbols.js.source_maps import Bundle, apply_source_map, script_names

    url, path = url_and_path(file)
    parsed = parse_source_map(read_text(path), str(path))
    beside = (path.with_name(name) for name in script_names(path, parsed))
    script = next((Text(read_text(p)) for p in beside if p != path and os.path.isfile(p)), None)
    bundle = Bundle(path, parsed, script)
    return lambda profile, notes: apply_source_map(profile, bundle, url, notes)
