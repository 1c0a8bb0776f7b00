site_name: movestate
site_description: Hidden behavioural states from animal tracks and time series, with honest uncertainty
strict: true
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: |
  building/*.py
  __pycache__/

nav:
  - Start here: index.md
  - Tutorials:
      - A GPS collar: gps.md
      - Argos and Motus: argos-motus.md
      - A count series: intervals.md
  - How to:
      - Come from R: from-r.md
      - Read your files: inputs.md
      - Make steps and turns: steps.md
      - Handle odd values: odd-values.md
      - Add covariates: formulas.md
      - Choose the number of states: number-of-states.md
      - Check against observations: validation.md
      - Get numbers from a path: paths.md
      - Make figures and a report: figures.md
  - Reference:
      - The command line: command-line.md
      - Python at a glance: api.md
      - Python in full: reference.md
  - Method:
      - The hidden Markov model: models.md
      - The continuous walk: continuous-walk.md
      - The switching walk: walk.md
      - Coverage of intervals: coverage.md
      - Speed: benchmarks.md
      - Architecture: architecture.md

theme:
  name: material
  font: false
  palette:
    primary: teal
    accent: teal
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.integrate]
extra:
  generator: false
  # The offline plugin would fetch a script from the web if none here had "iframe-worker" in its name.
  polyfills: [building/iframe-worker.js]
extra_css: [building/manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks: [docs/building/markup.py]
plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/building/markup.py]
            docstring_style: null
            filters: ["!^_", "!^(applied|solution)$"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
