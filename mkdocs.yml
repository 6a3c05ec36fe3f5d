# `mkdocs build` writes the manual to site/. It needs the extra `docs`.
site_name: cfx
strict: true
use_directory_urls: false  # so that the site also opens from a folder
hooks: [docs/site_files.py]
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}  # which would load a script from elsewhere
validation: {omitted_files: warn, anchors: warn}
markdown_extensions: [pymdownx.superfences, {pymdownx.highlight: {noclasses: true}}]
extra_css: [docs/site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: README.md
  - docs/tutorial.md
  - docs/api.md
  - Analysts:
      - docs/own-data.md
      - docs/constraints.md
      - docs/advice.md
      - docs/letters.md
      - docs/python.md
  - Researchers:
      - docs/methods.md
      - docs/sweeps.md
      - docs/paper.md
      - docs/extending.md
      - docs/results.md
  - Auditors:
      - docs/audit.md
      - docs/exact.md
      - docs/recheck.md
  - Operators:
      - docs/production.md
      - docs/reference.md
      - CHANGELOG.md
  - Contributors:
      - docs/architecture.md
