site_name: obsval
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
use_directory_urls: false
hooks: [tools/site_pages.py]
markdown_extensions: [pymdownx.superfences]
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - app.md
  - glossary.md
  - Worked examples:
      - guides/glucose.md
      - guides/air.md
      - guides/af.md
      - guides/sleep.md
      - guides/limited-sampling.md
      - decisions.md
      - guides/days.md
      - guides/campaign.md
      - guides/river.md
      - guides/network.md
      - guides/subjects.md
      - identification.md
  - Your own question:
      - reading.md
      - formulas.md
      - spans.md
      - protocols.md
      - predict.md
      - report.md
      - python.md
  - Reference:
      - reference/options.md
      - reference/results.md
      - reference/api.md
      - upgrading.md
  - Methods:
      - method.md
      - search-method.md
      - identification-method.md
      - accuracy.md
      - speed.md
      - paper.md
      - reference/paper-figures.md
      - architecture.md
