"""Gives MkDocs the files where they lie in the repository, so each link works in both places."""

from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PATTERNS = (
    "*.md",
    "LICENSE",
    "docs/*.md",
    "docs/*.png",
    "docs/*.css",
    "cfx/datasets/german/NOTICE",
)


def on_files(files, config):
    themes = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path.relative_to(ROOT) for pattern in PATTERNS for path in ROOT.glob(pattern))
    ours = [File(str(path), str(ROOT), config.site_dir, use_directory_urls=False) for path in paths]
    return Files([*themes, *ours])
