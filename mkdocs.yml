# There is no nav: the navigation follows the files in docs/.
site_name: obsval
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
use_directory_urls: false
hooks: [tools/site_pages.py]
markdown_extensions: [def_list, pymdownx.superfences]
validation:
  anchors: warn
